"""One process of tools/bench/versus. It holds both implementations, and gives each the name `tilelang` in turn."""

import contextlib
import functools
import importlib
import io
import os
import runpy
import statistics
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import numpy
import torch

PAIRS = 31
REPEATS = 20
FLUSHED_BYTES = 128 * 2**20
# Of the norm of the difference, against the norm of TileLang's result. A float8 step is 6% of a value.
TOLERANCE = 2e-2


class Case(NamedTuple):
    folder: Path  # of the modules that belong to the case
    file: Path
    function: str

    @property
    def name(self) -> str:
        return self.function.removeprefix("regression_").removeprefix("example_")


@dataclass
class Row:
    """Times are in microseconds, and compile times in seconds."""

    case: str
    kernel: str = ""
    problem: str = ""
    time: float = 0
    peer_time: float = 0
    compile: float = 0
    peer_compile: float = 0

    @property
    def speed(self) -> float:
        return self.peer_time / self.time if self.time else 0


def copied(arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    def copy(tensor: torch.Tensor) -> torch.Tensor:
        storage = tensor.untyped_storage().clone()
        return tensor.new_empty(0).set_(storage, tensor.storage_offset(), tensor.shape, tensor.stride())

    return tuple(copy(each.detach()) if isinstance(each, torch.Tensor) else each for each in arguments)


@dataclass
class Side:
    """An implementation, and what the last case did with it."""

    modules: dict[str, ModuleType] = field(default_factory=dict)
    finders: list[Any] = field(default_factory=lambda: list(sys.meta_path))
    first_calls: dict[Any, tuple[Any, ...]] = field(default_factory=dict)
    compile_times: dict[Any, float] = field(default_factory=dict)

    @contextlib.contextmanager
    def as_tilelang(self) -> Iterator[None]:
        others, sys.meta_path = sys.meta_path, self.finders
        sys.modules.update(self.modules)
        try:
            yield
        finally:
            names = [name for name in sys.modules if name.partition(".")[0] in ("tilelang", "tvm")]
            self.modules = {name: sys.modules.pop(name) for name in names}
            sys.meta_path = others

    def watch(self) -> None:
        """Makes a benchmark run its work once, and notes how long each kernel takes to compile."""
        tilelang = importlib.import_module("tilelang")
        vars(importlib.import_module("tilelang.profiler"))["do_bench"] = lambda work, *_, **__: (work(), 1.0)[1]
        vars(importlib.import_module("tilelang.testing"))["process_func"] = lambda work, _="", /, **given: work(**given)
        compile_kernel = tilelang.JITKernel.__init__

        def timed(kernel: Any, *args: object, **kwargs: object) -> None:
            start = time.perf_counter()
            compile_kernel(kernel, *args, **kwargs)
            if not kwargs.get("from_database"):
                self.compile_times[kernel.adapter] = time.perf_counter() - start

        tilelang.JITKernel.__init__ = timed

    def note_calls(self, kind: Any, note: Callable[..., tuple[Any, tuple[Any, ...]] | None]) -> None:
        """`note` gives the kernel that a call of a `kind` runs, and the arguments to keep."""
        call = kind.__call__

        def noting(callee: Any, /, *args: Any, **kwargs: Any) -> Any:
            if (noted := note(callee, args, kwargs)) and noted[0] not in self.first_calls:
                self.first_calls[noted[0]] = copied(noted[1])
            return call(callee, *args, **kwargs)

        kind.__call__ = noting

    def run(self, case: Case) -> dict[Any, tuple[Any, ...]]:
        """Gives the kernels that the case calls, in order, each with its first arguments."""
        self.first_calls, before, path = {}, set(sys.modules), list(sys.path)
        sys.path.insert(0, str(case.file.parent))
        torch.manual_seed(0)
        try:
            with self.as_tilelang(), contextlib.redirect_stdout(io.StringIO()):
                runpy.run_path(str(case.file))[case.function]()
            torch.cuda.synchronize()
        finally:
            for name in set(sys.modules) - before:
                if str(vars(sys.modules[name]).get("__file__")).startswith(str(case.folder)):
                    del sys.modules[name]
            sys.path = path
            torch.set_default_device(None)
            torch.set_default_dtype(torch.float32)
        return dict(self.first_calls)


def load_tilec() -> Side:
    def kernel_of(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, tuple[Any, ...]] | None:
        if function.mode == "lazy":
            return None
        function._prepare(args, kwargs)
        return function._variants.find(function.func.bind(args, kwargs)), ()

    side = Side()
    with side.as_tilelang():
        importlib.import_module("tilec._aliases").install()
        side.watch()
        jit = importlib.import_module("tilec.jit")
        side.note_calls(jit.JITKernel, lambda kernel, args, kwargs: (kernel, ()))
        side.note_calls(jit.JITImpl, kernel_of)
    return side


def load_tilelang() -> Side:
    side = Side()
    with side.as_tilelang():
        side.watch()
        side.note_calls(sys.modules["tilelang"].JITKernel, lambda kernel, args, kwargs: (kernel.adapter, args))
        side.note_calls(sys.modules["tilelang.jit.adapter"].BaseKernelAdapter, lambda it, args, kwargs: (it, args))
    return side


def results(kernel: Callable[..., Any], arguments: tuple[Any, ...]) -> list[torch.Tensor]:
    """All the tensors after a call. What a kernel does not write of a new one is NaN, or the largest integer."""
    arguments = copied(arguments)
    torch.use_deterministic_algorithms(True, warn_only=True)
    outputs = kernel(*arguments)
    torch.use_deterministic_algorithms(False)
    outputs = [outputs] if outputs is None or isinstance(outputs, torch.Tensor) else outputs
    return [each for each in (*arguments, *outputs) if isinstance(each, torch.Tensor)]


def difference(ours: torch.Tensor, theirs: torch.Tensor) -> str:
    if ours.shape != theirs.shape or ours.dtype != theirs.dtype:
        return f"{ours.dtype} {list(ours.shape)} for {theirs.dtype} {list(theirs.shape)}"
    if not ours.is_floating_point():
        # Indices that are appended with atomics come in any order.
        is_same = torch.equal(ours, theirs) or torch.equal(ours.long().sort()[0], theirs.long().sort()[0])
        return "" if is_same else f"{(ours != theirs).sum().item()} integers differ"
    ours, theirs = ours.float(), theirs.float()
    if unlike := (ours.isfinite() != theirs.isfinite()).sum().item():
        return f"{unlike} elements are finite on one side only"
    ours, theirs = ours.nan_to_num(0, 0, 0), theirs.nan_to_num(0, 0, 0)
    error, size = ((ours - theirs).norm(dtype=torch.float64).item(), theirs.norm(dtype=torch.float64).item())
    return "" if error <= TOLERANCE * size else f"a relative error of {error / (size or 1):.2g}"


def differences(ours: list[torch.Tensor], theirs: list[torch.Tensor]) -> str:
    found = [difference(*pair) for pair in zip(ours, theirs, strict=True)]
    return "; ".join(f"tensor {n} differs: {text}" for n, text in enumerate(found) if text)


def device_times(works: list[Callable[[], object]]) -> list[float]:
    """For each work, the median time in which it keeps the device busy, in turns, each after a flush of the cache."""
    flushed = torch.zeros(FLUSHED_BYTES // 2, dtype=torch.int16, device="cuda")
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        for work in works * PAIRS:
            flushed.max()
            torch.cuda._sleep(1)  # marks the start of the work
            work()
            torch.cuda._sleep(1)
        torch.cuda.synchronize()
    events = [each for each in profile.events() if each.device_type.name == "CUDA" and not each.is_user_annotation]
    spans = [0.0]
    for event in sorted(events, key=lambda event: event.time_range.start):
        if "spin_kernel" in event.name:
            spans.append(0)
        else:
            spans[-1] += event.time_range.elapsed_us()
    if len(spans) != 2 * len(works) * PAIRS + 1:
        raise RuntimeError("the profiler lost events")
    return [statistics.median(spans[2 * n + 1 :: 2 * len(works)]) for n in range(len(works))]


def saved_inputs(kernel: Any, arguments: tuple[Any, ...], stem: Path) -> Iterator[str]:
    """The words that give `tilec run` what it cannot make up: scalars, run-time sizes and tensors of integers."""
    function = kernel.prim_func
    given = [param for number, param in enumerate(function.params) if number not in kernel.out_idx]
    for param, value in zip(given, arguments, strict=True):
        if not isinstance(value, torch.Tensor):
            yield f"--in={param.name}={value}"
            continue
        buffer = function.buffer_map[param]
        sizes = zip(map(str, buffer.shape), value.shape, strict=True)
        yield from (f"--in={name}={size}" for name, size in sizes if name.isidentifier())
        if not value.is_floating_point():
            numpy.save(f"{stem}.{buffer.name}.npy", value.cpu().numpy())
            yield f"--in={buffer.name}={stem}.{buffer.name}.npy"


def last_line(failure: Exception) -> str:
    traceback.print_exception(failure)
    torch.cuda.synchronize()  # ends the process if its context is broken
    return f"{type(failure).__name__}: {failure}".strip().partition("\n")[0]


class Session:
    def __init__(self, keep: Path | None) -> None:
        self.keep, self.peer, self.ours = keep, load_tilelang(), load_tilec()
        self.to_time: list[tuple[Row, list[Callable[[], object]]]] = []
        device_times([lambda: None])  # starts the profiler, which is slow

    def prepare(self, case: Case) -> list[Row]:
        """Runs a case on each side, and then their kernels on the same inputs. Gives what cannot be timed."""
        calls = []
        for name, side in (("TileLang", self.peer), ("Tilec", self.ours)):
            try:
                calls.append(side.run(case))
            except Exception as failure:
                return [Row(case.name, problem=f"{name} fails: {last_line(failure)}")]
        theirs, ours = calls
        if len(ours) != len(theirs):
            return [Row(case.name, problem=f"it calls {len(ours)} kernels on Tilec and {len(theirs)} on TileLang")]
        failures = []
        for number, (kernel, (peer, arguments)) in enumerate(zip(ours, theirs.items(), strict=True)):
            row = Row(case.name, f"{number}:{kernel.__name__}")
            row.compile, row.peer_compile = self.ours.compile_times[kernel], self.peer.compile_times.get(peer, 0)
            try:
                self.compare(row, kernel, peer, arguments)
            except Exception as failure:
                row.problem = last_line(failure)
                failures.append(row)
        torch.cuda.empty_cache()
        return failures

    def compare(self, row: Row, kernel: Any, peer: Any, arguments: tuple[Any, ...]) -> None:
        if self.keep:
            stem = self.keep / f"{row.case}.{row.kernel.partition(':')[0]}"
            self.keep.mkdir(parents=True, exist_ok=True)
            program = kernel.prim_func.program_for(kernel.target)
            Path(f"{stem}.json").write_text(importlib.import_module("tilec._native").to_json(program))
            Path(f"{stem}.inputs").write_text("\n".join(saved_inputs(kernel, arguments, stem)))
            Path(f"{stem}.tilec.cu").write_text(kernel.get_kernel_source())
            Path(f"{stem}.tilelang.cu").write_text(peer.get_kernel_source())
        # Given a stream, Tilec leaves it to PyTorch to make the outputs, and so to fill them.
        got = results(functools.partial(kernel, stream=torch.cuda.current_stream()), arguments)
        with self.peer.as_tilelang():
            expected = results(peer, arguments)
            row.problem = differences(got, expected)
            if row.problem and any(differences(results(peer, arguments), expected) for _ in range(REPEATS)):
                row.problem = f"TileLang's own results differ from run to run; {row.problem}"
        self.to_time.append((row, [functools.partial(each, *arguments) for each in (kernel, peer)]))

    def time_all(self) -> list[Row]:
        with self.peer.as_tilelang():
            for row, works in self.to_time:
                row.time, row.peer_time = device_times(works)
        return [row for row, _ in self.to_time]


def work(pipe: Connection, keep: Path | None) -> None:
    sys.dont_write_bytecode = True
    os.environ |= {"TILEC_AS_TILELANG": "0", "TILEC_CACHE_MB": "0", "TVM_FFI_DISABLE_TORCH_C_DLPACK": "1"}
    os.environ["CUDA_CACHE_DISABLE"] = "1"
    sys.argv[1:] = []
    torch.set_num_threads(1)
    session = Session(keep)
    while case := pipe.recv():
        pipe.send(session.prepare(case))
    pipe.send(session.time_all())
