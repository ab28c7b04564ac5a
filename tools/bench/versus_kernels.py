"""Kernels for tools/bench/versus, one for each way of writing that is easy to compile badly."""

import tilelang
import tilelang.language as T
import torch


def normal(*shape, dtype=torch.float16):
    return torch.randn(*shape, dtype=dtype, device="cuda")


@tilelang.jit(out_idx=[2, 3])
def project_and_measure(rows, depth, width, tile_rows=64, tile_depth=64, strip=8):
    """A gemm whose operand is also summed, in strips."""

    @T.prim_func
    def kernel(
        X: T.Tensor((rows, depth), T.bfloat16),
        W: T.Tensor((width, depth), T.bfloat16),
        Y: T.Tensor((rows, width), T.float32),
        Norm: T.Tensor((rows,), T.float32),
    ):
        with T.Kernel(rows // tile_rows, threads=128) as block:
            x_tile = T.alloc_shared((tile_rows, tile_depth), T.bfloat16)
            w_tile = T.alloc_shared((width, tile_depth), T.bfloat16)
            x = T.alloc_fragment((tile_rows, tile_depth), T.bfloat16)
            y = T.alloc_fragment((tile_rows, width), T.float32)
            strips = T.alloc_fragment((tile_rows, strip), T.float32)
            norm = T.alloc_fragment((tile_rows,), T.float32)
            T.clear(y)
            T.clear(strips)
            for k in T.Pipelined(depth // tile_depth, num_stages=3):
                T.copy(X[block * tile_rows, k * tile_depth], x_tile)
                T.copy(W[0, k * tile_depth], w_tile)
                T.copy(x_tile, x)
                for s in T.serial(tile_depth // strip):
                    for i, j in T.Parallel(tile_rows, strip):
                        strips[i, j] += T.abs(T.cast(x[i, s * strip + j], T.float32))
                T.gemm(x, w_tile, y, transpose_B=True)
            T.reduce_sum(strips, norm)
            T.copy(norm, Norm[block * tile_rows])
            T.copy(y, Y[block * tile_rows, 0])

    return kernel


def regression_own_operand_summed_in_strips():
    project_and_measure(8192, 4096, 64)(normal(8192, 4096, dtype=torch.bfloat16), normal(64, 4096, dtype=torch.bfloat16))


@tilelang.jit(out_idx=[1])
def group_maxima(rows, width, group=64, tile_rows=4, tile_width=1024):
    """A reducer that is updated at a computed index."""

    @T.prim_func
    def kernel(X: T.Tensor((rows, width), T.float16), Y: T.Tensor((rows, width // group), T.float32)):
        with T.Kernel(width // tile_width, rows // tile_rows, threads=128) as (bx, by):
            x = T.alloc_fragment((tile_rows, tile_width), T.float16)
            largest = T.alloc_reducer((tile_rows, tile_width // group), T.float32, op="max")
            result = T.alloc_fragment((tile_rows, tile_width // group), T.float32)
            T.copy(X[by * tile_rows, bx * tile_width], x)
            T.reducer_init(largest)
            for i, j in T.Parallel(tile_rows, tile_width):
                T.reducer_update(largest[i, j // group], T.abs(T.cast(x[i, j], T.float32)))
            T.finalize_reducer(largest, result)
            T.copy(result, Y[by * tile_rows, bx * (tile_width // group)])

    return kernel


def regression_own_reducer_at_computed_index():
    group_maxima(8192, 4096)(normal(8192, 4096))


@tilelang.jit(out_idx=[2])
def gram_matrices(count, width, lines=4, tile=512):
    """A reducer that is updated in small serial loops within a pipelined one."""

    @T.prim_func
    def kernel(
        A: T.Tensor((count, lines, width), T.bfloat16),
        B: T.Tensor((count, lines, width), T.bfloat16),
        G: T.Tensor((count, lines, lines), T.float32),
    ):
        with T.Kernel(count, threads=128) as n:
            a_tile = T.alloc_shared((lines, tile), T.bfloat16)
            b_tile = T.alloc_shared((lines, tile), T.bfloat16)
            a = T.alloc_fragment((lines, tile), T.float32)
            b = T.alloc_fragment((lines, tile), T.float32)
            products = T.alloc_reducer((lines, lines), T.float32, replication="all")
            T.clear(products)
            for k in T.Pipelined(width // tile, num_stages=2):
                T.copy(A[n, 0, k * tile], a_tile)
                T.copy(B[n, 0, k * tile], b_tile)
                T.copy(a_tile, a)
                T.copy(b_tile, b)
                for p in T.serial(lines):
                    for q in T.serial(lines):
                        for j in T.Parallel(tile):
                            products[p, q] += a[p, j] * b[q, j]
            T.finalize_reducer(products)
            T.copy(products, G[n, 0, 0])

    return kernel


def regression_own_reducer_in_serial_loops():
    gram_matrices(2048, 4096)(*(normal(2048, 4, 4096, dtype=torch.bfloat16) for _ in range(2)))


@tilelang.jit(out_idx=[2])
def product_in_splits(rows, depth, width, splits=16, tile_width=128, tile_depth=64):
    """A gemm of few rows in two launches, with a workspace between them."""

    @T.prim_func
    def kernel(
        X: T.Tensor((rows, depth), T.float16),
        W: T.Tensor((width, depth), T.float16),
        Y: T.Tensor((rows, width), T.float16),
    ):
        parts = T.alloc_global((splits, rows, width), T.float32)
        with T.Kernel(width // tile_width, splits, threads=128) as (bx, split):
            x_tile = T.alloc_shared((rows, tile_depth), T.float16)
            w_tile = T.alloc_shared((tile_width, tile_depth), T.float16)
            y = T.alloc_fragment((rows, tile_width), T.float32)
            T.clear(y)
            for k in T.Pipelined(depth // splits // tile_depth, num_stages=3):
                T.copy(X[0, split * (depth // splits) + k * tile_depth], x_tile)
                T.copy(W[bx * tile_width, split * (depth // splits) + k * tile_depth], w_tile)
                T.gemm(x_tile, w_tile, y, transpose_B=True)
            T.copy(y, parts[split, 0, bx * tile_width])
        with T.Kernel(width // 512, rows, threads=128) as (bx, row):
            total = T.alloc_fragment((512,), T.float32)
            T.clear(total)
            for split in T.serial(splits):
                for j in T.Parallel(512):
                    total[j] += parts[split, row, bx * 512 + j]
            T.copy(total, Y[row, bx * 512])

    return kernel


def regression_own_few_rows_with_workspace():
    product_in_splits(16, 8192, 8192)(normal(16, 8192) / 16, normal(8192, 8192))


@tilelang.jit(out_idx=[4], pass_configs={tilelang.PassConfigKey.TL_ENABLE_FAST_MATH: True})
def ragged_attention(heads, length, dim, by_hand, tile=128):
    """Attention over the first keys of each head, with a barrier or a return written by hand."""
    shape, scale = (heads, length, dim), dim**-0.5 * 1.44269504

    @T.prim_func
    def kernel(
        Q: T.Tensor(shape, T.float16),
        K: T.Tensor(shape, T.float16),
        V: T.Tensor(shape, T.float16),
        Tiles: T.Tensor((heads,), T.int32),
        Out: T.Tensor(shape, T.float16),
    ):
        with T.Kernel(length // tile, heads, threads=256) as (bx, head):
            q = T.alloc_shared((tile, dim), T.float16)
            k = T.alloc_shared((tile, dim), T.float16)
            v = T.alloc_shared((tile, dim), T.float16)
            scores = T.alloc_fragment((tile, tile), T.float32)
            weights = T.alloc_fragment((tile, tile), T.float16)
            out = T.alloc_fragment((tile, dim), T.float32)
            peak = T.alloc_fragment((tile,), T.float32)
            decay = T.alloc_fragment((tile,), T.float32)
            mass = T.alloc_fragment((tile,), T.float32)
            total = T.alloc_fragment((tile,), T.float32)
            tiles = T.alloc_var(T.int32)
            tiles = Tiles[head]
            if by_hand == "return":
                if tiles <= 0:
                    T.thread_return()
            T.copy(Q[head, bx * tile, 0], q)
            T.clear(out)
            T.clear(total)
            T.fill(peak, -T.infinity(T.float32))
            for step in T.Pipelined(tiles, num_stages=2):
                T.copy(K[head, step * tile, 0], k)
                T.gemm(q, k, scores, transpose_B=True, clear_accum=True, policy=T.GemmWarpPolicy.FullRow)
                T.copy(peak, decay)
                T.reduce_max(scores, peak, clear=False)
                for i in T.Parallel(tile):
                    decay[i] = T.exp2((decay[i] - peak[i]) * scale)
                for i, j in T.Parallel(tile, tile):
                    scores[i, j] = T.exp2(scores[i, j] * scale - peak[i] * scale)
                T.reduce_sum(scores, mass)
                for i in T.Parallel(tile):
                    total[i] = total[i] * decay[i] + mass[i]
                T.copy(scores, weights)
                for i, j in T.Parallel(tile, dim):
                    out[i, j] *= decay[i]
                T.copy(V[head, step * tile, 0], v)
                T.gemm(weights, v, out, policy=T.GemmWarpPolicy.FullRow)
            for i, j in T.Parallel(tile, dim):
                out[i, j] /= total[i]
            if by_hand == "barrier":
                T.sync_threads()
            T.copy(out, Out[head, bx * tile, 0])

    return kernel


def attend(by_hand):
    tiles = torch.randint(8, 17, (64,), dtype=torch.int32, device="cuda")
    ragged_attention(64, 2048, 128, by_hand)(*(normal(64, 2048, 128) for _ in range(3)), tiles)


def regression_own_attention_with_barrier():
    attend("barrier")


def regression_own_attention_with_return():
    attend("return")


@tilelang.jit(out_idx=[1])
def running_sums(rows, width, tile_rows=16, tile_width=256):
    """A running sum along rows, a tile at a time."""

    @T.prim_func
    def kernel(X: T.Tensor((rows, width), T.float32), Y: T.Tensor((rows, width), T.float32)):
        with T.Kernel(rows // tile_rows, threads=256) as block:
            x = T.alloc_fragment((tile_rows, tile_width), T.float32)
            carry = T.alloc_fragment((tile_rows,), T.float32)
            added = T.alloc_fragment((tile_rows,), T.float32)
            T.clear(carry)
            for k in T.serial(width // tile_width):
                T.copy(X[block * tile_rows, k * tile_width], x)
                T.reduce_sum(x, added)
                T.cumsum(x, dim=1)
                for i, j in T.Parallel(tile_rows, tile_width):
                    Y[block * tile_rows + i, k * tile_width + j] = x[i, j] + carry[i]
                for i in T.Parallel(tile_rows):
                    carry[i] += added[i]

    return kernel


def regression_own_running_sums():
    running_sums(8192, 4096)(normal(8192, 4096, dtype=torch.float32))


@tilelang.jit
def column_extremes(layers, rows, width, tile=32):
    """Atomic maxima and minima of floats."""

    @T.prim_func
    def kernel(
        X: T.Tensor((layers, rows, width), T.float32),
        High: T.Tensor((rows, width), T.float32),
        Low: T.Tensor((rows, width), T.float32),
    ):
        with T.Kernel(width // tile, rows // tile, layers, threads=128) as (bx, by, layer):
            for i, j in T.Parallel(tile, tile):
                value = X[layer, by * tile + i, bx * tile + j]
                T.atomic_max(High[by * tile + i, bx * tile + j], value)
                T.atomic_min(Low[by * tile + i, bx * tile + j], value)

    return kernel


def regression_own_float_atomic_extremes():
    tensors = (normal(*shape, dtype=torch.float32) for shape in ((16, 512, 1024), (512, 1024), (512, 1024)))
    column_extremes(16, 512, 1024)(*tensors)


@tilelang.jit(out_idx=[2])
def gemm_with_own_ring(size, tile=128, tile_depth=64, slots=4):
    """A gemm that starts its own tensor copies and waits for them."""
    steps = size // tile_depth

    @T.prim_func
    def kernel(
        A: T.Tensor((size, size), T.float16),
        B: T.Tensor((size, size), T.float16),
        C: T.Tensor((size, size), T.float16),
    ):
        with T.Kernel(size // tile, size // tile, threads=256) as (bx, by):
            a = T.alloc_shared((slots, tile, tile_depth), T.float16)
            b = T.alloc_shared((slots, tile_depth, tile), T.float16)
            c = T.alloc_fragment((tile, tile), T.float32)
            filled = T.alloc_barrier([128] * slots)
            emptied = T.alloc_barrier([128] * slots)
            with T.ws(0):
                T.clear(c)
            for k in T.serial(steps):
                rows, columns, depth = by * tile, bx * tile, k * tile_depth
                with T.ws(1):
                    T.mbarrier_wait_parity(emptied[k % slots], (k // slots + 1) % 2)
                    T.tma_copy(A[rows : rows + tile, depth : depth + tile_depth], a[k % slots, :, :], barrier=filled[k % slots])
                    T.tma_copy(B[depth : depth + tile_depth, columns : columns + tile], b[k % slots, :, :], barrier=filled[k % slots])
                    T.mbarrier_arrive(filled[k % slots])
                with T.ws(0):
                    T.mbarrier_wait_parity(filled[k % slots], k // slots % 2)
                    T.gemm(a[k % slots, :, :], b[k % slots, :, :], c)
                    T.mbarrier_arrive(emptied[k % slots])
            with T.ws(0):
                T.copy(c, C[by * tile, bx * tile])

    return kernel


def regression_own_gemm_scheduled_by_hand():
    gemm_with_own_ring(2048)(normal(2048, 2048), normal(2048, 2048))


@tilelang.jit(out_idx=[2])
def mix_streams(count, width, streams=4, tile=1024):
    """Bound by memory: each row of the result is a weighted sum of a few rows."""

    @T.prim_func
    def kernel(
        X: T.Tensor((count, streams, width), T.bfloat16),
        Mix: T.Tensor((count, streams, streams), T.float32),
        Y: T.Tensor((count, streams, width), T.bfloat16),
    ):
        with T.Kernel(count, threads=128) as n:
            x_tile = T.alloc_shared((streams, tile), T.bfloat16)
            x = T.alloc_fragment((streams, tile), T.float32)
            y = T.alloc_fragment((streams, tile), T.float32)
            mix = T.alloc_fragment((streams, streams), T.float32)
            T.copy(Mix[n, 0, 0], mix)
            for k in T.Pipelined(width // tile, num_stages=2):
                T.copy(X[n, 0, k * tile], x_tile)
                T.copy(x_tile, x)
                for p, j in T.Parallel(streams, tile):
                    y[p, j] = 0
                    for q in T.serial(streams):
                        y[p, j] += mix[q, p] * x[q, j]
                T.copy(y, Y[n, 0, k * tile])

    return kernel


def regression_own_rows_mixed():
    mix_streams(2048, 4096)(normal(2048, 4, 4096, dtype=torch.bfloat16), normal(2048, 4, 4, dtype=torch.float32))


@tilelang.jit(out_idx=[3])
def gemm_with_bias(size, tile=128, tile_depth=64):
    """A gemm whose bias is a slice that starts anywhere."""

    @T.prim_func
    def kernel(
        A: T.Tensor((size, size), T.float16),
        B: T.Tensor((size, size), T.float16),
        Bias: T.Tensor((size,), T.float16),
        C: T.Tensor((size, size), T.float16),
    ):
        with T.Kernel(size // tile, size // tile, threads=128) as (bx, by):
            a = T.alloc_shared((tile, tile_depth), T.float16)
            b = T.alloc_shared((tile_depth, tile), T.float16)
            c = T.alloc_fragment((tile, tile), T.float32)
            T.clear(c)
            for k in T.Pipelined(size // tile_depth, num_stages=3):
                T.copy(A[by * tile, k * tile_depth], a)
                T.copy(B[k * tile_depth, bx * tile], b)
                T.gemm(a, b, c)
            for i, j in T.Parallel(tile, tile):
                c[i, j] += Bias[bx * tile + j]
            T.copy(c, C[by * tile, bx * tile])

    return kernel


def regression_own_one_unaligned_tensor():
    gemm_with_bias(2048)(normal(2048, 2048), normal(2048, 2048), normal(2052)[4:])
