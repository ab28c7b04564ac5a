"""What belongs to the rocm dialect."""
