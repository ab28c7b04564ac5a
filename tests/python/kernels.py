"""Kernels for the tests of the Python package."""

import tilelang
import tilelang.language as T

n = T.dynamic("n")


@T.prim_func
def scale(A: T.Tensor((n,), "float32"), by: T.float32, B: T.Tensor((n,), "float32")):
    with T.Kernel(T.ceildiv(n, 256), threads=64) as bx:
        assert by != 13, "unlucky"
        for i in T.Parallel(256):
            B[bx * 256 + i] = A[bx * 256 + i] * by


@tilelang.jit
def neighbours(A, step: T.int32, dtype="int32"):
    rows, pitch = T.dynamic("rows, pitch")
    columns = T.const("columns")
    A: T.StridedTensor((rows, columns), (pitch, 1), dtype)
    Below = T.empty((rows, columns), dtype)
    Above = T.empty((rows, columns), dtype)
    with T.Kernel(rows, threads=32) as row:
        for j in T.Parallel(columns):
            Below[row, j] = A[row, j] - step
            Above[row, j] = A[row, j] + step
    return Above, Below


@tilelang.jit
def reverse_and_double(A):
    count = T.const("count")
    A: T.Tensor((count,), "float32")
    B = T.empty((count,), "float32")
    doubled = T.alloc_global((count,), "float32")
    with T.Kernel(count, threads=32) as i:
        doubled[i] = A[i] * 2
    with T.Kernel(count, threads=32) as i:
        B[i] = doubled[count - 1 - i]
    return B


@tilelang.jit(compile_flags="--ftz=true")
def warned_of(A):
    A: T.Tensor((4,), "float32")
    with T.Kernel(1, threads=1):
        A[0] = 0
