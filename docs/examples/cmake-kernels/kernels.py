"""A layer of a network, for a batch of any size."""

import tilelang.language as T
from activations import leaky_relu


def linear(inputs, outputs, block=64, depth=32):
    batch = T.dynamic("batch")

    @T.prim_func
    def kernel(
        X: T.Tensor((batch, inputs), "float32"),
        W: T.Tensor((outputs, inputs), "float32"),
        Y: T.Tensor((batch, outputs), "float32"),
    ):
        with T.Kernel(T.ceildiv(batch, block), T.ceildiv(outputs, block), threads=128) as (bx, by):
            x = T.alloc_shared((block, depth), "float32")
            w = T.alloc_shared((block, depth), "float32")
            y = T.alloc_fragment((block, block), "float32")
            T.clear(y)
            for k in T.Pipelined(T.ceildiv(inputs, depth), num_stages=2):
                T.copy(X[bx * block, k * depth], x)
                T.copy(W[by * block, k * depth], w)
                T.gemm(x, w, y, transpose_B=True)
            T.copy(y, Y[bx * block, by * block])

    return kernel


def activate(block=1024):
    count = T.dynamic("count")

    @T.prim_func
    def kernel(Y: T.Tensor((count,), "float32"), slope: T.float32):
        with T.Kernel(T.ceildiv(count, block), threads=128) as bx:
            for i in T.Parallel(block):
                Y[bx * block + i] = leaky_relu(Y[bx * block + i], slope)

    return kernel
