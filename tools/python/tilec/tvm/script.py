"""TVM's script, whose `tir` and `tirx` are the common dialect."""

from .._unsupported import other_names

__getattr__ = other_names(__name__, "*")
