"""Of the models of devices, Tilec has only `driver`."""

from ..._unsupported import other_names

__getattr__ = other_names(__name__, "*")
