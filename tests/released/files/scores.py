import tilelang
import tilelang.language as T


@tilelang.jit(pass_configs={tilelang.PassConfigKey.TIR_USE_ASYNC_COPY: True}, compile_flags="-O3")
def scores(depth=32, stages=2):
    @T.prim_func
    def main(
        A: T.Tensor((60, 64), "float16"),
        B: T.Tensor((64, 32), "float16"),
        C: T.Tensor((60, 32), "float32"),
        Tops: T.Tensor((60,), "float32"),
    ):
        with T.Kernel(1, threads=128):
            a = T.alloc_shared((64, depth), "float16")
            b = T.alloc_shared((depth, 32), "float16")
            c = T.alloc_fragment((64, 32), "float32")
            top = T.alloc_fragment((64,), "float32")
            T.clear(c)
            for k in T.Pipelined(64 // depth, num_stages=stages):
                T.copy(A[0, k * depth], a)
                T.copy(B[k * depth, 0], b)
                T.gemm(a, b, c)
            T.reduce_max(c, top, dim=1)
            for i, j in T.Parallel(64, 32):
                C[i, j] = c[i, j] * 0.5 - top[i]
            for i in T.Parallel(64):
                T.atomic_add(Tops[i], top[i])

    return main
