"""What a session says of its own predictions."""
