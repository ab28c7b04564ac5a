# Made by tools/python/stubs/make from tools/python/stubs/names.txt.

from typing import Any

from tilec.language.common import *
from tilec.language.common import __cos as __cos
from tilec.language.common import __exp as __exp
from tilec.language.common import __exp10 as __exp10
from tilec.language.common import __ffs as __ffs
from tilec.language.common import __fns as __fns
from tilec.language.common import __ldg as __ldg
from tilec.language.common import __log as __log
from tilec.language.common import __log10 as __log10
from tilec.language.common import __log2 as __log2
from tilec.language.common import __sin as __sin
from tilec.language.common import __tan as __tan

def MatrixCoreIntrinEmitter(a_dtype: Any = ..., b_dtype: Any = ..., accum_dtype: Any = ..., a_transposed: Any = ..., b_transposed: Any = ..., block_row_warps: Any = ..., block_col_warps: Any = ..., warp_row_tiles: Any = ..., warp_col_tiles: Any = ..., chunk: Any = ..., reduce_k: Any = ..., num_elems_per_byte: Any = ..., k_pack: Any = ..., is_m_first: Any = ..., b_preshuffle: Any = ..., thread_var: Any = ..., target: Any = ..., mfma_shape: Any = ...) -> Any:
    """Writes the loads, matrix instructions and stores of a wave's gemm."""

def MatrixCorePreshuffleIntrinEmitter(a_dtype: Any = ..., b_dtype: Any = ..., accum_dtype: Any = ..., a_transposed: Any = ..., b_transposed: Any = ..., block_row_warps: Any = ..., block_col_warps: Any = ..., warp_row_tiles: Any = ..., warp_col_tiles: Any = ..., chunk: Any = ..., reduce_k: Any = ..., num_elems_per_byte: Any = ..., k_pack: Any = ..., is_m_first: Any = ..., a_preshuffle: Any = ..., b_preshuffle: Any = ..., thread_var: Any = ..., target: Any = ..., mfma_shape: Any = ...) -> Any:
    """Writes the loads, matrix instructions and stores of a wave's gemm."""

def WMMAIntrinEmitter(a_dtype: Any = ..., b_dtype: Any = ..., accum_dtype: Any = ..., a_transposed: Any = ..., b_transposed: Any = ..., block_row_warps: Any = ..., block_col_warps: Any = ..., warp_row_tiles: Any = ..., warp_col_tiles: Any = ..., chunk: Any = ..., k_pack: Any = ..., thread_var: Any = ..., target: Any = ...) -> Any:
    """Writes the loads, matrix instructions and stores of a wave's gemm."""

def ds_read_tr16_b64(*args: Any, **kwargs: Any) -> Any:
    """Reads 64 bits of a transposed tile from shared memory."""

def ds_read_tr8_b64(*args: Any, **kwargs: Any) -> Any:
    """Reads 64 bits of a transposed tile from shared memory."""

def get_mma_micro_size(dtype: Any) -> Any:
    """The shape of one matrix instruction for a dtype."""

def load_to_shared(*args: Any, **kwargs: Any) -> Any:
    """An op of lowered IR."""

def make_mfma_swizzle_layout(shared_buf: Any, vecSize: Any = ...) -> Any:
    """The swizzled layout of a shared operand of matrix cores."""

def meet_at_counter(*args: Any, **kwargs: Any) -> Any:
    """An op of lowered IR."""

def mfma(*args: Any, **kwargs: Any) -> Any:
    """One matrix instruction of a wave."""

def mfma_scaled(*args: Any, **kwargs: Any) -> Any:
    """One matrix instruction of a wave, with a scale for each 32 elements along the depth."""

def mfma_store(*args: Any, **kwargs: Any) -> Any:
    """Stores the accumulator of a matrix instruction."""

def mfma_store_index_map(thread_id: Any, local_id: Any) -> Any:
    """The row and column that a thread's register of an accumulator holds."""

def mfma_store_index_map_32x32(thread_id: Any, local_id: Any) -> Any:
    """A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

def rdna_wmma(*args: Any, **kwargs: Any) -> Any:
    """One matrix instruction of a wave."""

def rdna_wmma_store(*args: Any, **kwargs: Any) -> Any:
    """Stores the accumulator of a matrix instruction."""

def tvm_mfma(*args: Any, **kwargs: Any) -> Any:
    """One matrix instruction of a wave."""

def tvm_mfma_store(*args: Any, **kwargs: Any) -> Any:
    """Stores the accumulator of a matrix instruction."""

def tvm_rdna_wmma(*args: Any, **kwargs: Any) -> Any:
    """One matrix instruction of a wave."""

def tvm_rdna_wmma_store(*args: Any, **kwargs: Any) -> Any:
    """Stores the accumulator of a matrix instruction."""

def wait_for_loads(*args: Any, **kwargs: Any) -> Any:
    """An op of lowered IR."""

def wave_ballot(*args: Any, **kwargs: Any) -> Any:
    """An op of lowered IR."""
