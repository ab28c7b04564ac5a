"""It stands for TileLang's adapter of that name too, which programs ask before they choose it."""

from .._unsupported import other_names

__getattr__ = other_names(__name__, "*")
# `execution_backend="nvrtc"` is always accepted.
is_nvrtc_available = True
