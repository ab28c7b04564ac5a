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

def CUDASourceCodeKernel(*args: Any, threads: Any = ..., source_code_or_path: Any = ..., entry_name: Any = ..., cluster_dims: Any = ..., prelude: Any = ...) -> Any:
    """Launches a kernel that is written in CUDA."""

def ClusterKernel(*args: Any, cluster_dims: Any = ..., threads: Any = ..., prelude: Any = ..., name: Any = ...) -> Any:
    """Launches a grid whose blocks form clusters."""

def SparseTensorCoreIntrinEmitter(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def TCGEN05DescriptorParams(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def TCGEN05TensorCoreIntrinEmitter(*args: Any, **kwargs: Any) -> Any:
    """A part of Blackwell's tensor cores; see docs/blackwell.md."""

def TensorCoreIntrinEmitter(*args: Any, **kwargs: Any) -> Any:
    """Writes the loads, mma instructions and stores of a warp's gemm."""

def TensorCoreIntrinEmitterSM120(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def TensorCoreIntrinEmitterWithLadderTransform(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def WGMMADescriptorParams(*args: Any, **kwargs: Any) -> Any:
    """The fields of a descriptor for a swizzled shared matrix."""

def WGMMATensorCoreIntrinEmitter(*args: Any, **kwargs: Any) -> Any:
    """Writes the wgmma instructions of a warp group's gemm."""

def WGSparseTensorCoreIntrinEmitter(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def WarpSpecialize(*args: Any) -> Any:
    """Runs its block in the given warpgroups only."""

def WarpSpecializeFrame(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def add_bfloat16(*args: Any, **kwargs: Any) -> Any:
    """An op of lowered IR."""

def add_bfloat16x2(*args: Any, **kwargs: Any) -> Any:
    """A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

def add_float16(*args: Any, **kwargs: Any) -> Any:
    """An op of lowered IR."""

def add_float16x2(*args: Any, **kwargs: Any) -> Any:
    """A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

def alloc_cluster_barrier(arrive_count: Any) -> Any:
    """Barriers at which other blocks of the cluster may arrive."""

def alloc_descriptor(kind: Any = ..., dtype: Any = ...) -> Any:
    """Allocates the descriptor of a wgmma's operand."""

def alloc_tcgen05_instr_desc(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def alloc_tcgen05_instruction_desc(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def alloc_tcgen05_smem_desc(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def alloc_tmem(shape: Any, dtype: Any) -> Any:
    """A tile in Blackwell's tensor memory."""

def alloc_wgmma_desc(dtype: Any = ...) -> Any:
    """A descriptor of a shared operand of wgmma."""

def annotate_consumer_reg_alloc(reg_count: Any = ...) -> Any:
    """A hint about the registers of specialised warps."""

def annotate_producer_reg_dealloc(reg_count: Any = ...) -> Any:
    """A hint about the registers of specialised warps."""

def approximate_cos(*args: Any, **kwargs: Any) -> Any:
    """An op of lowered IR."""

def approximate_exp(*args: Any, **kwargs: Any) -> Any:
    """An op of lowered IR."""

def approximate_exp10(*args: Any, **kwargs: Any) -> Any:
    """An op of lowered IR."""

def approximate_log(*args: Any, **kwargs: Any) -> Any:
    """An op of lowered IR."""

def approximate_log10(*args: Any, **kwargs: Any) -> Any:
    """An op of lowered IR."""

def approximate_log2(*args: Any, **kwargs: Any) -> Any:
    """An op of lowered IR."""

def approximate_sin(*args: Any, **kwargs: Any) -> Any:
    """An op of lowered IR."""

def approximate_tan(*args: Any, **kwargs: Any) -> Any:
    """An op of lowered IR."""

def barrier_of_first_block(*args: Any, **kwargs: Any) -> Any:
    """An op of lowered IR."""

def block_rank_in_cluster() -> Any:
    """The block's number in its cluster."""

def bulk_load(*args: Any, **kwargs: Any) -> Any:
    """An op of lowered IR."""

def clc_get_first_ctaid_x(result: Any) -> Any:
    """Takes over a cluster that has not started, and reads the answer; see docs/blackwell.md."""

def clc_get_first_ctaid_y(result: Any) -> Any:
    """Takes over a cluster that has not started, and reads the answer; see docs/blackwell.md."""

def clc_get_first_ctaid_z(result: Any) -> Any:
    """Takes over a cluster that has not started, and reads the answer; see docs/blackwell.md."""

def clc_is_canceled(result: Any) -> Any:
    """Takes over a cluster that has not started, and reads the answer; see docs/blackwell.md."""

def clc_query(*args: Any, **kwargs: Any) -> Any:
    """Takes over a cluster that has not started, and reads the answer; see docs/blackwell.md."""

def clc_try_cancel(result: Any, mbarrier: Any) -> Any:
    """Takes over a cluster that has not started, and reads the answer; see docs/blackwell.md."""

def clc_try_cancel_multicast(result: Any, mbarrier: Any) -> Any:
    """Takes over a cluster that has not started, and reads the answer; see docs/blackwell.md."""

def cluster_arrive() -> Any:
    """Arrives at the cluster's barrier."""

def cluster_arrive_relaxed() -> Any:
    """Arrives at the cluster's barrier."""

def cluster_sync(*args: Any, **kwargs: Any) -> Any:
    """Waits for all threads of the cluster."""

def cluster_wait(*args: Any, **kwargs: Any) -> Any:
    """Waits at the cluster's barrier."""

def compute_gmma_descriptor(*args: Any, **kwargs: Any) -> Any:
    """The fields of a descriptor for a swizzled shared matrix."""

def compute_umma_descriptor(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def copy_cluster(src: Any, dst: Any, *args: Any, dst_block: Any = ..., cluster_mask: Any = ..., remote_barrier: Any = ..., eviction_policy: Any = ..., coalesced_width: Any = ..., annotations: Any = ..., loop_layout: Any = ...) -> Any:
    """Copies a tile to the shared memory of other blocks of the cluster."""

def cp_async_barrier_noinc(barrier: Any) -> Any:
    """Has the thread's asynchronous copies arrive at a barrier."""

def cp_async_signal(*args: Any, **kwargs: Any) -> Any:
    """An op of lowered IR."""

def create_tma_descriptor(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def deallocate_tmem(*args: Any, **kwargs: Any) -> Any:
    """A part of Blackwell's tensor cores; see docs/blackwell.md."""

def dec_max_nreg(reg_count: Any) -> Any:
    """Changes how many registers the warp group's threads have."""

def device_assert(condition: Any, msg: Any = ..., no_stack_info: Any = ...) -> Any:
    """Stops the kernel unless the condition holds."""

def disable_warp_group_reg_alloc() -> Any:
    """A hint to leave each warp group's registers as they are."""

def dot_bytes(*args: Any, **kwargs: Any) -> Any:
    """An op of lowered IR."""

def elect_one(*args: Any, **kwargs: Any) -> Any:
    """An op of lowered IR."""

def end_basic_block(*args: Any, **kwargs: Any) -> Any:
    """An op of lowered IR."""

def fence_cluster(*args: Any, **kwargs: Any) -> Any:
    """An op of lowered IR."""

def fence_proxy_async(*args: Any, **kwargs: Any) -> Any:
    """Orders ordinary accesses to shared memory against tensor copies and wgmma."""

def fence_proxy_global(*args: Any, **kwargs: Any) -> Any:
    """An op of lowered IR."""

def fma_bfloat16x2(*args: Any, **kwargs: Any) -> Any:
    """A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

def fma_float16x2(*args: Any, **kwargs: Any) -> Any:
    """A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

def get_ldmatrix_offset(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def get_mma_micro_size(dtype: Any) -> Any:
    """The shape of one matrix instruction for a dtype."""

def get_swizzle_layout(row_idx: Any, col_idx: Any, row_size: Any, dtype: Any, swizzle_bytes: Any = ...) -> Any:
    """The panel, row and column at which the hardware's swizzle stores an element."""

def grid_barrier(*args: Any, **kwargs: Any) -> Any:
    """An op of lowered IR."""

def hold_operand(*args: Any, **kwargs: Any) -> Any:
    """An op of lowered IR."""

def hold_tile(*args: Any, **kwargs: Any) -> Any:
    """An op of lowered IR."""

def inc_max_nreg(reg_count: Any) -> Any:
    """Changes how many registers the warp group's threads have."""

def increase_descriptor_offset(descriptor: Any, offset: Any) -> Any:
    """Moves a descriptor on by so many bytes."""

def initialize_tcgen05_descriptor(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def initialize_wgmma_descriptor(descriptor: Any, start_address: Any, layout_type_: Any = ..., leading_byte_offset: Any = ..., stride_byte_offset: Any = ...) -> Any:
    """Describes a shared operand of wgmma."""

def ldg128(*args: Any, **kwargs: Any) -> Any:
    """Reads so many bits from global memory."""

def ldg256(*args: Any, **kwargs: Any) -> Any:
    """Reads so many bits from global memory."""

def ldg32(*args: Any, **kwargs: Any) -> Any:
    """Reads so many bits from global memory."""

def ldg64(*args: Any, **kwargs: Any) -> Any:
    """Reads so many bits from global memory."""

def ldmatrix(*args: Any, **kwargs: Any) -> Any:
    """An op of lowered IR."""

def lds128(*args: Any, **kwargs: Any) -> Any:
    """Reads so many bits from shared memory."""

def lds32(*args: Any, **kwargs: Any) -> Any:
    """Reads so many bits from shared memory."""

def lds64(*args: Any, **kwargs: Any) -> Any:
    """Reads so many bits from shared memory."""

def load_ordered(*args: Any, **kwargs: Any) -> Any:
    """An op of lowered IR."""

def make_blockscaled_gemm_layout(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def make_mma_swizzle_layout(*args: Any, **kwargs: Any) -> Any:
    """The swizzle that suits the rows of a shared tile."""

def mask_and_flip(*args: Any, **kwargs: Any) -> Any:
    """An op of lowered IR."""

def max_bfloat16x2(*args: Any, **kwargs: Any) -> Any:
    """A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

def max_float16x2(*args: Any, **kwargs: Any) -> Any:
    """A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

def mbarrier_arrive_in_block(*args: Any, **kwargs: Any) -> Any:
    """An op of lowered IR."""

def mbarrier_expect_tx_in_first_block(*args: Any, **kwargs: Any) -> Any:
    """An op of lowered IR."""

def min_bfloat16x2(*args: Any, **kwargs: Any) -> Any:
    """A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

def min_float16x2(*args: Any, **kwargs: Any) -> Any:
    """A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

def mma_fill(dtype: Any, local_size: Any, local_ptr: Any, offset: Any) -> Any:
    """Zeroes the accumulator of an mma."""

def mma_gemm_blockscaled(A: Any, B: Any, C: Any, SFA: Any, SFB: Any, transpose_A: Any = ..., transpose_B: Any = ..., policy: Any = ..., clear_accum: Any = ..., *args: Any, k_start: Any = ..., sf_a_granularity_k: Any = ..., sf_b_granularity_k: Any = ..., sf_layout: Any = ...) -> Any:
    """A gemm with block scales, on sm_120a; see docs/blackwell.md."""

def mma_scaled(*args: Any, **kwargs: Any) -> Any:
    """An op of lowered IR."""

def mma_sparse(*args: Any, **kwargs: Any) -> Any:
    """An op of lowered IR."""

def mma_store(dtype: Any, m: Any, n: Any, dst_ptr: Any, src_ptr: Any, src_offset: Any, dst_stride: Any) -> Any:
    """Stores the accumulator of an mma."""

def mma_store_index_map(thread_id: Any, local_id: Any) -> Any:
    """The row and column that a thread's register of an accumulator holds."""

def mma_sync(*args: Any, **kwargs: Any) -> Any:
    """An op of lowered IR."""

def mul_bfloat16(*args: Any, **kwargs: Any) -> Any:
    """An op of lowered IR."""

def mul_bfloat16x2(*args: Any, **kwargs: Any) -> Any:
    """A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

def mul_float16(*args: Any, **kwargs: Any) -> Any:
    """An op of lowered IR."""

def mul_float16x2(*args: Any, **kwargs: Any) -> Any:
    """A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

def pack_bfloat16(*args: Any, **kwargs: Any) -> Any:
    """An op of lowered IR."""

def pack_float16(*args: Any, **kwargs: Any) -> Any:
    """An op of lowered IR."""

def pack_float4_e2m1fn(*args: Any, **kwargs: Any) -> Any:
    """An op of lowered IR."""

def pack_float8_e4m3fn(*args: Any, **kwargs: Any) -> Any:
    """An op of lowered IR."""

def pack_float8_e5m2(*args: Any, **kwargs: Any) -> Any:
    """An op of lowered IR."""

def pdl_sync() -> Any:
    """Waits until the previous kernel's writes can be seen."""

def pdl_trigger(*args: Any, **kwargs: Any) -> Any:
    """Lets the next kernel start."""

def philox4x32(words: Any, key: Any) -> Any:
    """An op of lowered IR."""

def pick_bytes(*args: Any, **kwargs: Any) -> Any:
    """An op of lowered IR."""

def prefetch_l1(addr: Any) -> Any:
    """A hint that an address will be read soon."""

def prefetch_l2(addr: Any, *args: Any, **kwargs: Any) -> Any:
    """A hint that an address will be read soon."""

def prefetchu_l1(addr: Any) -> Any:
    """A hint that an address will be read soon."""

def print(obj: Any = ..., msg: Any = ..., warp_group_id: Any = ..., warp_id: Any = ...) -> Any:
    """Prints from the running kernel."""

def ptx_arrive_cluster_barrier(mbarrier: Any, cta_id: Any) -> Any:
    """Arrives at a barrier."""

def ptx_cp_async_bulk(dtype: Any, shared_ptr: Any, shared_offset: Any, global_ptr: Any, global_offset: Any, size: Any, barrier: Any) -> Any:
    """Starts copying a run of bytes to shared memory."""

def ptx_fence_barrier_init(*args: Any, **kwargs: Any) -> Any:
    """Makes new barriers visible to the cluster."""

def ptx_ldmatrix(trans: Any, num: Any, src_access_ptr: Any, dst_access_ptr: Any) -> Any:
    """Loads 8 by 8 matrices from shared memory into a warp's registers."""

def ptx_mma(dtype: Any, shape: Any, A_layout: Any, B_layout: Any, A_dtype: Any, B_dtype: Any, C_dtype: Any, multiplicand_a: Any, a_index: Any, multiplicand_b: Any, b_index: Any, accumulator: Any, c_index: Any, saturate: Any = ..., operator: Any = ...) -> Any:
    """One mma instruction of a warp, dense or sparse."""

def ptx_mma_block_scale(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def ptx_mma_sm70(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def ptx_mma_sp(dtype: Any, shape: Any, A_layout: Any, B_layout: Any, A_dtype: Any, B_dtype: Any, C_dtype: Any, multiplicand_a: Any, a_index: Any, multiplicand_b: Any, b_index: Any, accumulator: Any, c_index: Any, metadata: Any, meta_index: Any, sparse_selector: Any, saturate: Any = ...) -> Any:
    """One mma instruction of a warp, dense or sparse."""

def ptx_tcgen05_mma_blockscaled_ss(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def ptx_tcgen05_mma_ss(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def ptx_tcgen05_mma_ts(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def ptx_wait_barrier(barrier: Any) -> Any:
    """Waits until a barrier's phase is over."""

def ptx_wgmma_rs(dtype: Any, wgmma_prefix: Any, b_is_k_major: Any, a_dtype_abbrv: Any, b_dtype_abbrv: Any, accum_dtype_abbrv: Any, A_buf: Any, A_offset: Any, B_desc: Any, B_offset: Any, C_data: Any, C_offset: Any, scale_out: Any, scale_in_a: Any, scale_in_b: Any) -> Any:
    """One wgmma instruction, with A in shared memory or in registers."""

def ptx_wgmma_sp_rs(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def ptx_wgmma_sp_ss(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def ptx_wgmma_ss(dtype: Any, wgmma_prefix: Any, a_is_k_major: Any, b_is_k_major: Any, a_dtype_abbrv: Any, b_dtype_abbrv: Any, accum_dtype_abbrv: Any, A_desc: Any, A_offset: Any, B_desc: Any, B_offset: Any, C_data: Any, C_offset: Any, scale_out: Any, scale_in_a: Any, scale_in_b: Any) -> Any:
    """One wgmma instruction, with A in shared memory or in registers."""

def read_clock(*args: Any, **kwargs: Any) -> Any:
    """An op of lowered IR."""

def rng_init(seed: Any, seq: Any = ..., off: Any = ..., generator: Any = ...) -> Any:
    """Seeds the thread's random numbers."""

def rng_rand() -> Any:
    """The thread's next 32 random bits."""

def rng_rand_float(bit: Any = ..., dist: Any = ...) -> Any:
    """The thread's next random float."""

def rounded_add(*args: Any, **kwargs: Any) -> Any:
    """An op of lowered IR."""

def rounded_div(*args: Any, **kwargs: Any) -> Any:
    """An op of lowered IR."""

def rounded_fma(*args: Any, **kwargs: Any) -> Any:
    """An op of lowered IR."""

def rounded_mul(*args: Any, **kwargs: Any) -> Any:
    """An op of lowered IR."""

def rounded_rsqrt(*args: Any, **kwargs: Any) -> Any:
    """An op of lowered IR."""

def rounded_sqrt(*args: Any, **kwargs: Any) -> Any:
    """An op of lowered IR."""

def set_max_nreg(reg_count: Any, is_inc: Any) -> Any:
    """Changes how many registers the warp group's threads have."""

def shuffle_elect(thread_extent: Any) -> Any:
    """True for one thread of each so many."""

def stg128(*args: Any, **kwargs: Any) -> Any:
    """Writes so many bits to global memory."""

def stg256(*args: Any, **kwargs: Any) -> Any:
    """Writes so many bits to global memory."""

def stg32(*args: Any, **kwargs: Any) -> Any:
    """Writes so many bits to global memory."""

def stg64(*args: Any, **kwargs: Any) -> Any:
    """Writes so many bits to global memory."""

def stmatrix(self: Any, C_local_buf: Any, C_buf: Any, pid_m: Any = ..., pid_n: Any = ...) -> Any:
    """An op of lowered IR."""

def store_in_block(*args: Any, **kwargs: Any) -> Any:
    """An op of lowered IR."""

def store_ordered(*args: Any, **kwargs: Any) -> Any:
    """An op of lowered IR."""

def sts128(*args: Any, **kwargs: Any) -> Any:
    """Writes so many bits to shared memory."""

def sts32(*args: Any, **kwargs: Any) -> Any:
    """Writes so many bits to shared memory."""

def sts64(*args: Any, **kwargs: Any) -> Any:
    """Writes so many bits to shared memory."""

def sub_bfloat16(*args: Any, **kwargs: Any) -> Any:
    """An op of lowered IR."""

def sub_bfloat16x2(*args: Any, **kwargs: Any) -> Any:
    """A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

def sub_float16(*args: Any, **kwargs: Any) -> Any:
    """An op of lowered IR."""

def sub_float16x2(*args: Any, **kwargs: Any) -> Any:
    """A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

def tcgen05_after_thread_sync(*args: Any, **kwargs: Any) -> Any:
    """A part of Blackwell's tensor cores; see docs/blackwell.md."""

def tcgen05_alloc(*args: Any, **kwargs: Any) -> Any:
    """A part of Blackwell's tensor cores; see docs/blackwell.md."""

def tcgen05_before_thread_sync(*args: Any, **kwargs: Any) -> Any:
    """A part of Blackwell's tensor cores; see docs/blackwell.md."""

def tcgen05_commit(*args: Any, **kwargs: Any) -> Any:
    """A part of Blackwell's tensor cores; see docs/blackwell.md."""

def tcgen05_cp(*args: Any, **kwargs: Any) -> Any:
    """A part of Blackwell's tensor cores; see docs/blackwell.md."""

def tcgen05_cp_warpx4(smem_src: Any, tmem_dst: Any, tmem_col_offset: Any = ..., *args: Any, use_2cta: Any = ...) -> Any:
    """A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

def tcgen05_dealloc(*args: Any, **kwargs: Any) -> Any:
    """A part of Blackwell's tensor cores; see docs/blackwell.md."""

def tcgen05_gemm(A: Any, B: Any, C: Any, transpose_A: Any = ..., transpose_B: Any = ..., policy: Any = ..., clear_accum: Any = ..., *args: Any, mbar: Any = ..., use_2cta: Any = ..., annotations: Any = ...) -> Any:
    """A part of Blackwell's tensor cores; see docs/blackwell.md."""

def tcgen05_gemm_blockscaled(A: Any, B: Any, C: Any, SFA_tmem: Any, SFB_tmem: Any, transpose_A: Any = ..., transpose_B: Any = ..., clear_accum: Any = ..., wg_wait: Any = ..., mbar: Any = ..., *args: Any, k_start: Any = ..., sf_a_granularity_k: Any = ..., sf_b_granularity_k: Any = ..., use_2cta: Any = ...) -> Any:
    """A part of Blackwell's tensor cores; see docs/blackwell.md."""

def tcgen05_gemm_sp(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def tcgen05_ld(*args: Any, **kwargs: Any) -> Any:
    """A part of Blackwell's tensor cores; see docs/blackwell.md."""

def tcgen05_load_rows(*args: Any, **kwargs: Any) -> Any:
    """A part of Blackwell's tensor cores; see docs/blackwell.md."""

def tcgen05_mma(A: Any, B: Any, C: Any, transpose_A: Any = ..., transpose_B: Any = ..., policy: Any = ..., clear_accum: Any = ..., *args: Any, mbar: Any = ..., use_2cta: Any = ..., annotations: Any = ...) -> Any:
    """A part of Blackwell's tensor cores; see docs/blackwell.md."""

def tcgen05_mma_arrive(mbar: Any, arrive_2cta: Any = ...) -> Any:
    """A part of Blackwell's tensor cores; see docs/blackwell.md."""

def tcgen05_mma_blockscaled(A: Any, B: Any, C: Any, SFA_tmem: Any, SFB_tmem: Any, transpose_A: Any = ..., transpose_B: Any = ..., clear_accum: Any = ..., wg_wait: Any = ..., mbar: Any = ..., *args: Any, k_start: Any = ..., sf_a_granularity_k: Any = ..., sf_b_granularity_k: Any = ..., use_2cta: Any = ...) -> Any:
    """A part of Blackwell's tensor cores; see docs/blackwell.md."""

def tcgen05_product(*args: Any, **kwargs: Any) -> Any:
    """A part of Blackwell's tensor cores; see docs/blackwell.md."""

def tcgen05_scaled_product(*args: Any, **kwargs: Any) -> Any:
    """A part of Blackwell's tensor cores; see docs/blackwell.md."""

def tcgen05_sf_warp_transpose(smem_src: Any) -> Any:
    """A part of Blackwell's tensor cores; see docs/blackwell.md."""

def tcgen05_st(*args: Any, **kwargs: Any) -> Any:
    """A part of Blackwell's tensor cores; see docs/blackwell.md."""

def tcgen05_store_rows(*args: Any, **kwargs: Any) -> Any:
    """A part of Blackwell's tensor cores; see docs/blackwell.md."""

def tcgen05_wait_gemms(*args: Any, **kwargs: Any) -> Any:
    """A part of Blackwell's tensor cores; see docs/blackwell.md."""

def tcgen05_wait_ld(*args: Any, **kwargs: Any) -> Any:
    """A part of Blackwell's tensor cores; see docs/blackwell.md."""

def tcgen05_wait_st(*args: Any, **kwargs: Any) -> Any:
    """A part of Blackwell's tensor cores; see docs/blackwell.md."""

def tma_add(*args: Any, **kwargs: Any) -> Any:
    """An op of lowered IR."""

def tma_copy(src: Any, dst: Any, *args: Any, barrier: Any = ..., cluster_mask: Any = ..., leader_scope_threads: Any = ..., eviction_policy: Any = ..., annotations: Any = ...) -> Any:
    """Starts a tensor copy, which signals a barrier if it is a load."""

def tma_gather4(src: Any, dst: Any, col: Any, rows: Any, *args: Any, barrier: Any = ..., swizzle: Any = ..., eviction_policy: Any = ..., annotations: Any = ...) -> Any:
    """A tensor copy of four rows, and its bytes; see docs/blackwell.md."""

def tma_gather4_bytes(K_box: Any, dtype: Any) -> Any:
    """A tensor copy of four rows, and its bytes; see docs/blackwell.md."""

def tma_load(*args: Any, **kwargs: Any) -> Any:
    """An op of lowered IR."""

def tma_load_2sm(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def tma_load_in_pair(*args: Any, **kwargs: Any) -> Any:
    """An op of lowered IR."""

def tma_load_rows(*args: Any, **kwargs: Any) -> Any:
    """An op of lowered IR."""

def tma_multicast(*args: Any, **kwargs: Any) -> Any:
    """An op of lowered IR."""

def tma_scatter4(src: Any, dst: Any, col: Any, rows: Any, *args: Any, swizzle: Any = ..., eviction_policy: Any = ..., annotations: Any = ...) -> Any:
    """A tensor copy of four rows, and its bytes; see docs/blackwell.md."""

def tma_store(*args: Any, **kwargs: Any) -> Any:
    """An op of lowered IR."""

def tma_store_arrive() -> Any:
    """Closes a group of tensor stores."""

def tma_store_commit(*args: Any, **kwargs: Any) -> Any:
    """An op of lowered IR."""

def tma_store_drain(*args: Any, **kwargs: Any) -> Any:
    """An op of lowered IR."""

def tma_store_rows(*args: Any, **kwargs: Any) -> Any:
    """An op of lowered IR."""

def tma_store_wait(count: Any = ..., read: Any = ...) -> Any:
    """Waits until at most so many groups of tensor stores are in flight."""

def to_tf32(*args: Any, **kwargs: Any) -> Any:
    """An op of lowered IR."""

def unpack_float4_e2m1fn(*args: Any, **kwargs: Any) -> Any:
    """An op of lowered IR."""

def unpack_float8_e4m3fn(*args: Any, **kwargs: Any) -> Any:
    """An op of lowered IR."""

def unpack_float8_e5m2(*args: Any, **kwargs: Any) -> Any:
    """An op of lowered IR."""

def wait_wgmma(*args: Any, **kwargs: Any) -> Any:
    """Waits until at most so many groups of wgmma are in flight."""

def warp_ballot(*args: Any, **kwargs: Any) -> Any:
    """An op of lowered IR."""

def warp_match(*args: Any, **kwargs: Any) -> Any:
    """An op of lowered IR."""

def warp_redux(*args: Any, **kwargs: Any) -> Any:
    """An op of lowered IR."""

def warpgroup_arrive() -> Any:
    """Orders the warp group's registers before its next wgmma."""

def warpgroup_commit_batch() -> Any:
    """Closes a group of wgmma instructions."""

def warpgroup_fence_operand(buffer_or_ptr: Any, offset: Any = ..., num_regs: Any = ..., dtype: Any = ...) -> Any:
    """Keeps accesses to an accumulator from moving across this point."""

def warpgroup_wait(num_mma: Any) -> Any:
    """Waits until at most so many groups of wgmma are in flight."""

def wgmma_async(*args: Any, **kwargs: Any) -> Any:
    """An op of lowered IR."""

def wgmma_descriptor(*args: Any, **kwargs: Any) -> Any:
    """An op of lowered IR."""

def wgmma_gemm(A: Any, B: Any, C: Any, transpose_A: Any = ..., transpose_B: Any = ..., policy: Any = ..., clear_accum: Any = ..., annotations: Any = ...) -> Any:
    """Starts a gemm on wgmma, which the kernel must wait for."""

def wgmma_gemm_sp(A_sparse: Any, E: Any, B: Any, C: Any, transpose_A: Any = ..., transpose_E: Any = ..., transpose_B: Any = ..., policy: Any = ..., clear_accum: Any = ..., annotations: Any = ...) -> Any:
    """A sparse gemm, which is complete when it returns."""

def wgmma_mma(A: Any, B: Any, C: Any, transpose_A: Any = ..., transpose_B: Any = ..., policy: Any = ..., clear_accum: Any = ..., annotations: Any = ...) -> Any:
    """Starts a gemm on wgmma, which the kernel must wait for."""

def wgmma_sparse(*args: Any, **kwargs: Any) -> Any:
    """An op of lowered IR."""

def ws(*args: Any) -> Any:
    """Runs the statements inside its `with` on the given warp groups only."""
