"""The rows of the GPU benchmark for low precision and for layers that are bound by memory."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import torch
from gpu_harness import EXAMPLES, Case, Defines, random, tilings
from torch.nn import functional

GROUP = 128
FLOAT8 = torch.float8_e4m3fn
LARGEST_FLOAT8 = 448.0

Outputs = tuple[torch.Tensor, ...]


def against_a_copy(
    example: str, sizes: Defines, tunings: list[Defines], tensors: list[torch.Tensor], expected: torch.Tensor
) -> Case:
    """The copy moves as many bytes as the kernel."""
    file, kernel = example.split(".")
    moved = sum(tensor.nbytes for tensor in tensors)
    source = torch.empty(moved // 2, dtype=torch.uint8, device="cuda")
    copy = partial(torch.empty_like(source).copy_, source)
    return Case(EXAMPLES / f"{file}.py", kernel, sizes, tunings, tensors, expected, "copy", copy, moved, "TB/s")


def against_compiled(
    example: str,
    sizes: Defines,
    tunings: list[Defines],
    function: Callable[..., Outputs],
    inputs: Sequence[torch.Tensor],
) -> Case:
    """Against a copy, and against `torch.compile` of a function that gives the kernel's outputs."""
    outputs = function(*inputs)
    case = against_a_copy(example, sizes, tunings, [*inputs, *map(torch.empty_like, outputs)], outputs[0])
    case.output = len(inputs)
    case.compiled_peer = partial(torch.compile(function, dynamic=False), *inputs)
    return case


def four_bit(m: int, n: int, k: int) -> Case:
    weights = torch.randint(-8, 8, (n, k), dtype=torch.int8, device="cuda")
    packed = weights[:, ::2] & 15 | weights[:, 1::2] << 4
    x, scales = random(m, k), random(k // GROUP, n) / 64
    wide = weights * scales.T.repeat_interleave(GROUP, 1)
    expected = x.float() @ wide.T.float()
    tensors = [x, packed, scales, random(m, n)]
    sizes: Defines = {"M": m, "N": n, "K": k} if m > 1 else {"N": n, "K": k}
    if m <= 64:
        by_word = (weights + 8).view(n, -1, 4, 4, 2).permute(0, 1, 3, 4, 2).reshape(n, -1, 2).to(torch.uint8)
        tensors[1] = (by_word[..., 0] | by_word[..., 1] << 4).view(torch.int32)
    if m == 1:
        tunings = tilings("block_N threads", (8, 32), (4, 32), (16, 64))
        return against_a_copy("low_precision.int4_gemv", sizes, tunings, tensors, expected)
    if m <= 64:
        tunings = tilings("block_N groups stages threads", (128, 4, 2, 128), (128, 4, 2, 256), (256, 4, 2, 256))
        return against_a_copy("low_precision.int4_few_rows", sizes, tunings, tensors, expected)
    tunings = tilings("block_M block_N stages threads", (256, 128, 3, 256), (128, 128, 4, 256), (128, 256, 4, 256))
    peer = partial(torch.matmul, x, wide.T, out=random(m, n))
    path = EXAMPLES / "low_precision.py"
    return Case(path, "int4_matmul", sizes, tunings, tensors, expected, "cuBLAS", peer, 2 * m * n * k, "TFLOP/s")


def to_float8(x: torch.Tensor, rows: int) -> Outputs:
    """With a scale for each block of `rows` x GROUP."""
    blocks = x.float().view(x.shape[0] // rows, rows, -1, GROUP)
    scales = blocks.abs().amax((1, 3), keepdim=True).clamp(min=1e-4) / LARGEST_FLOAT8
    return (blocks / scales).to(FLOAT8).view(x.shape), scales.view(x.shape[0] // rows, -1)


def scaled_gemm(size: int) -> Case:
    (a, a_scales), (b, b_scales) = to_float8(random(size, size), 1), to_float8(random(size, size), GROUP)
    wide_b = b.float() * b_scales.repeat_interleave(GROUP, 0).repeat_interleave(GROUP, 1)
    expected = (a.float() * a_scales.repeat_interleave(GROUP, 1)) @ wide_b.T
    one = torch.ones((), device="cuda")
    peer = partial(torch._scaled_mm, a, b.T, one, one, out_dtype=torch.bfloat16)
    sizes: Defines = {"M": size, "N": size, "K": size}
    tunings = tilings("groups stages", (2, 4), (1, 6))
    tensors, path = [a, a_scales, b, b_scales, random(size, size, dtype="bfloat16")], EXAMPLES / "low_precision.py"
    return Case(
        path, "scaled_matmul", sizes, tunings, tensors, expected, "cuBLASLt", peer, 2 * size**3, "TFLOP/s", 1e-2
    )


def cast(kernel: str, m: int, k: int) -> Case:
    rows = GROUP if kernel == "cast_per_block" else 1
    tunings = tilings("threads", (256,), (512,)) if rows > 1 else tilings("groups threads", (32, 128), (64, 256))
    inputs = [random(m, k, dtype="bfloat16")]
    case = against_compiled(f"low_precision.{kernel}", {"M": m, "K": k}, tunings, partial(to_float8, rows=rows), inputs)
    case.tolerance = 1e-2  # a quotient that is a tie may go either way
    return case


def rotary(tokens: int, heads: int, dim: int) -> Case:
    def turn(x: torch.Tensor, cos: torch.Tensor, sin: torch.Tensor) -> Outputs:
        (low, high), cos, sin = x.float().chunk(2, 2), cos[:, None], sin[:, None]
        return (torch.cat([low * cos - high * sin, high * cos + low * sin], 2).to(x.dtype),)

    angles = random(tokens, dim // 2, dtype="float32")
    sizes: Defines = {"tokens": tokens, "heads": heads, "dim": dim}
    tunings = tilings("block_H threads", (32, 256), (32, 128), (16, 128))
    inputs = [random(tokens, heads, dim), angles.cos(), angles.sin()]
    return against_compiled("layers.rotary", sizes, tunings, turn, inputs)


def routing(tokens: int, experts: int) -> Case:
    def route(logits: torch.Tensor) -> Outputs:
        largest, chosen = logits.topk(8)
        return largest.softmax(1), chosen.int()

    tunings = tilings("block_M threads", (4, 128), (16, 128), (32, 256))
    inputs = [random(tokens, experts, dtype="float32")]
    return against_compiled("layers.route", {"tokens": tokens, "experts": experts}, tunings, route, inputs)


def cross_entropy(tokens: int, vocabulary: int, backward: bool) -> Case:
    def losses(logits: torch.Tensor, labels: torch.Tensor) -> Outputs:
        return functional.cross_entropy(logits.float(), labels.long(), reduction="none"), logits.float().logsumexp(1)

    def gradients(logits: torch.Tensor, labels: torch.Tensor, log_sums: torch.Tensor, grads: torch.Tensor) -> Outputs:
        is_label = torch.arange(vocabulary, device="cuda") == labels[:, None]
        return ((((logits - log_sums[:, None]).exp() - is_label.float()) * grads[:, None]).to(logits.dtype),)

    inputs = [random(tokens, vocabulary), torch.randint(vocabulary, (tokens,), dtype=torch.int32, device="cuda")]
    sizes: Defines = {"tokens": tokens, "vocabulary": vocabulary}
    tunings = tilings("block_V threads", (2048, 256), (4096, 256), (8192, 512))
    if not backward:
        return against_compiled("layers.cross_entropy", sizes, tunings, losses, inputs)
    inputs += [losses(inputs[0], inputs[1])[1], random(tokens, dtype="float32")]
    return against_compiled("layers.cross_entropy_backward", sizes, tunings, gradients, inputs)


def low_precision_cases() -> Iterator[tuple[str, Callable[[], Case]]]:
    for m, n in [(4096, 8192), (16, 28672), (1, 28672)]:
        yield f"4-bit weights {m}x{n}x8192", partial(four_bit, m, n, 8192)
    yield "block-scaled float8 8192x8192x8192", partial(scaled_gemm, 8192)
    for kernel in ["cast_per_token", "cast_per_block"]:
        yield f"layer {kernel} 32768x8192", partial(cast, kernel, 32768, 8192)
    yield "layer rotary 65536x32x128", partial(rotary, 65536, 32, 128)
    yield "layer routing 262144x256", partial(routing, 262144, 256)
    for backward in [False, True]:
        yield f"layer cross entropy{' backward' * backward} 8192x32768", partial(cross_entropy, 8192, 32768, backward)
