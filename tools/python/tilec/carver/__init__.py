"""Of TileLang's search for tilings, Tilec has only `arch.driver`."""

from .._unsupported import other_names

__getattr__ = other_names(__name__, "*")
