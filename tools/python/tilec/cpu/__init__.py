"""What belongs to the cpu dialect."""
