"""Names of the common dialect that have instructions on CUDA."""

import math

import tilelang.language as T

# Mbarriers.


def _barrier(place):
    buffer = _region(place).buffer
    if buffer.dtype != T.uint64 or buffer.scope() not in ("shared", "shared.dyn"):
        raise TypeError(f"expected a barrier made by T.alloc_barrier, but got '{buffer.name}'")
    return T.address_of(place)


def alloc_barrier(arrive_count):
    counts = list(arrive_count) if isinstance(arrive_count, (list, tuple)) else [arrive_count]
    for count in counts:
        if not isinstance(count, int) or not 0 < count < 2**20:
            raise ValueError(f"an arrival count must be a compile-time integer from 1 to {2**20 - 1}, not {count}")
    barriers = _alloc((len(counts),), T.uint64, "shared.dyn")

    def initialise():
        for n, count in enumerate(counts):
            _op("mbarrier_init", barriers[n], count)
        _op("fence_proxy_async")

    _once(initialise)
    _op("cluster_sync" if max([1, *_launch().cluster]) > 1 else "sync_threads")
    return barriers


@T.macro
def _once(action):
    if _launch().thread == 0:
        action()


def mbarrier_arrive(mbarrier, cta_id=None):
    if cta_id is None:
        _op("mbarrier_arrive", _barrier(mbarrier))
    else:
        _op("mbarrier_arrive_in_block", _barrier(mbarrier), cta_id)


def mbarrier_wait_parity(mbarrier, parity):
    _op("mbarrier_wait_parity", _barrier(mbarrier), T.int32(parity) & 1)


def mbarrier_expect_tx(mbarrier, tx):
    _op("mbarrier_expect_tx", _barrier(mbarrier), T.int32(tx))


def mbarrier_arrive_expect_tx(mbarrier, tx):
    mbarrier_expect_tx(mbarrier, tx)
    mbarrier_arrive(mbarrier)


def ptx_init_barrier_thread_count(mbarrier, thread_count):
    _op("mbarrier_init", _barrier(mbarrier), thread_count)


def ptx_cp_async_barrier(mbarrier):
    _op("cp_async_signal", _barrier(mbarrier), False)


barrier_arrive = mbarrier_arrive
barrier_wait = mbarrier_wait_parity
ptx_arrive_barrier = mbarrier_arrive
ptx_arrive_barrier_expect_tx = mbarrier_arrive_expect_tx

# Asynchronous copies.


def async_copy(src, dst, *, coalesced_width=None, annotations=None, loop_layout=None):
    _issue_copy(src, dst, "" if _has("immediate copies") else "cuda.cp-async", loop_layout=loop_layout)
    _op("ptx_commit_group")


def ptx_cp_async(dst_access_ptr, src_access_ptr, num_elems, predicate=None):
    size = num_elems * _region(dst_access_ptr).buffer.dtype.bytes
    if size not in (4, 8, 16):
        raise ValueError(f"T.ptx_cp_async copies 4, 8 or 16 bytes, not {size}")
    conditions = [] if predicate is None else [predicate]
    _op("ptx_cp_async", dst_access_ptr, src_access_ptr, size, *conditions)


# Votes.


def _members(mask):
    """The lanes of `mask` that the block has."""
    launch = _launch()
    if launch.threads % 32 == 0:
        return T.uint32(mask)
    return T.uint32(mask) & T.uint32(T.if_then_else(launch.thread // 32 == launch.threads // 32, 2 ** (launch.threads % 32) - 1, -1))


def ballot_sync(predicate, mask=0xFFFFFFFF):
    if _has("wave votes"):
        return _op("wave_ballot", T.bool(predicate))
    return T.uint64(_op("warp_ballot", T.bool(predicate), _members(mask)))


def ballot(predicate):
    return ballot_sync(predicate)


def activemask():
    return ballot(True) if _has("wave votes") else _op("activemask")


def any_sync(predicate, mask=0xFFFFFFFF):
    return T.int32(ballot_sync(predicate, mask) != 0)


def all_sync(predicate, mask=0xFFFFFFFF):
    return T.int32(ballot_sync(T.Not(T.bool(predicate)), mask) == 0)


def match_any_sync(value, mask=0xFFFFFFFF):
    bits = T.reinterpret(value, f"uint{value.dtype.bits}") if value.dtype.is_floating_point else value
    return _op("warp_match", T.cast(bits, T.uint64 if value.dtype.bits == 64 else T.uint32), _members(mask))


def match_all_sync(value, mask=0xFFFFFFFF):
    return T.if_then_else(match_any_sync(value, mask) == _members(mask), T.uint32(mask), T.uint32(0))


# The grid.


def sync_grid():
    _launch(cooperative=True)
    _op("grid_barrier")


sync_global = sync_grid


def _strength(memory_order, natural):
    """0 for relaxed, 1 for an acquire or a release, and 2 for sequential consistency."""
    strengths = {"relaxed": 0, natural: 1, "seq_cst": 2}
    if natural == "acquire":
        strengths["consume"] = 1
    if memory_order not in strengths:
        raise ValueError(f"the memory order must be one of {', '.join(strengths)}, not '{memory_order}'")
    return strengths[memory_order]


def _is_inside(place):
    region = _region(place)
    if region.buffer.scope() not in ("global", "shared", "shared.dyn"):
        raise TypeError(f"'{region.buffer.name}' is private to a thread, so it has no atomic accesses")
    return T.And(True, *[T.And(start >= 0, start < size) for start, size in zip(region.starts, region.buffer.shape)])


@T.macro
def _load_if(inside, address, dtype, strength):
    loaded = T.alloc_var(dtype)
    if inside:
        loaded = _op("load_ordered", address, strength)
    return T.cast(loaded, dtype)


@T.macro
def _store_if(inside, address, value, strength):
    if inside:
        _op("store_ordered", address, value, strength)


def atomic_load(src, memory_order="seq_cst"):
    return _load_if(_is_inside(src), T.address_of(src), src.dtype, _strength(memory_order, "acquire"))


def atomic_store(dst, src, memory_order="seq_cst"):
    _store_if(_is_inside(dst), T.address_of(dst), T.cast(src, dst.dtype), _strength(memory_order, "release"))


# Numbers.


def dp4a(A, B, C):
    if A.dtype != T.int8 or B.dtype != T.int8 or C.dtype != T.int32:
        raise ValueError(f"T.dp4a adds products of int8 to an int32, not of {A.dtype} and {B.dtype} to {C.dtype}")
    a, b, c = _region(A), _region(B), _region(C)

    def element(region, step):
        return region.buffer[(*region.starts[:-1], region.starts[-1] + step)]

    total = c.buffer[tuple(c.starts)]
    if _has("dp4a") and all(part.buffer.scope() in ("local", "shared", "shared.dyn") for part in (a, b)):
        total = _op("dot_bytes", A, B, total)
    else:
        total += sum(T.int32(element(a, step)) * T.int32(element(b, step)) for step in range(4))
    c.buffer[tuple(c.starts)] = total


def _rounded(op, mode, *operands):
    modes = ["rn", "rz", "ru", "rd"]
    if mode not in modes:
        raise ValueError(f"the rounding mode must be one of {', '.join(modes)}, not '{mode}'")
    dtype = sum(operands[1:], operands[0]).dtype
    if dtype not in (T.float16, T.bfloat16):
        return _op(op, *[T.cast(operand, dtype) for operand in operands], modes.index(mode))
    if mode != "rn":
        raise ValueError(f"{dtype} is rounded to nearest only, not by '{mode}'")
    wide = [T.float32(T.cast(operand, dtype)) for operand in operands]
    if op != "rounded_fma":
        return T.cast(_op(op, *wide, 0), dtype)
    # Rounding twice could miss here, unless the first rounding is to the odd neighbour.
    up, down = _op(op, *wide, modes.index("ru")), _op(op, *wide, modes.index("rd"))
    return T.cast(T.if_then_else(T.reinterpret(down, T.uint32) & 1 == 1, down, up), dtype)


def ieee_add(x, y, rounding_mode="rn"):
    return _rounded("rounded_add", rounding_mode, x, y)


def ieee_sub(x, y, rounding_mode="rn"):
    return _rounded("rounded_add", rounding_mode, x, -y)


def ieee_mul(x, y, rounding_mode="rn"):
    return _rounded("rounded_mul", rounding_mode, x, y)


def ieee_fdiv(x, y, rounding_mode="rn"):
    return _rounded("rounded_div", rounding_mode, x, y)


def ieee_frcp(x, rounding_mode="rn"):
    return _rounded("rounded_div", rounding_mode, 1, x)


def ieee_fmaf(x, y, z, rounding_mode="rn"):
    return _rounded("rounded_fma", rounding_mode, x, y, z)


def ieee_fsqrt(x, rounding_mode="rn"):
    return _rounded("rounded_sqrt", rounding_mode, x)


def ieee_frsqrt(x):
    if x.dtype in (T.float16, T.bfloat16):
        return T.cast(_op("rounded_rsqrt", T.float32(x)), x.dtype)
    return _op("rounded_rsqrt", x)


def fmul(x, y):
    return ieee_mul(x, y)


def _approximate(name):
    def function(x):
        is_float32 = x.dtype == T.float32
        return _op("approximate_" + name, x) if is_float32 and _has("approximate math") else getattr(T, name)(x)

    return function


__exp = _approximate("exp")
__exp10 = _approximate("exp10")
__log = _approximate("log")
__log2 = _approximate("log2")
__log10 = _approximate("log10")
__sin = _approximate("sin")
__cos = _approximate("cos")
__tan = _approximate("tan")

# Persistent blocks.


class PersistentTileScheduler:
    """The tiles of one worker: every `num_workers`th of an order that goes through panels `swizzle_size` wide."""

    def __init__(self, num_m_tiles, num_n_tiles, num_workers=None, swizzle_size=1, column_major=True, cluster_size=1, stateful=True, name=None):
        self.num_workers = math.prod(_launch().grid) // cluster_size if num_workers is None else num_workers
        self.swizzle_size, self.cluster_size = swizzle_size, cluster_size
        self._order = 1 if column_major else -1
        self._length, self._breadth = (T.ceildiv(num_m_tiles, cluster_size), num_n_tiles)[:: self._order]
        if stateful:
            self._worker, self._turn = _alloc((1,), T.int32, "local"), _alloc((1,), T.int32, "local")
            self.init(0)

    def coord(self, tile_id):
        panel, within = tile_id // (self._length * self.swizzle_size), tile_id % (self._length * self.swizzle_size)
        width = T.clamp(self._breadth - panel * self.swizzle_size, 1, self.swizzle_size)
        return (within // width, panel * self.swizzle_size + within % width)[:: self._order]

    def init(self, worker_id):
        self._worker[0] = worker_id
        self._turn[0] = 0

    def next_tile(self):
        self._turn[0] += 1

    def valid(self):
        return self.linear_idx < self._length * self._breadth

    @property
    def current_iter(self):
        return self._turn[0]

    @property
    def linear_idx(self):
        return self._worker[0] + self._turn[0] * self.num_workers

    @property
    def m_idx(self):
        return self.coord(self.linear_idx)[0]

    @property
    def n_idx(self):
        return self.coord(self.linear_idx)[1]
