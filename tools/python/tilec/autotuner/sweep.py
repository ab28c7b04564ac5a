"""A sweep over the candidates of one kernel."""

import dataclasses
import functools
import inspect
import itertools
import logging
import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from concurrent.futures import TimeoutError as NotDoneInTime
from typing import Any, NamedTuple

from .. import _native, env
from .._errors import Diagnostic, UsageError
from .._targets import Place, is_cache_enabled, target_name
from .._tensors import layout_of
from .._tracing import PrimFunc
from ..jit import JITKernel
from ..profiler import Profiler, do_bench
from ..utils.device import get_available_cpu_count
from .judging import Vote, check_with_reference, with_own_written, written_by
from .options import CompileArgs, ProfileArgs, get_autotune_inputs

Config = Mapping[str, Any]


class AutotuneResult(NamedTuple):
    """The latencies are in milliseconds."""

    kernel: JITKernel
    config: dict[str, Any]
    latency: float
    ref_latency: float | None

    @property
    def func(self) -> PrimFunc:
        return self.kernel.prim_func

    @property
    def libcode(self) -> str:
        return self.kernel.get_kernel_source()


@dataclasses.dataclass
class Candidate:
    config: Config
    func: PrimFunc | None = None
    options: CompileArgs = dataclasses.field(default_factory=CompileArgs)
    kernel: JITKernel | None = None
    outcome: str = ""  # as in a tuning record, once it is known
    milliseconds: float = 0
    report: str = ""
    failure: Exception | None = None

    def reject(self, failure: Exception) -> None:
        self.outcome = "wrong" if isinstance(failure, AssertionError) and self.kernel else "failed"
        self.report, self.failure = str(failure), failure

    def __str__(self) -> str:
        values = " ".join(f"{name}={value!r}" for name, value in self.config.items())
        first_line = self.report.partition("\n")[0]
        verdict = f"{self.milliseconds:.4g} ms" if self.outcome == "timed" else f"{self.outcome}: {first_line}"
        return f"{values}: {verdict}"


def expanded(configs: Iterable[Config] | Mapping[str, Sequence[object]]) -> list[Config]:
    """A dict of lists stands for every combination."""
    if isinstance(configs, Mapping):
        return [dict(zip(configs, values, strict=True)) for values in itertools.product(*configs.values())]
    return list(configs)


def without_options(config: Config) -> dict[str, Any]:
    return {name: value for name, value in config.items() if name != "pass_configs"}


def options_for(options: CompileArgs, config: Config) -> CompileArgs:
    merged = {**(options.pass_configs or {}), **(config.get("pass_configs") or {})}
    return dataclasses.replace(options, pass_configs=merged or None, target=target_name(options.target))


def show(text: str) -> None:
    if logging.getLogger("tilec").level <= logging.INFO:
        print(text, file=sys.stderr, flush=True)


def thread_count() -> int:
    wanted, most = (int(getattr(env.env, f"TILELANG_AUTO_TUNING_{name}")) for name in ("CPU_COUNTS", "MAX_CPU_COUNT"))
    return min(count for count in (wanted, most, get_available_cpu_count()) if count > 0)


class Sweep:
    def __init__(self, tuner: "AutoTuner") -> None:
        self.tuner, self.how = tuner, tuner.profile_args
        # A loaded kernel has its factory's name, so records that `tilec run` is to find must have it too.
        self.name: str = getattr(tuner.fn, "__name__", "main")
        self.given = get_autotune_inputs() or tuner.inputs
        tensors = filter(None, map(layout_of, [*(self.given or ()), *tuner.arguments.values()]))
        self.place = Place.choose(target_name(tuner.compile_args.target), next((t.device for t in tensors), None))
        self.device = None if self.place.engine else self.place.dlpack_device()
        self.candidates = [self.trace(config) for config in expanded(tuner.configs)]
        self.has_reference = self.how.ref_prog is not None and not self.how.skip_check
        self.made_for: object = None
        self.made: Sequence[Any] = ()

    def trace(self, config: Config) -> Candidate:
        candidate = Candidate(config, options=options_for(self.tuner.compile_args, config))
        try:
            candidate.func = self.tuner.fn(**without_options(config))
        except Exception as failure:
            candidate.reject(failure)
        return candidate

    def compile(self, candidate: Candidate) -> JITKernel:
        assert candidate.func
        return JITKernel(candidate.func, **vars(candidate.options), device=self.device)

    def inputs_for(self, kernel: JITKernel) -> Sequence[Any]:
        import torch

        profiler, compiled = Profiler(kernel, self.how.supply_type), kernel._compiled_for(kernel._place)
        names = [each.name for n, each in enumerate(compiled.parameters) if n not in compiled.outputs]
        params = profiler._get_params()
        if self.made_for != (signature := (names, repr(params))):
            if self.given is not None:
                made = self.given
            elif self.how.supply_prog:
                made = list(self.how.supply_prog(params))
            elif names and all(name in self.tuner.arguments for name in names):
                made = [self.tuner.arguments[name] for name in names]
            else:
                made = profiler._get_inputs()
            self.made = [torch.from_dlpack(x) if layout_of(x) and not torch.is_tensor(x) else x for x in made]
            self.made_for = signature
        return self.made

    def time(self, work: Callable[..., object], inputs: Sequence[Any], baseline: float | None = None) -> float:
        device = next((each.device for each in inputs if hasattr(each, "device")), None)
        counts: dict[str, Any] = {"_n_warmup": max(self.how.warmup, 1), "_n_repeat": max(self.how.rep, 1)}
        method: dict[str, Any] = {"backend": self.how.backend, "return_mode": "median", "device": device}
        return float(do_bench(functools.partial(work, *inputs), **counts, **method, early_stop_baseline=baseline))

    def run(self) -> AutotuneResult:
        import torch

        if not self.candidates:
            raise UsageError("there are no configs to try")
        with torch.no_grad():
            best = self.remembered() or self.measure()
            assert best.kernel
            ref_latency = None
            if self.how.ref_prog:
                compiled = best.kernel._compiled_for(best.kernel._place)
                ref_latency = self.time(self.how.ref_prog, with_own_written(compiled, self.inputs_for(best.kernel)))
        best.kernel.update_tuner_result(best.milliseconds, dict(best.config), ref_latency)
        return AutotuneResult(best.kernel, dict(best.config), best.milliseconds, ref_latency)

    def best(self) -> Candidate | None:
        timed = [each for each in self.candidates if each.outcome == "timed"]
        return min(timed, key=lambda each: each.milliseconds) if timed else None

    def measure(self) -> Candidate:
        """All compile at once. Then they run in turn, so that nothing disturbs a timing."""
        waiting = [each for each in self.candidates if not each.outcome]
        show(f"tuning {self.name}: compiling {len(waiting)} candidates")
        pool = ThreadPoolExecutor(thread_count())
        try:
            for candidate, future in [(each, pool.submit(self.compile, each)) for each in waiting]:
                try:
                    candidate.kernel = future.result(self.how.timeout or None)
                except NotDoneInTime:
                    candidate.outcome, candidate.report = "timed out", f"it took longer than {self.how.timeout} s"
                except Exception as failure:
                    candidate.reject(failure)
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        vote = Vote()
        for n, candidate in enumerate(self.candidates):
            if candidate.kernel:
                self.try_out(n, candidate, vote)
            show(f"[{n + 1}/{len(self.candidates)}] {candidate}")
        for n, report in vote.losers().items():
            self.candidates[n].reject(AssertionError(report))
            show(f"[{n + 1}/{len(self.candidates)}] {self.candidates[n]}")
        best = self.best()
        if best is None:
            first = self.candidates[0]
            raise NoCandidate(f"no candidate of {self.name} is right; the first is {first}") from first.failure
        show(f"best: {best}")
        self.remember()
        return best

    def try_out(self, n: int, candidate: Candidate, vote: Vote) -> None:
        kernel, best = candidate.kernel, self.best()
        assert kernel
        compiled, inputs = kernel._compiled_for(kernel._place), self.inputs_for(kernel)
        try:
            if self.has_reference:
                check_with_reference(kernel, compiled, inputs, self.how)
            elif not self.how.skip_check:
                vote.cast(n, written_by(kernel, compiled, inputs), kernel)
            baseline = best.milliseconds * self.how.early_stop_factor if best and self.how.early_stop else None
            candidate.milliseconds = self.time(kernel, with_own_written(compiled, inputs), baseline)
            candidate.outcome = "timed"
        except Exception as failure:
            candidate.reject(failure)
            try:
                _native.synchronize(compiled.handle, 0)
            except RuntimeError:
                raise NoCandidate(f"a candidate has left the device unusable: {candidate}") from failure

    # Records.

    @functools.cached_property
    def problem(self) -> "_native._Problem | None":
        """None if nothing is remembered, as on the simulator, whose times say nothing."""
        uses_cache = is_cache_enabled() and not env.is_autotune_cache_disabled()
        if self.place.engine or not (uses_cache or self.tuner.records):
            return None

        def describe(value: object) -> str:
            return str(list(layout.shape)) if (layout := layout_of(value)) else repr(value)

        def program(each: Candidate) -> "_native.Program | None":
            options = {name: getattr(each.options, name) for name in ("out_idx", "pass_configs", "compile_flags")}
            try:
                func = each.func and each.func.with_options(**options).with_attr("global_symbol", self.name)
                return func.program_for(self.place.target) if func else None
            except Diagnostic:  # which compiling reports
                return None

        named = enumerate(self.given) if self.given else self.tuner.arguments.items()
        inputs = " ".join(f"{name}={describe(value)}" for name, value in named if self.given or layout_of(value))
        how = self.how
        check = f"{how.rtol},{how.atol},{how.max_mismatched_ratio}" if self.has_reference else not how.skip_check
        options = (f"backend={how.backend}", f"check={check}", f"supply={how.supply_type.name}")
        trials = tuple((program(c), tuple((k, repr(v)) for k, v in c.config.items())) for c in self.candidates)
        return os.fspath(self.tuner.records or ""), self.place.target, self.place.device, inputs, options, trials

    def remember(self) -> None:
        if self.problem:
            outcomes = tuple((each.outcome, each.milliseconds, each.report) for each in self.candidates)
            _native.record_trials(self.problem, outcomes)

    def remembered(self) -> Candidate | None:
        """Records cannot tell whether `ref_prog` has changed, so it checks their choice again."""
        trials = _native.recorded_trials(self.problem) if self.problem else ()
        if not trials or not all(trials) or not any(trial and trial[0] == "timed" for trial in trials):
            return None
        milliseconds, n = min((trial[1], n) for n, trial in enumerate(trials) if trial and trial[0] == "timed")
        best = dataclasses.replace(self.candidates[n], outcome="timed", milliseconds=milliseconds)
        best.kernel = kernel = self.compile(best)
        try:
            if self.has_reference:
                check_with_reference(kernel, kernel._compiled_for(kernel._place), self.inputs_for(kernel), self.how)
        except AssertionError:
            return None
        return best


class NoCandidate(Diagnostic):
    """A sweep has no result."""


class AutoTuner:
    """Tunes a function that takes a config as keywords and gives a `T.prim_func`.

    `records` names a file of tuning records to use instead of the cache.
    """

    def __init__(self, fn: Any, configs: Any, records: str | os.PathLike[str] | None = None) -> None:
        self.fn, self.configs, self.records = fn, configs() if callable(configs) else configs, records
        self.compile_args, self.profile_args = CompileArgs(), ProfileArgs()
        self.inputs: list[Any] | None = None
        self.arguments: Mapping[str, Any] = {}  # those of an eager kernel's call, which serve as its inputs

    @classmethod
    def from_kernel(cls, kernel: Any, configs: Any, records: str | os.PathLike[str] | None = None) -> "AutoTuner":
        tuner = cls(kernel, configs, records)
        tuner.configs = expanded(tuner.configs)
        refuse_unknown_keys(inspect.signature(kernel), tuner.configs)
        return tuner

    def set_compile_args(self, *options: Any, **named: Any) -> "AutoTuner":
        """Takes the fields of CompileArgs."""
        self.compile_args = CompileArgs(*options, **named)
        return self

    def set_profile_args(self, *options: Any, **named: Any) -> "AutoTuner":
        """Takes the fields of ProfileArgs, and keeps the inputs of an enclosing `set_autotune_inputs`."""
        self.profile_args, self.inputs = ProfileArgs(*options, **named), get_autotune_inputs()
        return self

    def run(self, warmup: int | None = None, rep: int | None = None, timeout: float | None = None, **more: Any) -> Any:
        """Gives an AutotuneResult. TileLang's options for sharing out the work change nothing."""
        sharing = ("use_pipeline", "enable_grouped_compile", "group_compile_size", "benchmark_devices")
        changes = {"warmup": warmup, "rep": rep, "timeout": timeout} | more
        changes = {k: v for k, v in changes.items() if v is not None and k not in (*sharing, "benchmark_multi_gpu")}
        self.profile_args = dataclasses.replace(self.profile_args, **changes)
        return Sweep(self).run()

    __call__ = run


def refuse_unknown_keys(signature: inspect.Signature, configs: Sequence[Config]) -> None:
    unknown = {name for config in configs for name in without_options(config)} - signature.parameters.keys()
    if unknown and not any(each.kind == each.VAR_KEYWORD for each in signature.parameters.values()):
        raise UsageError(f"a config has the key '{min(unknown)}', but the function has no such parameter")
