"""One process of tools/bench/upstream: pytest on one file, with a plug-in that reports to the pool."""

import contextlib
import gc
import importlib
import os
import re
import sys
import traceback
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import upstream_without_gpu

# An assertion is taken for a comparison of numbers if its message or one of its lines has such a word.
COMPARISON = re.compile(
    r"allclose|assert_close|not close|not equal to tol|mismatch|torch\.equal|torch\.all\(|\.all\(\)|assert_similar|"
    r"\bdiff\b|_diff\b|\.item\(\)|\.tolist\(\)|tensor\(|assert_array|assert_equal|ratio|\bsim\b",
    re.IGNORECASE,
)


def prepare(without_gpu: str | None) -> None:
    """Imports all that is slow to import, once, before the processes are forked. It makes no CUDA context."""
    sys.dont_write_bytecode = True
    os.environ |= {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
    importlib.import_module("tilec._aliases").install()
    for name in ("torch", "torch._dynamo", "triton", "pytest", "tilelang.language", "tilelang.testing"):
        with contextlib.suppress(ImportError):
            importlib.import_module(name)
    if without_gpu:
        upstream_without_gpu.pretend(without_gpu)


class Reporter:
    def __init__(self, file: str, pipe: Connection) -> None:
        self.file, self.pipe, self.outcome, self.message = file, pipe, "passed", ""

    def name_of(self, item: Any) -> str:
        return f"{self.file}::{item.nodeid.partition('::')[2]}"

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed:
            errors = [line[1:].strip() for line in report.longreprtext.splitlines() if line.startswith("E ")]
            message = report.longrepr[2] if report.skipped else "\n".join([*errors, report.longreprtext[-2000:]])
            self.pipe.send(("result", (self.file, report.outcome, message)))

    def pytest_collection_finish(self, session: Any) -> None:
        items = {self.name_of(item): item for item in session.items}
        self.pipe.send(("collected", list(items)))
        session.items[:] = [items[name] for name in self.pipe.recv()]

    def pytest_runtest_logstart(self) -> None:
        self.outcome, self.message = "passed", ""
        upstream_without_gpu.LAUNCHED.unlink(missing_ok=True)

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.skipped:
            self.outcome, self.message = "skipped", getattr(report, "wasxfail", None) or str(report.longrepr)
            if isinstance(report.longrepr, tuple):
                self.message = report.longrepr[2]
        elif report.failed and self.outcome == "passed":
            self.outcome, self.message = "failed", report.longreprtext

    def pytest_exception_interact(self, call: Any, report: Any) -> None:
        if call.when == "collect":
            return
        failure = call.excinfo.value
        frames = traceback.extract_tb(failure.__traceback__)
        frames[:] = [frame for frame in frames if not re.search("/(_pytest|pluggy)/", frame.filename)]
        said = f"{type(failure).__name__}: {failure}"
        self.message = "\n".join([said[:1500], *getattr(failure, "__notes__", ()), "".join(frames.format()[-8:])])
        lines = " ".join(frame.line or "" for frame in frames[-2:])
        if isinstance(failure, AssertionError) and COMPARISON.search(f"{said[:200].partition(' in ')[0]} {lines}"):
            self.outcome = "wrong number"

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        if upstream_without_gpu.LAUNCHED.exists() and self.outcome in ("passed", "wrong number"):
            self.outcome = "unchecked"
        is_usable = leaves_gpu_usable()
        if not is_usable and self.outcome == "passed":
            self.outcome, self.message = "failed", "it left the CUDA context broken"
        self.pipe.send(("result", (f"{self.file}::{nodeid.partition('::')[2]}", self.outcome, self.message)))
        if not is_usable:
            self.pipe.send(("done", None))
            os._exit(0)


def leaves_gpu_usable() -> bool:
    cuda = sys.modules["torch"].cuda
    try:
        if cuda.is_initialized():
            cuda.synchronize()
            cuda.empty_cache()
    except RuntimeError:
        return False
    return True


def work(checkout: Path, file: str, folder: Path, pipe: Connection) -> None:
    os.setsid()
    gc.freeze()  # or collecting would copy all that it shares with its parent
    os.chdir(folder)
    output = os.open("output", os.O_WRONLY | os.O_CREAT)
    os.dup2(output, 1)
    os.dup2(output, 2)
    os.environ["TILELANG_CACHE_DIR"] = str(folder)  # where the suites' conftest.py makes a folder
    upstream_without_gpu.LAUNCHED = folder / "launched"
    sys.argv[1:] = []
    arguments = [str(checkout / file), "-q", "--tb=short", "--no-summary", "-p", "no:cacheprovider", "--capture=sys"]
    sys.modules["pytest"].main(arguments, plugins=[Reporter(file, pipe)])
    pipe.send(("done", None))
