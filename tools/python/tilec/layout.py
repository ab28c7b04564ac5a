"""Layouts of fragments and of shared tiles."""

import enum

from ._dialects import library_names


class SwizzleMode(enum.Enum):
    """By the bytes of the rows within which it permutes."""

    NONE = 0
    SWIZZLE_32B = 32
    SWIZZLE_64B = 64
    SWIZZLE_128B = 128


__getattr__ = library_names(
    __name__,
    "tilelang.layout",
    "make_cutlass_metadata_layout make_gemm_fragment_8x8 make_gemm_fragment_8x8_transposed "
    "make_tcgen05mma_swizzled_layout make_volta_swizzled_layout",
)
__all__ = [  # noqa: F822
    "Fragment",
    "Layout",
    "SwizzleMode",
    "make_full_bank_swizzled_layout",
    "make_half_bank_swizzled_layout",
    "make_linear_layout",
    "make_quarter_bank_swizzled_layout",
    "make_swizzled_layout",
    "make_wgmma_swizzled_layout",
]
