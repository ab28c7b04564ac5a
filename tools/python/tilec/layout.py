"""Layouts of fragments and of shared tiles."""

import enum

from ._dialects import library_names


class SwizzleMode(enum.Enum):
    """By the bytes of the rows within which it permutes."""

    NONE = 0
    SWIZZLE_32B = 32
    SWIZZLE_64B = 64
    SWIZZLE_128B = 128

    def swizzle_byte_size(self) -> int:
        return max(self.value, 1)

    def wgmma_layout_type(self) -> int:
        """Its number in a descriptor."""
        return (0, 128, 64, 32).index(self.value)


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
