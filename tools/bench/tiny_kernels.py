"""The kernels whose calls tools/bench/python_calls times, for Tilec or for TileLang."""

import tilelang
import tilelang.language

import tilec
import tilec.language


def adders(library):
    """One that allocates its output, and one that is given it."""
    jit, T = (tilec.jit, tilec.language) if library == "tilec" else (tilelang.jit, tilelang.language)

    @jit
    def add(X, Y, threads=256):
        M, N = T.const("M, N")
        X: T.Tensor((M, N), "float16")
        Y: T.Tensor((M, N), "float16")
        Sum = T.empty((M, N), "float16")
        with T.Kernel(M, threads=threads) as row:
            for j in T.Parallel(N):
                Sum[row, j] = X[row, j] + Y[row, j]
        return Sum

    @jit
    def add_into(X, Y, Sum, threads=256):
        M, N = T.const("M, N")
        X: T.Tensor((M, N), "float16")
        Y: T.Tensor((M, N), "float16")
        Sum: T.Tensor((M, N), "float16")
        with T.Kernel(M, threads=threads) as row:
            for j in T.Parallel(N):
                Sum[row, j] = X[row, j] + Y[row, j]

    return add, add_into
