"""TileLang's home of `lower`. Callbacks that edit generated source are refused; TILEC_EDIT_SOURCE does that."""

from ._unsupported import other_names
from .jit import CompiledArtifact as CompiledArtifact
from .jit import KernelParam as KernelParam
from .jit import lower as lower

__getattr__ = other_names(__name__, "*")
