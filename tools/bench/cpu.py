"""Times CPU kernels beside their peers, in alternating pairs in one process. tools/bench/cpu sets the threads."""

import argparse
import importlib
import os
import re
import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import gpt2_peer
import numpy as np
import torch

THREADS = int(os.environ["OMP_NUM_THREADS"])
PROMPT, DECODED = 256, 32


@dataclass
class Pair:
    """Two pieces of work, and what checks the first. If `share` is not 1, ours does only so much of the peer's."""

    ours: Callable[[], object]
    peer: Callable[[], object]
    check: Callable[[], None]
    share: float = 1


def example(file: str, name: str) -> Any:
    return getattr(importlib.import_module(file), name)


def expect(got: torch.Tensor, want: torch.Tensor) -> None:
    tolerance = 1e-4 if got.dtype == torch.float32 else 2e-2
    torch.testing.assert_close(got.float(), want.float(), rtol=tolerance, atol=tolerance * float(want.abs().max()) / 10)


def alike(ours: Callable[[], torch.Tensor], peer: Callable[[], torch.Tensor]) -> Pair:
    return Pair(ours, peer, lambda: expect(ours(), peer()))


def gemm(n: int, tiles: tuple[int, int, int], dtype: str) -> Pair:
    """The peer of float32 writes to an array that was made beforehand, and Tilec allocates its result."""
    a, b, c = torch.randn(3, n, n).to(getattr(torch, dtype))
    ours = partial(example("matmul", "matmul"), a, b, *tiles, dtype=dtype)
    if dtype != "float32":
        return alike(ours, partial(torch.mm, a, b, out=c))
    return alike(ours, lambda: torch.from_numpy(np.matmul(a.numpy(), b.numpy(), out=c.numpy())))


def gemv(kernel: str, dtype: str) -> Pair:
    """512 MB of weights. A copy both reads and writes each byte."""
    rows = 2**29 // 4096 // getattr(torch, dtype).itemsize
    w, x = (torch.randn(rows, 4096) * 4).to(getattr(torch, dtype)), torch.randn(4096)
    ours = partial(example("gemv", kernel), w if kernel == "by_rows" else w.T.contiguous(), x, dtype=dtype)
    return Pair(ours, partial(torch.empty_like(w).copy_, w), lambda: expect(ours(), w.float() @ x), share=0.5)


def attention(dim: int, causal: bool) -> Pair:
    q, k, v = torch.randn(3, 1, 4, 2048, dim)
    ours = partial(example("attention", "attention"), q, k, v, causal, dtype="float32")
    return alike(ours, partial(torch.nn.functional.scaled_dot_product_attention, q, k, v, is_causal=causal))


def softmax() -> Pair:
    x = torch.randn(1024, 4096)
    return alike(partial(example("streaming", "softmax"), x, dtype="float32"), partial(torch.softmax, x, 1))


def model(dtype: str, decodes: bool) -> Pair:
    weights = example("gpt2", "download")("openai-community/gpt2", getattr(torch, dtype), "cpu")
    models = example("gpt2", "GPT2")(weights), gpt2_peer.GPT2(weights)
    prompt = torch.randint(50000, (PROMPT,)).tolist()

    def decode(model: Any) -> None:
        model.position.fill_(PROMPT)
        for _ in range(DECODED):
            model.step()

    ours, peer = (partial(decode, each) if decodes else partial(each.start, prompt) for each in models)
    return Pair(ours, peer, partial(gpt2_peer.check, *models, prompt, DECODED))


def all_work() -> Iterator[tuple[str, str, Callable[[], Pair]]]:
    for n in (1024, 2048):
        for tiles in ((256, 256, 256), (128, 128, 32)):
            yield f"gemm {n} float32 {'x'.join(map(str, tiles))}", "OpenBLAS", partial(gemm, n, tiles, "float32")
    yield "gemm 2048 bfloat16 128x128x32", "PyTorch", partial(gemm, 2048, (128, 128, 32), "bfloat16")
    for kernel in ("by_rows", "by_columns"):
        for dtype in ("float32", "bfloat16", "int8"):
            yield f"gemv {kernel} {dtype}", "copy", partial(gemv, kernel, dtype)
    for dim, causal in ((64, False), (128, False), (64, True)):
        yield f"attention 4 x 2048 x {dim}{' causal' * causal}", "PyTorch", partial(attention, dim, causal)
    yield "softmax 1024 x 4096", "PyTorch", softmax
    for dtype in ("float32", "bfloat16"):
        yield f"gpt2 {dtype} prefill {PROMPT}", "PyTorch", partial(model, dtype, False)
        yield f"gpt2 {dtype} decode {DECODED}", "PyTorch", partial(model, dtype, True)


def milliseconds(work: Callable[[], object], settles: bool) -> float:
    """One thread is timed by its CPU time, which other processes disturb less."""
    if settles:
        time.sleep(0.2)  # the other library's idle threads stop spinning
        work()
    clock = time.thread_time if THREADS == 1 else time.perf_counter
    start = clock()
    work()
    return (clock() - start) * 1000


def measure(name: str, peer_name: str, pair: Pair, repeats: int) -> None:
    pair.check()
    pair.peer()
    timed = partial(milliseconds, settles=THREADS > 1 and peer_name == "OpenBLAS")
    times = [(timed(pair.ours), timed(pair.peer)) for _ in range(repeats)]
    low, middle, high = statistics.quantiles([pair.share * peer / ours for ours, peer in times], n=4)
    ours, peer = (statistics.median(column) for column in zip(*times, strict=True))
    print(
        f"{name:34}{THREADS:8}{ours:10.2f}{peer_name:>10}{peer:9.2f}{middle:8.2f}  {low:.2f} to {high:.2f}", flush=True
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="run only the work whose name matches this pattern")
    parser.add_argument("--pairs", type=int, default=11, help="how many times each side is timed")
    options = parser.parse_args()
    if options.pairs < 2:
        parser.error("a spread needs at least two pairs")

    torch.manual_seed(0)
    if THREADS == 1:
        show_config: Any = np.show_config  # whose argument is newer than some stubs
        blas = show_config("dicts")["Build Dependencies"]["blas"]
        print(f"{blas['name']} {blas['version']}; PyTorch {torch.__version__}")
        print("Speed is the peer's time over Tilec's, or for a gemv the ratio of bytes moved in a second\n")
        print(f"{'work':34}{'threads':>8}{'Tilec ms':>10}{'peer':>10}{'ms':>9}{'speed':>8}  quartiles")
    for name, peer_name, make in all_work():
        if re.search(options.only, name):
            measure(name, peer_name, make(), options.pairs)


if __name__ == "__main__":
    main()
