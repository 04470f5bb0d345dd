"""What one simulation owns, and the base of every object in it."""
