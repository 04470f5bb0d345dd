"""Watches for threads that spin, compute or block where gpasim cannot see."""
