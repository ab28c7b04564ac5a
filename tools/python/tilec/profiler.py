"""Timing and checking kernels on PyTorch tensors."""

import contextlib
import functools
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ._dtypes import dtype
from ._errors import Unavailable
from ._unsupported import other_names
from ._values import Var
from .utils.tensor import TensorSupplyType as TensorSupplyType
from .utils.tensor import default_device, is_float8_dtype, make_tensor, torch_assert_close

__getattr__ = other_names(__name__, "_bench_with_cupti")
Work = Callable[[], object]
SUMMARIES: dict[str, Callable[[list[float]], float]] = {
    "min": min,
    "max": max,
    "mean": statistics.fmean,
    "median": statistics.median,
}
GRAPH_REPLAYS = 10


def _by_clock(work: Work, count: int, flush: Work) -> list[float]:
    times = []
    for _ in range(count):
        start = time.perf_counter()
        work()
        times.append((time.perf_counter() - start) * 1e3)
    return times


def _by_events(work: Work, count: int, flush: Work) -> list[float]:
    import torch

    pairs = [[torch.cuda.Event(enable_timing=True) for _ in range(2)] for _ in range(count)]
    for start, end in pairs:
        flush()
        start.record()
        work()
        end.record()
    torch.cuda.synchronize()
    return [start.elapsed_time(end) for start, end in pairs]


def _by_graph(work: Work, count: int, flush: Work) -> list[float]:
    import torch

    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(count):
            work()
    return [total / count for total in _by_events(graph.replay, GRAPH_REPLAYS, flush)]


def _by_cupti(work: Work, count: int, flush: Work) -> list[float]:
    """The time in which the device is busy, without the gaps between launches."""
    import torch

    label = "tilec: flush the cache"
    activities = [torch.profiler.ProfilerActivity.CPU, torch.profiler.ProfilerActivity.CUDA]
    with torch.profiler.profile(activities=activities) as profile:
        for _ in range(count):
            with torch.profiler.record_function(label):
                flush()
            work()
        torch.cuda.synchronize()
    events = [event for event in profile.events() if event.device_type.name == "CUDA"]
    busy = sum(event.self_device_time_total for event in events if not event.is_user_annotation)
    if not busy:
        raise Unavailable("CUPTI saw no work on the device; use backend='event'")
    flushing = sum(event.self_device_time_total for event in events if event.key == label)
    return [(busy - flushing) / count / 1e3]


BACKENDS = {"event": _by_events, "cupti": _by_cupti, "cudagraph": _by_graph}


def do_bench(
    fn: Work,
    warmup: float = 25,
    rep: float = 100,
    _n_warmup: int = 0,
    _n_repeat: int = 0,
    quantiles: Sequence[float] | None = None,
    fast_flush: bool = True,
    backend: str = "event",
    return_mode: str = "mean",
    device: Any = None,
    cache_size: int = 256,
    early_stop_baseline: float | None = None,
) -> Any:
    """The milliseconds of one call, after `warmup` ms of calls and over `rep` ms, or after and over so many calls.

    On a GPU, `cache_size` MiB are overwritten before each call to empty the cache. With no GPU, or with
    `device="cpu"`, the host's clock times it. A first estimate above `early_stop_baseline` is the result.
    """
    import torch

    if backend not in BACKENDS or return_mode not in SUMMARIES:
        raise ValueError(f"backend must be one of {list(BACKENDS)}, and return_mode one of {list(SUMMARIES)}")
    place = torch.device(default_device() if device is None else device)
    is_gpu = place.type == "cuda"
    if place.type == "mps":  # which the host's clock times
        queue = fn

        def fn() -> None:
            queue()
            torch.mps.synchronize()

    with torch.cuda.device(place) if is_gpu else contextlib.nullcontext():
        flush = torch.empty(is_gpu * cache_size << 18, dtype=torch.int32, device=place).zero_
        rough, exact = (_by_events, BACKENDS[backend]) if is_gpu else (_by_clock, _by_clock)
        rough(fn, 1, flush)  # which may compile
        start = time.perf_counter()
        times = rough(fn, 5, flush)
        round_ms = (time.perf_counter() - start) * 1e3 / 5
        if early_stop_baseline is None or min(times) <= early_stop_baseline:
            for _ in range(_n_warmup or int(warmup / round_ms)):
                fn()
            times = exact(fn, _n_repeat or max(1, int(rep / round_ms)), flush)
    if quantiles is None:
        return SUMMARIES[return_mode](times)
    values = torch.tensor(times).quantile(torch.tensor(quantiles, dtype=torch.float32)).tolist()
    return values[0] if len(values) == 1 else values


def as_list(outputs: Any) -> list[Any]:
    return [] if outputs is None else list(outputs) if isinstance(outputs, list | tuple) else [outputs]


def assert_outputs_close(outputs: Any, expected: Any, rtol: float, atol: float, max_mismatched_ratio: float) -> None:
    outputs, expected = as_list(outputs), as_list(expected)
    if len(outputs) != len(expected):
        raise AssertionError(f"the kernel has {len(outputs)} outputs, but the reference has {len(expected)}")
    for pair in zip(outputs, expected, strict=True):
        if pair[0] is not None and pair[1] is not None:
            got, want = (tensor.float() if is_float8_dtype(tensor.dtype) else tensor for tensor in pair)
            torch_assert_close(got, want, rtol, atol, max_mismatched_ratio, base_name="the kernel", ref_name="expected")


class Profiler:
    """Runs a compiled kernel on inputs that it makes up, unless `input_tensors` gives them."""

    def __init__(self, kernel: Any, supply_type: TensorSupplyType = TensorSupplyType.Auto) -> None:
        self.func, self.supply_type = kernel, supply_type
        self.params = list(kernel.params)
        self.result_idx = [index % len(self.params) for index in as_list(kernel.out_idx)]

    @property
    def device(self) -> str:
        return "cpu" if str(self.func.target).startswith(("cpu", "llvm")) else default_device()

    def __call__(self, *arguments: object, **keywords: object) -> Any:
        return self.func(*arguments, **keywords)

    def _get_params(self, with_output: bool = False) -> list[Any]:
        return [param for n, param in enumerate(self.params) if with_output or n not in self.result_idx]

    def _get_inputs(
        self, with_output: bool = False, dynamic_symbolic_constraints: Mapping[str, int] | None = None
    ) -> list[Any]:
        sizes = dynamic_symbolic_constraints or {}

        def extent(size: Any) -> int:
            if isinstance(size, Var) and size.name not in sizes:
                raise ValueError(f"the run-time size '{size.name}' needs a value in dynamic_symbolic_constraints")
            return sizes[size.name] if isinstance(size, Var) else int(size)

        params = self._get_params(with_output)
        if not all(param.shape for param in params):
            raise ValueError("a scalar input cannot be made up; give input_tensors, or use set_autotune_inputs")
        return [
            make_tensor(dtype(p.dtype), [extent(n) for n in p.shape], self.supply_type, self.device) for p in params
        ]

    def _both(self, reference: Callable[..., object], inputs: Sequence[object] | None) -> tuple[list[Any], list[Any]]:
        inputs = self._get_inputs() if inputs is None else inputs
        expected = as_list(reference(*inputs))
        return as_list(self.func(*inputs)), expected

    def assert_allclose(
        self,
        reference_program: Callable[..., object],
        input_tensors: Sequence[object] | None = None,
        atol: float = 1e-2,
        rtol: float = 1e-2,
        max_mismatched_ratio: float = 0.01,
    ) -> None:
        assert_outputs_close(*self._both(reference_program, input_tensors), rtol, atol, max_mismatched_ratio)

    def manual_assert_close(
        self,
        reference_program: Callable[..., object],
        input_tensors: Sequence[object] | None = None,
        manual_check_prog: Any = None,
    ) -> None:
        """`manual_check_prog` takes the kernel's outputs and the reference's, as lists."""
        manual_check_prog(*self._both(reference_program, input_tensors))

    def assert_consistent(self, repeat: int = 10) -> None:
        """That the same inputs give the same outputs again, as they may not if there is a race."""
        inputs = self._get_inputs()
        first = self.func(*inputs)
        for _ in range(repeat):
            assert_outputs_close(self.func(*inputs), first, 1e-5, 1e-8, 0)

    def run_once(self, func: Callable[..., object] | None = None) -> Any:
        return (func or self.func)(*self._get_inputs())

    def do_bench(
        self,
        func: Callable[..., object] | None = None,
        warmup: float = 25,
        rep: float = 100,
        n_warmup: int = 0,
        n_repeat: int = 0,
        input_tensors: Sequence[object] | None = None,
        backend: str = "event",
        quantiles: Sequence[float] | None = None,
        return_mode: str = "mean",
        dynamic_symbolic_constraints: Mapping[str, int] | None = None,
        device: Any = None,
        early_stop_baseline: float | None = None,
    ) -> Any:
        """Times the kernel, or `func` on the same inputs. See the function `do_bench`."""
        inputs = self._get_inputs(False, dynamic_symbolic_constraints) if input_tensors is None else input_tensors
        if device is None:
            device = next((given.device for given in inputs if hasattr(given, "device")), self.device)
        work = functools.partial(func or self.func, *inputs)
        return do_bench(
            work,
            warmup,
            rep,
            n_warmup,
            n_repeat,
            quantiles,
            True,
            backend,
            return_mode,
            device,
            256,
            early_stop_baseline,
        )
