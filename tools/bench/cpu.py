"""Times CPU kernels beside their peers, in alternating pairs in one process. tools/bench/cpu sets the threads."""

import argparse
import ctypes
import os
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float32]

ROOT = Path(__file__).resolve().parents[2]
THREADS = int(os.environ["OMP_NUM_THREADS"])
ROW_MAJOR, NO_TRANSPOSE = 101, 111

bridge = ctypes.CDLL(str(ROOT / "build/lib/libtilec_bench.so"))
bridge.tilec_bench_compile.restype = ctypes.c_void_p
bridge.tilec_bench_launch.restype = ctypes.c_bool
blas = ctypes.CDLL("libopenblas.so.0")
blas.openblas_get_config.restype = blas.openblas_get_corename.restype = ctypes.c_char_p
rng = np.random.default_rng(0)


@dataclass
class Pair:
    """Two ways to compute one result."""

    ours: Callable[[], Array]
    peer: Callable[[], Array]


def aligned(*shape: int) -> Array:
    """Random values that start on a cache line."""
    size = int(np.prod(shape))
    padded = rng.standard_normal(size + 16, dtype=np.float32)
    start = -padded.ctypes.data % 64 // 4
    return padded[start : start + size].reshape(shape)


def kernel(file: str, name: str, arrays: list[Array], **defines: object) -> Callable[[], Array]:
    """A call of an example kernel on `arrays`, which gives the last of them."""
    words = [word.encode() for key, value in defines.items() for word in (key, repr(value))]
    listed, no_skips = (ctypes.c_char_p * (len(words) + 1))(*words), (ctypes.c_char_p * 1)()
    compiled = bridge.tilec_bench_compile(bytes(ROOT / "docs/examples" / file), name.encode(), b"cpu", listed, no_skips)
    if not compiled:
        raise SystemExit(f"{name} does not compile")

    def launch() -> Array:
        addresses = (ctypes.c_void_p * len(arrays))(*(array.ctypes.data for array in arrays))
        if not bridge.tilec_bench_launch(ctypes.c_void_p(compiled), addresses):
            raise SystemExit(f"{name} does not launch")
        return arrays[-1]

    return launch


def gemm(n: int) -> Pair:
    a, b, c, theirs = (aligned(n, n) for _ in range(4))

    def sgemm() -> Array:
        pa, pb, pc = (ctypes.c_void_p(array.ctypes.data) for array in (a, b, theirs))
        one, zero = ctypes.c_float(1), ctypes.c_float(0)
        blas.cblas_sgemm(ROW_MAJOR, NO_TRANSPOSE, NO_TRANSPOSE, n, n, n, one, pa, n, pb, n, zero, pc, n)
        return theirs

    tiles = {"block_M": 512, "block_N": 512, "block_K": 256}
    return Pair(kernel("matmul.py", "matmul", [a, b, c], M=n, N=n, K=n, dtype="float32", **tiles), sgemm)


def numpy_softmax(x: Array, out: Array) -> Array:
    """In place, so that NumPy pays for no allocation."""
    np.subtract(x, x.max(axis=-1, keepdims=True), out=out)
    np.exp(out, out=out)
    out /= out.sum(axis=-1, keepdims=True)
    return out


def softmax(rows: int, columns: int) -> Pair:
    x, y, theirs = (aligned(rows, columns) for _ in range(3))
    ours = kernel("streaming.py", "softmax", [x, y], M=rows, N=columns, dtype="float32")
    return Pair(ours, partial(numpy_softmax, x, theirs))


def attention(heads: int, length: int, dim: int) -> Pair:
    q, k, v, out, theirs = (aligned(1, heads, length, dim) for _ in range(5))
    scores = aligned(length, length)

    def separate_calls() -> Array:
        for head in range(heads):
            np.matmul(q[0, head] * np.float32(dim**-0.5), k[0, head].T, out=scores)
            np.matmul(numpy_softmax(scores, scores), v[0, head], out=theirs[0, head])
        return theirs

    sizes = {"batch": 1, "heads": heads, "length": length, "dim": dim, "block_M": 256, "block_N": 128}
    return Pair(kernel("attention.py", "attention", [q, k, v, out], dtype="float32", **sizes), separate_calls)


def milliseconds(work: Callable[[], Array]) -> float:
    """One thread is timed by its CPU time, which other processes disturb less."""
    if THREADS > 1:
        time.sleep(0.2)  # the other library's idle threads stop spinning
        work()
    clock = time.thread_time if THREADS == 1 else time.perf_counter
    start = clock()
    work()
    return (clock() - start) * 1000


def measure(name: str, peer_name: str, pair: Pair, repeats: int) -> None:
    want = pair.peer()
    np.testing.assert_allclose(pair.ours(), want, rtol=1e-4, atol=1e-5 * float(np.abs(want).max()), err_msg=name)
    times = [(milliseconds(pair.ours), milliseconds(pair.peer)) for _ in range(repeats)]
    low, middle, high = statistics.quantiles([peer / ours for ours, peer in times], n=4)
    ours, peer = (statistics.median(column) for column in zip(*times, strict=True))
    print(
        f"{name:34}{THREADS:8}{ours:10.2f}{peer_name:>10}{peer:9.2f}{middle:8.2f}  {low:.2f} to {high:.2f}", flush=True
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="run only the work whose name holds this text")
    parser.add_argument("--pairs", type=int, default=21, help="how many times each side is timed")
    options = parser.parse_args()
    if options.pairs < 2:
        parser.error("a spread needs at least two pairs")

    work = [(f"gemm {n}x{n}x{n}", "OpenBLAS", partial(gemm, n)) for n in (1024, 2048)]
    if THREADS == 1:  # NumPy's elementwise calls use no more
        work += [(f"attention 4 heads x 2048 x {dim}", "NumPy", partial(attention, 4, 2048, dim)) for dim in (64, 128)]
        work += [("softmax 4096x4096", "NumPy", partial(softmax, 4096, 4096))]
        print(f"{blas.openblas_get_config().decode()}; core {blas.openblas_get_corename().decode()}")
        print(f"NumPy {np.__version__}; float32; speed is the peer's time over Tilec's, the median of the pairs\n")
        print(f"{'work':34}{'threads':>8}{'Tilec ms':>10}{'peer':>10}{'ms':>9}{'speed':>8}  quartiles")
    for name, peer_name, make in work:
        if options.only in name:
            measure(name, peer_name, make(), options.pairs)


if __name__ == "__main__":
    main()
