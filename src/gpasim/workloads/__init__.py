"""Turns real captures and hand-made tables into work."""
