"""GPUPerfAPI: contexts, sessions, passes, samples and results."""
