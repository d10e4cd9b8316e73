"""What a method implements and receives, and its checkpoint."""
