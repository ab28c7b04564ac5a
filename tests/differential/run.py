#!/usr/bin/env python3
"""Runs random Python programs through CPython and through the file loader, which must agree or refuse.

So that refusing everything cannot pass, it also fails if too few values of programs within the subset are known.
"""

import argparse
import ctypes
import re
import sys
import tempfile
import warnings
from collections import Counter
from pathlib import Path
from types import CodeType

from programs import OBSERVED, Program, fresh_module

LEAST_KNOWN_WITHIN = 0.9
ANSWER = re.compile(r"^[^\n]*: error: assertion failed: <([^\n]*)>\n")


class Loader:
    def __init__(self, library: Path) -> None:
        self.api = ctypes.CDLL(str(library))
        self.api.tilec_last_error.restype = ctypes.c_char_p

    def report(self, path: Path, which: int) -> str:
        words = [b"kernel", b"kernel", b"target", b"cpu", b"define", f"which={which}".encode(), None]
        source, kernel = ctypes.c_void_p(), ctypes.c_void_p()
        status = self.api.tilec_load(bytes(path), (ctypes.c_char_p * len(words))(*words), ctypes.byref(source))
        if status == 0:
            status = self.api.tilec_specialize(source, None, ctypes.c_size_t(0), ctypes.byref(kernel))
        report = str(self.api.tilec_last_error().decode())
        if source:
            self.api.tilec_release(source)
        if status != 1:
            raise RuntimeError(f"status {status} instead of a diagnostic: {report}")
        return report


def expected(code: CodeType, which: int) -> str | None:
    """None if the program raises an exception before it has the answer."""
    with fresh_module() as names:
        try:
            exec(code, names)
            names["kernel"](which)
        except Exception as raised:
            message = str(raised) if isinstance(raised, AssertionError) else ""
            return message[1:-1] if message.startswith("<") and message.endswith(">") else None
    raise AssertionError("the kernel always raises")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--library", type=Path, default=Path("build/lib/libtilec.so"))
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=300)
    parser.add_argument("--values", type=int, default=6, help="how many variables of each program to compare")
    parser.add_argument("--show", action="store_true", help="print each program, and why a value is refused")
    options = parser.parse_args()

    warnings.simplefilter("ignore", SyntaxWarning)
    loader, tally, failed = Loader(options.library), Counter[tuple[bool, bool]](), set()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "program.py"
        for seed in range(options.first, options.first + options.count):
            program = Program(seed)
            path.write_text(program.source(), encoding="utf-8")
            code = compile(program.source(), path, "exec")
            if options.show:
                print(program.source())
            for which in program.rng.sample(range(len(OBSERVED)), min(options.values, len(OBSERVED))):
                want, report = expected(code, which), loader.report(path, which)
                found = ANSWER.match(report)
                if found and found[1] != want:
                    print(f"FAIL seed {seed}: {OBSERVED[which]} is {found[1]}, but {want} in CPython", flush=True)
                    failed.add(seed)
                if want is not None:
                    tally[program.beyond == 0, found is not None] += 1
                    if options.show and not found:
                        print(f"REFUSED {OBSERVED[which]}: {report}")
    within, beyond = (tally[key, True] / max(1, tally[key, True] + tally[key, False]) for key in (True, False))
    print(f"Of {tally.total()} values, the loader knew {within:.1%} within its subset and {beyond:.1%} beyond it.")
    print(f"{options.count - len(failed)} passed, {len(failed)} failed")
    return 1 if failed or within < LEAST_KNOWN_WITHIN else 0


if __name__ == "__main__":
    sys.exit(main())
