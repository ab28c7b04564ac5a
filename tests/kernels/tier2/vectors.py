"""Vector dtypes: values, variables, buffers and tensors of them, and arithmetic on pairs."""

import numpy as np
import tilelang.language as T


def pairs(dtype):
    pair = T.dtype(dtype + "x2")

    @T.prim_func
    def main(X: T.Tensor((64,), pair), Y: T.Tensor((128,), dtype), Out: T.Tensor((8, 64), pair)):
        with T.Kernel(1, threads=32):
            for i in T.Parallel(64):
                x = X[i]
                y = pair(Y[2 * i], Y[2 * i + 1])
                Out[0, i] = T.add2(x, y)
                Out[1, i] = T.sub2(x, Y[2 * i : 2 * i + 2])
                Out[2, i] = T.mul2(x, y)
                Out[3, i] = T.fma2(x, y, T.Broadcast(T.cast(3, dtype), 2))
                Out[4, i] = T.max2(T.abs2(x), y)
                Out[5, i] = T.min2(x, y)
                Out[6, i] = T.if_then_else(x < y, -x, y * 2)
                Out[7, i] = T.Shuffle([x, y], [3, 0])

    return main


@T.macro
def double(place: T.Ref):
    place = place * 2


@T.prim_func
def buffers(X: T.Tensor((32, 4), T.float32x4), Sums: T.Tensor((32, 4), T.float32), Halves: T.Tensor((32,), T.uint32x2), Total: T.Tensor((1,), T.float32x4), Last: T.Tensor((32, 2), T.float32x4)):
    with T.Kernel(1, threads=32):
        tx = T.get_thread_binding()
        tile = T.alloc_shared(X.shape, X.dtype)
        T.copy(X[0, 0], tile)
        T.copy(tile[:, 2:4], Last)
        total = T.alloc_var(T.float32x4)
        for j in T.serial(tile.shape[1]):
            total += tile[tx, j]
        double(total)
        total = T.Shuffle([total], [1, 2, 3, 0])
        held = T.alloc_local((1,), T.float32x4)
        scalars = T.view(held, (4,), T.float32)
        held[0] = total
        for lane in T.serial(4):
            Sums[tx, lane] = scalars[lane] + T.extract_lane(total, 3)
        Halves[tx] = T.reinterpret(T.cast(total, T.float16x4), T.uint32x2)
        T.atomic_add(Total[0], total)


@T.prim_func
def ramps(A: T.Tensor((16,), T.int32), Window: T.Tensor((4, 4), T.int32), Spread: T.Tensor((8,), T.int32), Bytes: T.Tensor((4,), T.uint8)):
    with T.Kernel(1, threads=1):
        for t in T.serial(4):
            start = T.int32()
            T.let(start, t - 2)
            Window[t, T.Ramp(0, 1, 4)] = A[T.Ramp(start, 1, 4)]
        tail = T.match_buffer(A[12:16], (4,), T.int32)
        Spread[0:8] = T.Broadcast(tail[1], 8)
        Spread[T.Ramp(7, -2, 4)] = A[0:4] + T.Ramp(0, 100, 4)
        Bytes[0:4] = T.reinterpret(A[5], T.uint8x4)


@T.prim_func
def unlike_lanes(A: T.Tensor((64,), T.float32), B: T.Tensor((64,), T.float32), Swapped: T.Tensor((64,), T.float32), Out: T.Tensor((5, 64), T.float32)):
    with T.Kernel(1, threads=32):
        t = T.get_thread_binding()
        Out[0, 2 * t : 2 * t + 2] = T.float32x2(A[t], B[t])
        Out[1, 2 * t : 2 * t + 2] = T.float32x2(A[t] * 2, B[2 * t] * 3)
        Out[2, 2 * t : 2 * t + 2] = T.float32x2(A[t] + B[t], A[t] - B[t])
        Out[3, 2 * t : 2 * t + 2] = T.float32x2(T.max(A[t], 0), T.min(A[t], 0))
        Out[4, 2 * t : 2 * t + 2] = T.float32x2(A[t * t % 64], A[63 - t])
        Swapped[2 * t : 2 * t + 2] = T.float32x2(Swapped[2 * t + 1], Swapped[2 * t])


@T.prim_func
def everywhere(X: T.Tensor((32, 2), T.int32x2), Codes: T.Tensor((32,), T.int4x8), Out: T.Tensor((4, 32, 2), T.int32x2), Old: T.Tensor((32,), T.int32x2), Wide: T.Tensor((32,), T.float16x8)):
    with T.Kernel(1, threads=32):
        T.annotate_safe_value({X: 7})
        t = T.get_thread_binding()
        held = T.alloc_fragment((32, 2), T.int32x2)
        column = T.alloc_shared((32,), T.int32x2)
        T.copy(X, held)
        for i, j in T.Parallel(32, 2):
            held[i, j] = T.Shuffle([held[i, j]], [1, 0]) + X[i + 1, j]
        T.copy(held, Out[0, :, :])
        T.fill(Out[1, :, :], T.int32x2(4, 5))
        T.copy(X[:, 1], column)
        Out[2, t, 0] = column[31 - t]
        Out[2, t, 1] = T.shfl_xor(X[t, 0], 1)
        steps = T.alloc_var(T.int32x2, T.Ramp(0, 1, 2))
        while T.extract_lane(steps * 2, 1) < t:
            steps += 1
        T.clear(Out[3, :, :])
        Out[3, t, 0] = steps
        Out[3, t, 1] = T.atomic_max(Old[t], X[t, 0], return_prev=True)
        Wide[t] = T.shfl_xor(T.cast(Codes[t], T.float16x8), 2) * T.float16(0.5)
        Codes[t] = T.Shuffle([Codes[t]], [7, 6, 5, 4, 3, 2, 1, 0])


def misused(how):
    @T.prim_func
    def main(X: T.Tensor((8,), T.float32x2), Out: T.Tensor((8,), T.float32)):
        with T.Kernel(1, threads=1):
            if how == "lanes":
                Out[0:4] = X[0] + Out[0:4]  # <- lanes
            if how == "scalar":
                Out[0] = X[0]  # <- scalar
            if how == "branch":
                if X[0] > 0:  # <- branch
                    Out[0] = 1
            if how == "reduce":
                T.reduce_sum(X, Out[0:1], dim=0)  # <- reduce
            if how == "copy":
                T.copy(X[0:4], Out)  # <- copy
            if how == "loop":
                for i in T.serial(T.Ramp(0, 1, 2)):  # <- loop
                    Out[i] = 1
            if how == "op":
                T.call_extern("void", "f", X[0])  # <- op

    return main


def cases(rng):
    for dtype in ("float16", "bfloat16", "float32"):
        x, y = rng.integers(-9, 10, (2, 128)).astype(np.float16 if dtype == "float16" else np.float32)
        swapped = np.stack([y[1::2], x[::2]], 1).ravel()
        out = [x + y, x - y, x * y, x * y + 3, np.maximum(abs(x), y), np.minimum(x, y), np.where(x < y, -x, y * 2), swapped]
        yield {"kernel": "pairs", "defines": {"dtype": dtype}, "inputs": {"X": x, "Y": y}, "expect": {"Out": np.stack(out)}, "rtol": 0, "atol": 0}

    x = rng.integers(-9, 10, (32, 16)).astype(np.float32)
    total = np.roll(2 * x.reshape(32, 4, 4).sum(1), -1, 1)
    expect = {"Sums": total + total[:, 3:], "Halves": total.astype(np.float16).view(np.uint32).ravel(), "Total": total.sum(0), "Last": x[:, 8:]}
    yield {"kernel": "buffers", "inputs": {"X": x, "Total": np.zeros(4, np.float32)}, "expect": expect}

    a = rng.integers(0, 2**30, 16, np.int32)
    spread = np.full(8, a[13])
    spread[::-2] = a[:4] + 100 * np.arange(4)
    yield {"kernel": "ramps", "inputs": {"A": a}, "expect": {"Window": a[np.arange(4)[:, None] - 2 + np.arange(4)], "Spread": spread, "Bytes": a[5:6].view(np.uint8)}}

    a, b, c = rng.integers(-99, 100, (3, 64)).astype(np.float32)
    t = np.arange(32)
    lanes = [(a[t], b[t]), (a[t] * 2, b[2 * t] * 3), (a[t] + b[t], a[t] - b[t]), (np.maximum(a[t], 0), np.minimum(a[t], 0)), (a[t * t % 64], a[63 - t])]
    expect = {"Out": np.stack([np.stack(pair, 1).ravel() for pair in lanes]), "Swapped": c.reshape(32, 2)[:, ::-1].ravel()}
    yield {"kernel": "unlike_lanes", "inputs": {"A": a, "B": b, "Swapped": c}, "expect": expect}

    x, old = rng.integers(-99, 100, (32, 2, 2), np.int32), rng.integers(-99, 100, (32, 2), np.int32)
    codes = rng.integers(0, 16, (32, 8))
    steps = np.maximum((t + 1) // 2 - 1, 0)[:, None] + [0, 1]
    out = [x[..., ::-1] + np.r_[x[1:], np.full((1, 2, 2), 7)], np.broadcast_to([4, 5], x.shape), np.stack([x[::-1, 1], x[t ^ 1, 0]], 1), np.stack([steps, old], 1)]
    packed, reversed_ = [(lanes[:, ::2] | lanes[:, 1::2] << 4).astype(np.uint8).view(np.int8).ravel() for lanes in (codes, codes[:, ::-1])]
    expect = {"Out": np.reshape(out, (4, 32, 4)).astype(np.int32), "Old": np.maximum(old, x[:, 0]).ravel(), "Wide": (((codes[t ^ 2] ^ 8) - 8) / 2).astype(np.float16).ravel(), "Codes": reversed_}
    yield {"kernel": "everywhere", "inputs": {"X": x.reshape(32, 4), "Codes": packed, "Old": old.ravel()}, "expect": expect, "rtol": 0, "atol": 0}

    for how, words in {"loop": "int32x2", "op": "does not work on vectors", "lanes": "2 and 4 lanes", "scalar": "vector", "branch": "vector", "reduce": "holds vectors", "copy": "lanes"}.items():
        yield {"kernel": "misused", "defines": {"how": how}, "error": [words], "at": how}
