"""Random numbers: the streams of cuRAND's generators, one for each thread."""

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
    def __init__(self):
        # Normal numbers come in pairs. The bits of the second wait here, and those of a NaN while there is none.
        self.spare = {bits: T.alloc_var(f"int{bits}", -1) for bits in (32, 64)}

    def open_unit(self, dtype):
        """A number in (0, 1], from one word for float32 and two for float64."""
        if dtype == T.float32:
            return T.fma(T.float32(self.word()), 2.0**-32, 2.0**-33)
        bits = T.uint64(self.word()) ^ (T.uint64(self.word()) << 21)
        return T.fma(T.float64(bits), T.float64(2.0**-53), T.float64(2.0**-54))

    def uniform(self, dtype):
        return self.open_unit(dtype)


class _Philox(_Stream):
    """Number n of a stream is word n % 4 of the output for the counter (n // 4, sequence)."""

    def __init__(self, seed, sequence, offset):
        self.key = T.alloc_var(T.uint64, seed)
        self.sequence = T.alloc_var(T.uint64, sequence)
        self.position = T.alloc_var(T.uint64, offset)
        self.words = T.alloc_local((4,), T.uint32)
        super().__init__()
        self.refill()

    def refill(self):
        for n, word in enumerate(_halves(self.position >> 2) + _halves(self.sequence)):
            self.words[n] = word
        philox4x32(self.words, self.key)

    def word(self):
        return _next(self, self.position)

    def uniform(self, dtype):
        return self.open_unit(dtype) if dtype == T.float32 else (T.float64(self.word()) + 1) * T.float64(2.0**-32)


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


def _array(values, dtype=T.uint32):
    array = T.alloc_local((len(values),), dtype)
    for n, value in enumerate(values):
        array[n] = value
    return array


@T.macro
def _jump(count, apply, square):
    """Applies an operator `count` times, by way of its squares."""
    rest = T.alloc_var(T.uint64, count)
    while rest != 0:
        if rest & 1 == 1:
            apply()
        square()
        rest >>= 1


# A step of Marsaglia's xorwow is linear over GF(2), so n steps are the polynomial x**n modulo its characteristic one.
# These have the lowest coefficient first: that polynomial without its term x**160, and x**(2**67) modulo it.
_XORWOW_MODULUS = (0x00060001, 0x08610030, 0x00062121, 0x0F3C0035, 0x00000F0E)
_XORWOW_SEQUENCE = (0x26294934, 0x77BBC248, 0x1A87DAD0, 0x930052D4, 0x947E6DD2)


@T.macro
def _xorshift(words):
    mixed = words[0] ^ (words[0] >> 2)
    for n in T.unroll(4):
        words[n] = words[n + 1]
    words[4] ^= (words[4] << 4) ^ mixed ^ (mixed << 1)


def _times_x(words):
    carry = T.alloc_var(T.uint32, 0 - (words[4] >> 31))
    for n in reversed(range(5)):
        words[n] = (words[n] << 1 | (words[n - 1] >> 31 if n else 0)) ^ (carry & T.uint32(_XORWOW_MODULUS[n]))


@T.macro
def _apply_polynomial(polynomial, step, words):
    """Replaces `words` by the polynomial in `step` applied to them, by Horner's rule."""
    total = _array([0] * 5)
    for power in T.serial(159, -1, -1):
        step(total)
        chosen = 0 - (polynomial[power // 32] >> T.uint32(power % 32) & 1)
        for n in T.unroll(5):
            total[n] ^= words[n] & chosen
    T.copy(total, words)


class _Xorwow(_Stream):
    def __init__(self, seed, sequence, offset):
        super().__init__()
        low, high = _halves(seed)
        low, high = (low ^ T.uint32(0xAAD26B49)) * T.uint32(1099087573), (high ^ T.uint32(0xF7DCEFDD)) * T.uint32(2591861531)
        self.words = _array([low + 123456789, low ^ 362436069, high + 521288629, high ^ 88675123, low + 5783321])
        self.counter = _array([low + high + 6615241 + T.uint32(offset) * 362437])
        self.skip(sequence, _array(_XORWOW_SEQUENCE))
        self.skip(offset, _array([2, 0, 0, 0, 0]))

    def skip(self, count, polynomial):
        _jump(count, lambda: _apply_polynomial(polynomial, _xorshift, self.words), lambda: _apply_polynomial(polynomial, _times_x, polynomial))

    @T.macro
    def word(self):
        _xorshift(self.words)
        self.counter[0] += 362437
        number = self.words[4] + self.counter[0]
        return number


@T.macro
def _multiply(matrix, columns, modulus):
    """Replaces each column of 3 by the product of a 3x3 matrix and it. Both lie column after column."""
    product = T.alloc_local(columns.shape, T.uint64)
    for n in T.unroll(columns.shape[0]):
        product[n] = sum(matrix[3 * k + n % 3] * columns[n // 3 * 3 + k] % modulus for k in range(3)) % modulus
    T.copy(product, columns)


def _skip_recurrence(values, weights, modulus, sequence, offset):
    def skip(count, power):
        matrix = _array(power, T.uint64)
        _jump(count, lambda: _multiply(matrix, values, modulus), lambda: _multiply(matrix, matrix, modulus))

    power = [0, 0, weights[0] % modulus, 1, 0, weights[1], 0, 1, weights[2]]
    skip(offset, power)
    for _ in range(76):  # a sequence is 2**76 numbers long
        power = [sum(power[3 * k + n % 3] * power[n // 3 * 3 + k] for k in range(3)) % modulus for n in range(9)]
    skip(sequence, power)


@T.macro
def _step_recurrence(values, weights, modulus):
    newest = sum((values[n] if weight > 0 else modulus - values[n]) * abs(weight) for n, weight in enumerate(weights)) % modulus
    values[0], values[1], values[2] = values[1], values[2], newest


class _Mrg32k3a(_Stream):
    """L'Ecuyer's two recurrences, each with the weights of its last three values, the oldest first, and its modulus."""

    RECURRENCES = (((-810728, 1403580, 0), 4294967087), ((-1370589, 0, 527612), 4294944443))

    def __init__(self, seed, sequence, offset):
        super().__init__()
        salted = [half ^ T.uint32(salt) for half, salt in zip(_halves(seed), (0x55555555, 0xAAAAAAAA))]
        factors = [T.uint64(T.if_then_else(T.uint64(seed) == 0, 1, half)) for half in salted]
        self.values = []
        for first, (weights, modulus) in enumerate(self.RECURRENCES):
            self.values.append(_array([factors[(first + n) % 2] * 12345 % modulus for n in range(3)], T.uint64))
            _skip_recurrence(self.values[-1], weights, modulus, sequence, offset)

    def scaled(self, factor):
        for values, recurrence in zip(self.values, self.RECURRENCES):
            _step_recurrence(values, *recurrence)
        difference = T.int64(self.values[0][2]) - T.int64(self.values[1][2])
        return T.alloc_var(T.float64, T.float64(difference + T.if_then_else(difference > 0, 0, self.RECURRENCES[0][1])) * factor) + 0

    def word(self):
        return T.uint32(self.scaled(1.000000048662))

    def open_unit(self, dtype):
        return T.cast(self.scaled(2.3283065498378288e-10), dtype)


_GENERATORS = {"curandStatePhilox4_32_10_t": _Philox, "curandStateXORWOW_t": _Xorwow, "curandStateMRG32k3a_t": _Mrg32k3a}


def rng_init(seed, seq=None, off=0, generator="curandStatePhilox4_32_10_t"):
    global _state
    if generator not in _GENERATORS:
        raise ValueError(f"the generators are {', '.join(_GENERATORS)}, not {generator}")
    if seq is None:
        seq = T.get_block_binding() * T.get_thread_extent() + T.get_thread_binding()
    _state = _GENERATORS[generator](seed, seq, off)


def rng_rand():
    if _state is None:
        raise ValueError("T.rng_init must come first")
    return _state.word()


@T.macro
def _normal(dtype, spare: T.Ref):
    number = T.alloc_var(dtype, T.reinterpret(spare, dtype))
    is_waiting = spare != -1
    spare = -1
    if not is_waiting:
        radius = T.sqrt(-2 * T.log(_state.open_unit(dtype)))
        angle = _state.open_unit(dtype) * dtype(2 * math.pi)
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
    return _state.uniform(dtype)
