"""What belongs to the webgpu dialect."""

from .._unsupported import other_names

__getattr__ = other_names(__name__)
