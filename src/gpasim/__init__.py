"""AMD's GPU profiling stack as async Python on a simulated GPU clock."""
