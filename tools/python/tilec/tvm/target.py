"""TVM's class of targets."""

from .._unsupported import other_names
from ..utils.target import Target as Target

__getattr__ = other_names(__name__, "*")
