"""Says why a run cannot end. Most of it is worked out only when a report is needed."""
