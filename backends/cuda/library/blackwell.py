"""Blackwell's tensor memory and its gemms. They are checked and can be printed, but have no lowering."""

import tilelang.language as T

_tensor_memory = []


def alloc_tmem(shape, dtype):
    if len(shape) < 2 or shape[-2] > 128:
        raise ValueError(f"tensor memory holds matrices of up to 128 rows, not {tuple(shape)}")
    _tensor_memory.append(_alloc(shape, dtype, "local.fragment"))
    return _tensor_memory[-1]


def _in_tensor_memory(role, place):
    buffer = _region(place).buffer
    if buffer not in _tensor_memory:
        raise TypeError(f"{role} must be made by T.alloc_tmem, which '{buffer.name}' is not")
    return place


def _in_shared(role, place):
    buffer = _region(place).buffer
    if not buffer.scope().startswith("shared"):
        raise TypeError(f"{role} must be in shared memory, but '{buffer.name}' is {buffer.scope()}")
    return place


def _product(A, B, C, transpose_A, transpose_B, use_2cta):
    """The operands, M, N, K and the flags of a gemm, of whose B each block of a pair has half."""
    m, k = A.shape[-2:][:: -1 if transpose_A else 1]
    depth, n = B.shape[-2:][:: -1 if transpose_B else 1]
    n *= 2 if use_2cta else 1
    if k != depth or (m, n) != tuple(C.shape[-2:]):
        raise ValueError(f"({m}, {k}) times ({depth}, {n}) does not fit the accumulator {tuple(C.shape[-2:])}")
    return A, _in_shared("B", B), _in_tensor_memory("the accumulator", C), m, n, k, transpose_A, transpose_B, use_2cta


def tcgen05_mma_arrive(mbar, arrive_2cta=False):
    _op("tcgen05_mma_arrive", _in_shared("the barrier", mbar), arrive_2cta)


def tcgen05_gemm(A, B, C, transpose_A=False, transpose_B=False, policy=0, clear_accum=False, *, mbar, use_2cta=False, annotations=None):
    product = _product(A, B, C, transpose_A, transpose_B, use_2cta)
    if use_2cta:
        _op("tcgen05_gemm", *product, clear_accum)
    else:
        _gemm(A, B, C, transpose_A, transpose_B, policy, clear_accum, issue="cuda.tcgen05")
    if mbar is not None:
        tcgen05_mma_arrive(mbar, use_2cta)


def tcgen05_gemm_blockscaled(A, B, C, SFA_tmem, SFB_tmem, transpose_A=False, transpose_B=False, clear_accum=False, wg_wait=0, mbar=None, *, k_start, sf_a_granularity_k, sf_b_granularity_k, use_2cta=False):
    scales = [_in_tensor_memory("a scale", scale) for scale in (SFA_tmem, SFB_tmem)]
    product = _product(A, B, C, transpose_A, transpose_B, use_2cta)
    _op("tcgen05_gemm_blockscaled", *scales, *product, clear_accum, k_start, sf_a_granularity_k, sf_b_granularity_k)
    if mbar is not None:
        tcgen05_mma_arrive(mbar, use_2cta)


tcgen05_mma = tcgen05_gemm
tcgen05_mma_blockscaled = tcgen05_gemm_blockscaled


def tcgen05_cp_warpx4(smem_src, tmem_dst, tmem_col_offset=0, *, use_2cta=False):
    _op("tcgen05_cp_warpx4", _in_shared("the source", smem_src), _in_tensor_memory("the destination", tmem_dst), tmem_col_offset, use_2cta)


def tcgen05_sf_warp_transpose(smem_src):
    _op("tcgen05_sf_warp_transpose", _in_shared("the scales", smem_src))


class TCGEN05TensorCoreIntrinEmitter(T.TensorCoreIntrinEmitter):
    def tcgen05mma(self, A_buf, B_buf, C_local_buf, mbar, clear_accum=False):
        tcgen05_gemm(A_buf, B_buf, C_local_buf, self.a_transposed, self.b_transposed, clear_accum=clear_accum, mbar=mbar)
