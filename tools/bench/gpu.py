#!/usr/bin/env python3
"""Times the example kernels against cuBLAS, cuDNN and PyTorch on a Hopper GPU. Needs PyTorch and a built tree.

Every tiling of a row is checked first. The fastest is then timed against its peer in alternating pairs.
"""

import argparse
import statistics
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch
from gpu_cases import hopper_cases, mma_cases
from gpu_harness import Case, Compiler, Timer


def measure(case: Case, compiler: Compiler, timer: Timer, verbose: bool) -> tuple[float, str]:
    """The ratio of our rate to the peer's, and the rest of the row."""
    with ThreadPoolExecutor() as pool:
        launches = list(pool.map(lambda tuning: compiler.bind(case.path, case.kernel, case.sizes | tuning, case.tensors), case.tunings))
    for launch in [*launches, *case.triton_launches]:
        case.check(launch)
    times = [timer.seconds(launch) for launch in launches]
    best = times.index(min(times))
    pairs = timer.pairs(launches[best], case.peer)
    ratios = [case.amount / ours / ((case.peer_amount or case.amount) / peer) for ours, peer in pairs]
    rate = case.amount / statistics.median(ours for ours, _ in pairs) / 1e12
    row = f"({min(ratios):.2f} to {max(ratios):.2f}) of {case.peer_name}, {rate:.4g} {case.unit}, tiling "
    row += " ".join(map(str, case.tunings[best].values()))
    if case.triton_launches:
        rival = min(case.triton_launches, key=timer.seconds)
        row += f"; {statistics.median(theirs / ours for ours, theirs in timer.pairs(launches[best], rival)):.2f} of Triton"
    if verbose:
        row += "; each tiling: " + " ".join(f"{case.amount / seconds / 1e12:.3g}" for seconds in times)
    return statistics.median(ratios), row


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", default=[""], help="run only the rows whose names hold one of these")
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--mma", action="store_true", help="compile for sm_90 without its own instructions, as for sm_80")
    parser.add_argument("--skip-pass", action="append", default=[], help="to see what a pass is worth")
    parser.add_argument("--verbose", action="store_true")
    options = parser.parse_args()

    skipped = [*options.skip_pass, *(["StageStores"] if options.mma else [])]
    compiler = Compiler(options.build / "lib" / "libtilec_bench.so", "cuda:sm_90" if options.mma else "cuda", skipped)
    timer = Timer()
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
    families: dict[str, list[float]] = {}
    failed = False
    for name, make_case in mma_cases() if options.mma else hopper_cases():
        if not any(wanted in name for wanted in options.rows):
            continue
        try:
            ratio, row = measure(make_case(), compiler, timer, options.verbose)
        except RuntimeError as failure:
            print(f"{name:44} FAILED: {failure}", flush=True)
            failed = True
            continue
        print(f"{name:44} {ratio:.3f} {row}", flush=True)
        families.setdefault(name.split()[0], []).append(ratio)
    for family in ("gemm", "attention"):
        if ratios := families.get(family):
            print(f"{family}: geometric mean {statistics.geometric_mean(ratios):.3f}, lowest {min(ratios):.3f}")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
