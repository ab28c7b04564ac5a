"""Every operation and conversion that WGSL lacks, or leaves open, gives what the language says."""

import numpy as np
import tilelang.language as T

N = 256
INTEGERS = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
NARROW_FLOATS = ["float16", "bfloat16", "float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz", "float8_e5m2fnuz"]
NARROW_FLOATS += ["float8_e3m4", "float8_e8m0fnu", "float6_e2m3fn"]


def integer_operations(dtype, bits):
    @T.prim_func
    def main(A: T.Tensor((N,), dtype), B: T.Tensor((N,), dtype), C: T.Tensor((22, N), dtype)):
        with T.Kernel(1, threads=N):
            i = T.get_thread_binding()
            a, b = A[i], B[i]
            count = b & T.cast(bits - 1, dtype)
            C[0, i], C[1, i], C[2, i], C[3, i], C[4, i] = a + b, a - b, a * b, a // b, a % b
            C[5, i], C[6, i], C[7, i], C[8, i] = T.truncdiv(a, b), T.truncmod(a, b), T.min(a, b), T.max(a, b)
            C[9, i], C[10, i], C[11, i], C[12, i], C[13, i] = a << count, a >> count, ~a ^ b, -a, T.abs(a)
            C[14, i], C[15, i], C[16, i], C[17, i] = a < b, a >= b, a == b, T.cast(a, "bool")
            C[18, i], C[19, i] = T.popcount(a), T.clz(a)
            C[20, i], C[21, i] = a // T.cast(8, dtype), a % T.cast(7, dtype)

    return main


def conversions(source):
    @T.prim_func
    def main(A: T.Tensor((N,), source), Whole: T.Tensor((8, N), "int64"), Real: T.Tensor((10, N), "float32")):
        with T.Kernel(1, threads=N):
            i = T.get_thread_binding()
            Whole[0, i], Whole[1, i], Whole[2, i], Whole[3, i], Whole[4, i], Whole[5, i], Whole[6, i], Whole[7, i] = [
                T.cast(A[i], dtype) for dtype in INTEGERS
            ]
            Real[0, i], Real[1, i], Real[2, i], Real[3, i], Real[4, i], Real[5, i], Real[6, i], Real[7, i], Real[8, i] = [
                T.cast(A[i], dtype) for dtype in NARROW_FLOATS
            ]
            Real[9, i] = A[i]

    return main


def every_code(dtype, bits):
    @T.prim_func
    def main(Real: T.Tensor((2**bits,), "float32"), Negated: T.Tensor((2**bits,), dtype)):
        with T.Kernel(2**bits // N, threads=N) as bx:
            i = bx * N + T.get_thread_binding()
            value = T.reinterpret(T.cast(i, f"uint{bits}"), dtype)
            Real[i], Negated[i] = value, -value

    return main


def functions(exact):
    @T.prim_func
    def main(A: T.Tensor((N,), "float32"), B: T.Tensor((N,), "float32"), C: T.Tensor((14 if exact else 18, N), "float32")):
        with T.Kernel(1, threads=N):
            i = T.get_thread_binding()
            a, b = A[i], B[i]
            if exact:
                C[0, i], C[1, i], C[2, i], C[3, i] = T.floor(a), T.ceil(a), T.trunc(a), T.nearbyint(a)
                C[4, i], C[5, i], C[6, i], C[7, i] = T.round(a), T.fmod(a, b), T.copysign(a, b), T.min(a, b)
                C[8, i], C[9, i], C[10, i], C[11, i] = T.isnan(a), T.isinf(a), T.isfinite(a), a != b
                whole = T.cast(i + 1, "float32")
                C[12, i], C[13, i] = (whole * 21) / whole + T.sqrt(whole * whole), T.pow(-whole, T.cast(i % 4, "float32"))
            else:
                C[0, i], C[1, i], C[2, i], C[3, i] = T.log(a), T.log2(a), T.log10(a), T.log1p(a)
                C[4, i], C[5, i], C[6, i], C[7, i] = T.sqrt(a), T.rsqrt(a), T.sigmoid(a), T.tanh(a)
                C[8, i], C[9, i], C[10, i], C[11, i] = T.sin(a), T.cos(a), T.tan(a), T.atan(a)
                C[12, i], C[13, i], C[14, i], C[15, i] = T.erf(a), T.atan2(a, b), a / b, T.exp(a)
                C[16, i], C[17, i] = T.exp2(a), T.pow(a, b)

    return main


def atomics(dtype):
    @T.prim_func
    def main(A: T.Tensor((N,), dtype), Totals: T.Tensor((3, 5), dtype)):
        with T.Kernel(2, threads=N // 2) as bx:
            i = bx * N // 2 + T.get_thread_binding()
            T.atomic_add(Totals[0, i % 5], A[i])
            T.atomic_max(Totals[1, i % 5], A[i])
            T.atomic_min(Totals[2, i % 5], A[i])

    return main


def integers(rng, dtype):
    """Of every length, and the extremes."""
    limits = np.iinfo(dtype)
    values = rng.integers(limits.min, limits.max, N, dtype) >> rng.integers(0, limits.bits, N).astype(dtype)
    values[rng.permutation(N)[:8]] = [limits.min, limits.max] * 4
    return values


def floats(rng, exponents):
    """With the special values, and with ties of every narrow type."""
    values = rng.standard_normal(N) * 2.0 ** rng.integers(-exponents, exponents, N)
    values[:96] = rng.integers(-4096, 4096, 96) // 2 ** rng.integers(0, 11, 96) * 2.0 ** rng.integers(-12, 2, 96)
    values[96:112] = [0, -0.0, np.inf, -np.inf, np.nan, 1, -1, 0.5, 2.5, 65520, 2**31, 2**32, 2**63, 2**64, 1.001, 3e37]
    return rng.permutation(values).astype(np.float32)


def cases(rng):
    for dtype in INTEGERS:
        a, b = integers(rng, dtype), integers(rng, dtype)
        b[(b == 0) | (b == -1)] = 3
        defines = {"dtype": dtype, "bits": a.itemsize * 8}
        yield {"kernel": "integer_operations", "defines": defines, "inputs": {"A": a, "B": b}, "check": True}
    for source in ("int8", "uint32", "int64", "uint64", "float32"):
        a = floats(rng, 40) if source == "float32" else integers(rng, source)
        yield {"kernel": "conversions", "defines": {"source": source}, "inputs": {"A": a}, "check": True}
    for dtype in NARROW_FLOATS:
        defines = {"dtype": dtype, "bits": 16 if dtype.endswith("16") else 8}
        yield {"kernel": "every_code", "defines": defines, "check": True, "atol": 2.0**-126}
    given = {"kernel": "functions", "check": True}
    yield given | {"defines": {"exact": True}, "inputs": {"A": floats(rng, 60), "B": floats(rng, 20)}}
    inputs = {"A": floats(rng, 5), "B": floats(rng, 2)}
    yield given | {"defines": {"exact": False}, "inputs": inputs, "rtol": 2e-5, "atol": 2.0**-125}
    for dtype in ("int8", "int32", "uint32", "float16", "float32"):
        inputs = {"A": rng.integers(-2, 3, N).astype(dtype), "Totals": np.ones((3, 5), dtype)}
        yield {"kernel": "atomics", "defines": {"dtype": dtype}, "inputs": inputs, "check": True}
