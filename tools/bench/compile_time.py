#!/usr/bin/env python3
"""Times whole `tilec compile` processes with every cache off, and Triton's compiler where there is a GPU."""

import argparse
import importlib.util
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
EXAMPLES = HERE.parents[1] / "docs" / "examples"
REPEATS = 7
GEMM = "M=4096 N=4096 K=4096 block_N=256 block_K=64 stages=4 threads=256"
ATTENTION = "batch=4 heads=16 length=4096 dim=128"


def measure(tilec: str, path: Path, defines: str, emit: str) -> tuple[float, float]:
    """The seconds and the peak megabytes of one process."""
    command = [tilec, "compile", str(path), "--target", "cuda:sm_90a", "--no-cache", "--emit", emit, "-o", os.devnull]
    command += [word for define in defines.split() for word in ("-D", define)]
    start = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawn(tilec, command, os.environ | {"CUDA_CACHE_DISABLE": "1"}), 0)
    if status != 0:
        raise RuntimeError(f"{' '.join(command)} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def alternate(tilec: str, defines: str, *jobs: tuple[Path, str]) -> list[tuple[float, float]]:
    """The median time and memory of each job, taking them in turn."""
    rounds = [[measure(tilec, path, defines, emit) for path, emit in jobs] for _ in range(REPEATS)]
    return [(statistics.median(seconds for seconds, _ in runs), max(memory for _, memory in runs)) for runs in zip(*rounds, strict=True)]


def repeated_attention(times: int) -> str:
    """The attention example with its main loop written out several times."""
    head, rest = (EXAMPLES / "attention.py").read_text().split("        for n in T.Pipelined", 1)
    loop, tail = rest.split("\n        for i, d", 1)
    return head + f"        for n in T.Pipelined{loop}\n" * times + "        for i, d" + tail


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"))
    tilec = str(parser.parse_args().build / "bin" / "tilec")
    for name, defines in [("matmul", GEMM), ("attention", ATTENTION)]:
        path = EXAMPLES / f"{name}.py"
        (source, memory), (cubin, _) = alternate(tilec, defines, (path, "source"), (path, "binary"))
        print(f"{name}: source {source:.3f} s in {memory:.0f} MB, cubin {cubin:.3f} s, ratio {source / cubin:.2f}")

    with tempfile.TemporaryDirectory() as folder:
        larger = Path(folder) / "attention.py"
        larger.write_text(repeated_attention(10))
        once, tenfold = alternate(tilec, ATTENTION, (EXAMPLES / "attention.py", "source"), (larger, "source"))
        print(f"attention ten times over: {tenfold[0] / once[0]:.1f} times the time, {tenfold[1] / once[1]:.1f} times the memory", flush=True)
        if importlib.util.find_spec("triton"):
            subprocess.run([sys.executable, HERE / "triton_peers.py"], env=os.environ | {"TRITON_CACHE_DIR": folder}, check=True)


if __name__ == "__main__":
    main()
