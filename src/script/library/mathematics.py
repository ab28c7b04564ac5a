"""Functions of numbers that are made of others. Floats narrower than float32 are computed in float32."""

import math

import tilelang.language.common as T

# Beyond this, x * x + 1 is x * x even in float64.
_HUGE = 2.0**28


def _on_floats(function):
    def apply(*operands):
        dtype = sum(operands[1:], operands[0]).dtype
        wide = dtype if dtype == T.float64 else T.float32
        result = function(*[T.cast(operand, wide) for operand in operands])
        return T.cast(result, dtype) if dtype.is_floating_point else result

    return apply


def _cosh(x):
    # exp(x) alone would overflow before the result does.
    root = T.exp(T.abs(x) * 0.5)
    return root * 0.5 * root + 0.5 / root / root


def _asinh(x):
    size = T.abs(x)
    near = T.log1p(size + size * size / (1 + T.sqrt(1 + size * size)))
    return T.copysign(T.if_then_else(size > _HUGE, T.log(size) + math.log(2), near), x)


def _acosh(x):
    return T.if_then_else(x > _HUGE, T.log(x) + math.log(2), T.log1p(x - 1 + T.sqrt(x - 1) * T.sqrt(x + 1)))


def _hypot(x, y):
    larger, smaller = T.max(T.abs(x), T.abs(y)), T.min(T.abs(x), T.abs(y))
    ratio = smaller / larger
    ordinary = T.if_then_else(T.And(larger > 0, x == x, y == y), larger * T.sqrt(1 + ratio * ratio), T.abs(x) + T.abs(y))
    return T.if_then_else(T.isinf(larger), larger, ordinary)


cosh = _on_floats(_cosh)
sinh = _on_floats(lambda x: T.tanh(x) * _cosh(x))
asin = _on_floats(lambda x: T.atan2(x, T.sqrt((1 - x) * (1 + x))))
acos = _on_floats(lambda x: T.atan2(T.sqrt((1 - x) * (1 + x)), x))
asinh = _on_floats(_asinh)
acosh = _on_floats(_acosh)
atanh = _on_floats(lambda x: T.copysign(0.5 * T.log1p(2 * T.abs(x) / (1 - T.abs(x))), x))
hypot = _on_floats(_hypot)
fast_rcp = _on_floats(lambda x: 1 / x)


def ldexp(x1, x2):
    dtype = x1.dtype if x1.dtype.is_floating_point else T.float32
    wide, bits, digits, bias = (T.float64, T.int64, 52, 1023) if dtype == T.float64 else (T.float32, T.int32, 23, 127)
    # Three normal powers reach from any number to any other. Only the last product may be subnormal, and so round.
    rest, powers = T.clamp(T.int32(x2), -3 * (bias - digits - 2), 3 * bias), []
    for _ in range(2):
        step = T.if_then_else(rest > bias, bias, T.if_then_else(rest < 1 - bias, digits + 2 - bias, 0))
        rest, powers = rest - step, [*powers, step]
    result = wide(x1)
    for power in [*powers, rest]:
        result = result * T.reinterpret(bits(power + bias) << digits, wide)
    return T.cast(result, dtype)


def nextafter(x1, x2):
    dtype = (x1 + x2).dtype
    if not dtype.is_floating_point or dtype.bits < 16:
        raise TypeError(f"T.nextafter needs a float of 16 bits or more, not {dtype}")
    x, toward, bits = T.cast(x1, dtype), T.cast(x2, dtype), T.dtype(f"int{dtype.bits}")
    stepped = T.reinterpret(x, bits) + bits(T.if_then_else((x < toward) == (x > 0), 1, -1))
    moved = T.if_then_else(x == 0, T.copysign(T.reinterpret(bits(1), dtype), toward), T.reinterpret(stepped, dtype))
    return T.if_then_else(T.Or(x < toward, x > toward), moved, T.if_then_else(x == toward, toward, x + toward))


def clamp_symmetric(x, limit):
    limit = T.cast(limit, x.dtype)
    return T.if_then_else(T.Or(T.isnan(x), T.isnan(limit)), x + limit, T.copysign(T.min(T.abs(x), limit), x))


def __ffs(value):
    """The place of the lowest set bit, counting from 1, or 0."""
    bits = T.cast(value, T.uint64 if value.dtype.bits == 64 else T.uint32)
    return T.if_then_else(bits == 0, 0, T.int32(T.popcount(bits ^ (bits - 1))))


def __fns(mask, base, offset):
    """The place of the offset-th set bit from `base` on, upwards or for a negative offset downwards, or all ones."""
    mask, base, offset = T.uint32(mask), T.int32(base), T.int32(offset)
    up = (mask >> T.uint32(base)) << T.uint32(base)
    below = T.int32(T.popcount(mask ^ up))
    is_set = T.int32((mask >> T.uint32(base)) & 1)
    # Which of all the set bits it is, counting from 1.
    rank = T.if_then_else(offset > 0, below + offset, T.if_then_else(offset < 0, below + is_set + offset + 1, (below + 1) * is_set))
    place = sum(T.int32(T.int32(T.popcount(mask & T.uint32(2**bits - 1))) < rank) for bits in range(1, 32))
    return T.if_then_else(T.And(rank > 0, rank <= T.int32(T.popcount(mask))), T.uint32(place), T.uint32(0xFFFFFFFF))
