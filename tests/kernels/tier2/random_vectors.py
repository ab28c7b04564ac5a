"""Random expressions of vectors, each as a tree of tuples that the kernel and NumPy both follow."""

import numpy as np
import tilelang.language as T

THREADS = 32
OPERATORS = {"add": lambda a, b: a + b, "sub": lambda a, b: a - b, "xor": lambda a, b: a ^ b, "mul": lambda a, b: a * b}


@T.macro
def named(value):
    return value


def traced(tree, t, lanes, sources):
    kind, detail = tree[:2]
    Rows, Flat, shared, variable = sources
    a, b, c = ([traced(operand, t, lanes, sources) for operand in tree[2:]] + [None] * 3)[:3]
    whole = f"int32x{lanes}"
    if kind in OPERATORS:
        return OPERATORS[kind](a, b)
    if kind == "leaf":
        return [Rows[t], shared[t // 2], variable, T.Ramp(t, 3, lanes), +Flat[t : t + lanes]][detail]
    if kind == "gather":
        return Flat[a & 31]
    if kind == "spread":
        return T.Broadcast(T.extract_lane(a, detail), lanes)
    if kind == "shuffle":
        return T.Shuffle([a, b], detail)
    if kind == "where":
        return T.if_then_else((a ^ b) < 0, b, c)
    if kind == "guarded":  # the other threads would read beyond the tile
        return T.if_then_else(t < 16, shared[t] + a, b)
    if kind == "floats":
        return T.cast(T.cast(a & 7, detail) * T.cast(b & 7, detail) - 3, whole)
    if kind == "regroup":
        return T.reinterpret(T.reinterpret(a, f"uint{detail}x{lanes * 32 // detail}") >> T.dtype(f"uint{detail}")(1), whole)
    if kind == "nibbles":
        return T.cast(T.cast(a, "int4"), whole)
    return named(a)


def kernel(trees, lanes):
    whole = f"int32x{lanes}"

    @T.prim_func
    def main(Rows: T.Tensor((THREADS,), whole), Flat: T.Tensor((64,), "int32"), Out: T.Tensor((len(trees), THREADS), whole)):
        with T.Kernel(1, threads=THREADS):
            t = T.get_thread_binding()
            shared = T.alloc_shared((16,), whole)
            T.copy(Rows[16], shared)
            variable = T.alloc_var(whole, 5)
            follow(trees, 0, t, lanes, Rows, Flat, shared, variable, Out)

    return main


@T.macro
def follow(trees, n, t, lanes, Rows, Flat, shared, variable: T.Ref, Out):
    if n < len(trees):
        variable = traced(trees[n], t, lanes, (Rows, Flat, shared, variable))
        Out[n, t] = variable
        follow(trees, n + 1, t, lanes, Rows, Flat, shared, variable, Out)


def expected(tree, lanes, sources):
    kind, detail = tree[:2]
    rows, flat, variable = sources
    a, b, c = ([expected(operand, lanes, sources) for operand in tree[2:]] + [None] * 3)[:3]
    t, lane = np.indices((THREADS, lanes), np.int32)
    if kind in OPERATORS:
        return OPERATORS[kind](a, b)
    results = {
        "leaf": lambda: [rows, rows[16 + t // 2, lane], variable, t + 3 * lane, flat[t + lane]][detail],
        "gather": lambda: flat[a & 31],
        "spread": lambda: a[t, detail],
        "shuffle": lambda: np.hstack([a, b])[:, detail],
        "where": lambda: np.where((a ^ b) < 0, b, c),
        "guarded": lambda: np.where(t < 16, rows[16 + t % 16, lane] + a, b),
        "floats": lambda: (a & 7) * (b & 7) - 3,
        "regroup": lambda: (a.view(np.uint32) >> 1 & {4: 0x77777777, 8: 0x7F7F7F7F, 16: 0x7FFF7FFF}[detail]).view(np.int32),
        "nibbles": lambda: a << 28 >> 28,
        "named": lambda: a,
    }
    return results[kind]()


def draw(rng, lanes, depth):
    def pick(*choices):
        return choices[rng.integers(len(choices))]

    if depth == 0:
        return ("leaf", pick(*range(5)))
    kind, detail, operands = pick(
        (pick(*OPERATORS), 0, 2),
        ("gather", 0, 1),
        ("spread", pick(*range(lanes)), 1),
        ("shuffle", rng.integers(2 * lanes, size=lanes).tolist(), 2),
        ("where", 0, 3),
        ("guarded", 0, 2),
        ("floats", pick("float16", "bfloat16", "float32"), 2),
        ("regroup", pick(4, 8, 16), 1),
        ("nibbles", 0, 1),
        ("named", 0, 1),
    )
    return (kind, detail, *[draw(rng, lanes, rng.integers(depth)) for _ in range(operands)])


def cases(rng):
    for lanes in (2, 3, 4, 8):
        trees = [draw(rng, lanes, 4) for _ in range(10)]
        rows, flat = rng.integers(-(2**31), 2**31, (THREADS, lanes), np.int32), rng.integers(-99, 99, 64, np.int32)
        results = [np.full_like(rows, 5)]
        for tree in trees:
            results.append(np.ascontiguousarray(expected(tree, lanes, (rows, flat, results[-1]))))
        yield {"defines": {"trees": trees, "lanes": lanes}, "inputs": {"Rows": rows.ravel(), "Flat": flat}, "expect": {"Out": np.reshape(results[1:], (len(trees), -1))}}
