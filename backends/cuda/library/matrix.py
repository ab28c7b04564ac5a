"""The tensor cores: asynchronous gemms, and single instructions."""

import tilelang.language as T

_TYPES = {
    "fp16": T.float16,
    "bf16": T.bfloat16,
    "tf32": T.float32,
    "fp32": T.float32,
    "e4m3": T.float8_e4m3fn,
    "e5m2": T.float8_e5m2,
}
# By the descriptor's mode. Rows of 16 bytes are not swizzled.
_SWIZZLE_BYTES = [16, 128, 64, 32]
_descriptors = {}


def _dtype(name):
    return _TYPES[name] if name in _TYPES else T.dtype(name)


def _shape(text):
    """(m, n, k) of "m16n8k16"."""
    return tuple(int(part) for part in text.replace("m", "").replace("n", "k").split("k"))


def _registers(data, offset, dtype):
    place = T.tvm_access_ptr(dtype, data, offset, 1, 3)
    buffer = _region(place).buffer
    if buffer.scope() != "local":
        raise TypeError(f"an instruction takes its registers from T.alloc_local, but '{buffer.name}' is {buffer.scope()}")
    return place


def _padded(place, count):
    """`count` elements from `place` on, and then as many zeros."""
    region = _region(place)
    wide = T.alloc_local((2 * count,), place.dtype)
    for n in range(2 * count):
        wide[n] = region.buffer[region.starts[0] + n] if n < count else 0
    return wide[0]


def _operands(shape, layouts, dtypes, places, depths):
    m, n, k = _shape(shape)
    size = _dtype(dtypes[0]).bytes
    if (m, n) != (16, 8) or k * size not in depths or layouts != ("row", "col"):
        shapes = " or ".join(f"m16n8k{depth // size}" for depth in depths)
        raise ValueError(f"for {dtypes[0]} the instruction is {shapes}, with the layouts 'row' and 'col'")
    return [_registers(data, offset, _dtype(dtype)) for (data, offset), dtype in zip(places, dtypes)]


def ptx_mma(dtype, shape, A_layout, B_layout, A_dtype, B_dtype, C_dtype, multiplicand_a, a_index, multiplicand_b, b_index, accumulator, c_index, saturate=False, operator=None):
    if saturate or operator is not None:
        raise ValueError("T.ptx_mma neither saturates nor takes an operator")
    places = [(multiplicand_a, a_index), (multiplicand_b, b_index), (accumulator, c_index)]
    a, b, c = _operands(shape, (A_layout, B_layout), (A_dtype, B_dtype, C_dtype), places, (32, 16))
    k = _shape(shape)[2]
    if k * a.dtype.bytes == 16:
        a, b = _padded(a, k // 2), _padded(b, k // 4)
    _op("mma_sync", c, a, b)


def ptx_mma_sp(dtype, shape, A_layout, B_layout, A_dtype, B_dtype, C_dtype, multiplicand_a, a_index, multiplicand_b, b_index, accumulator, c_index, metadata, meta_index, sparse_selector, saturate=False):
    if saturate or sparse_selector != 0:
        raise ValueError("T.ptx_mma_sp does not saturate, and its selector must be 0")
    places = [(multiplicand_a, a_index), (multiplicand_b, b_index), (accumulator, c_index)]
    a, b, c = _operands(shape, (A_layout, B_layout), (A_dtype, B_dtype, C_dtype), places, (64,))
    _op("mma_sparse", c, a, b, _registers(metadata, meta_index * _region(metadata).buffer.dtype.bytes // 4, T.uint32))


def ptx_ldmatrix(trans, num, src_access_ptr, dst_access_ptr):
    if num not in (1, 2, 4):
        raise ValueError(f"T.ptx_ldmatrix loads 1, 2 or 4 matrices, not {num}")
    _op("ldmatrix", dst_access_ptr, src_access_ptr, num, T.bool(trans))


def mma_fill(dtype, local_size, local_ptr, offset):
    registers = _region(_registers(local_ptr, offset, dtype)).buffer
    T.clear(registers[offset : offset + local_size])


def mma_store_index_map(thread_id, local_id):
    """The row and column of a lane's register in a 16x16 accumulator."""
    return thread_id // 4 + local_id // 2 % 2 * 8, local_id // 4 * 8 + thread_id % 4 * 2 + local_id % 2


def mma_store(dtype, m, n, dst_ptr, src_ptr, src_offset, dst_stride):
    if (m, n) != (16, 16):
        raise ValueError(f"T.mma_store stores a 16x16 tile, not {m}x{n}")
    corner = _region(dst_ptr)
    start = sum(index * stride for index, stride in zip(corner.starts, corner.buffer.strides))
    for register in range(8):
        row, column = mma_store_index_map(T.get_lane_idx(), register)
        place = T.tvm_access_ptr(corner.buffer.dtype, corner.buffer.data, start + row * dst_stride + column, 1, 2)
        T.fill(place, _registers(src_ptr, src_offset + register, dtype))


def wgmma_gemm(A, B, C, transpose_A=False, transpose_B=False, policy=0, clear_accum=False, annotations=None):
    _gemm(A, B, C, transpose_A, transpose_B, policy, clear_accum, issue="cuda.wgmma")


wgmma_mma = wgmma_gemm


def wgmma_gemm_sp(A_sparse, E, B, C, transpose_A=False, transpose_E=False, transpose_B=False, policy=0, clear_accum=False, annotations=None):
    """It is complete at once, as are then the gemms before it, so any later wait finds what it expects."""
    T.wait_wgmma(0)
    T.gemm_sp(A_sparse, E, B, C, transpose_A, transpose_E, transpose_B, policy, clear_accum)


def get_mma_micro_size(dtype):
    return 16, 16, 32 if T.dtype(dtype).bits == 8 else 16


def warpgroup_wait(num_mma):
    T.wait_wgmma(num_mma)


def warpgroup_fence_operand(buffer_or_ptr, offset=0, num_regs=None, dtype=None):
    """Tilec pins the operands of a gemm by itself, at its start and at each wait."""


def alloc_wgmma_desc(dtype=T.uint64):
    """Holds how many bytes the descriptor has been advanced. The rest of it is known at compile time."""
    return _alloc((1,), T.int32, "local")


def alloc_descriptor(kind="wgmma", dtype=T.uint64):
    if kind != "wgmma":
        raise NotImplementedError(f"a descriptor of the kind '{kind}' is not supported yet")
    return alloc_wgmma_desc(dtype)


def initialize_wgmma_descriptor(descriptor, start_address, layout_type_=0, leading_byte_offset=0, stride_byte_offset=0):
    fields = (T.address_of(start_address), _SWIZZLE_BYTES[layout_type_], 16 * leading_byte_offset, 16 * stride_byte_offset)
    buffer = _region(descriptor).buffer
    if buffer in _descriptors:
        raise ValueError(f"'{buffer.name}' is initialised twice; allocate another descriptor")
    _descriptors[buffer] = fields
    buffer[0] = 0


def increase_descriptor_offset(descriptor, offset):
    _region(descriptor).buffer[0] += offset


def _described(data, chunks, is_k_major):
    """An operand's address and descriptor, as `wgmma_async` takes them."""
    buffer = _region(data).buffer
    if buffer not in _descriptors:
        raise ValueError(f"'{buffer.name}' has not been through T.initialize_wgmma_descriptor")
    address, swizzle, leading, stride = _descriptors[buffer]
    return address, _op("wgmma_descriptor", T.bool(not is_k_major), swizzle, leading, stride, buffer[0] + 16 * chunks)


def _wgmma(prefix, a, b, accumulator, scale_out, scales):
    m, n, k = _shape(prefix)
    size = _region(b[0]).buffer.dtype.bytes
    if m != 64 or n % 8 != 0 or not 8 <= n <= 256 or k * size != 32 or not all(scale == 1 for scale in scales):
        raise ValueError(f"the instruction is m64nNk{32 // size} with N a multiple of 8 up to 256, and does not negate")
    _op("wgmma_async", accumulator, a[0], b[0], n, T.bool(scale_out), a[1], b[1])


def ptx_wgmma_ss(dtype, wgmma_prefix, a_is_k_major, b_is_k_major, a_dtype_abbrv, b_dtype_abbrv, accum_dtype_abbrv, A_desc, A_offset, B_desc, B_offset, C_data, C_offset, scale_out, scale_in_a, scale_in_b):
    a, b = _described(A_desc, A_offset, a_is_k_major), _described(B_desc, B_offset, b_is_k_major)
    _wgmma(wgmma_prefix, a, b, _registers(C_data, C_offset, _dtype(accum_dtype_abbrv)), scale_out, (scale_in_a, scale_in_b))


def ptx_wgmma_rs(dtype, wgmma_prefix, b_is_k_major, a_dtype_abbrv, b_dtype_abbrv, accum_dtype_abbrv, A_buf, A_offset, B_desc, B_offset, C_data, C_offset, scale_out, scale_in_a, scale_in_b):
    a = _registers(A_buf, A_offset, _dtype(a_dtype_abbrv)), _op("wgmma_descriptor", T.bool(False), 0, 0, 0, 0)
    b = _described(B_desc, B_offset, b_is_k_major)
    _wgmma(wgmma_prefix, a, b, _registers(C_data, C_offset, _dtype(accum_dtype_abbrv)), scale_out, (scale_in_a, scale_in_b))


def get_swizzle_layout(row_idx, col_idx, row_size, dtype, swizzle_bytes=None):
    """The panel, row and column at which the hardware's swizzle stores an element."""
    size = T.dtype(dtype).bytes
    panel_bytes = swizzle_bytes or min(row_size * size, 128)
    width = panel_bytes // size
    flipped = row_idx * panel_bytes // 128 % (panel_bytes // 16) * (16 // size)
    return col_idx // width, row_idx, col_idx % width ^ flipped
