"""Names of the common dialect that are made of others, and so work on every target."""

import tilelang.language.common as T

# Raw TVM spellings.

_reducer = None


class comm_reducer:
    def __init__(self, combiner, identity):
        self.combiner = combiner


def attr(node, attr_key, value):
    def enter():
        global _reducer
        if attr_key == "reduce_scope":
            _reducer = node
        elif attr_key == "pragma_import_c":
            T.import_source(value)

    return _starting_with(enter)


def tvm_thread_allreduce(count, value, condition, result, *thread_indices, dtype=None):
    if _reducer is None:
        raise ValueError("T.tvm_thread_allreduce must stand inside 'with T.attr(T.comm_reducer(...), \"reduce_scope\", ...)'")
    if count.value != 1 or condition.value is not True:
        raise ValueError("T.tvm_thread_allreduce takes one value, and True as its condition")
    for index in thread_indices:
        value = _reduce_threads(index, value, _reducer.combiner)
    T.fill(result, value)


def tvm_warp_shuffle(mask, value, warp_id, width, warp_size):
    return T.shfl_sync(value, warp_id, width, mask)


def tvm_warp_shuffle_up(mask, value, offset, width, warp_size):
    return T.shfl_up(value, offset, width, mask)


def tvm_warp_shuffle_down(mask, value, offset, width, warp_size):
    return T.shfl_down(value, offset, width, mask)


def tvm_warp_shuffle_xor(mask, value, lane_mask, width, warp_size):
    return T.shfl_xor(value, lane_mask, width, mask)


call_pure_extern = T.call_extern


def IntImm(dtype, value):
    return T.cast(value, dtype)


FloatImm = IntImm


def EQ(a, b):
    return T.bool(a == b)


def NE(a, b):
    return T.bool(a != b)


def LT(a, b):
    return T.bool(a < b)


def LE(a, b):
    return T.bool(a <= b)


def GT(a, b):
    return T.bool(a > b)


def GE(a, b):
    return T.bool(a >= b)


def Div(a, b):
    return a / b if (a + b).dtype.is_floating_point else T.truncdiv(a, b)


def likely(cond):
    return cond


tvm_thread_invariant = likely
ignore_loop_partition = likely


def buffer_store(buffer, value, indices):
    buffer[tuple(indices)] = value


def __ldg(load_or_buf, index=None):
    return load_or_buf if index is None else load_or_buf[index]


def reduce(buffer, out, reduce_type, dim, clear, batch=1, nan_propagate=False, annotations=None):
    getattr(T, f"reduce_{reduce_type}")(buffer, out, dim, clear, batch, nan_propagate, annotations)


# Questions about dtypes.


def is_float4(value):
    return str(T.dtype(value)).startswith("float4")


def is_float4_e2m1fn(value):
    return str(T.dtype(value)).startswith("float4_e2m1fn")


def is_float4_e2m1_unpacked(value):
    return str(T.dtype(value)).startswith("float4_e2m1_unpacked")


def is_f8f6f4_family(value):
    return T.dtype(value).is_floating_point and T.dtype(value).bits <= 8


# The grid and the block.


def get_block_bindings():
    return [T.get_block_binding(axis) for axis in range(len(_launch().grid))]


def get_block_extents():
    return list(_launch().grid)


def get_thread_extents():
    return [T.get_thread_extent(axis) for axis in range(3)]


def get_cluster_dims():
    return [*_launch().cluster, 1, 1, 1][:3]


def get_cluster_size():
    x, y, z = get_cluster_dims()
    return x * y * z


def get_cluster_id(dim=0):
    return T.get_block_binding(dim) // get_cluster_dims()[dim] if dim < len(_launch().grid) else 0


def get_cluster_ids():
    return [get_cluster_id(axis) for axis in range(len(_launch().grid))]


def get_cluster_extent(dim=0):
    return T.ceildiv([*_launch().grid, 1, 1, 1][dim], get_cluster_dims()[dim])


def get_cluster_extents():
    return [get_cluster_extent(axis) for axis in range(3)]


def named_barrier_arrive(barrier_id, thread_count):
    _op("named_barrier_arrive", T.int32(barrier_id), T.int32(thread_count))


@T.macro
def syncthreads_count(predicate):
    votes = T.alloc_shared((1,), T.int32)
    T.sync_threads()
    votes[0] = 0
    T.sync_threads()
    if predicate:
        T.atomic_add(votes[0], 1)
    T.sync_threads()
    count = votes[0]
    return count + 0


def syncthreads_and(predicate):
    return T.int32(syncthreads_count(T.Not(T.bool(predicate))) == 0)


def syncthreads_or(predicate):
    return T.int32(syncthreads_count(predicate) != 0)


# Sparse products.


def gemm_sp(A_sparse, E, B, C, transpose_A=False, transpose_E=False, transpose_B=False, policy=0, clear_accum=False, k_pack=1, wg_wait=0, annotations=None):
    if transpose_E:
        metadata = T.alloc_shared((E.shape[-1], E.shape[-2]), E.dtype)
        T.transpose(E, metadata)
        E = metadata
    _gemm(A_sparse, B, C, transpose_A, transpose_B, policy, clear_accum, metadata=E)


def get_e_factor(a_dtype, meta_dtype):
    """How many elements of a dense row one word of metadata covers."""
    return T.dtype(meta_dtype).bits // (2 if T.dtype(a_dtype).bits == 32 else 1)
