"""Chooses the fastest right values for a kernel's parameters. See docs/tuning.md."""

from .._unsupported import other_names
from .decorator import AutoTuneImpl, autotune
from .options import CompileArgs, ProfileArgs, get_autotune_inputs, set_autotune_inputs
from .sweep import AutoTuner, AutotuneResult

__all__ = [
    "AutoTuneImpl",
    "AutoTuner",
    "AutotuneResult",
    "CompileArgs",
    "ProfileArgs",
    "autotune",
    "get_autotune_inputs",
    "set_autotune_inputs",
]
__getattr__ = other_names(__name__, "*")
