"""Clusters, and the tensor copies that may complete in other blocks of one."""

import math

import tilelang.language as T

_LARGEST_CLUSTER = 8

# What the latest launch in clusters has allocated.
_cluster_barriers = {}
_tensor_memory = []


def ClusterKernel(*blocks, cluster_dims, threads=None, prelude=None, name=None):
    extents = list(cluster_dims) if isinstance(cluster_dims, (list, tuple)) else [cluster_dims]
    if any(extent != 1 for extent in extents[len(blocks) :]):
        raise ValueError(f"the cluster {tuple(extents)} has more axes than the grid")
    if min(extents) < 1 or math.prod(extents) > _LARGEST_CLUSTER:
        raise ValueError(f"a cluster has 1 to {_LARGEST_CLUSTER} blocks, which {tuple(extents)} does not")
    extents = (extents + [1, 1])[: len(blocks)]
    _cluster_barriers.clear()
    _tensor_memory.clear()
    return _starting_with(lambda: _launch(cluster=extents), T.Kernel(*blocks, threads=threads, prelude=prelude))


def block_rank_in_cluster():
    rank = 0
    for axis, extent in reversed(list(enumerate(_launch().cluster))):
        rank = rank * extent + T.get_block_binding(axis) % extent
    return rank


def cluster_arrive():
    _op("cluster_arrive", True)


def cluster_arrive_relaxed():
    _op("cluster_arrive", False)


def ptx_arrive_cluster_barrier(mbarrier, cta_id):
    T.mbarrier_arrive(mbarrier, cta_id)


def alloc_cluster_barrier(arrive_count):
    barriers = T.alloc_barrier(arrive_count)
    _cluster_barriers[barriers] = True
    return barriers


def alloc_tmem(shape, dtype):
    if len(shape) < 2:
        raise ValueError(f"tensor memory holds matrices, not {tuple(shape)}")
    _tensor_memory.append(shape)
    return _alloc(shape, dtype, "shared.tmem")


def _completion(barrier):
    """In a pair with tensor memory, a load on a cluster barrier completes in the first block, which multiplies for both."""
    if math.prod(_launch().cluster) == 2 and _tensor_memory and _region(barrier).buffer in _cluster_barriers:
        return _op("barrier_of_first_block", barrier)
    return T.address_of(barrier)


@T.macro
def _once(action):
    for _ in T.Parallel(1):
        action()


@T.macro
def _multicast(load, announce, mask):
    own = 1 << T.block_rank_in_cluster()
    if mask & own != 0:
        _once(announce)
        if mask & (own - 1) == 0:
            load(mask)
    else:
        load(None)


def tma_copy(src, dst, *, barrier=None, cluster_mask=None, leader_scope_threads=None, eviction_policy=None, annotations=None):
    if _region(src).buffer.scope() in ("shared", "shared.dyn"):
        if cluster_mask is not None:
            raise ValueError("only a load can be multicast")
        return _issue_copy(src, dst, "cuda.tma-store")
    if barrier is None:
        raise ValueError("a T.tma_copy into shared memory needs the barrier that it completes on")

    if cluster_mask is None:
        return _issue_copy(src, dst, "cuda.tma-load", _completion(barrier))

    def load(mask):
        _issue_copy(src, dst, "cuda.tma-load", T.address_of(barrier), mask)

    if not _launch().cluster:
        raise ValueError("a multicast must stand inside 'with T.ClusterKernel(...)'")
    size = max(math.prod(_region(side).extents) for side in (src, dst)) * dst.dtype.bytes
    _multicast(load, lambda: T.mbarrier_expect_tx(barrier, size), cluster_mask)
