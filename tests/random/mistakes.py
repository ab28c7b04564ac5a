#!/usr/bin/env python3
"""Puts one mistake into a shape or an index of each random tile program, and compiles it for one of the targets.

The compiler must answer with code, or with a diagnostic at a line of the program. A crash, an internal error or a
hang fails.
"""

import argparse
import random
import re
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from programs import Program

TARGETS = ["cpu", "cuda:sm_80", "cuda:sm_90a", "rocm:gfx942", "metal"]
BAD_INPUT = 1
SHARED_BYTES = 20 * 1024
VERIFIED_ONE_IN = 7  # checking the IR after each pass takes longer than the passes do
# The indices of a subscript, the shape of a buffer or the extents of a loop.
PLACE = re.compile(r"(?:\w\[(?=[^\[\]]*\])|(?:alloc_\w+|Tensor)\(\(|Parallel\()")


def items_at(source: str, start: int) -> tuple[list[str], int]:
    """The comma-separated items from `start` to the closing bracket, and where that is."""
    items, depth, end = [""], 0, start
    while depth > 0 or source[end] not in ")]":
        depth += (source[end] in "([") - (source[end] in ")]")
        if depth == 0 and source[end] == ",":
            items.append("")
        else:
            items[-1] += source[end]
        end += 1
    return [item.strip() for item in items if item.strip()], end


def with_wrong_number(item: str, rng: random.Random) -> str:
    numbers = list(re.finditer(r"\b\d+\b", item))
    if not numbers:
        return f"{item} {rng.choice('+-*')} {rng.choice([1, 2, 8, 64])}"
    number = rng.choice(numbers)
    right = int(number[0])
    wrong = rng.choice([0, 1, -1, -right, right - 1, right + 1, right + 8, right // 2, right * 2, right * 5, 2**31])
    return f"{item[: number.start()]}{wrong}{item[number.end() :]}"


def with_mistake(source: str, rng: random.Random) -> str:
    start = rng.choice(list(PLACE.finditer(source))).end()
    items, end = items_at(source, start)
    at, kind = rng.randrange(len(items)), rng.random()
    if kind < 0.6:
        items[at] = with_wrong_number(items[at], rng)
    elif kind < 0.7:
        items.reverse()
    elif kind < 0.8:
        items[at] = rng.choice([f"{items[at]} + bx", f"bx * 9 - ({items[at]})", f"-1 - ({items[at]})"])
    elif kind < 0.95:
        items[at] = rng.choice(["i", "j", "bx", "T.get_thread_binding()", ":", "0:0", "1:", ":bx", "-3:", "bx:2"])
    else:
        items[at : at + 1] = rng.choice([[], [items[at], "1"], [items[at]] * 2])
    return f"{source[:start]}{', '.join(items)},{source[end:]}"


def outcome_of(seed: int, options: argparse.Namespace) -> str:
    """Gives "compiled", "refused" or what went wrong."""
    target = TARGETS[seed % len(TARGETS)]
    with tempfile.TemporaryDirectory() as scratch:
        path = (options.keep or Path(scratch)) / f"mistake_{seed}.py"
        path.write_text(with_mistake(Program(seed, SHARED_BYTES).source(), random.Random(f"mistake {seed}")))
        command = [options.tilec, "compile", str(path), "--target", target]
        command += ["--verify"] if seed % VERIFIED_ONE_IN == 0 else []
        try:
            done = subprocess.run(command, capture_output=True, text=True, check=False, timeout=options.timeout)
        except subprocess.TimeoutExpired:
            return f"{target}: no answer in {options.timeout} s"
    if done.returncode == 0:
        return "compiled"
    if done.returncode == BAD_INPUT and re.search(rf"{path.name}:\d+", done.stderr):
        return "refused"
    return f"{target}: exit status {done.returncode}: {done.stderr.strip()[:400]}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tilec", default="build/bin/tilec")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--keep", type=Path, help="an existing folder in which to leave each program")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--timeout", type=int, default=60, help="seconds for one program")
    options = parser.parse_args()

    seeds = range(options.first, options.first + options.count)
    counts: Counter[str] = Counter()
    with ThreadPoolExecutor(options.jobs) as pool:
        for seed, outcome in zip(seeds, pool.map(lambda seed: outcome_of(seed, options), seeds), strict=True):
            is_answer = outcome in ("compiled", "refused")
            counts[outcome if is_answer else "failed"] += 1
            if not is_answer:
                print(f"FAIL seed {seed}: {outcome}", flush=True)
    print(f"{counts['compiled']} compiled, {counts['refused']} refused, {counts['failed']} failed")
    return 1 if counts["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
