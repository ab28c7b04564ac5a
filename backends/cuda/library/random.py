"""Random numbers: the streams of cuRAND's Philox generator, one for each thread."""

import math

import tilelang.language as T

_state = None


def _halves(number):
    return [T.uint32(number), T.uint32(T.uint64(number) >> 32)]


@T.macro
def philox4x32(words, key):
    """Philox4x32-10 (Salmon and others, 2011): turns the counter in four local uint32 words into their output."""
    for step in T.unroll(10):
        first = T.uint64(words[0]) * T.uint64(0xD2511F53)
        second = T.uint64(words[2]) * T.uint64(0xCD9E8D57)
        words[0] = T.uint32(second >> 32) ^ words[1] ^ (T.uint32(key) + T.uint32(step) * T.uint32(0x9E3779B9))
        words[1] = T.uint32(second)
        words[2] = T.uint32(first >> 32) ^ words[3] ^ (T.uint32(key >> 32) + T.uint32(step) * T.uint32(0xBB67AE85))
        words[3] = T.uint32(first)


class _Stream:
    """Number n of a stream is word n % 4 of the output for the counter (n // 4, sequence)."""

    def __init__(self, seed, sequence, offset):
        self.key = T.alloc_var(T.uint64, seed)
        self.sequence = T.alloc_var(T.uint64, sequence)
        self.position = T.alloc_var(T.uint64, offset)
        self.words = T.alloc_local((4,), T.uint32)
        # Normal numbers come in pairs. The bits of the second wait here, and those of a NaN while there is none.
        self.spare = {bits: T.alloc_var(f"int{bits}", -1) for bits in (32, 64)}
        self.refill()

    def refill(self):
        for n, word in enumerate(_halves(self.position >> 2) + _halves(self.sequence)):
            self.words[n] = word
        philox4x32(self.words, self.key)


def rng_init(seed, seq=None, off=0, generator="curandStatePhilox4_32_10_t"):
    global _state
    if generator != "curandStatePhilox4_32_10_t":
        raise ValueError(f"the only generator is curandStatePhilox4_32_10_t, not {generator}")
    if seq is None:
        seq = T.get_block_binding() * T.get_thread_extent() + T.get_thread_binding()
    _state = _Stream(seed, seq, off)


@T.macro
def _next(stream, position: T.Ref):
    words = stream.words
    low = T.if_then_else(position & 1 == 0, words[0], words[1])
    high = T.if_then_else(position & 1 == 0, words[2], words[3])
    number = T.if_then_else(position & 2 == 0, low, high)
    position += 1
    if position & 3 == 0:
        stream.refill()
    return number


def rng_rand():
    if _state is None:
        raise ValueError("T.rng_init must come first")
    return _next(_state, _state.position)


def _open_unit(dtype):
    """A number in (0, 1], from one word for float32 and two for float64."""
    if dtype == T.float32:
        return T.fma(T.float32(rng_rand()), 2.0**-32, 2.0**-33)
    bits = T.uint64(rng_rand()) ^ (T.uint64(rng_rand()) << 21)
    return T.fma(T.float64(bits), T.float64(2.0**-53), T.float64(2.0**-54))


@T.macro
def _normal(dtype, spare: T.Ref):
    number = T.alloc_var(dtype, T.reinterpret(spare, dtype))
    is_waiting = spare != -1
    spare = -1
    if not is_waiting:
        radius = T.sqrt(-2 * T.log(_open_unit(dtype)))
        angle = _open_unit(dtype) * dtype(2 * math.pi)
        number = radius * T.sin(angle)
        spare = T.reinterpret(radius * T.cos(angle), spare.dtype)
    return T.cast(number, dtype)


def rng_rand_float(bit=32, dist="uniform"):
    if bit not in (32, 64) or dist not in ("uniform", "normal"):
        raise ValueError(f"bit must be 32 or 64 and dist 'uniform' or 'normal', not {bit} and '{dist}'")
    if _state is None:
        raise ValueError("T.rng_init must come first")
    dtype = T.float32 if bit == 32 else T.float64
    if dist == "normal":
        return _normal(dtype, _state.spare[bit])
    return _open_unit(dtype) if bit == 32 else (T.float64(rng_rand()) + 1) * T.float64(2.0**-32)
