"""Making vectors and taking them apart, and arithmetic on pairs."""

import tilelang.language.common as T


def Broadcast(value, lanes):
    return _vector([value] * lanes)


def Ramp(base, stride, lanes):
    return _vector([T.cast(base + stride * lane, (base + stride).dtype) for lane in range(lanes)])


broadcast = Broadcast
ramp = Ramp


def _pick(lanes, index):
    if not (isinstance(index, int) or hasattr(index, "value")) or index.dtype.is_floating_point:
        raise TypeError("a lane is chosen by an integer that is known at compile time")
    if not 0 <= index.value < len(lanes):
        raise IndexError(f"there is no lane {index.value} among {len(lanes)}")
    return lanes[index.value]


def Shuffle(vectors, indices):
    lanes = [lane for vector in vectors for lane in _lanes(vector)]
    return _vector([_pick(lanes, index) for index in indices])


def extract_lane(vector, lane):
    if hasattr(vector, "shape"):  # the words of T.ldg128
        return vector[lane]
    if vector.dtype == T.uint64:  # and those of T.ldg64
        return T.uint32(vector >> 32 * lane)
    if vector.dtype.lanes == 1:
        raise ValueError(f"a scalar of {vector.dtype} has no lanes")
    return _pick(_lanes(vector), lane)


def vectorlow(dtype, vec):
    lanes = _lanes(vec)
    return T.reinterpret(_vector(lanes[: len(lanes) // 2]), dtype)


def vectorhigh(dtype, vec):
    lanes = _lanes(vec)
    return T.reinterpret(_vector(lanes[len(lanes) // 2 :]), dtype)


def vectorcombine(dtype, vec1, vec2):
    return T.reinterpret(_vector(_lanes(vec1) + _lanes(vec2)), dtype)


def _on_pairs(name, function):
    def apply(*operands):
        pairs = [_vector(_lanes(operand)) for operand in operands]
        dtype = pairs[0].dtype
        if dtype not in ("float16x2", "bfloat16x2", "float32x2") or any(pair.dtype != dtype for pair in pairs):
            given = " and ".join(str(pair.dtype) for pair in pairs)
            raise ValueError(f"T.{name}2 works on one of float16x2, bfloat16x2 and float32x2, not on {given}")
        # Words in registers take the instruction here, since the result may never be named or stored as a vector.
        are_words = dtype.bits == 16 and not any(_is_in_memory(operand) for operand in operands)
        if name in ("add", "sub", "mul") and are_words and _has("bf16x2"):
            return T.reinterpret(_op(f"{name}_{dtype}", *[T.reinterpret(pair, T.uint32) for pair in pairs]), dtype)
        return function(*pairs)

    return apply


add2 = _on_pairs("add", T.Add)
sub2 = _on_pairs("sub", T.Sub)
mul2 = _on_pairs("mul", T.Mul)
fma2 = _on_pairs("fma", T.fma)
max2 = _on_pairs("max", T.max)
min2 = _on_pairs("min", T.min)
abs2 = _on_pairs("abs", T.abs)
