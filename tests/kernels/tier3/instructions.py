"""Gemms made of single tensor-core instructions, by hand and through the emitter classes."""

import numpy as np
import tilelang
import tilelang.language as T
from tilelang.cuda.intrinsics import get_swizzle_layout
from tilelang.cuda.intrinsics.macro.mma_macro_generator import TensorCoreIntrinEmitter
from tilelang.layout import make_swizzled_layout


def signature(M, N, K, dtype, accum, a_transposed, b_transposed):
    return T.Tensor((K, M) if a_transposed else (M, K), dtype), T.Tensor((N, K) if b_transposed else (K, N), dtype), T.Tensor((M, N), accum)


def by_emitter(M, N, K, dtype, accum, a_transposed, b_transposed):
    a_type, b_type, c_type = signature(M, N, K, dtype, accum, a_transposed, b_transposed)
    emitter = TensorCoreIntrinEmitter(dtype, dtype, accum, a_transposed, b_transposed, 2, 2, M // 2, N // 2, K)

    @T.prim_func
    def main(A: a_type, B: b_type, C: c_type):
        with T.Kernel(1, threads=emitter.threads):
            a = T.alloc_shared(A.shape, dtype)
            b = T.alloc_shared(B.shape, dtype)
            a_regs = T.alloc_local((emitter.warp_rows * emitter.local_size_a,), dtype)
            b_regs = T.alloc_local((emitter.warp_cols * emitter.local_size_b,), dtype)
            acc = T.alloc_local((emitter.warp_rows * emitter.warp_cols * emitter.local_size_out,), accum)
            T.annotate_layout({a: make_swizzled_layout(a)})
            T.copy(A, a)
            T.copy(B, b)
            T.clear(acc)
            for k in T.serial(K // emitter.micro_size_k):
                emitter.ldmatrix_a(a_regs, a, k)
                emitter.ldmatrix_b(b_regs, b, k)
                emitter.mma(a_regs, b_regs, acc)
            emitter.stmatrix(acc, C)

    return main


def by_warp(M, N, K, dtype, accum, a_transposed, b_transposed):
    """16x16x8, with the instruction of half the depth."""
    a_type, b_type, c_type = signature(M, N, K, dtype, accum, a_transposed, b_transposed)

    @T.prim_func
    def main(A: a_type, B: b_type, C: c_type):
        with T.Kernel(1, threads=32):
            a = T.alloc_shared((16, 8), dtype)
            b = T.alloc_shared((16, 8), dtype)
            a_regs = T.alloc_local((4,), dtype)
            b_regs = T.alloc_local((4,), dtype)
            acc = T.alloc_local((8,), accum)
            lane = T.get_lane_idx()
            T.copy(A, a)
            T.copy(B, b)
            T.mma_fill(accum, 8, acc.data, 0)
            T.ptx_ldmatrix(False, 2, T.access_ptr(a[lane % 16, 0], "r"), T.access_ptr(a_regs[0], "w"))
            T.ptx_ldmatrix(False, 2, T.access_ptr(b[lane % 16, 0], "r"), T.access_ptr(b_regs[0], "w"))
            for half in T.unroll(2):
                T.ptx_mma(accum, "m16n8k8", "row", "col", "fp16", "fp16", "fp32", a_regs.data, 0, b_regs.data, 2 * half, acc.data, 4 * half, False)
            T.mma_store(accum, 16, 16, T.access_ptr(C[0, 0], "w"), acc.data, 0, 16)

    return main


def by_descriptors(M, N, K, dtype, accum, a_transposed, b_transposed, mode="swizzled"):
    """64x64x64. Without a swizzle, a tile is stored as 8x8 blocks, each dense."""
    a_type, b_type, c_type = signature(M, N, K, dtype, accum, a_transposed, b_transposed)
    swizzled = mode != "plain"

    @T.macro
    def load(source, tile, descriptor, is_k_major):
        if swizzled:
            T.annotate_layout({tile: make_swizzled_layout(tile) if is_k_major else lambda i, j: get_swizzle_layout(i, j, 64, dtype)})
            T.copy(source, tile)
            T.initialize_wgmma_descriptor(descriptor, T.address_of(tile[0, 0]), 1, 1, 64)
        else:
            for i, j in T.Parallel(64, 64):
                tile[i // 8 * 8 + j // 8, i % 8 * 8 + j % 8] = source[i, j]
            T.initialize_wgmma_descriptor(descriptor, T.address_of(tile[0, 0]), 0, 8 if is_k_major else 64, 64 if is_k_major else 8)

    def chunks(k, is_k_major):
        return k * (128 if not is_k_major else 2 if swizzled else 16)

    @T.prim_func
    def main(A: a_type, B: b_type, C: c_type):
        with T.Kernel(1, threads=128):
            a = T.alloc_shared((64, 64), dtype)
            b = T.alloc_shared((64, 64), dtype)
            a_regs = T.alloc_local((32,), dtype)
            acc = T.alloc_local((32,), accum)
            a_desc = T.alloc_wgmma_desc()
            b_desc = T.alloc_wgmma_desc()
            load(A, a, a_desc, not a_transposed)
            load(B, b, b_desc, b_transposed)
            row = T.get_warp_idx() * 16 + T.get_lane_idx() // 4
            column = T.get_lane_idx() % 4 * 2
            for n in T.unroll(32):
                a_regs[n] = A[row + n // 2 % 2 * 8, column + n // 4 * 8 + n % 2]
            T.clear(acc)
            T.warpgroup_arrive()
            for k in T.unroll(4):
                if mode == "registers":
                    T.ptx_wgmma_rs(accum, "m64n64k16", b_transposed, "fp16", "fp16", "fp32", a_regs.data, 8 * k, b_desc.data, 0, acc.data, 0, 1, 1, 1)
                else:
                    T.ptx_wgmma_ss(accum, "m64n64k16", not a_transposed, b_transposed, "fp16", "fp16", "fp32", a_desc.data, chunks(k, not a_transposed), b_desc.data, 0, acc.data, 0, k > 0, 1, 1)
                T.increase_descriptor_offset(b_desc, 16 * chunks(1, b_transposed))
            T.warpgroup_commit_batch()
            T.warpgroup_wait(0)
            for n in T.unroll(32):
                C[row + n // 2 % 2 * 8, column + n // 4 * 8 + n % 2] = acc[n]

    return main


def by_warpgroup_emitter(M, N, K, dtype, accum, a_transposed, b_transposed):
    a_type, b_type, c_type = signature(M, N, K, dtype, accum, a_transposed, b_transposed)
    emitter = T.WGMMATensorCoreIntrinEmitter(dtype, dtype, accum, a_transposed, b_transposed, 4, 1, M // 4, N, K)

    @T.prim_func
    def main(A: a_type, B: b_type, C: c_type):
        with T.Kernel(1, threads=128):
            a = T.alloc_shared(A.shape, dtype)
            b = T.alloc_shared(B.shape, dtype)
            acc = T.alloc_fragment((M, N), accum)
            T.copy(A, a)
            T.copy(B, b)
            for k in T.unroll(emitter.wgmma_num_k_atoms):
                emitter.wgmma_ss_atom(None, None, acc, 0, 0, k, emitter.compute_wgmma_a_desc_params(a), emitter.compute_wgmma_b_desc_params(b), True)
            emitter.wgmma_wait(0)
            T.copy(acc, C)

    return main


def by_dp4a(M, N, K, dtype, accum, a_transposed, b_transposed):
    a_type, b_type, c_type = signature(M, N, K, dtype, accum, a_transposed, b_transposed)

    @T.prim_func
    def main(A: a_type, B: b_type, C: c_type):
        with T.Kernel(M, threads=N) as row:
            a = T.alloc_shared((K,), dtype)
            b = T.alloc_local((K,), dtype)
            total = T.alloc_local((1,), accum)
            column = T.get_thread_binding()
            T.copy(A[row, :], a)
            T.copy(B[column, :], b)
            total[0] = 0
            for k in T.serial(0, K, 4):
                T.dp4a(a[k], b[k], total[0])
            C[row, column] = total[0]

    return main


def cases(rng):
    cuda, hopper = ["cuda"], ["cuda:sm_90a"]
    for kernel, (m, n, k), dtype, a_transposed, b_transposed, targets, extra in [
        ("by_emitter", (64, 64, 64), "float16", False, True, cuda, {}),
        ("by_emitter", (64, 48, 32), "float16", True, False, cuda, {}),
        ("by_emitter", (32, 64, 64), "int8", False, False, cuda, {}),
        ("by_emitter", (32, 32, 32), "float32", False, True, cuda, {}),
        ("by_warp", (16, 16, 8), "float16", False, True, cuda, {}),
        ("by_descriptors", (64, 64, 64), "float16", False, True, hopper, {}),
        ("by_descriptors", (64, 64, 64), "float16", True, False, hopper, {}),
        ("by_descriptors", (64, 64, 64), "float16", False, True, hopper, {"mode": "plain"}),
        ("by_descriptors", (64, 64, 64), "float16", True, False, hopper, {"mode": "plain"}),
        ("by_descriptors", (64, 64, 64), "float16", False, False, hopper, {"mode": "registers"}),
        ("by_warpgroup_emitter", (128, 64, 64), "float16", False, False, hopper, {}),
        ("by_dp4a", (3, 32, 16), "int8", False, True, [""], {}),
    ]:
        accum = "int32" if dtype == "int8" else "float32"
        a, b = (rng.integers(-9, 10, shape).astype(dtype) for shape in [(m, k), (k, n)])
        defines = {"M": m, "N": n, "K": k, "dtype": dtype, "accum": accum, "a_transposed": a_transposed, "b_transposed": b_transposed, **extra}
        inputs = {"A": a.T.copy() if a_transposed else a, "B": b.T.copy() if b_transposed else b}
        yield {"kernel": kernel, "defines": defines, "inputs": inputs, "expect": {"C": a.astype(accum) @ b.astype(accum)}, "targets": targets}
