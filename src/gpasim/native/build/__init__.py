"""Builds gpasim's C libraries, and the stubs through which they call the simulator."""
