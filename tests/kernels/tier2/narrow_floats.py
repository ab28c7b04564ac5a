"""Every narrow float under every rounding, against tables of their values."""

import numpy as np
import tilelang.language as T

# The bits of the mantissa, the bias, the code of the largest value, and what lies beyond that without saturation.
FORMATS = {
    "float8_e4m3fn": (3, 7, 0x7E, "nan"),
    "float8_e5m2": (2, 15, 0x7B, "inf"),
    "float8_e4m3fnuz": (3, 8, 0x7F, "nan"),
    "float8_e5m2fnuz": (2, 16, 0x7F, "nan"),
    "float8_e4m3b11fnuz": (3, 11, 0x7F, "nan"),
    "float8_e3m4": (4, 3, 0x6F, "inf"),
    "float6_e2m3fn": (3, 1, 0x1F, "7.5"),
    "float6_e3m2fn": (2, 3, 0x1F, "28"),
    "float4_e2m1fn": (1, 1, 0x7, "6"),
    "float4_e2m1_unpacked": (1, 1, 0x7, "6"),
    "float16": (10, 15, 0x7BFF, "inf"),
    "bfloat16": (7, 127, 0x7F7F, "inf"),
}
N = 512


def roundings(dtype):
    @T.prim_func
    def main(X: T.Tensor((N,), T.float32), Bits: T.Tensor((N,), T.uint32), Out: T.Tensor((9, N), T.float32)):
        with T.Kernel(1, threads=128):
            for i in T.Parallel(N):
                x = X[i]
                Out[0, i] = T.cast(x, dtype)
                Out[1, i] = T.cast(x, dtype, round="rz")
                Out[2, i] = T.cast(x, dtype, round="rp")
                Out[3, i] = T.cast(x, dtype, round="rm")
                Out[4, i] = T.cast(x, dtype, round="rs", rbits=Bits[i])
                Out[5, i] = T.cast(x, dtype, sat=False)
                Out[6, i] = T.cast(x, dtype, round="rp", sat=False)
                Out[7, i] = -T.cast(x, dtype)
                Out[8, i] = T.abs(T.cast(x, dtype))

    return main


@T.prim_func
def powers(X: T.Tensor((8,), T.float32), Scales: T.Tensor((8,), T.float8_e8m0fnu), Out: T.Tensor((3, 8), T.float32)):
    with T.Kernel(1, threads=32):
        codes = T.alloc_shared((8,), T.float8_e8m0fnu)
        T.copy(X, codes)
        T.copy(codes, Scales)
        for i in T.Parallel(8):
            Out[0, i] = T.reinterpret(codes[i], T.uint8)
            Out[1, i] = T.cast(X[i], T.float8_e8m0fnu, round="rn", sat=False)
            Out[2, i] = T.cast(X[i], T.float8_e8m0fnu, round="rz")


@T.prim_func
def wide(X: T.Tensor((6,), T.float32), Whole: T.Tensor((4, 6), T.int32), Counts: T.Tensor((2,), T.int32), Real: T.Tensor((2, 2), T.float32), Steps: T.Tensor((3, 6), T.float32)):
    with T.Kernel(1, threads=32):
        for i in T.Parallel(6):
            Whole[0, i] = T.cast(X[i], T.int8, round="rn")
            Whole[1, i] = T.cast(X[i], T.int8, round="rz")
            Whole[2, i] = T.cast(X[i], T.int8, round="rp")
            Whole[3, i] = T.cast(X[i], T.int8, round="rm")
            Steps[0, i] = T.nextafter(X[i], 0.5)
            Steps[1, i] = T.ldexp(X[i], 50 * i - 149)
            Steps[2, i] = T.ldexp(X[i] * 2.0**-130, 250)
        for i in T.Parallel(2):
            Real[0, i] = T.cast(Counts[i], T.float32, round="rp")
            Real[1, i] = T.cast(Counts[i], T.float32, round="rz")


@T.prim_func
def packed_tile(Src: T.Tensor((256, 512), T.float4_e2m1fn), Dst: T.Tensor((256, 512), T.float4_e2m1fn), Row: T.Tensor((512,), T.float32)):
    """It fits in shared memory only at four bits for each element."""
    with T.Kernel(1, threads=128):
        held = T.alloc_shared((256, 512), T.float4_e2m1fn)
        T.copy(Src, held)
        T.copy(held, Dst)
        T.copy(held[7, :], Row)


def product(dtype):
    @T.prim_func
    def main(A: T.Tensor((64, 64), dtype), C: T.Tensor((64, 64), T.float32)):
        with T.Kernel(1, threads=128):
            a = T.alloc_shared((64, 64), dtype)
            total = T.alloc_fragment((64, 64), T.float32)
            T.copy(A, a)
            T.gemm(a, a, total, transpose_B=True, clear_accum=True)
            T.copy(total, C)

    return main


def magnitudes(dtype):
    """In the order of their codes, and then the one that would come next."""
    digits, bias, largest, _ = FORMATS[dtype]
    exponent, fraction = np.divmod(np.arange(largest + 2), 2**digits)
    return np.ldexp(fraction + (exponent > 0) * 2.0**digits, np.maximum(exponent, 1) - bias - digits)


def rounding_case(rng, dtype):
    table, beyond = magnitudes(dtype), float(FORMATS[dtype][3])
    top = len(table) - 2
    code = np.concatenate([np.repeat([0, 1, top - 1, top], 8), rng.integers(0, top + 1, N - 32)])
    part = np.concatenate([np.tile([0, 0.25, 0.5, 0.75], 8), rng.integers(0, 16, N - 32) / 16])
    sign = np.concatenate([np.tile(np.repeat([1, -1], 4), 4), rng.choice([1, -1], N - 32)])
    x = sign * (table[code] + part * (table[code + 1] - table[code]))
    bits, count = rng.integers(0, 2**32, N, np.uint32), 2**13 if dtype == "float16" else 2**16

    def rounded(goes_up, overflow):
        return sign * np.where(code + goes_up > top, overflow, table[code + goes_up])

    nearest, up, down = (part > 0.5) | ((part == 0.5) & (code % 2 == 1)), (part > 0) & (sign > 0), (part > 0) & (sign < 0)
    usual = beyond if top > 0xFF else table[top]
    plain = rounded(nearest, usual)
    out = [plain, rounded(0, 0), rounded(up, usual), rounded(down, usual), rounded(part + bits % count / count >= 1, table[top])]
    out += [rounded(nearest, beyond), rounded(up, beyond), -plain, abs(plain)]
    return {"kernel": "roundings", "defines": {"dtype": dtype}, "inputs": {"X": x.astype(np.float32), "Bits": bits}, "expect": {"Out": np.stack(out)}, "rtol": 0, "atol": 0}


def cases(rng):
    for dtype in FORMATS:
        yield rounding_case(rng, dtype)

    for dtype, a in {"float8_e4m3fnuz": rng.integers(-9, 10, (64, 64)), "float8_e8m0fnu": 2 ** rng.integers(20, 24, (64, 64))}.items():
        yield {"kernel": "product", "defines": {"dtype": dtype}, "inputs": {"A": a.astype(np.float32)}, "expect": {"C": (a @ a.T).astype(np.float32)}, "rtol": 0, "atol": 0}

    x = np.array([0, 1, 1.25, 1.5, -3, 2.0**-126, 3e38, np.nan], np.float32)
    codes = np.array([0, 127, 128, 128, 129, 1, 254, 255])
    out = [codes, [np.nan, 1, 1, 2, np.nan, 2.0**-126, np.nan, np.nan], [2.0**-127, 1, 1, 1, 2, 2.0**-126, 2.0**127, np.nan]]
    yield {"kernel": "powers", "inputs": {"X": x}, "expect": {"Scales": np.where(codes == 255, np.nan, 2.0 ** (codes - 127)), "Out": np.array(out)}, "rtol": 0, "atol": 0}

    x, counts = np.array([-2.5, -0.75, 0, 0.5, 1.5, 3.25], np.float32), np.array([2**24 + 1, -(2**24) - 3], np.int32)
    expect = {"Whole": np.stack([np.rint(x), np.trunc(x), np.ceil(x), np.floor(x)]).astype(np.int32), "Real": np.array([[2.0**24 + 2, -(2**24) - 2], [2**24, -(2**24) - 2]])}
    expect["Steps"] = np.stack([np.nextafter(x, np.float32(0.5)), np.ldexp(x, 50 * np.arange(6) - 149), x * np.float32(2.0**120)])
    yield {"kernel": "wide", "inputs": {"X": x, "Counts": counts}, "expect": expect, "rtol": 0, "atol": 0, "refused": {"webgpu": ["float64"]}}

    src = rng.integers(0, 256, (256, 256), np.uint8)
    values = np.concatenate([magnitudes("float4_e2m1fn")[:8], -magnitudes("float4_e2m1fn")[:8]])
    yield {"kernel": "packed_tile", "inputs": {"Src": src}, "expect": {"Dst": src, "Row": values[np.stack([src[7] & 15, src[7] >> 4], 1).ravel()]}, "targets": ["cpu", "cuda", "rocm"]}
