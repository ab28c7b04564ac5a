"""Layouts of fragments and of shared tiles."""

from ._dialects import library_names

__getattr__ = library_names(
    __name__,
    "tilelang.layout",
    "SwizzleMode make_cutlass_metadata_layout make_gemm_fragment_8x8 make_gemm_fragment_8x8_transposed "
    "make_tcgen05mma_swizzled_layout make_volta_swizzled_layout",
)
__all__ = [  # noqa: F822
    "Fragment",
    "Layout",
    "make_full_bank_swizzled_layout",
    "make_half_bank_swizzled_layout",
    "make_linear_layout",
    "make_quarter_bank_swizzled_layout",
    "make_swizzled_layout",
    "make_wgmma_swizzled_layout",
]
