"""The processes of tools/bench/upstream. Each runs tests of one file, and a crash or a hang costs only one test."""

import argparse
import collections
import contextlib
import multiprocessing
import os
import signal
import sys
import tempfile
import time
from collections.abc import Callable
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import NamedTuple

from upstream_worker import work

# A longer file is shared among processes, each of which pays for collecting it and for a CUDA context.
MOST_TESTS_AT_ONCE = 30


class Result(NamedTuple):
    outcome: str
    message: str = ""
    seconds: float = 0


class Job(NamedTuple):
    file: str
    tests: list[str] | None = None  # None until the file has been collected


class Worker:
    def __init__(self, job: Job, options: argparse.Namespace, folder: str) -> None:
        self.file, self.tests, self.since, self.has_result = job.file, job.tests, time.monotonic(), False
        self.folder = Path(tempfile.mkdtemp(dir=folder))
        self.pipe, theirs = multiprocessing.Pipe()
        arguments = (options.checkout, job.file, self.folder, theirs)
        self.process = multiprocessing.get_context("fork").Process(target=work, args=arguments)
        self.process.start()
        theirs.close()

    def stop(self) -> str:
        """Ends it, with whatever it has started, and says how it ended."""
        assert self.process.pid
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.join()
        self.pipe.close()
        output = (self.folder / "output").read_text(errors="replace")
        return f"the process ended with status {self.process.exitcode}\n{output[-3000:]}"


class Pool:
    def __init__(
        self, options: argparse.Namespace, is_chosen: Callable[[str], bool], left_out: Callable[[str], str | None]
    ) -> None:
        self.options, self.is_chosen, self.left_out = options, is_chosen, left_out
        self.deadline = time.monotonic() + options.time_limit
        self.results: dict[str, Result] = {}
        self.jobs: collections.deque[Job] = collections.deque()
        self.workers: dict[Connection, Worker] = {}

    def run(self, files: list[str]) -> dict[str, Result]:
        self.drain([Job(file) for file in files], self.options.jobs)
        # The processes share the GPU's memory, so a test that found too little gets another try with less company.
        starved = [test for test, result in self.results.items() if "out of memory" in result.message]
        self.drain([Job(test.partition("::")[0], [test]) for test in starved if "::" in test], 2)
        return self.results

    def drain(self, jobs: list[Job], width: int) -> None:
        self.jobs.extend(jobs)
        with tempfile.TemporaryDirectory() as folder:
            try:
                while (self.jobs or self.workers) and time.monotonic() < self.deadline:
                    while self.jobs and len(self.workers) < width:
                        worker = Worker(self.jobs.popleft(), self.options, folder)
                        self.workers[worker.pipe] = worker
                    ready = wait(list(self.workers), timeout=0.5)
                    for pipe, worker in list(self.workers.items()):
                        if pipe in ready:
                            self.hear(worker)
                        elif time.monotonic() - worker.since > self.options.timeout:
                            self.lose(worker, "timed out")
            finally:
                while self.workers:
                    _, worker = self.workers.popitem()
                    worker.stop()
                    self.jobs.append(Job(worker.file, worker.tests))
        while self.jobs:
            job = self.jobs.pop()
            for test in [job.file] if job.tests is None else job.tests:
                self.results.setdefault(test, Result("timed out", "the time limit of the whole run was reached"))

    def hear(self, worker: Worker) -> None:
        try:
            kind, content = worker.pipe.recv()
        except (EOFError, ConnectionError):
            return self.lose(worker, "crashed")
        if kind == "collected":
            if worker.tests is None:
                worker.tests = self.share(worker.file, content)
            for test in set(worker.tests).difference(content):
                worker.tests.remove(test)
                self.results[test] = Result("failed", "the test's name changes from one process to the next")
            worker.pipe.send(worker.tests)
        elif kind == "result":
            test, outcome, message = content
            self.results[test] = Result(outcome, message, round(time.monotonic() - worker.since, 2))
            worker.tests = [other for other in worker.tests or () if other != test]
            worker.has_result = True
            if sys.stderr.isatty():
                print(f"\r{len(self.results)} tests", end="", file=sys.stderr)
        elif worker.has_result or worker.tests == []:
            self.retire(worker)
        worker.since = time.monotonic()

    def share(self, file: str, tests: list[str]) -> list[str]:
        """Queues a file's tests, but for the first few, which it returns."""
        chosen = list(filter(self.is_chosen, tests))
        self.results |= {test: Result("left out", cause) for test in chosen if (cause := self.left_out(test))}
        chosen = [test for test in chosen if test not in self.results]
        size = 4 if file.startswith("examples") and not self.options.without_gpu else MOST_TESTS_AT_ONCE
        self.jobs.extendleft(Job(file, chosen[n : n + size]) for n in range(size, len(chosen), size))
        return chosen[:size]

    def lose(self, worker: Worker, outcome: str) -> None:
        test = worker.tests.pop(0) if worker.tests else worker.file
        ending = self.retire(worker)
        if outcome == "timed out":
            ending = f"it took longer than {self.options.timeout} s"
            if self.options.without_gpu == "simulate" or (worker.folder / "launched").exists():
                outcome = "unchecked"
        self.results[test] = Result(outcome, ending, round(time.monotonic() - worker.since, 2))

    def retire(self, worker: Worker) -> str:
        del self.workers[worker.pipe]
        if worker.tests:
            self.jobs.appendleft(Job(worker.file, worker.tests))
        return worker.stop()
