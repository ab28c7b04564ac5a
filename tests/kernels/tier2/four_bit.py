"""int4, uint4 and float4_e2m1fn, whose tensors are bytes with the even element in the low bits."""

import numpy as np
import tilelang
import tilelang.language as T


def gemm(M, N, K, dtype, accum_dtype):
    @T.prim_func
    def main(A: T.Tensor((M, K), dtype), B: T.Tensor((N, K), dtype), C: T.Tensor((M, N), accum_dtype)):
        with T.Kernel(T.ceildiv(N, 64), T.ceildiv(M, 64), threads=128) as (bx, by):
            a = T.alloc_shared((64, 32), dtype)
            b = T.alloc_shared((64, 32), dtype)
            acc = T.alloc_fragment((64, 64), accum_dtype)
            T.clear(acc)
            for k in T.Pipelined(T.ceildiv(K, 32), num_stages=2):
                T.copy(A[by * 64, k * 32], a)
                T.copy(B[bx * 64, k * 32], b)
                T.gemm(a, b, acc, transpose_B=True)
            T.copy(acc, C[by * 64, bx * 64])

    return main


@tilelang.jit
def narrow(X, dtype, way):
    """Each way of storing gives the same bytes."""
    M = T.const("M")
    N = T.dynamic("N")
    X: T.Tensor((M, N), "float32")
    Q = T.empty((M, N), dtype)
    with T.Kernel(T.ceildiv(N, 32), threads=64) as bx:
        x = T.alloc_fragment((M, 32), "float32")
        T.copy(X[0, bx * 32], x)
        if way == "copy":
            T.copy(x, Q[0, bx * 32])
        elif way == "staged":
            rounded = T.alloc_fragment((M, 32), dtype)
            staged = T.alloc_shared((M, 32), dtype)
            T.copy(x, rounded)
            T.copy(rounded, staged)
            T.copy(staged, Q[0, bx * 32])
        elif way == "loop":
            for i, j in T.Parallel(M, 32):
                column = bx * 32 + j
                value = T.cast(x[i, j], dtype)
                Q[i, column] = value
        elif way == "vectors":
            for i, j in T.Parallel(M, 4):
                first = bx * 32 + j * 8
                Q[i, first : first + 8] = T.cast(X[i, first : first + 8], dtype)
        else:
            for j, i in T.Parallel(32, M):
                Q[i, bx * 32 + j] = x[i, j]
    return Q


@tilelang.jit
def widen(Q, dtype, through_bytes=False):
    N = T.const("N")
    M, pitch = T.dynamic("M, pitch")
    Q: T.StridedTensor((M, N), (pitch, 1), dtype)
    Y = T.empty((M, N + 2), "float32")
    with T.Kernel(M, threads=32) as row:
        T.annotate_safe_value({Q: 3})
        source = Q[row : row + 1, :]
        if through_bytes:
            raw = T.alloc_shared((1, N // 2), "uint8")
            source = T.view(raw, (1, N), dtype)
            T.copy(Q[row, 0], source)
        for j in T.Parallel(N):
            Y[row, j + 1] = source[0, j]
        for side in T.Parallel(2):
            Y[row, side * (N + 1)] = Q[row, side * (N + 1) - 1]
    return Y


@T.prim_func
def patch(Q: T.Tensor((4, 16), "uint4")):
    """Stores that start or end in the middle of a byte leave its other half alone."""
    with T.Kernel(1, threads=32):
        T.fill(Q[0:1, 3:9], 5)
        T.fill(Q[1:2, 2:7], 10)
        Q[2, 15] = 1
        for j in T.Parallel(16):
            Q[3, j] = Q[3, j] + T.uint4(9)


@tilelang.jit
def arithmetic(A, B, dtype):
    A: T.Tensor((256,), dtype)
    B: T.Tensor((256,), dtype)
    Y = T.empty((5, 256), "float32")
    with T.Kernel(1, threads=64):
        for i in T.Parallel(256):
            Y[0, i] = A[i] * B[i] - B[i]
            Y[1, i] = A[i] * 1.5
            Y[2, i] = T.if_then_else(A[i] < B[i], T.abs(A[i]), T.max_value(dtype))
            Y[3, i] = T.reinterpret(A[i], "uint4")
            Y[4, i] = T.cast(2.5, dtype) + T.cast(A[i], "float32")
    return Y


def misuse(what, width=8):
    @T.prim_func
    def main(Q: T.Tensor((4, width), "float4_e2m1fn")):  # <- odd
        with T.Kernel(1, threads=32):
            tile = T.alloc_shared((4, 8), "float4_e2m1fn")
            if what == "atomic":
                T.atomic_add(Q[0, 0], 1)  # <- atomic
            elif what == "address":
                T.call_extern("void", "f", T.address_of(Q[0, 0]))  # <- address
            elif what == "async":
                T.async_copy(Q, T.alloc_shared((4, 8), "float16"))  # <- async
            elif what == "half":
                T.fill(T.view(tile, (4, 4), "uint8"), 0)
                tile[0, 1] = 1  # <- half
            elif what == "nested":
                one = Q[0, 0]
                Q[0, 1] = one + one + one + one + one + one  # <- nested

    return main


FLOAT4 = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6], np.float32)
VALUES = {
    "int4": np.r_[0:8, -8:0].astype(np.float32),
    "uint4": np.arange(16, dtype=np.float32),
    "float4_e2m1fn": np.r_[FLOAT4, -FLOAT4],
}


def pack(codes, dtype):
    pairs = (codes[..., ::2] | codes[..., 1::2] << 4).astype(np.uint8)
    return pairs.view(np.int8) if dtype == "int4" else pairs


def codes_of(x, dtype):
    if dtype != "float4_e2m1fn":
        return np.trunc(x).astype(np.int64) & 15
    size = np.abs(np.where(np.isnan(x), 6, np.clip(x, -6, 6)).astype(np.float64))
    distance = np.abs(size[..., None] - FLOAT4)
    is_nearest = distance == distance.min(-1, keepdims=True)
    even_first = np.array([0, 2, 4, 6, 1, 3, 5, 7])
    return even_first[is_nearest[..., even_first].argmax(-1)] + 8 * (np.signbit(x) & ~np.isnan(x))


def hard_values(rng, dtype):
    x = rng.uniform(-7 if dtype != "uint4" else 0, 20, (3, 70)).astype(np.float32)
    if dtype == "float4_e2m1fn":
        ties = (FLOAT4[1:] + FLOAT4[:-1]) / 2
        edges = np.r_[ties, np.nextafter(ties, 9), np.nextafter(ties, 0), FLOAT4, 1e-30, 1e30, np.inf, np.nan]
        x[0, : 2 * len(edges)] = np.r_[edges, -edges]
        x[1] /= 4
    return x


def arithmetic_results(a, b, dtype):
    def rounded(x):
        return VALUES[dtype][codes_of(np.asarray(x, np.float32), dtype)]

    x, y = VALUES[dtype][a], VALUES[dtype][b]
    chosen = np.where(x < y, rounded(np.abs(x)), VALUES[dtype].max())
    return np.array([rounded(rounded(x * y) - y), x * 1.5, chosen, a, 2 + x], np.float32)


def cases(rng):
    exact = {"rtol": 0, "atol": 0}
    for dtype, values in VALUES.items():
        a, b = rng.integers(0, 16, (70, 72)), rng.integers(0, 16, (64, 72))
        accum_dtype = "float32" if dtype == "float4_e2m1fn" else "int32"
        yield exact | {
            "kernel": "gemm",
            "defines": {"M": 70, "N": 64, "K": 72, "dtype": dtype, "accum_dtype": accum_dtype},
            "inputs": {"A": pack(a, dtype), "B": pack(b, dtype)},
            "expect": {"C": (values[a] @ values[b].T).astype(accum_dtype)},
        }
        x = hard_values(rng, dtype)
        for way in ["copy", "staged", "loop", "vectors", "halves"] if dtype == "float4_e2m1fn" else ["staged", "vectors", "halves"]:
            expect = {"Q": pack(codes_of(x, dtype), dtype)}
            yield {"kernel": "narrow", "defines": {"dtype": dtype, "way": way}, "inputs": {"X": x}, "expect": expect}
        yield exact | {
            "kernel": "widen",
            "defines": {"dtype": dtype, "through_bytes": dtype == "int4"},
            "inputs": {"Q": pack(a[:3], dtype)},
            "expect": {"Y": np.pad(values[a[:3]], [(0, 0), (1, 1)], constant_values=3)},
        }
        left, right = np.divmod(np.arange(256), 16)
        yield exact | {
            "kernel": "arithmetic",
            "defines": {"dtype": dtype},
            "inputs": {"A": pack(left, dtype), "B": pack(right, dtype)},
            "expect": {"Y": arithmetic_results(left, right, dtype)},
        }

    before = rng.integers(0, 16, (4, 16))
    after = before.copy()
    after[0, 3:9], after[1, 2:7], after[2, 15], after[3] = 5, 10, 1, (before[3] + 9) & 15
    yield {"kernel": "patch", "inputs": {"Q": pack(before, "uint4")}, "expect": {"Q": pack(after, "uint4")}}

    odd = {"defines": {"dtype": "int4", "way": "copy"}, "inputs": {"X": np.zeros((3, 5), np.float32)}}
    yield odd | {"kernel": "narrow", "error": ["'X' must have shape (3, 4)"]}
    yield {"kernel": "misuse", "defines": {"what": "", "width": 7}, "error": ["size 7 must be even"], "at": "odd"}
    for what, words in {
        "atomic": "too narrow to accumulate in",
        "address": "has no address",
        "async": "cannot pack or unpack",
        "half": "two elements at a time",
        "nested": "more than 4 times over",
    }.items():
        yield {"kernel": "misuse", "defines": {"what": what}, "error": [words], "at": what}
