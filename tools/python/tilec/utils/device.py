"""The device that PyTorch is using, and the host's cores."""

import importlib
import os

from .._unsupported import other_names


def get_current_device() -> int | None:
    """The number of PyTorch's current GPU, or None if it has no GPU."""
    cuda = importlib.import_module("torch").cuda
    return int(cuda.current_device()) if cuda.is_available() else None


def get_available_cpu_count() -> int:
    """How many cores this process may run on. On macOS, which binds no process to cores, it is all of them."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


__getattr__ = other_names(__name__, "device_synchronize get_max_dynamic_shared_memory")
