"""Casts wide numbers that lie next to a tie of a narrow float."""

import numpy as np
import tilelang.language as T


def kernel():
    @T.prim_func
    def main(A: T.Tensor((32,), "float64"), B: T.Tensor((32,), "float16")):
        with T.Kernel(1, threads=32):
            for i in T.Parallel(32):
                B[i] = T.cast(A[i], "float16")

    return main


def narrow(source, target):
    @T.prim_func
    def main(A: T.Tensor((32,), source), B: T.Tensor((32,), "float32")):
        with T.Kernel(1, threads=32):
            for i in T.Parallel(32):
                B[i] = T.cast(A[i], target)

    return main


def by_copy():
    @T.prim_func
    def main(A: T.Tensor((250,), "float64"), B: T.Tensor((256,), "float32")):
        with T.Kernel(1, threads=32):
            T.copy(A[0], B)

    return main


def cases(rng):
    in_float64 = {"rtol": 0, "atol": 0, "refused": {"webgpu": ["float64"]}}
    a = 1 + (2 * np.arange(32) + 1) * 2.0**-11 + 2.0**-40  # just above each tie
    yield {"inputs": {"A": a}, "expect": {"B": a.astype(np.float16)}} | in_float64

    def near_ties(source, target, digits, scale, nudge):
        """Values a hair above and below the ties of a type with so many digits after the point."""
        step, is_above = np.arange(32) // 4 % 2**digits, np.arange(32) % 2
        sign = [1 if source.startswith("u") or n % 4 < 2 else -1 for n in range(32)]
        unit = scale // 2 ** (digits + 1) if scale > 1 else 2.0 ** -(digits + 1)
        a = [s * (scale + (2 * int(k) + 1) * unit + (nudge if up else -nudge)) for s, k, up in zip(sign, step, is_above)]
        want = np.float32(sign * (1 + (step + is_above) / 2**digits) * float(scale))
        case = {"kernel": "narrow", "defines": {"source": source, "target": target}, "rtol": 0, "atol": 0}
        return case | {"inputs": {"A": np.array(a, source)}, "expect": {"B": want}}

    for target, digits in (("bfloat16", 7), ("float8_e4m3fn", 3), ("float8_e5m2", 2)):
        yield near_ties("float64", target, digits, 1, 2.0**-40) | in_float64
    for source, bits in (("int32", 30), ("uint32", 31), ("int64", 36), ("int64", 62), ("uint64", 63)):
        yield near_ties(source, "bfloat16", 7, 2**bits, 1)
    yield near_ties("int64", "float32", 23, 2**62, 1)
    yield near_ties("uint64", "float32", 23, 2**63, 1)
    edges = [0, np.inf, -np.inf, np.nan, 1e300, -1e-300, 5e-324, 1 + 2.0**-24, 1 + 3 * 2.0**-24, 2.0**128 - 2.0**103]
    a = np.r_[edges, rng.standard_normal(240) * 2.0 ** rng.integers(-155, 130, 240)]
    with np.errstate(over="ignore"):
        want = np.pad(a, (0, 6)).astype(np.float32)
    yield {"kernel": "by_copy", "inputs": {"A": a}, "expect": {"B": want}} | in_float64
