"""The functions that are made of others, at tiny, ordinary, huge and special arguments."""

import numpy as np
import tilelang.language as T

NAMES = ["sinh", "cosh", "asin", "acos", "asinh", "acosh", "atanh"]
SIZE = 128


def kernel(name):
    @T.prim_func
    def main(X: T.Tensor((SIZE,), "float32"), Y: T.Tensor((SIZE,), "float32"), Out: T.Tensor((SIZE,), "float32")):
        with T.Kernel(1, threads=64):
            for i in T.Parallel(SIZE):
                Out[i] = getattr(T, name)(X[i]) if name in NAMES else getattr(T, name)(X[i], Y[i])

    return main


@T.prim_func
def bits(Mask: T.Tensor((SIZE,), "uint32"), Step: T.Tensor((SIZE, 2), "int32"), First: T.Tensor((SIZE,), "int32"), Nth: T.Tensor((SIZE,), "uint32")):
    with T.Kernel(1, threads=64):
        for i in T.Parallel(SIZE):
            First[i] = T.__ffs(Mask[i])
            Nth[i] = T.__fns(Mask[i], Step[i, 0], Step[i, 1])


@T.prim_func
def of_integers(Count: T.Tensor((8,), "int32"), Out: T.Tensor((8,), "float32")):
    with T.Kernel(1, threads=32):
        for i in T.Parallel(8):
            Out[i] = T.__exp(Count[i])


def nth_set_bit(mask, base, offset):
    places = range(base, 32) if offset > 0 else range(base, -1, -1) if offset < 0 else [base]
    found = [place for place in places if mask >> place & 1][max(abs(offset), 1) - 1 :]
    return found[0] if found else 0xFFFFFFFF


def cases(rng):
    special = [0, 1, -1, 1e-20, -1e-6, 1.0001, 0.9999, 89, -89, 200, 1e9, 1e30, -1e30, np.inf, -np.inf, np.nan]
    x = np.float32([*special, *rng.uniform(-1, 1, 56), *rng.uniform(-9, 9, 56)])
    y = np.float32([0, np.nan, *rng.permutation(x[2:])])
    with np.errstate(all="ignore"):
        wanted = {name: getattr(np, name.replace("a", "arc", 1))(np.float64(x)) for name in NAMES}
        wanted |= {"hypot": np.hypot(np.float64(x), y)}
        wanted = {name: np.float32(values) for name, values in wanted.items()}
    for name, want in wanted.items():
        yield {"defines": {"name": name}, "inputs": {"X": x, "Y": y}, "expect": {"Out": want}, "rtol": 2e-6, "atol": 0}
    yield {"defines": {"name": "clamp_symmetric"}, "inputs": {"X": x, "Y": abs(y)}, "expect": {"Out": np.clip(x, -abs(y), abs(y))}}

    count = np.arange(-4, 4, dtype=np.int32)
    yield {"kernel": "of_integers", "inputs": {"Count": count}, "expect": {"Out": np.float32(np.exp(count))}, "rtol": 1e-5}

    masks = [0, 1 << 31, *map(int, rng.integers(0, 2**32, SIZE - 2))]
    steps = np.int32([rng.integers(0, 32, SIZE), rng.integers(-6, 7, SIZE)]).T.copy()
    first = np.int32([(mask & -mask).bit_length() for mask in masks])
    nth = np.uint32([nth_set_bit(mask, *map(int, step)) for mask, step in zip(masks, steps)])
    yield {"kernel": "bits", "inputs": {"Mask": np.uint32(masks), "Step": steps}, "expect": {"First": first, "Nth": nth}}
