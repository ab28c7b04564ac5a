"""What belongs to the metal dialect."""
