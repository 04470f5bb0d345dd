"""Starts a program: its command, its environment and its file."""
