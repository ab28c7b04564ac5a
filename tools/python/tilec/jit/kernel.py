"""Compiling a traced kernel, and the object that results."""

import contextlib
import functools
import importlib
import threading
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from .. import _native
from .._calls import Call, Callee, Compiled, Plan, slots_by_name
from .._errors import CompileWarning, Unavailable, UsageError, in_python_terms, issuing_warnings
from .._files import write_text
from .._targets import CPU, Place, target_name
from .._tensors import PYTORCH, Layout, Phantom, layout_of, library_of
from .._tracing import PrimFunc
from .._values import Var
from ..utils.device import get_available_cpu_count
from .debugging import FINDINGS, Explanation, Finding, Profile, Report
from .params import KernelParam, SizeSource, params_of, size_sources

OutIdx = int | Sequence[int] | None
Flags = str | Sequence[str] | None
Result = TypeVar("Result")

# TileLang's ways to launch a kernel. Tilec has one, which stands for them all.
EXECUTION_BACKENDS = (None, "auto", "tvm_ffi", "dlpack", "cython", "ctypes", "nvrtc", "torch")


def _run(step: Callable[..., Result], func: PrimFunc, place: Place) -> Result:
    with issuing_warnings() as texts:
        return step(func.program_for(place.target), place.options(), texts)


def _require_prim_func(func: object) -> PrimFunc:
    if not isinstance(func, PrimFunc):
        raise TypeError(f"expected a PrimFunc, such as T.prim_func gives, but got {type(func).__name__}")
    return func


class JITKernel(Callee):
    """A compiled kernel. A call takes the parameters that are not outputs, and gives one output, a list or None.

    With the target "auto" it runs where its tensors are. Many threads may call it. It must outlive any CUDA graph that
    captured it.
    """

    latency: float | None = None
    config: dict[str, Any] | None = None
    ref_latency: float | None = None

    def __init__(
        self,
        func: PrimFunc,
        out_idx: OutIdx = None,
        execution_backend: str | None = None,
        target: object = None,
        target_host: object = None,
        verbose: bool | None = None,
        pass_configs: Mapping[Any, object] | None = None,
        compile_flags: Flags = None,
        *,
        device: tuple[int, int] | None = None,
    ) -> None:
        """It is compiled at once for `device`, a DLPack device, or else for the GPU if there is one."""
        super().__init__()
        if execution_backend not in EXECUTION_BACKENDS:
            raise UsageError(f"Tilec has no execution backend {execution_backend!r}; leave the option out")
        options = {"out_idx": out_idx, "pass_configs": pass_configs, "compile_flags": compile_flags}
        is_changed = any(option is not None for option in options.values())
        self.prim_func = _require_prim_func(func).with_options(**options) if is_changed else _require_prim_func(func)
        self._target = target_name(target)
        self._place = Place.choose(self._target, device)
        self._compiled: dict[Place, Compiled] = {}
        self._lock = threading.RLock()
        self.target, self.target_host, self.verbose = self._place.target, target_host, bool(verbose)
        usual_backend = "torch" if self.target == "metal" else "tvm_ffi"
        self.execution_backend = usual_backend if execution_backend in (None, "auto") else execution_backend
        self.__name__ = func.__name__
        # Without the device or its toolchain the kernel has still been checked, and its source can be read.
        with contextlib.suppress(Unavailable):
            self._compiled_for(self._place)

    def _compiled_for(self, place: Place) -> Compiled:
        with self._lock:
            if place not in self._compiled:
                packed = {name: dtype for name, dtype in self.prim_func.packed if dtype != "handle"}
                handle = _native.with_packed(_run(_native.compile_kernel, self.prim_func, place), tuple(packed))
                self._compiled[place] = Compiled(handle, self.__name__, place.engine != 0, packed)
            return self._compiled[place]

    def _compiled_on(self, device: tuple[int, int] | None) -> Compiled:
        return self._compiled_for(Place.choose(self._target, device))

    def _prepare(self, args: tuple[object, ...], kwargs: dict[str, Any]) -> Call:
        first = next(filter(None, map(layout_of, (*args, *kwargs.values()))), None)
        return Call.by_parameters(self._compiled_on(first.device if first else None), args, kwargs, list)

    def _plan(self, args: tuple[object, ...], kwargs: dict[str, Any]) -> Plan:
        pointers = {name for name, dtype in self.prim_func.packed if dtype == "handle"}
        names = [var.name for n, var in enumerate(self.prim_func.params) if n not in self.out_idx] if pointers else []
        given = {**dict(zip(names, args, strict=False)), **kwargs}
        addresses = {name: given[name] for name in pointers if type(given.get(name)) is int}
        if not addresses:
            return super()._plan(args, kwargs)
        slots_by_name(names, args, kwargs.keys() - {"stream"})
        return Plan(lambda *_: self(**given | self._tensors_at(addresses, given)), None)

    def _tensors_at(self, addresses: Mapping[str, Any], given: Mapping[str, object]) -> dict[str, object]:
        """What `T.make_tensor` says lies at each address that is given for a `T.ptr`."""
        compiled = self._compiled_for(self._place)
        names = [each.name for each in compiled.parameters]
        others = tuple(None if name in addresses else given.get(name) for name in names)
        layouts = _native.layouts_at(compiled.handle, others, tuple(map(names.index, addresses)))
        return {
            name: Phantom(Layout(*fields), addresses[name]) for name, fields in zip(addresses, layouts, strict=True)
        }

    def __reduce__(self) -> tuple[object, ...]:
        func = PrimFunc(self.prim_func.program_for(self._place.target), packed=self.prim_func.packed)
        tuning = {name: getattr(self, name) for name in ("latency", "config", "ref_latency")}
        return JITKernel, (func, None, self.execution_backend, self._target), tuning

    def __repr__(self) -> str:
        return f"<JITKernel {self.__name__} for {self.target}>"

    @functools.cached_property
    def params(self) -> list[KernelParam]:
        return params_of(self.prim_func)

    @functools.cached_property
    def out_idx(self) -> list[int]:
        """The positions of the outputs, counted from the start."""
        return [int(position) % len(self.params) for position in self.prim_func.attrs.get("tilelang_out_idx", ())]

    @property
    def pass_configs(self) -> dict[str, Any]:
        return dict(self.prim_func.attrs.get("tilelang_pass_configs", {}))

    @property
    def compile_flags(self) -> list[str] | None:
        return list(self.prim_func.attrs.get("tilelang_compile_flags", ())) or None

    @property
    def dynamic_symbolic_map(self) -> dict[Var, SizeSource] | None:
        """Where a caller finds each run-time size. As in TileLang, it is None if the kernel makes its own outputs."""
        return None if self.out_idx else size_sources(self.prim_func)

    @property
    def adapter(self) -> "JITKernel":
        """TileLang's kernel wraps these objects, whose members this one has itself."""
        return self

    torch_function = artifact = adapter

    def get_exportable_executable(self) -> "Executable":
        return Executable(self)

    @functools.cached_property
    def kernel_source(self) -> str:
        return _run(_native.source_of, self.prim_func, self._place)

    @functools.cached_property
    def host_source(self) -> str:
        """The lowered program as script. Its entry function is what a call does on the host."""
        return _native.script(_run(_native.lower_program, self.prim_func, self._place))

    def get_kernel_source(self, kernel_only: bool = True) -> str:
        """CUDA, HIP, MSL or LLVM IR."""
        return self.kernel_source

    def get_host_source(self) -> str:
        return self.host_source

    def show_source(self, which: str = "kernel") -> None:
        if which not in ("kernel", "host", "both"):
            raise ValueError(f"which is 'kernel', 'host' or 'both', not {which!r}")
        print(*(getattr(self, f"{part}_source") for part in ("kernel", "host") if which in (part, "both")), sep="\n")

    def export_sources(self, kernel_path: str | None = None, host_path: str | None = None) -> None:
        if kernel_path is None and host_path is None:
            raise ValueError("give kernel_path, host_path or both")
        if kernel_path is not None:
            write_text(kernel_path, self.kernel_source)
        if host_path is not None:
            write_text(host_path, self.host_source)

    def _ptx(self) -> str:
        if not self.target.startswith("cuda"):
            raise UsageError(f"a kernel for {self.target} has no PTX")
        return _run(_native.assembly_of, self.prim_func, self._place)

    def show_ptx(self) -> None:
        print(self._ptx())

    def export_ptx(self, path: str) -> None:
        write_text(path, self._ptx())

    def _debug(self, step: Callable[..., Result], args: tuple[object, ...], kwargs: Mapping[str, object]) -> Result:
        names = [var.name for n, var in enumerate(self.prim_func.params) if n not in self.out_idx]
        given = tuple(slots_by_name(names, args, kwargs)) if args or kwargs else ()
        values, stream, place = (*args, *kwargs.values()), 0, self._place
        for value in values:
            if layout := layout_of(value):
                place = Place.choose(self._target, layout.device)
                if layout.device[0] != CPU and library_of(type(value)) is PYTORCH:
                    stream = importlib.import_module("tilec._pytorch").stream_getter(layout.device)()
                break
        return step(self.prim_func.program_for(place.target), place.options(), given, values, stream)

    def bisect(self, /, *args: object, **kwargs: object) -> Finding:
        """Runs the program after each pass on copies of a call's arguments, or on random ones, and names a bad pass."""
        kind, blamed, text = self._debug(_native.bisect, args, kwargs)
        return Finding(FINDINGS[kind], blamed or None, in_python_terms(text.rstrip()))

    def explain(self, /, *args: object, **kwargs: object) -> Explanation:
        """What costs most, and what became of each line. A call's arguments give the run-time sizes."""
        return Explanation(*self._debug(_native.explain, args, kwargs))

    def profile(self, /, *args: object, **kwargs: object) -> Profile:
        """Times the kernel, and each step of its warps, on copies of a call's arguments or on random ones."""
        text, timeline, html = self._debug(_native.profile, args, kwargs)
        return Profile(html, text, timeline)

    def report(self) -> Report:
        """What each pass did. It shows as a page in a notebook."""
        return Report(*self._debug(_native.report, (), {}))

    def get_profiler(self, tensor_supply_type: object = None) -> Any:
        profiler = importlib.import_module("tilec.profiler")
        return profiler.Profiler(self, tensor_supply_type or profiler.TensorSupplyType.Auto)

    def run_once(self, func: Callable[..., object] | None = None) -> Any:
        return self.get_profiler().run_once(func)

    def update_tuner_result(self, latency: float, config: dict[str, Any], ref_latency: float | None) -> "JITKernel":
        self.latency, self.config, self.ref_latency = latency, config, ref_latency
        return self

    def get_tuner_result(self) -> dict[str, Any]:
        if self.latency is None:
            raise ValueError("the kernel has not been tuned")
        return {"latency": self.latency, "config": self.config, "ref_latency": self.ref_latency}


class Executable:
    """A kernel as a module whose functions are found by name. It has the one."""

    def __init__(self, kernel: JITKernel) -> None:
        self._kernel = kernel

    def jit(self) -> "Executable":
        return self

    def get_function(self, name: str, query_imports: bool = False) -> JITKernel:
        if name != self._kernel.__name__:
            raise AttributeError(f"the module has no function {name!r}, but {self._kernel.__name__!r}")
        return self._kernel


def compile(
    func: PrimFunc,
    out_idx: OutIdx = None,
    execution_backend: str | None = None,
    target: object = None,
    target_host: object = None,
    verbose: bool | None = None,
    pass_configs: Mapping[Any, object] | None = None,
    compile_flags: Flags = None,
) -> JITKernel:
    """Compiles a `T.prim_func`. `out_idx` names the parameters that a call allocates and returns."""
    return JITKernel(func, out_idx, execution_backend, target, target_host, verbose, pass_configs, compile_flags)


def par_compile(
    funcs: Iterable[PrimFunc],
    out_idx: OutIdx = None,
    execution_backend: str | None = None,
    target: object = None,
    target_host: object = None,
    verbose: bool | None = None,
    pass_configs: Mapping[Any, object] | None = None,
    compile_flags: Flags = None,
    num_workers: int | None = None,
    ignore_error: bool = False,
) -> list[Any]:
    """Compiles in parallel threads. With `ignore_error`, a kernel that fails gives a warning and None."""
    from concurrent.futures import ThreadPoolExecutor  # which is slow to import

    options = (out_idx, execution_backend, target, target_host, verbose, pass_configs, compile_flags)
    device = Place.choose(target_name(target)).dlpack_device()  # the current one, which is each thread's own

    def attempt(func: PrimFunc) -> JITKernel | None:
        try:
            return JITKernel(func, *options, device=device)
        except Exception as failure:
            if not ignore_error:
                raise
            warnings.warn(f"a kernel was left out: {failure}", CompileWarning, stacklevel=1)
            return None

    with ThreadPoolExecutor(num_workers or get_available_cpu_count()) as pool:
        return list(pool.map(attempt, funcs))


class CompiledArtifact(NamedTuple):
    """Both modules are the one lowered program, which has the host's function and the device's."""

    host_mod: PrimFunc
    device_mod: PrimFunc
    params: list[KernelParam]
    kernel_source: str
    target: str


def lower(
    func_or_mod: Any,
    target: object = "auto",
    target_host: object = None,
    runtime_only: bool = False,
    enable_host_codegen: bool = False,
    enable_device_compile: bool = False,
) -> CompiledArtifact:
    """Lowers a kernel and generates its source, for which no device is needed."""
    if isinstance(func_or_mod, Mapping) and len(func_or_mod) == 1:  # an IRModule
        (func_or_mod,) = func_or_mod.values()
    if isinstance(func_or_mod, Mapping):  # an IRModule
        if len(func_or_mod) != 1:
            raise UsageError(f"lower takes a module of one kernel, not of {len(func_or_mod)}")
        (func_or_mod,) = func_or_mod.values()
    func, place = _require_prim_func(func_or_mod), Place.choose(target_name(target))
    lowered = PrimFunc(_run(_native.lower_program, func, place), packed=func.packed)
    if enable_device_compile:
        _run(_native.assembly_of, lowered, place)
    return CompiledArtifact(lowered, lowered, params_of(func), _run(_native.source_of, lowered, place), place.target)
