"""Simulated time, scheduling, seeded choices and hang reports. Knows nothing of GPUs."""
