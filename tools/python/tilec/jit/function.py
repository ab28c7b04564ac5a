"""The `jit` decorator, for factories of kernels (lazy) and for functions that are kernels themselves (eager)."""

import functools
import inspect
import os
import threading
from collections.abc import Callable, Hashable, Iterable, Mapping
from types import MethodType
from typing import Any, NamedTuple

from .._calls import Call, Callee, Compiled, Plan, Size, Slot
from .._errors import UsageError, issuing_warnings
from .._files import write_text
from .._source import Source
from .._targets import Place, target_name
from .._tensors import Layout, layout_of, library_of
from .._tracing import FIRST_TARGET, PrimFunc, is_eager, trace
from .kernel import Flags, JITKernel, OutIdx, par_compile
from .keys import key_of

# For each tensor by name, which of its sizes and which of its strides a kernel was built for.
Pattern = tuple[tuple[str, tuple[int, ...], tuple[int, ...]], ...]


class Bound(NamedTuple):
    """The arguments of a call, by name."""

    slots: dict[str, Slot]
    values: dict[str, object]  # all but the tensors, with the defaults
    tensors: dict[str, Layout]

    @property
    def device(self) -> tuple[int, int] | None:
        return next((layout.device for layout in self.tensors.values()), None)


class JITFunc:
    """The decorated function. A call gives its PrimFunc."""

    def __init__(self, function: Callable[..., object]) -> None:
        functools.update_wrapper(self, function)
        self.orig_func, self.signature = function, inspect.signature(function)
        self.mode = "eager" if is_eager(function) else "lazy"
        self.source = Source(function) if self.mode == "eager" else None
        parameters = self.signature.parameters.values()
        self._positional = [each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]
        self._keywords = {each.name for each in parameters}
        self._takes_any_keyword = any(each.kind == each.VAR_KEYWORD for each in parameters)
        self._defaults = {each.name: each.default for each in parameters if each.default is not each.empty}

    def __getattr__(self, name: str) -> Any:
        if name not in ("__closure__", "__code__", "__globals__"):
            raise AttributeError(f"a JITFunc has no attribute '{name}'")
        return getattr(self.orig_func, name)

    def __call__(self, /, *args: Any, **kwargs: Any) -> PrimFunc:
        if self.mode == "eager":
            return self.trace(self.bind(args, kwargs))
        func = self.orig_func(*args, **kwargs)
        if not isinstance(func, PrimFunc):
            raise TypeError(
                f"{self.orig_func.__name__}() must return a T.prim_func or have a `with T.Kernel` of its own, "
                f"but it returned {type(func).__name__}"
            )
        return func

    def takes(self, keyword: str) -> bool:
        """Whether an eager kernel has such a parameter, or may have such a `T.const`, whose name is in a string."""
        if keyword in self._keywords or self._takes_any_keyword:
            return True
        texts = (each for each in self.orig_func.__code__.co_consts if isinstance(each, str))
        return any(keyword in text.replace(",", " ").split() for text in texts)

    def bind(self, args: tuple[object, ...], kwargs: Mapping[str, object]) -> Bound:
        """For an eager kernel. Other keywords than its parameters give the sizes of `T.const`."""
        name = self.orig_func.__name__
        if len(args) > len(self._positional):
            raise TypeError(f"{name}() takes {len(self._positional)} positional arguments, not {len(args)}")
        given = dict(zip(self._positional, args, strict=False))
        slots: dict[str, Slot] = {parameter: n for n, parameter in enumerate(given)}
        for keyword in kwargs:
            if slots.setdefault(keyword, keyword) != keyword:
                raise TypeError(f"{name}() got multiple values for argument '{keyword}'")
        given |= kwargs
        given |= {key: value for key, value in self._defaults.items() if key not in given}
        tensors = {key: layout for n, (key, value) in enumerate(given.items()) if (layout := layout_of(value, n))}
        return Bound(slots, {key: value for key, value in given.items() if key not in tensors}, tensors)

    def trace(self, bound: Bound, target: str = FIRST_TARGET) -> PrimFunc:
        assert self.source
        return trace(self.source, bound.values, {name: layout[:3] for name, layout in bound.tensors.items()}, target)


class Variants:
    """The kernels of an eager function. One serves all calls that differ only in what it takes at run time."""

    def __init__(self) -> None:
        self._by_form: dict[tuple[frozenset[str], Pattern], dict[Hashable, JITKernel]] = {}

    def find(self, bound: Bound) -> JITKernel | None:
        found = (kernels.get(self._key(bound, *form)) for form, kernels in list(self._by_form.items()))
        return next(filter(None, found), None)

    def add(self, bound: Bound, kernel: JITKernel, compiled: Compiled) -> None:
        def fixed(sizes: tuple[Size, ...]) -> tuple[int, ...]:
            return tuple(axis for axis, size in enumerate(sizes) if isinstance(size, int))

        scalars = frozenset(each.name for each in compiled.parameters if each.shape is None)
        pattern = tuple((each.name, fixed(each.shape or ()), fixed(each.strides)) for each in compiled.parameters)
        self._by_form.setdefault((scalars, pattern), {})[self._key(bound, scalars, pattern)] = kernel

    @staticmethod
    def _key(bound: Bound, scalars: frozenset[str], pattern: Pattern) -> Hashable:
        tensors: dict[str, Hashable] = {name: layout[:3] for name, layout in bound.tensors.items()}
        for name, sizes, steps in pattern:
            if layout := bound.tensors.get(name):
                shape = [size if axis in sizes else None for axis, size in enumerate(layout.shape)]
                strides = [step if axis in steps else None for axis, step in enumerate(layout.strides)]
                tensors[name] = (layout.dtype, *shape, *strides)
        values = ((name, value is None if name in scalars else key_of(value)) for name, value in bound.values.items())
        return frozenset(tensors.items()), frozenset(values)


class JITImpl(Callee):
    """A function under `jit`. A call of a lazy one gives the compiled kernel, and a call of an eager one runs it."""

    __test__ = False  # pytest would take one called test_* for a test

    def __init__(
        self,
        function: Callable[..., object],
        out_idx: OutIdx = None,
        target: object = None,
        target_host: object = None,
        execution_backend: str | None = None,
        verbose: bool | None = None,
        pass_configs: Mapping[Any, object] | None = None,
        debug_root_path: str | None = None,
        compile_flags: Flags = None,
    ) -> None:
        functools.update_wrapper(self, function, updated=())
        super().__init__()
        self.func = JITFunc(function)
        self.signature, self.mode = self.func.signature, self.func.mode
        self._gives_kernels = self.mode == "lazy"
        self.out_idx, self.target, self.target_host = out_idx, target, target_host
        self.execution_backend, self.verbose, self.debug_root_path = execution_backend, verbose, debug_root_path
        self.pass_configs, self.compile_flags = pass_configs, compile_flags
        self._kernel_cache: dict[Hashable, JITKernel] = {}
        self._variants = Variants()
        self._lock = threading.RLock()

    def __get__(self, owner: object, kind: type | None = None) -> Any:
        is_method = next(iter(self.signature.parameters), None) in ("self", "cls")
        return MethodType(self, owner) if is_method and owner is not None else self

    def __reduce__(self) -> str:
        return str(vars(self)["__qualname__"])

    def __repr__(self) -> str:
        return f"<{self.mode} jit function {self.__reduce__()}>"

    @property
    def func_source(self) -> str:
        return inspect.getsource(self.func.orig_func)

    def get_tir(self, /, *args: Any, **kwargs: Any) -> PrimFunc:
        """The traced kernel for these arguments. For an eager one, `T.const` sizes by keyword may replace tensors."""
        return self.func(*args, **kwargs)

    def compile(self, /, *args: Any, **kwargs: Any) -> JITKernel:
        """Compiles anew, and runs nothing."""
        if self.mode == "lazy":
            return self._compile(self.func(*args, **kwargs))
        return self._compile_eager(self.func.bind(args, kwargs))

    def par_compile(
        self,
        configs: Iterable[Mapping[str, Any] | tuple[Any, ...]],
        num_workers: int | None = None,
        ignore_error: bool = False,
    ) -> list[Any]:
        """Compiles a kernel for each dict of keywords or tuple of arguments, in parallel threads."""
        funcs = [self.get_tir(**config) if isinstance(config, Mapping) else self.get_tir(*config) for config in configs]
        return par_compile(funcs, **self._options(), num_workers=num_workers, ignore_error=ignore_error)

    def get_kernel_source(self, /, *args: Any, **kwargs: Any) -> str:
        return self.compile(*args, **kwargs).get_kernel_source()

    def _options(self) -> dict[str, Any]:
        if self.mode == "eager" and self.out_idx is not None:
            raise UsageError("out_idx is only supported in lazy mode; an eager kernel returns tensors made by T.empty")
        names = ("out_idx", "execution_backend", "target", "target_host", "verbose", "pass_configs", "compile_flags")
        return {name: getattr(self, name) for name in names}

    def _compile(self, func: PrimFunc, device: tuple[int, int] | None = None) -> JITKernel:
        kernel = JITKernel(func, **self._options(), device=device)
        if self.debug_root_path:
            name = self.func.orig_func.__name__
            write_text(os.path.join(self.debug_root_path, f"tilelang_jit_kernel_{name}.c"), kernel.kernel_source)
            write_text(os.path.join(self.debug_root_path, f"tilelang_jit_program_{name}.py"), func.script())
        return kernel

    def _compile_eager(self, bound: Bound) -> JITKernel:
        with issuing_warnings() as warnings:  # and no error, because TileLang takes any keyword
            unknown = (name for name in bound.slots if not self.func.takes(name))
            warnings += (f"{self.func.orig_func.__name__}() has no parameter or T.const '{name}'" for name in unknown)
        place = Place.choose(target_name(self.target), bound.device)
        return self._compile(self.func.trace(bound, place.target), bound.device)

    def _kernel_for(self, args: tuple[object, ...], kwargs: Mapping[str, object]) -> JITKernel:
        """Of a lazy function."""
        bound = self.signature.bind(*args, **kwargs)
        bound.apply_defaults()
        key = key_of(tuple(bound.arguments.values()))
        if key not in self._kernel_cache:
            self._kernel_cache.setdefault(key, self.compile(*args, **kwargs))
        return self._kernel_cache[key]

    def _prepare(self, args: tuple[object, ...], kwargs: dict[str, Any]) -> Call:
        bound = self.func.bind(args, kwargs)
        with self._lock:
            kernel = self._variants.find(bound)
            if kernel is None:
                kernel = self._compile_eager(bound)
                self._variants.add(bound, kernel, kernel._compiled_on(bound.device))
        compiled = kernel._compiled_on(bound.device)
        for n, each in enumerate(compiled.parameters):
            if n not in compiled.outputs and each.name not in bound.slots and each.name not in self.func._defaults:
                raise TypeError(f"{compiled.name}() is missing the argument '{each.name}'")
        return Call(compiled, args, kwargs, bound.slots, self.func._defaults, list)

    def _plan(self, args: tuple[object, ...], kwargs: dict[str, Any]) -> Plan:
        if self.mode == "eager":
            return super()._plan(args, kwargs)
        kernel = self._kernel_for(args, kwargs)
        # A factory may read a tensor's elements, which no key holds.
        has_tensor = any(library_of(type(each)) for each in (*args, *kwargs.values()))
        return Plan(lambda _args, _kwargs: kernel, None if has_tensor else frozenset())


def jit(
    func: Callable[..., object] | None = None,
    *,
    out_idx: OutIdx = None,
    target: object = None,
    target_host: object = None,
    execution_backend: str | None = None,
    verbose: bool | None = None,
    pass_configs: Mapping[Any, object] | None = None,
    debug_root_path: str | None = None,
    compile_flags: Flags = None,
) -> Any:
    """Compiles a function's kernel on the first call with each set of compile-time values."""
    options = (out_idx, target, target_host, execution_backend, verbose, pass_configs, debug_root_path, compile_flags)
    return (lambda function: JITImpl(function, *options)) if func is None else JITImpl(func, *options)


lazy_jit = jit
