"""Kernels in Blackwell's own dialect. With plain=True each computes the same in plain tile code."""

import tilelang
import tilelang.language as T


@tilelang.jit
def chained(A, B, V, plain=False, rows=128, threads=128):
    """(A @ B.T) @ V, whose first product comes back to tensor memory as an operand."""
    A: T.Tensor((rows, 64), "float16")
    B: T.Tensor((32, 64), "float16")
    V: T.Tensor((32, 64), "float16")
    Out = T.empty((rows, 64), "float32")
    with T.Kernel(1, threads=threads):
        a = T.alloc_shared((rows, 64), "float16")
        b = T.alloc_shared((32, 64), "float16")
        v = T.alloc_shared((32, 64), "float16")
        weights = T.alloc_fragment((rows, 32), "float16")
        result = T.alloc_fragment((rows, 64), "float32")
        T.copy(A, a)
        T.copy(B, b)
        T.copy(V, v)
        if plain:
            scores = T.alloc_fragment((rows, 32), "float32")
            T.gemm(a, b, scores, transpose_B=True, clear_accum=True)
            T.copy(scores, weights)
            T.fill(result, 1)
            T.gemm(weights, v, result)
        else:
            s = T.alloc_tmem((rows, 32), "float32")
            p = T.alloc_tmem((rows, 32), "float16")
            o = T.alloc_tmem((2, rows, 64), "float32")
            done = T.alloc_barrier(1)
            T.tcgen05_gemm(a, b, s, transpose_B=True, clear_accum=True, mbar=done)
            T.mbarrier_wait_parity(done, 0)
            T.copy(s, weights)
            T.copy(weights, p)
            T.fill(o[1, :, :], 1)
            T.tcgen05_gemm(p, v, o[1, :, :], mbar=done)
            T.mbarrier_wait_parity(done, 1)
            T.copy(o[1, :, :], result)
        T.copy(result, Out)
    return Out


@tilelang.jit
def paired(A, B, plain=False):
    """Two blocks multiply together. One warp of each loads, and one of the first starts the gemms."""
    A: T.Tensor((256, 96), "float16")
    B: T.Tensor((96, 64), "float16")
    Out = T.empty((256, 64), "float32")
    with T.ClusterKernel(2, threads=128, cluster_dims=2) as rank:
        if plain:
            a = T.alloc_shared((128, 96), "float16")
            b = T.alloc_shared((96, 64), "float16")
            c = T.alloc_fragment((128, 64), "float32")
            T.copy(A[rank * 128, 0], a)
            T.copy(B, b)
            T.gemm(a, b, c, clear_accum=True)
        else:
            a = T.alloc_shared((2, 128, 32), "float16")
            b = T.alloc_shared((2, 32, 32), "float16")
            c = T.alloc_tmem((128, 64), "float32")
            full = T.alloc_cluster_barrier([64, 64])
            empty = T.alloc_barrier([1, 1])
            done = T.alloc_barrier(1)
            tx = T.get_thread_binding()
            if tx < 32:
                for k in T.serial(3):
                    T.mbarrier_wait_parity(empty[k % 2], k // 2 ^ 1)
                    T.tma_copy(A[rank * 128, k * 32], a[k % 2, :, :], barrier=full[k % 2])
                    T.tma_copy(B[k * 32, rank * 32], b[k % 2, :, :], barrier=full[k % 2])
                    T.mbarrier_arrive(full[k % 2], 0)
            elif tx < 64 and rank == 0:
                for k in T.serial(3):
                    T.mbarrier_wait_parity(full[k % 2], k // 2)
                    T.tcgen05_gemm(a[k % 2, :, :], b[k % 2, :, :], c, clear_accum=k == 0, mbar=empty[k % 2], use_2cta=True)
                T.tcgen05_mma_arrive(done, arrive_2cta=True)
            T.mbarrier_wait_parity(done, 0)
        T.copy(c, Out[rank * 128, 0])
    return Out


@tilelang.jit
def scaled(A, B, how="plain", dtype="float8_e4m3fn", block=32, N=32):
    """A gemm whose every `block` elements along the depth have a scale: by tcgen05, or by mma.sync with either layout."""
    K = 8 * block
    A: T.Tensor((128, K), dtype)
    B: T.Tensor((N, K), dtype)
    Out = T.empty((128, N), "float32")

    def exponent(line, index, side):
        return (line * 3 + line // 32 + index * (2 + side)) % 5 - 2

    def word(line, number, side):
        codes = [exponent(line, 4 * number + n, side) for n in range(4)]
        codes = [(code + 7) * 8 if block == 16 else code + 127 for code in codes]
        return sum(T.uint32(code) << 8 * n for n, code in enumerate(codes))

    with T.Kernel(1, threads=128):
        if how == "plain":
            a = T.alloc_shared((128, K), "float16")
            b = T.alloc_shared((N, K), "float16")
            for i, k in T.Parallel(128, K):
                a[i, k] = T.float32(A[i, k]) * T.exp2(T.float32(exponent(i, k // block, 0)))
            for j, k in T.Parallel(N, K):
                b[j, k] = T.float32(B[j, k]) * T.exp2(T.float32(exponent(j, k // block, 1)))
        else:
            a = T.alloc_shared((128, K), dtype)
            b = T.alloc_shared((N, K), dtype)
            T.copy(A, a)
            T.copy(B, b)
        depths = dict(k_start=0, sf_a_granularity_k=block, sf_b_granularity_k=block, transpose_B=True, clear_accum=True)
        c = T.alloc_tmem((128, N), "float32") if how == "tcgen05" else T.alloc_fragment((128, N), "float32")
        if how == "plain":
            T.gemm(a, b, c, transpose_B=True, clear_accum=True)
        elif how == "tcgen05":
            words = T.alloc_shared((2, 256), "uint32")
            scales = T.alloc_tmem((2, 128, 8), "uint32")
            done = T.alloc_barrier(1)
            for side, n in T.Parallel(2, 256):
                words[side, n] = word(n % 128, n // 128, side)
            T.tcgen05_sf_warp_transpose(words)
            T.tcgen05_cp_warpx4(words[0, :], scales[0, :, :])
            T.tcgen05_cp_warpx4(words[1, :], scales[1, :, :])
            T.tcgen05_gemm_blockscaled(a, b, c, scales[0, :, :], scales[1, :, :], mbar=done, **depths)
            T.mbarrier_wait_parity(done, 0)
        else:
            of_a = T.alloc_shared((128, 2), "uint32")
            of_b = T.alloc_shared((N, 2), "uint32")
            for i, n in T.Parallel(128, 2):
                place = i * 2 + n if how == "rowmajor" else n * 128 + i % 32 * 4 + i // 32
                of_a[place // 2, place % 2] = word(i, n, 0)
            for j, n in T.Parallel(N, 2):
                place = j * 2 + n if how == "rowmajor" else n * N + j % 32 * (N // 32) + j // 32
                of_b[place // 2, place % 2] = word(j, n, 1)
            T.mma_gemm_blockscaled(a, b, c, of_a, of_b, sf_layout=how, **depths)
        T.copy(c, Out)
    return Out


@tilelang.jit
def stealing(A, plain=False):
    """A block doubles its own row, and then those of the blocks that it can keep from starting."""
    A: T.Tensor((6, 32), "float32")
    Out = T.empty((6, 32), "float32")
    with T.Kernel(3, 2, threads=32) as (bx, by):
        row = T.alloc_var("int32", init=by * 3 + bx)
        answer = T.alloc_shared((4,), "uint32")
        answered = T.alloc_barrier(1)
        tx = T.get_thread_binding()
        for turn in T.serial(1 if plain else 6):
            Out[row, tx] = 2 * A[row, tx]
            if not plain:
                T.sync_threads()
                if tx == 0:
                    T.mbarrier_arrive_expect_tx(answered, 16)
                    T.clc_try_cancel(answer, answered)
                T.mbarrier_wait_parity(answered, turn)
                if T.clc_is_canceled(answer) == 0:
                    break
                row = T.clc_get_first_ctaid_y(answer) * 3 + T.clc_get_first_ctaid_x(answer)
    return Out


@tilelang.jit
def gathering(A, plain=False, rows=8, width=128):
    """Some rows of A, one of them beyond it, are doubled and go to Out in the opposite order."""
    A: T.Tensor((20, 192), "float16")
    Out = T.empty((rows, width), "float16")
    with T.Kernel(1, threads=128):
        if plain:
            for i, j in T.Parallel(rows, width):
                Out[rows - 1 - i, j] = 2 * A[i * 7 % 22, 16 + j]
        else:
            tile = T.alloc_shared((rows, width), "float16")
            loaded = T.alloc_barrier(1)
            if T.shuffle_elect(0):
                T.mbarrier_expect_tx(loaded, rows // 4 * T.tma_gather4_bytes(width, "float16"))
                for i in range(0, rows, 4):
                    T.tma_gather4(A, tile[i : i + 4, :], 16, [(i + n) * 7 % 22 for n in range(4)], barrier=loaded)
                T.mbarrier_arrive(loaded)
            T.mbarrier_wait_parity(loaded, 0)
            for i, j in T.Parallel(rows, width):
                tile[i, j] *= 2
            if T.shuffle_elect(0):
                for i in range(0, rows, 4):
                    T.tma_scatter4(tile[i : i + 4, :], Out, 0, [rows - 1 - i - n for n in range(4)])
                T.tma_store_arrive()
                T.tma_store_wait(0)
    return Out
