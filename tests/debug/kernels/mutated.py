"""The kernels in which the mutation test plants its faults."""

import tilelang.language as T


@T.prim_func
def split_k(A: T.Tensor((40, 256), "float16"), B: T.Tensor((256, 72), "float16"), C: T.Tensor((40, 72), "float32")):
    with T.Kernel(2, 1, 4, threads=128) as (bx, by, part):
        a = T.alloc_shared((64, 32), "float16")
        b = T.alloc_shared((32, 64), "float16")
        c = T.alloc_fragment((64, 64), "float32")
        T.clear(c)
        for k in T.Pipelined(2, num_stages=2):
            T.copy(A[by * 64, part * 64 + k * 32], a)
            T.copy(B[part * 64 + k * 32, bx * 64], b)
            T.gemm(a, b, c)
        for i, j in T.Parallel(64, 64):
            T.atomic_add(C[by * 64 + i, bx * 64 + j], c[i, j])


@T.prim_func
def ragged_gemm(A: T.Tensor((72, 136), "float16"), B: T.Tensor((136, 56), "float16"), C: T.Tensor((72, 56), "float16")):
    with T.Kernel(2, 1, threads=128) as (bx, by):
        a = T.alloc_shared((64, 32), "float16")
        b = T.alloc_shared((32, 64), "float16")
        c = T.alloc_fragment((64, 64), "float32")
        T.clear(c)
        for k in T.Pipelined(5, num_stages=3):
            T.copy(A[bx * 64, k * 32], a)
            T.copy(B[k * 32, by * 64], b)
            T.gemm(a, b, c)
        for i, j in T.Parallel(64, 64):
            c[i, j] = T.max(c[i, j] * 0.25, -3.0)
        T.copy(c, C[bx * 64, by * 64])


@T.prim_func
def transpose(A: T.Tensor((187, 251), "float32"), B: T.Tensor((251, 187), "float32")):
    with T.Kernel(32, 24, threads=64) as (bx, by):
        T.use_swizzle(4)
        tile = T.alloc_shared((8, 8), "float32")
        T.copy(A[by * 8, bx * 8], tile)
        for i, j in T.Parallel(8, 8):
            B[bx * 8 + i, by * 8 + j] = tile[j, i] * 1.5 + 2.0


@T.prim_func
def softmax(A: T.Tensor((37, 100), "float32"), B: T.Tensor((37, 100), "float32")):
    with T.Kernel(19, threads=128) as bx:
        x = T.alloc_fragment((2, 128), "float32")
        top = T.alloc_fragment((2,), "float32")
        total = T.alloc_fragment((2,), "float32")
        for i, j in T.Parallel(2, 128):
            x[i, j] = T.if_then_else(j < 100, A[bx * 2 + i, j] * 0.5, -T.infinity("float32"))
        T.reduce_max(x, top, dim=1)
        for i, j in T.Parallel(2, 128):
            x[i, j] = T.exp(x[i, j] - top[i])
        T.reduce_sum(x, total, dim=1)
        for i, j in T.Parallel(2, 128):
            B[bx * 2 + i, j] = x[i, j] / total[i]


@T.prim_func
def column_sums(
    A: T.Tensor((157, 150), "float32"), Weights: T.Tensor((157,), "int32"), Sums: T.Tensor((150,), "float32")
):
    weighted = T.alloc_global((157, 150), "float32")
    with T.Kernel(5, 40, threads=64) as (bx, by):
        for i, j in T.Parallel(4, 32):
            weighted[by * 4 + i, bx * 32 + j] = A[by * 4 + i, bx * 32 + j] * T.cast(Weights[by * 4 + i], "float32")
    with T.Kernel(10, 20, threads=64) as (bx, by):
        tile = T.alloc_shared((8, 16), "float32")
        part = T.alloc_local((1,), "float32")
        T.copy(weighted[by * 8, bx * 16], tile)
        j = T.get_thread_binding()
        if j < 16:
            part[0] = 0
            for i in T.serial(8):
                part[0] += tile[i, j]
            T.atomic_add(Sums[bx * 16 + j], part[0])
