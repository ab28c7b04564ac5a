"""The rows of the GPU benchmark, with the tilings that are tried for each."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import product

import torch
from gpu_harness import EXAMPLES, Case, Defines, random, tilings
from low_precision_cases import low_precision_cases
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from triton_peers import attention_launches

LARGE_GEMMS = [(4096, 4096, 4096), (8192, 8192, 8192), (4096, 14336, 4096), (8192, 8192, 1024)]
STREAMED = (32768, 8192)

gemm_tilings = partial(tilings, "block_M block_N block_K stages threads")
attention_tilings = partial(tilings, "block_M block_N stages threads")


def gemm(shape: tuple[int, int, int], dtype: str, transposed: bool, tunings: list[Defines]) -> Case:
    m, n, k = shape
    a, b = random(m, k, dtype=dtype), random(*((n, k) if transposed else (k, n)), dtype=dtype)
    right = b.T if transposed else b
    out_dtype = "bfloat16" if dtype.startswith("float8") else dtype
    c = random(m, n, dtype=out_dtype)
    sizes: Defines = {"M": m, "N": n, "K": k, "dtype": dtype, "out_dtype": out_dtype, "transpose_B": transposed}
    peer_name, peer = "cuBLAS", partial(torch.matmul, a, right, out=torch.empty_like(c))
    if dtype.startswith("float8"):
        one = torch.ones((), device="cuda")
        peer_name, peer = (
            "cuBLASLt",
            partial(torch._scaled_mm, a, right, one, one, out_dtype=c.dtype, use_fast_accum=True),
        )
    expected, tolerance = a.float() @ right.float(), 2e-3 if dtype == "float16" else 1e-2
    return Case(
        EXAMPLES / "matmul.py",
        "matmul",
        sizes,
        tunings,
        [a, b, c],
        expected,
        peer_name,
        peer,
        2 * m * n * k,
        "TFLOP/s",
        tolerance,
    )


def gated_mlp() -> Case:
    m, n, k = LARGE_GEMMS[2]
    x, gate, up = random(m, k), random(k, n) / 64, random(k, n) / 64

    def separate_calls() -> torch.Tensor:
        return functional.silu(x @ gate) * (x @ up)

    tensors, tunings = [x, gate, up, random(m, n)], gemm_tilings((128, 128, 64, 4, 256))
    sizes: Defines = {"M": m, "N": n, "K": k}
    return Case(
        EXAMPLES / "gated_mlp.py",
        "gated_mlp",
        sizes,
        tunings,
        tensors,
        separate_calls(),
        "PyTorch",
        separate_calls,
        4 * m * n * k,
        "TFLOP/s",
    )


def attention(dim: int, length: int, causal: bool, peer_name: str, tunings: list[Defines]) -> Case:
    batch, heads = 16384 // length, 2048 // dim
    q, k, v, out = (random(batch, heads, length, dim) for _ in range(4))

    def peer() -> torch.Tensor:
        with sdpa_kernel(SDPBackend.CUDNN_ATTENTION if peer_name == "cuDNN" else SDPBackend.FLASH_ATTENTION):
            return functional.scaled_dot_product_attention(q, k, v, is_causal=causal)

    sizes: Defines = {"batch": batch, "heads": heads, "length": length, "dim": dim, "causal": causal}
    operations = 4 * batch * heads * length * length * dim / (2 if causal else 1)
    tensors = [q, k, v, out]
    case = Case(
        EXAMPLES / "attention.py", "attention", sizes, tunings, tensors, peer(), peer_name, peer, operations, "TFLOP/s"
    )
    case.triton_launches = attention_launches(tensors, causal)
    return case


def attention_backward(dim: int, length: int, causal: bool, tunings: list[Defines]) -> Case:
    batch, heads = 16384 // length, 2048 // dim
    q, k, v = inputs = [random(batch, heads, length, dim).requires_grad_() for _ in range(3)]
    dout = random(batch, heads, length, dim)
    out, lse = torch.ops.aten._scaled_dot_product_cudnn_attention(q, k, v, None, True, 0.0, causal)[:2]

    def peer() -> tuple[torch.Tensor, ...]:
        return tuple(torch.autograd.grad(out, inputs, dout, retain_graph=True))

    sizes: Defines = {"batch": batch, "heads": heads, "length": length, "dim": dim, "causal": causal}
    operations = 10 * batch * heads * length * length * dim / (2 if causal else 1)
    expected = torch.stack(peer())
    tensors = [*inputs, out.contiguous(), dout, lse.contiguous(), torch.empty_like(expected)]
    path = EXAMPLES / "attention_backward.py"
    return Case(path, path.stem, sizes, tunings, tensors, expected, "cuDNN", peer, operations, "TFLOP/s")


def decode(batch: int, length: int) -> Case:
    heads, group, dim = 8, 4, 128
    q, k, v = random(batch, heads, group, dim), random(batch, heads, length, dim), random(batch, heads, length, dim)
    sizes: Defines = {"batch": batch, "heads": heads, "group": group, "length": length, "dim": dim}
    tunings = tilings("splits block_N stages", (4, 64, 3), (2, 128, 3), (2, 64, 2), (8, 64, 2))
    tensors, expected = [q, k, v, torch.empty_like(q)], functional.scaled_dot_product_attention(q, k, v)
    copy = partial(torch.empty_like(k).copy_, k)
    return Case(EXAMPLES / "decode.py", "decode", sizes, tunings, tensors, expected, "copy", copy, 2 * k.nbytes, "TB/s")


def grouped_gemm() -> Case:
    (m, n, k), groups, unit = (16384, 4096, 4096), 8, 128
    a, b, c = random(m, k), random(groups, k, n), random(m, n)
    group_of_rows = torch.randint(groups, (m // unit,), dtype=torch.int32, device="cuda").sort()[0]
    parts = a.split((torch.bincount(group_of_rows, minlength=groups) * unit).tolist())
    expected = torch.cat([part @ weights for part, weights in zip(parts, b, strict=True)])
    sizes: Defines = {"M": m, "N": n, "K": k, "groups": groups}
    peer, tunings = partial(torch.matmul, a, b[0], out=torch.empty_like(c)), gemm_tilings((128, 256, 64, 4, 256))
    path, tensors = EXAMPLES / "grouped_matmul.py", [a, b, group_of_rows, c]
    return Case(path, path.stem, sizes, tunings, tensors, expected, "one cuBLAS GEMM", peer, 2 * m * n * k, "TFLOP/s")


def by_hand(make_automatic: Callable[[], Case], tunings: list[Defines]) -> Case:
    """The hand-scheduled example against the plain one."""
    automatic = make_automatic()
    automatic.triton_launches = ()
    sizes = {name: value for name, value in automatic.sizes.items() if name not in ("out_dtype", "transpose_B")}
    path = EXAMPLES / f"specialized_{automatic.path.name}"
    return replace(automatic, path=path, sizes=sizes, tunings=tunings, peer_name="the plain kernel", rival=automatic)


def streaming(kernel: str) -> Case:
    m, n = STREAMED
    x = random(m, n)
    inputs, tunings = [x], tilings("threads", (128,), (256,), (512,))
    if kernel == "add":
        inputs, tunings = [x, random(m, n)], tilings("block_N threads", (2048, 256), (4096, 256), (1024, 128))
        expected = x + inputs[1]
    elif kernel == "transpose":
        expected, tunings = x.T.contiguous(), tilings("block threads", (64, 128), (64, 256), (128, 256), (128, 512))
    elif kernel == "softmax":
        expected = torch.softmax(x, 1)
    else:
        inputs = [x, random(n)]
        expected = functional.rms_norm(x, (n,), inputs[1], 1e-6)
    tensors = [*inputs, torch.empty_like(expected)]
    moved, copy = sum(tensor.nbytes for tensor in tensors), partial(torch.empty_like(x).copy_, x)
    return Case(
        EXAMPLES / "streaming.py",
        kernel,
        {"M": m, "N": n},
        tunings,
        tensors,
        expected,
        "copy",
        copy,
        moved,
        "TB/s",
        peer_amount=2 * x.nbytes,
    )


def hopper_cases() -> Iterator[tuple[str, Callable[[], Case]]]:
    large = gemm_tilings((128, 256, 64, 4, 256), (256, 128, 64, 4, 256))
    for shape, dtype, transposed in product(LARGE_GEMMS, ["float16", "bfloat16"], [False, True]):
        yield (
            f"gemm {'x'.join(map(str, shape))} {dtype}{' B^T' * transposed}",
            partial(gemm, shape, dtype, transposed, large),
        )
    small = gemm_tilings(
        (128, 64, 64, 8, 128),
        (64, 128, 64, 8, 128),
        (128, 64, 128, 4, 256),
        (64, 128, 128, 4, 128),
        (128, 128, 64, 6, 256),
    )
    for shape, tunings in [((1024, 1024, 1024), small), ((128, 8192, 8192), small), ((4000, 4000, 4000), large)]:
        yield f"other gemm {'x'.join(map(str, shape))} float16", partial(gemm, shape, "float16", False, tunings)
    yield (
        "other gemm 8192x8192x8192 float8 B^T",
        partial(
            gemm, LARGE_GEMMS[1], "float8_e4m3fn", True, gemm_tilings((128, 256, 128, 4, 256), (256, 128, 128, 4, 256))
        ),
    )
    yield "gated mlp 4096x14336x4096", gated_mlp
    for dim, length, causal in product([64, 128], [4096, 16384], [False, True]):
        tunings = attention_tilings(
            (128, 128, 2, 256), (128, 128, 3, 256), (192, 128, 2, 384) if dim == 64 else (128, 176, 2, 256)
        )
        yield (
            f"attention head {dim} length {length}{' causal' * causal}",
            partial(attention, dim, length, causal, "cuDNN", tunings),
        )
        if length == 4096 and dim == 128:
            plain = partial(attention, dim, length, causal, "cuDNN", tunings)
            yield (
                f"by hand: attention head {dim} length {length}{' causal' * causal}",
                partial(by_hand, plain, tilings("block_N stages", (128, 2), (160, 2))),
            )
    for dim, causal in product([64, 128], [False, True]):
        tunings = attention_tilings((64, 128, 2, 256), *([(128, 128, 2, 256), (64, 64, 2, 128)] if dim == 64 else []))
        yield (
            f"backward attention head {dim} length 4096{' causal' * causal}",
            partial(attention_backward, dim, 4096, causal, tunings),
        )
    yield "decode batch 32 length 8192", partial(decode, 32, 8192)
    yield "grouped gemm 16384x4096x4096 in 8", grouped_gemm
    for shape, paired in product(LARGE_GEMMS[:2], [False, True]):
        plain = partial(gemm, shape, "float16", False, large)
        yield (
            f"by hand: gemm {'x'.join(map(str, shape))}{' in pairs' * paired}",
            partial(by_hand, plain, tilings("paired", (paired,))),
        )
    for kernel in ["softmax", "rms_norm", "transpose", "add"]:
        yield f"stream {kernel} 32768x8192", partial(streaming, kernel)
    yield from low_precision_cases()


def small_card_cases() -> Iterator[tuple[str, Callable[[], Case]]]:
    """For mma.sync and 99 KB of shared memory, which is what sm_120 has."""
    gemms = gemm_tilings((128, 128, 64, 2, 256), (128, 128, 32, 4, 128), (128, 256, 32, 3, 256), (128, 64, 64, 3, 128))
    for shape, transposed in product(LARGE_GEMMS[:2], [False, True]):
        name = f"gemm {'x'.join(map(str, shape))} float16{' B^T' * transposed}"
        yield name, partial(gemm, shape, "float16", transposed, gemms)
    tunings = attention_tilings((128, 64, 2, 256), (128, 32, 2, 128), (64, 64, 2, 128))
    for dim, causal in product([64, 128], [False, True]):
        name = f"attention head {dim} length 4096{' causal' * causal}"
        yield name, partial(attention, dim, 4096, causal, "FlashAttention-2", tunings)
    for kernel in ["softmax", "rms_norm", "transpose", "add"]:
        yield f"stream {kernel} 32768x8192", partial(streaming, kernel)


def cases_for(major: int) -> Iterator[tuple[str, Callable[[], Case]]]:
    """By the major number of the card's compute capability. Only Hopper has the instructions of the rows by hand."""
    if major not in (9, 10, 11):
        return small_card_cases()
    return (case for case in hopper_cases() if major == 9 or not case[0].startswith("by hand"))


def mma_cases() -> Iterator[tuple[str, Callable[[], Case]]]:
    """For a target without wgmma and tensor copies."""
    gemms = gemm_tilings((128, 256, 64, 3, 256), (128, 128, 64, 3, 128), (128, 128, 32, 4, 128))
    yield "gemm 4096x4096x4096 float16", partial(gemm, LARGE_GEMMS[0], "float16", False, gemms)
    tunings = attention_tilings((128, 64, 2, 128), (128, 64, 2, 256), (128, 128, 2, 256), (64, 64, 2, 128))
    yield "attention head 128 length 4096", partial(attention, 128, 4096, False, "FlashAttention-2", tunings)
