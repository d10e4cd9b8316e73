"""What a method brings, and the one loop that fits, selects and scores it."""
