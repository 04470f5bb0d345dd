"""Runs one scenario: sets the simulation up, ends it, and says how it went."""
