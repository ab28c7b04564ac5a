#!/usr/bin/env python3
"""Runs random tile programs on a target and compares each with the reference engine, bit for bit.

Any refusal, fault or difference fails, except running out of shared memory. Exits with 69, which ctest takes as
skipped, if the target's device or toolchain is missing.
"""

import argparse
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from loops import LoopProgram
from programs import SMALL, Program

UNAVAILABLE = 69
TRAVELS_AS_FLOAT32 = ("bfloat16", "float8_e4m3fn")


def write_case(seed: int, options: argparse.Namespace, folder: Path) -> list[str]:
    """Saves the program and its inputs, and gives the arguments that name them."""
    kind = LoopProgram if options.loops else Program
    program, rng = kind(seed, options.shared * 1024), np.random.default_rng(seed)
    (folder / "kernel.py").write_text(program.source())
    arguments = [str(folder / "kernel.py")]
    for tensor in program.tensors:
        dtype = "float32" if tensor.dtype in TRAVELS_AS_FLOAT32 else tensor.dtype
        np.save(folder / tensor.name, rng.integers(-SMALL, SMALL + 1, tensor.shape).astype(dtype))
        arguments += ["--in", f"{tensor.name}={folder / tensor.name}.npy"]
    return arguments


def run_case(seed: int, options: argparse.Namespace) -> subprocess.CompletedProcess[str]:
    command = [options.tilec, "run", "--verify", "--check", "--rtol", "0", "--atol", "0"]
    command += ["--target", options.target, "--engine", options.engine]
    command += [f"--plugin={plugin}" for plugin in options.plugin]
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep / str(seed) if options.keep else Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        command += write_case(seed, options, folder)
        return subprocess.run(command, capture_output=True, text=True, check=False, timeout=options.timeout)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tilec", default="build/bin/tilec")
    parser.add_argument("--target", default="cpu")
    parser.add_argument("--engine", default="native", choices=["native", "sim"])
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--loops", action="store_true", help="make programs around one long loop, for the scheduler")
    parser.add_argument("--keep", type=Path, help="a folder in which to leave each program and its inputs")
    parser.add_argument("--plugin", action="append", default=[], help="a plug-in for the command to load")
    parser.add_argument("--shared", type=int, default=56, help="the kilobytes of shared tiles that a program aims for")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--timeout", type=int, default=120, help="seconds for one program")
    options = parser.parse_args()

    seeds = range(options.first, options.first + options.count)
    failed = too_large = 0
    with ThreadPoolExecutor(options.jobs) as pool:
        for seed, done in zip(seeds, pool.map(lambda seed: run_case(seed, options), seeds), strict=True):
            if done.returncode == UNAVAILABLE:
                print(done.stderr)
                pool.shutdown(cancel_futures=True)
                return UNAVAILABLE
            if "bytes of shared memory, but" in done.stderr:
                too_large += 1
            elif done.returncode != 0:
                failed += 1
                print(f"FAIL seed {seed}: exit status {done.returncode}: {done.stderr.strip()[:600]}", flush=True)
    print(f"{options.count - failed - too_large} passed, {failed} failed, {too_large} skipped")
    return 1 if failed or too_large * 10 > options.count else 0


if __name__ == "__main__":
    sys.exit(main())
