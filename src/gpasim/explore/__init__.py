"""Runs a scenario many ways, groups what fails by cause, and shrinks each failure."""
