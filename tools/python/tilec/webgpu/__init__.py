"""What belongs to the webgpu dialect."""
