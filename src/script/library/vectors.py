"""Making vectors and taking them apart, and arithmetic on pairs."""

import tilelang.language.common as T


def _vector_type(scalar, lanes):
    if not 1 <= lanes <= 64:
        raise ValueError(f"a vector has 2 to 64 lanes, not {lanes}")
    return T.dtype(f"{scalar.dtype}x{lanes}") if lanes > 1 else scalar.dtype


def Broadcast(value, lanes):
    return _vector_type(value, lanes)(value)


def Ramp(base, stride, lanes):
    return _vector_type(base + stride, lanes)(*[base + stride * lane for lane in range(lanes)])


broadcast = Broadcast
ramp = Ramp


def _lane_number(index, count):
    if not (isinstance(index, int) or hasattr(index, "value")) or index.dtype.is_floating_point:
        raise TypeError("a lane is chosen by an integer that is known at compile time")
    if not 0 <= index.value < count:
        raise IndexError(f"there is no lane {index.value} among {count}")
    return index.value


def Shuffle(vectors, indices):
    parts = [_lanes(vector) for vector in vectors]
    count = sum(part.dtype.lanes for part in parts)
    return _shuffle(parts, [_lane_number(index, count) for index in indices])


def extract_lane(vector, lane):
    if hasattr(vector, "shape"):  # the words of T.ldg128
        return vector[lane]
    if vector.dtype == T.uint64:  # and those of T.ldg64
        return T.uint32(vector >> 32 * lane)
    if vector.dtype.lanes == 1:
        raise ValueError(f"a scalar of {vector.dtype} has no lanes")
    return Shuffle([vector], [lane])


def vectorlow(dtype, vec):
    return T.reinterpret(Shuffle([vec], range(_lanes(vec).dtype.lanes // 2)), dtype)


def vectorhigh(dtype, vec):
    count = _lanes(vec).dtype.lanes
    return T.reinterpret(Shuffle([vec], range(count // 2, count)), dtype)


def vectorcombine(dtype, vec1, vec2):
    return T.reinterpret(Shuffle([vec1, vec2], range(_lanes(vec1).dtype.lanes + _lanes(vec2).dtype.lanes)), dtype)


def _on_pairs(name, function):
    def apply(*operands):
        pairs = [_lanes(operand) for operand in operands]
        dtype = pairs[0].dtype
        if dtype not in ("float16x2", "bfloat16x2", "float32x2") or any(pair.dtype != dtype for pair in pairs):
            given = " and ".join(str(pair.dtype) for pair in pairs)
            raise ValueError(f"T.{name}2 works on one of float16x2, bfloat16x2 and float32x2, not on {given}")
        return function(*pairs)

    return apply


add2 = _on_pairs("add", T.Add)
sub2 = _on_pairs("sub", T.Sub)
mul2 = _on_pairs("mul", T.Mul)
fma2 = _on_pairs("fma", T.fma)
max2 = _on_pairs("max", T.max)
min2 = _on_pairs("min", T.min)
abs2 = _on_pairs("abs", T.abs)
