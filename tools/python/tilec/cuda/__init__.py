"""What belongs to the cuda dialect."""
