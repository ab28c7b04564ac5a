"""`tilelang.cuda.intrinsics.macro.wgmma_macro_generator`, whose emitter has the name of another."""

from typing import Any, NamedTuple

from ._dialects import intrinsic_names, library_name
from ._native import evaluate
from .layout import SwizzleMode

__getattr__ = intrinsic_names("tilec.intrinsics", "cuda")
TensorCoreIntrinEmitter = library_name("tilelang.cuda.language", "WGMMATensorCoreIntrinEmitter")

ROWS_OF_A_PATTERN = 8
OFFSET_UNIT = 16  # bytes


class WGMMADescriptorParams(NamedTuple):
    """The two offsets count 16 bytes, as `T.initialize_wgmma_descriptor` takes them."""

    swizzle_mode: SwizzleMode
    leading_byte_offset: int
    stride_byte_offset: int
    swizzle_atom_elems: int
    k_atom_size: int
    elems_in_bytes: int
    is_k_major: bool
    slice_byte_offset: int = 0
    k_panel_elems: int | None = None


def select_wgmma_inst_n(warp_col_tiles: int) -> int:
    """The N of the instructions that cover so many columns: the widest multiple of 16 that can, or else 8."""
    return next((n for n in range(256, 0, -16) if warp_col_tiles % n == 0), 8)


def compute_gmma_descriptor(
    tl_layout: object, buffer: Any, transposed: bool, micro_size_k: int = 16, region: object = None
) -> WGMMADescriptorParams:
    """For a whole shared matrix under a swizzle. Its depth runs along its rows unless it is transposed."""
    width = evaluate("swizzle_bytes", tl_layout, buffer)
    if width is None or len(buffer.shape) != 2 or region is not None:
        raise NotImplementedError(
            "compute_gmma_descriptor takes a whole shared matrix, swizzled by 32, 64 or 128 bytes"
        )
    (rows, columns), size = buffer.shape, buffer.dtype.bytes
    # The matrix is stored as panels of `width` bytes. A step that it has no room for is given as 0.
    next_panel = rows * width if columns * size > width else 0
    next_pattern = ROWS_OF_A_PATTERN * width if rows > ROWS_OF_A_PATTERN else 0
    return WGMMADescriptorParams(
        SwizzleMode(width),
        next_panel // OFFSET_UNIT if transposed else 1,
        next_pattern // OFFSET_UNIT,
        width // size,
        max(width // size // micro_size_k, 1),
        size,
        not transposed,
        k_panel_elems=None if transposed else next_panel // size or None,
    )
