"""What a run is held to: expectations, guards and hazards."""
