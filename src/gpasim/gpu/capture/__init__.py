"""What streaming counters and thread traces make of a probe. Both profiling APIs share it."""
