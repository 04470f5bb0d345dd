"""The wire between a program and the simulator, and the tables of calls that go over it."""
