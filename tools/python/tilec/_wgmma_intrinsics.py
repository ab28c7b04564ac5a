"""`tilelang.cuda.intrinsics.macro.wgmma_macro_generator`, whose emitter has the name of another."""

from ._dialects import intrinsic_names, library_name

__getattr__ = intrinsic_names("tilec.intrinsics", "cuda")
TensorCoreIntrinEmitter = library_name("tilelang.cuda.language", "WGMMATensorCoreIntrinEmitter")
