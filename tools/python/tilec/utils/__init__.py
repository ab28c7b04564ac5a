"""Helpers for programs around kernels."""

from .._unsupported import other_names
from .language import is_fragment, is_global, is_local, is_shared, is_shared_dynamic
from .target import determine_target
from .tensor import TensorSupplyType, map_torch_type, torch_assert_close

__all__ = [
    "TensorSupplyType",
    "determine_target",
    "is_fragment",
    "is_global",
    "is_local",
    "is_shared",
    "is_shared_dynamic",
    "map_torch_type",
    "torch_assert_close",
]
__getattr__ = other_names(__name__, "build_date deprecated")
