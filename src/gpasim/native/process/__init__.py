"""A running program: its processes, their memory and symbols, and how it ends."""
