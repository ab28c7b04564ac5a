"""Blackwell's gemms on tensor memory, block scales, gathering copies and the control of launches."""

import math

import tilelang.language as T

_SCALE_WORDS = 128


def _scope(place):
    return _region(place).buffer.scope()


def _in_tensor_memory(role, place):
    if _scope(place) != "shared.tmem":
        raise TypeError(f"{role} must be made by T.alloc_tmem, which '{_region(place).buffer.name}' is not")
    return place


def _in_shared(role, place):
    if _scope(place) not in ("shared", "shared.dyn"):
        raise TypeError(f"{role} must be in shared memory, but '{_region(place).buffer.name}' is {_scope(place)}")
    return place


def _matrix(place):
    """The rows and columns of a region."""
    extents = _region(place).extents
    if len(extents) < 2 or not all(isinstance(extent, int) for extent in extents) or math.prod(extents[:-2]) != 1:
        raise ValueError(f"this region of '{_region(place).buffer.name}' is not one matrix of constant size")
    return extents[-2:]


def _product(A, B, C, transpose_A, transpose_B, blocks=1):
    """M, N, K and the transposes of a gemm, of whose B each of the blocks has its share."""
    m, k = _matrix(A)[:: -1 if transpose_A else 1]
    depth, n = _matrix(B)[:: -1 if transpose_B else 1]
    n *= blocks
    if k != depth or [m, n] != _matrix(C):
        raise ValueError(f"({m}, {k}) times ({depth}, {n}) does not fit the accumulator {tuple(_matrix(C))}")
    return m, n, k, bool(transpose_A), bool(transpose_B)


def _scaled_operand(role, place):
    """The operand, or its bytes if it is float4."""
    region = _region(_in_shared(role, place))
    buffer = region.buffer
    if buffer.dtype in (T.float8_e4m3fn, T.float8_e5m2):
        return place
    if buffer.dtype != T.float4_e2m1fn:
        raise TypeError(f"a block-scaled gemm takes float8_e4m3fn, float8_e5m2 or float4_e2m1fn, not {buffer.dtype}")
    if not isinstance(region.starts[-1], int) or region.starts[-1] % 2 != 0:
        raise ValueError(f"a region of '{buffer.name}' must start at a constant, even column")
    packed = T.view(buffer, (*buffer.shape[:-1], buffer.shape[-1] // 2), T.uint8)
    return packed[(*region.starts[:-1], region.starts[-1] // 2)]


def _scale_depths(*depths):
    if not all(isinstance(depth, int) and depth > 0 and depth % 16 == 0 for depth in depths):
        raise ValueError(f"a scale covers a constant multiple of 16 elements, not {depths}")
    return depths


def tcgen05_mma_arrive(mbar, arrive_2cta=False):
    _op("tcgen05_mma_arrive", _in_shared("the barrier", mbar), bool(arrive_2cta))


def tcgen05_gemm(A, B, C, transpose_A=False, transpose_B=False, policy=0, clear_accum=False, *, mbar=None, use_2cta=False, annotations=None):
    if _scope(C) == "local.fragment" and not use_2cta and mbar is None:
        return _gemm(A, B, C, transpose_A, transpose_B, policy, clear_accum)
    shape = _product(A, B, C, transpose_A, transpose_B, 2 if use_2cta else 1)
    left = A if _scope(A) == "shared.tmem" else _in_shared("A", A)
    _op("tcgen05_gemm", left, _in_shared("B", B), _in_tensor_memory("the accumulator", C), *shape, bool(use_2cta), T.bool(clear_accum))
    if mbar is not None:
        tcgen05_mma_arrive(mbar, use_2cta)


def tcgen05_gemm_blockscaled(A, B, C, SFA_tmem, SFB_tmem, transpose_A=False, transpose_B=False, clear_accum=False, wg_wait=0, mbar=None, *, k_start, sf_a_granularity_k, sf_b_granularity_k, use_2cta=False):
    scales = [_in_tensor_memory("a scale", scale) for scale in (SFA_tmem, SFB_tmem)]
    shape = _product(A, B, C, transpose_A, transpose_B, 2 if use_2cta else 1)
    operands = _scaled_operand("A", A), _scaled_operand("B", B), _in_tensor_memory("the accumulator", C)
    depths = _scale_depths(sf_a_granularity_k, sf_b_granularity_k)
    _op("tcgen05_gemm_blockscaled", *scales, *operands, *shape, bool(use_2cta), T.bool(clear_accum), k_start, *depths)
    if mbar is not None:
        tcgen05_mma_arrive(mbar, use_2cta)


tcgen05_mma = tcgen05_gemm
tcgen05_mma_blockscaled = tcgen05_gemm_blockscaled


def mma_gemm_blockscaled(A, B, C, SFA, SFB, transpose_A=False, transpose_B=False, policy=0, clear_accum=False, *, k_start, sf_a_granularity_k, sf_b_granularity_k, sf_layout=None):
    if sf_layout not in (None, "rowmajor", "blockscaled_chunk_kmajor"):
        raise ValueError(f"the layout of scales is 'rowmajor' or 'blockscaled_chunk_kmajor', not '{sf_layout}'")
    scales = [_in_shared("a scale", scale) for scale in (SFA, SFB)]
    shape = _product(A, B, C, transpose_A, transpose_B)
    operands = _scaled_operand("A", A), _scaled_operand("B", B), C
    depths = _scale_depths(sf_a_granularity_k, sf_b_granularity_k)
    in_chunks = sf_layout == "blockscaled_chunk_kmajor"
    _op("mma_gemm_blockscaled", *scales, *operands, *shape, in_chunks, T.bool(clear_accum), k_start, *depths)


def _chunks(words):
    """The first of each 128 words of a run."""
    region = _region(_in_shared("the scales", words))
    count = math.prod(region.extents)
    spanned = [axis for axis, extent in enumerate(region.extents) if extent != 1]
    is_run = spanned and all(region.extents[axis] == region.buffer.shape[axis] for axis in range(spanned[0] + 1, len(region.extents)))
    if region.buffer.dtype.bits != 32 or not isinstance(count, int) or count % _SCALE_WORDS != 0 or not is_run:
        raise ValueError(f"scales are a run of 32-bit words, a multiple of {_SCALE_WORDS} long")
    firsts = [T.index_to_coordinates(first, region.extents) for first in range(0, count, _SCALE_WORDS)]
    return [region.buffer[tuple(start + step for start, step in zip(region.starts, first))] for first in firsts]


def tcgen05_cp_warpx4(smem_src, tmem_dst, tmem_col_offset=0, *, use_2cta=False):
    for n, chunk in enumerate(_chunks(smem_src)):
        _op("tcgen05_cp_warpx4", chunk, _in_tensor_memory("the destination", tmem_dst), tmem_col_offset + 4 * n, bool(use_2cta))


def tcgen05_sf_warp_transpose(smem_src):
    for chunk in _chunks(smem_src):
        _op("tcgen05_sf_warp_transpose", chunk)


class TCGEN05TensorCoreIntrinEmitter(T.TensorCoreIntrinEmitter):
    def tcgen05mma(self, A_buf, B_buf, C_local_buf, mbar, clear_accum=False):
        tcgen05_gemm(A_buf, B_buf, C_local_buf, self.a_transposed, self.b_transposed, clear_accum=clear_accum, mbar=mbar)


# Copies of four rows.


def _four_rows(tile, tensor, col, rows):
    matrix, buffer = _region(tensor).buffer, _region(_in_shared("the tile", tile)).buffer
    if matrix.scope() != "global" or len(matrix.shape) != 2 or matrix.dtype != buffer.dtype:
        raise TypeError(f"four rows are copied from or to a matrix of {buffer.dtype} in global memory")
    if len(rows) != 4 or _matrix(tile)[0] != 4:
        raise ValueError("this takes four row numbers, and a tile of four rows")
    if buffer.shape[-2] % 8 != 0:
        _op("hold_operand", tile, 0)  # too few rows for a swizzle
    return tile, matrix[0, 0], _matrix(tile)[1], *[T.int32(index) for index in (col, *rows)]


def tma_gather4(src, dst, col, rows, *, barrier, swizzle=None, eviction_policy=None, annotations=None):
    _op("tma_gather4", *_four_rows(dst, src, col, rows), _in_shared("the barrier", barrier))


def tma_scatter4(src, dst, col, rows, *, swizzle=None, eviction_policy=None, annotations=None):
    _op("tma_scatter4", *_four_rows(src, dst, col, rows))


def tma_gather4_bytes(K_box, dtype):
    return 4 * K_box * T.dtype(dtype).bytes


# Cluster launch control.


def _answer(result):
    return _in_shared("the answer", result)


def clc_try_cancel(result, mbarrier):
    _op("clc_try_cancel", _answer(result), _in_shared("the barrier", mbarrier), 0)


def clc_try_cancel_multicast(result, mbarrier):
    _op("clc_try_cancel", _answer(result), _in_shared("the barrier", mbarrier), math.prod(_launch().cluster))


def clc_is_canceled(result):
    return T.int32(_op("clc_query", _answer(result), 0))


def clc_get_first_ctaid_x(result):
    return _op("clc_query", _answer(result), 1)


def clc_get_first_ctaid_y(result):
    return _op("clc_query", _answer(result), 2)


def clc_get_first_ctaid_z(result):
    return _op("clc_query", _answer(result), 3)
