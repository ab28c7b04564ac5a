"""`tilelang.language.tir.exports`: which names only one dialect has."""

from ._native import evaluate

_common = frozenset(evaluate("names", "common"))
_cuda, _rocm, _metal = (frozenset(evaluate("names", dialect)) - _common for dialect in ("cuda", "rocm", "metal"))

CUDA_ONLY_TIR_EXPORTS = _cuda - _rocm - _metal
ROCM_ONLY_TIR_EXPORTS = _rocm - _cuda - _metal
METAL_ONLY_TIR_EXPORTS = _metal - _cuda - _rocm
BACKEND_ONLY_TIR_EXPORTS = CUDA_ONLY_TIR_EXPORTS | ROCM_ONLY_TIR_EXPORTS | METAL_ONLY_TIR_EXPORTS
SHARED_LEGACY_TIR_EXPORTS = frozenset(name for name in _common if name.startswith("ptx_"))
CLASSIFIED_VENDOR_TIR_EXPORTS = BACKEND_ONLY_TIR_EXPORTS | SHARED_LEGACY_TIR_EXPORTS
