#!/usr/bin/env python3
"""Runs kernel files through the tilec command and compares the results with NumPy's.

A kernel file defines a generator `cases(rng)`, which yields dicts with these keys:

    file              the kernel's file, if it is another
    kernel            the name for --kernel; "kernel" if absent
    defines           compile-time values, for -D
    inputs, expect    parameter names to arrays (or scalars, for inputs)
    rtol, atol        tolerances for floats; integers compare exactly
    check             if true, the reference engine gives what is expected
    refused           target prefixes to the words of the refusal that takes the place of a result there
    error, fault      words in the message of a refusal (exit status 1) or of a fault (3)
    at                the message points at a line that ends in `# <- ` and this label
    targets, engines  the target prefixes and the engines that the case is for; all if absent

Exits with 69, which ctest takes as skipped, if the target's device or toolchain is missing.
"""

import argparse
import re
import runpy
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any
from unittest.mock import MagicMock

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]
BAD_INPUT, FAULT_FOUND, UNAVAILABLE = 1, 3, 69
SHORTEST_ECHOED_LINE = 13


class UnavailableError(Exception):
    """The device or the toolchain is missing."""


@dataclass
class Case:
    path: Path
    number: int
    fields: dict[str, Any]

    def applies_to(self, target: str, engine: str) -> bool:
        targets: list[str] = self.fields.get("targets", [""])
        return engine in self.fields.get("engines", [engine]) and target.startswith(tuple(targets))

    def arguments(self, scratch: Path) -> list[str]:
        """Saves the inputs in `scratch` and gives the part of the command line that is particular to this case."""
        words = [str(self.fields.get("file", self.path)), "--kernel", self.fields.get("kernel", "kernel")]
        for name, value in self.fields.get("defines", {}).items():
            words += ["-D", f"{name}={value!r}"]
        for name, value in self.fields.get("inputs", {}).items():
            if isinstance(value, np.ndarray):
                np.save(scratch / f"{name}.in.npy", value)
            words += ["--in", f"{name}={scratch / name}.in.npy" if isinstance(value, np.ndarray) else f"{name}={value}"]
        for name in self.fields.get("expect", {}):
            words += ["--out", f"{name}={scratch / name}.out.npy"]
        if self.fields.get("check"):
            words += ["--check", f"--rtol={self.fields.get('rtol', 0)}", f"--atol={self.fields.get('atol', 0)}"]
        return words

    def on(self, target: str) -> "Case":
        refusals = [words for prefix, words in self.fields.get("refused", {}).items() if target.startswith(prefix)]
        return Case(self.path, self.number, self.fields | {"error": refusals[0]}) if refusals else self

    def check_result(self, name: str, got: Array, want: Array) -> str | None:
        if got.shape != want.shape or (got.dtype.kind == "f") != (want.dtype.kind == "f"):
            return f"{name} is {got.dtype} {got.shape}, not like {want.dtype} {want.shape}"
        if want.dtype.kind == "f":
            rtol, atol = self.fields.get("rtol", 1e-5), self.fields.get("atol", 1e-6)
            wrong = ~np.isclose(got.astype(np.float64), want.astype(np.float64), rtol, atol, equal_nan=True)
        else:
            wrong = got != want
        if not wrong.any():
            return None
        at = tuple(int(index) for index in np.argwhere(wrong)[0])
        return f"{name}: {wrong.sum()} of {wrong.size} are wrong; at {at} it is {got[at]}, not {want[at]}"

    def check_message(self, words: list[str], message: str) -> str | None:
        source = self.path.read_text().splitlines()
        own_words = message
        echoes = [line.strip() for line in source if len(line.strip()) >= SHORTEST_ECHOED_LINE]
        for echo in [str(self.path), self.path.name, *echoes]:
            own_words = own_words.replace(echo, "")
        if missing := [word for word in words if word.lower() not in own_words.lower()]:
            return f"the message lacks {missing}: {message}"
        if "at" not in self.fields:
            return None
        marked = [n for n, line in enumerate(source, 1) if line.endswith(f"# <- {self.fields['at']}")]
        if any(f"{self.path.name}:{n}:" in message for n in marked):
            return None
        return f"the message does not point at line {marked}: {message}"

    def run(self, command: list[str], timeout: int) -> str | None:
        """Says what went wrong, if anything did."""
        with tempfile.TemporaryDirectory() as folder:
            try:
                done = subprocess.run(
                    command + self.arguments(Path(folder)),
                    capture_output=True,
                    text=True,
                    errors="replace",
                    timeout=timeout,
                    check=False,
                )
            except subprocess.TimeoutExpired:
                return f"no answer in {timeout} s"
            if done.returncode == UNAVAILABLE:
                raise UnavailableError(done.stderr)
            status = BAD_INPUT if "error" in self.fields else FAULT_FOUND if "fault" in self.fields else 0
            if done.returncode != status:
                return f"exit status {done.returncode}, not {status}: {done.stderr}"
            if status != 0:
                return self.check_message(self.fields["error" if status == BAD_INPUT else "fault"], done.stderr)
            expected = {} if self.fields.get("check") else self.fields["expect"]
            for name, want in expected.items():
                if problem := self.check_result(name, np.load(Path(folder) / f"{name}.out.npy"), want):
                    return problem
        return None


def load_cases(path: Path) -> list[Case]:
    """Executes the file with an inert `tilelang`."""
    for module in re.findall(r"^(?:from|import) (tilelang[\w.]*)", path.read_text(), re.MULTILINE):
        for name in accumulate(module.split("."), lambda package, part: f"{package}.{part}"):
            sys.modules[name] = MagicMock()
    generated = runpy.run_path(str(path))["cases"](np.random.default_rng(0))
    return [Case(path, number, fields) for number, fields in enumerate(generated)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("paths", nargs="*", type=Path, help="kernel files or folders; all by default")
    parser.add_argument("--tilec", default="build/bin/tilec")
    parser.add_argument("--target", default="cpu")
    parser.add_argument("--engine", default="native", choices=["native", "sim", "ref"])
    parser.add_argument("--plugin", action="append", default=[], help="a plug-in for the command to load")
    parser.add_argument("--cases", type=int, help="run only so many of each file's cases")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--timeout", type=int, default=120, help="seconds for one case")
    options = parser.parse_args()

    paths = options.paths or sorted(path for path in Path(__file__).parent.iterdir() if path.is_dir())
    files = [file for path in paths for file in (sorted(path.glob("*.py")) if path.is_dir() else [path])]
    loaded = [case for file in files for case in load_cases(file)[: options.cases]]
    cases = [case.on(options.target) for case in loaded if case.applies_to(options.target, options.engine)]
    command = [options.tilec, "run", "--verify", "--target", options.target, "--engine", options.engine]
    command += [f"--plugin={plugin}" for plugin in options.plugin]
    with ThreadPoolExecutor(options.jobs) as pool:
        try:
            problems = list(pool.map(lambda case: case.run(command, options.timeout), cases))
        except UnavailableError as missing:
            print(missing)
            return UNAVAILABLE
    failures = [(case, problem) for case, problem in zip(cases, problems, strict=True) if problem]
    for case, problem in failures:
        print(f"FAIL {case.path.parent.name}/{case.path.name}[{case.number}]: {problem.rstrip()}")
    print(f"{len(cases) - len(failures)} passed, {len(failures)} failed")
    return 1 if failures or not cases else 0


if __name__ == "__main__":
    sys.exit(main())
