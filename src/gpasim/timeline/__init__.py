"""What happened and when, and expectations on it."""
