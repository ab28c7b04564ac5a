"""Questions about buffers."""

from typing import Any

from .._unsupported import other_names
from .._values import Buffer

__getattr__ = other_names(
    __name__,
    "retrieve_offset retrieve_ptr retrieve_shape retrieve_stride side_effect to_buffer_region to_tile_region",
)


def _scope(part: Any) -> str:
    """Of a buffer, or of the one that an element or a region is of."""
    return str((part if isinstance(part, Buffer) else part.buffer).scope())


def is_global(buffer: object) -> bool:
    return _scope(buffer) == "global"


def is_shared(buffer: object, allow_dynamic: bool = True) -> bool:
    return _scope(buffer) == "shared" or (allow_dynamic and is_shared_dynamic(buffer))


def is_shared_dynamic(buffer: object) -> bool:
    return _scope(buffer) == "shared.dyn"


def is_local(buffer: object) -> bool:
    return _scope(buffer) == "local"


def is_fragment(buffer: object) -> bool:
    return _scope(buffer) == "local.fragment"
