"""What every kind of session shares: passes, recorders, samples and their hazards."""
