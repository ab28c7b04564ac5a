"""Bulk copies, copies within a cluster, and accesses of a stated width."""

import math

import tilelang.language as T


def _is_shared(place):
    return _region(place).buffer.scope() in ("shared", "shared.dyn")


@T.macro
def _once(action):
    for _ in T.Parallel(1):
        action()


def tma_store_arrive():
    _op("tma_store_commit")


def tma_store_wait(count=0, read=True):
    _op("tma_store_wait", count, bool(read))


def ptx_cp_async_bulk(dtype, shared_ptr, shared_offset, global_ptr, global_offset, size, barrier):
    dst = T.tvm_access_ptr(dtype, shared_ptr, shared_offset, 1, 2)
    _op("bulk_load", dst, T.tvm_access_ptr(dtype, global_ptr, global_offset, 1, 1), size, barrier)


def ptx_wait_barrier(barrier):
    T.mbarrier_wait_parity(barrier, 0)


def cp_async_barrier_noinc(barrier):
    _op("cp_async_signal", barrier, True)


@T.macro
def _for_each_element(extents, action):
    for n in T.Parallel(math.prod(extents)):
        action(T.index_to_coordinates(n, extents))


def _element(region, extents, position):
    """The element at `position` of a region whose extents, apart from those of 1, are `extents`."""
    steps = list(position)
    spans = region.extents if math.prod(region.extents) > 1 else [1] * (len(region.starts) - len(extents)) + extents
    return region.buffer[tuple(start + (steps.pop(0) if span != 1 else 0) for start, span in zip(region.starts, spans))]


def copy_cluster(src, dst, *, dst_block=None, cluster_mask=None, remote_barrier=None, eviction_policy=None, coalesced_width=None, annotations=None, loop_layout=None):
    if dst_block is None:
        # Each block gets the tile that it names, which is the same one wherever a multicast is right.
        return T.copy(src, dst)
    if not _launch().cluster or not _is_shared(dst):
        raise ValueError("T.copy_cluster with dst_block copies to shared memory, inside 'with T.ClusterKernel(...)'")
    source, target = _region(src), _region(dst)
    shapes = [[extent for extent in side.extents if extent != 1] for side in (source, target)]
    if shapes[0] and shapes[1] and shapes[0] != shapes[1]:
        raise ValueError(f"cannot copy {tuple(shapes[0])} to {tuple(shapes[1])}: their extents differ")
    extents = shapes[0] or shapes[1]

    def send(position):
        value = T.cast(_element(source, extents, position), dst.dtype)
        _op("store_in_block", _element(target, extents, position), value, dst_block)

    _for_each_element(extents, send)
    if remote_barrier is not None:
        _op("fence_cluster")
        T.sync_threads()
        _once(lambda: T.mbarrier_arrive(remote_barrier, dst_block))


# Accesses of 32 and 64 bits carry an unsigned integer, and wider ones a local array of uint32.


@T.macro
def _only_if(condition, action):
    if condition:
        action()


def _move(registers, place, stores, condition):
    region = _region(place)
    count = min(registers.shape[0], 16 // region.buffer.dtype.bytes)

    def transfer():
        for first in range(0, registers.shape[0], count):
            sides = [registers[first], region.buffer[(*region.starts[:-1], region.starts[-1] + first)]]
            _op("vector_move", *(sides[::-1] if stores else sides), count)

    inside = [T.And(start >= 0, start < size) for start, size in zip(region.starts, region.buffer.shape)]
    _only_if(T.And(True if condition is None else T.bool(condition), *inside), transfer)


def _registers(place, bits):
    dtype = _region(place).buffer.dtype  # of a lane, if the element is a vector
    if dtype.bits > bits:
        raise TypeError(f"an element of {dtype} is wider than {bits} bits")
    elements = T.alloc_local((bits // dtype.bits,), dtype)
    word = T.uint64 if bits == 64 else T.uint32
    return elements, T.view(elements, (bits // word.bits,), word)


def _loader(bits):
    def load(src, pred=None):
        elements, words = _registers(src, bits)
        T.clear(words)
        _move(elements, src, False, pred)
        return words if bits > 64 else words[0]

    return load


def _storer(bits):
    def store(dst, value, pred=None):
        elements, words = _registers(dst, bits)
        if bits > 64 and hasattr(value, "shape"):
            T.copy(value, words)
        elif bits > 64:
            words[:] = T.reinterpret(value, f"uint32x{bits // 32}")
        else:
            words[0] = T.reinterpret(value, words.dtype)
        _move(elements, dst, True, pred)

    return store


ldg32 = _loader(32)
ldg64 = _loader(64)
ldg128 = _loader(128)
ldg256 = _loader(256)
lds32 = ldg32
lds64 = ldg64
lds128 = ldg128
stg32 = _storer(32)
stg64 = _storer(64)
stg128 = _storer(128)
stg256 = _storer(256)
sts32 = stg32
sts64 = stg64
sts128 = stg128
