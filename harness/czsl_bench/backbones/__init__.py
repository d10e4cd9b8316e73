"""Image and text towers, their adapters and their identity."""
