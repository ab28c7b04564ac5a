"""Calling a kernel. What follows from the arguments' layouts is worked out once, as a plan for the extension."""

import contextlib
import importlib
import itertools
import sys
import weakref
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

from . import _native
from ._errors import ArgumentCountError, Fault
from ._native import dispatch
from ._targets import CPU, METAL
from ._tensors import NUMPY, PYTORCH, Layout, Library, layout_of, library_of

Slot = int | str  # an argument's position or keyword
Size = int | str | None  # a constant, a label for a run-time variable, or any other expression
Gather = Callable[[Sequence[object]], object]


class Parameter(NamedTuple):
    name: str
    dtype: str
    shape: tuple[Size, ...] | None  # None for a scalar
    strides: tuple[Size, ...]  # none if it is dense
    is_written: bool
    sizes_a_tensor: bool


class Compiled:
    """A kernel for one device."""

    def __init__(
        self, handle: "_native.Kernel", name: str, is_interpreted: bool, packed: Mapping[str, str] | None = None
    ) -> None:
        """`packed` has the declared dtypes of the tensors that the kernel takes as bytes."""
        self.handle, self.name, self.is_interpreted = handle, name, is_interpreted
        parameters, self.outputs, self.device = _native.describe(handle)
        self.parameters = [Parameter(*fields) for fields in parameters]
        self._holds_float4 = [(packed or {}).get(self.parameters[n].name) == "float4_e2m1fn" for n in self.outputs]

    def output_layouts(self, arguments: tuple[object, ...], library: Library) -> list[Layout]:
        """`arguments` has one for each parameter, and None for an output."""
        layouts = [Layout(*fields) for fields in _native.layouts_at(self.handle, arguments, self.outputs)]
        return [
            layout._replace(dtype=library.float4_pairs()) if holds_float4 else layout
            for layout, holds_float4 in zip(layouts, self._holds_float4, strict=True)
        ]


class Plan(NamedTuple):
    """What native/plan.cpp does for arguments with one key."""

    call: Callable[[tuple[object, ...], dict[str, Any]], object]  # does it all if there is no kernel, or if watched
    open: frozenset[Slot] | None  # the numbers that may change; None if the plan serves once
    kernel: "_native.Kernel | None" = None
    sources: tuple[int, ...] = ()  # for each parameter, its place among the arguments, defaults and outputs
    defaults: tuple[object, ...] = ()
    makers: tuple[Callable[[], object], ...] = ()
    current_stream: Callable[[], int] = int
    watchers: tuple[Callable[[], object], ...] = ()
    written: tuple[int, ...] = ()  # the parameters that are PyTorch tensors of the caller's
    bump_versions: Callable[[Sequence[object]], None] | None = None
    gather: Gather = tuple


def slots_of(args: Sequence[object], kwargs: Mapping[str, object]) -> list[Slot]:
    return [*range(len(args)), *kwargs]


def slots_by_name(names: Sequence[str], args: Sequence[object], keywords: Collection[str]) -> dict[str, Slot]:
    """For a call that must give each of these parameters."""
    for name in keywords:
        if name not in names[len(args) :]:
            problem = "got two values for" if name in names else "has no parameter"
            raise TypeError(f"the kernel {problem} '{name}'; it takes {', '.join(names)}")
    if (count := len(args) + len(keywords)) != len(names):
        listed = ", ".join(f"'{name}'" for name in names)
        raise ArgumentCountError(f"the kernel takes {len(names)} arguments ({listed}), not {count}")
    return {**{name: n for n, name in enumerate(names[: len(args)])}, **{name: name for name in keywords}}


def _pytorch() -> Any:
    return importlib.import_module("tilec._pytorch") if "torch" in sys.modules else None


class Call:
    """A call of a kernel, for any arguments with the same layouts as these."""

    def __init__(
        self,
        kernel: Compiled,
        args: tuple[object, ...],
        kwargs: dict[str, Any],
        slots: Mapping[str, Slot],
        defaults: Mapping[str, object],
        gather: Gather,
        allocates: bool = True,
    ) -> None:
        """`slots` and `defaults` say, by name, what each parameter is given."""
        self.kernel, self.gather, self.outputs = kernel, gather, kernel.outputs if allocates else ()
        inputs = {n: each for n, each in enumerate(kernel.parameters) if n not in self.outputs}
        missing = [each.name for each in inputs.values() if each.name not in slots]
        self.defaults = tuple(defaults[name] for name in missing)
        order = slots_of(args, kwargs)
        places = {name: order.index(slot) for name, slot in slots.items()}
        places |= {name: len(order) + n for n, name in enumerate(missing)}
        self.sources = tuple(
            places[each.name] if n in inputs else len(order) + len(missing) + self.outputs.index(n)
            for n, each in enumerate(kernel.parameters)
        )
        self.takes_stream = "stream" in kwargs and "stream" not in slots.values()
        self.open = frozenset(
            [slots[each.name] for each in inputs.values() if each.name in slots and not each.sizes_a_tensor]
            + ["stream"] * self.takes_stream
        )

    @classmethod
    def by_parameters(
        cls, kernel: Compiled, args: tuple[object, ...], kwargs: dict[str, Any], gather: Gather, allocates: bool = True
    ) -> "Call":
        """For arguments that are the kernel's own parameters, by position or by name."""
        names = [each.name for n, each in enumerate(kernel.parameters) if not (allocates and n in kernel.outputs)]
        keywords = [name for name in kwargs if name != "stream" or name in names[len(args) :]]
        slots = slots_by_name(names, args, keywords)
        return cls(kernel, args, kwargs, slots, {}, gather, allocates)

    def arrange(self, args: Sequence[object], kwargs: Mapping[str, object], outputs: Sequence[object] = ()) -> Any:
        """A tuple with the argument of each parameter. Outputs that are not given are None."""
        values = (*args, *kwargs.values(), *self.defaults, *(outputs or [None] * len(self.outputs)))
        return tuple(values[source] for source in self.sources)

    def plan(self, args: tuple[object, ...], kwargs: dict[str, Any]) -> Plan:
        kernel, arguments = self.kernel, self.arrange(args, kwargs)
        libraries = [library_of(type(each)) for each in arguments]
        like = next((each for each, library in zip(arguments, libraries, strict=True) if library), None)
        first = layout_of(like)
        # The interpreter's outputs lie where the inputs do.
        self.device = first.device if first and kernel.is_interpreted else kernel.device
        library = library_of(type(like)) or self._library_without_tensors()
        described = kernel.output_layouts(arguments, library)[: len(self.outputs)]
        layouts = [layout._replace(device=self.device) for layout in described]
        self.makers = tuple(library.allocator(layout, like) for layout in layouts)

        pytorch, used, is_on_gpu = _pytorch(), {library, *libraries} - {None}, self.device[0] != CPU
        self.is_on_torch_gpu = is_on_gpu and library is PYTORCH and self.device[0] != METAL
        self.current_stream = pytorch.stream_getter(self.device) if is_on_gpu and PYTORCH in used else int
        self.needs_wait = is_on_gpu and used != {PYTORCH}
        torch_tensors = [n for n, each in enumerate(libraries) if each is PYTORCH]
        self.written = tuple(n for n in torch_tensors if kernel.parameters[n].is_written)
        # Without a tensor, the device is PyTorch's current one, which no key holds.
        opened = None if like is None and is_on_gpu else self.open
        if self.needs_wait or self.takes_stream or kernel.is_interpreted:
            return Plan(self.run, opened)

        plan = Plan(self.run, opened, kernel.handle, self.sources, self.defaults, self.makers, self.current_stream)
        if pytorch:
            watchers = pytorch.watchers(self.device, [arguments[n] for n in torch_tensors])
            plan = plan._replace(watchers=watchers, written=self.written, bump_versions=pytorch.bump_versions)
        if library is PYTORCH:
            plan = plan._replace(makers=tuple(map(pytorch.quick_allocator, layouts, self.makers)))
        return plan._replace(gather=self.gather)

    def _library_without_tensors(self) -> Library:
        """TileLang's kernels give PyTorch's tensors, and loaded ones on the CPU give NumPy's."""
        pytorch = _pytorch()
        if self.device[0] == CPU:
            return PYTORCH if pytorch and self.gather is list else NUMPY
        return PYTORCH if self.outputs or (pytorch and pytorch.torch.cuda.is_initialized()) else NUMPY

    def run(self, args: tuple[object, ...], kwargs: dict[str, Any]) -> object:
        """The general way, for all that the extension leaves out."""
        kernel, pytorch = self.kernel, _pytorch()
        if not pytorch:
            return self._gathered(self._launch(args, kwargs))
        pytorch.refuse_tracing()
        arguments = self.arrange(args, kwargs)
        tracked = pytorch.needing_gradients(arguments)
        for n in self.written if tracked else ():
            pytorch.refuse_write_to_leaf(arguments[n], kernel.parameters[n].name)
        written = [arguments[n] for n in self.written]
        try:
            with pytorch.profiled(kernel.name):
                outputs = self._launch(args, kwargs)
        except Fault:
            pytorch.bump_versions(written)
            raise
        pytorch.bump_versions(written)
        if tracked:
            pytorch.mark_without_gradient(kernel.name, [*outputs, *written], tracked)
        return self._gathered(outputs)

    def _launch(self, args: tuple[object, ...], kwargs: dict[str, Any]) -> list[object]:
        given = kwargs["stream"] if self.takes_stream else None
        stream = self.current_stream() if given is None else getattr(given, "cuda_stream", given)
        outputs: list[object] = []
        is_aside = given is not None and self.is_on_torch_gpu and self.makers
        with _pytorch().allocating_for(stream, self.device[1], outputs) if is_aside else contextlib.nullcontext():
            outputs += [make() for make in self.makers]
        if self.needs_wait:  # other libraries hand their tensors over on the default stream
            _native.synchronize(self.kernel.handle, 0)
        launch = _native.simulate if self.kernel.is_interpreted else _native.launch
        launch(self.kernel.handle, self.arrange(args, kwargs, outputs), stream)
        if self.needs_wait:
            _native.synchronize(self.kernel.handle, stream)
        return outputs

    def _gathered(self, outputs: list[object]) -> object:
        return outputs[0] if len(outputs) == 1 else self.gather(outputs) if outputs else None


class Callee:
    """Something that is called like a kernel, and remembers a plan for each kind of call."""

    _gives_kernels = False

    def __init__(self) -> None:
        self._token = str(next(_tokens))
        CALLEES[self._token] = self
        self._plans: dict[bytes, object] = {}
        self._open: frozenset[Slot] = frozenset()

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if "torch._dynamo" in sys.modules and sys.modules["torch"].compiler.is_dynamo_compiling():
            from ._dynamo import call_in_graph

            return call_in_graph(self, args, kwargs)
        return dispatch(self, self._plans, self._open, args, kwargs)

    def _prepare(self, args: tuple[object, ...], kwargs: dict[str, Any]) -> Call:
        """Finds the kernel for these arguments."""
        raise NotImplementedError

    def _plan(self, args: tuple[object, ...], kwargs: dict[str, Any]) -> Plan:
        call = self._prepare(args, kwargs)
        self._open = self._open.difference(slots_of(args, kwargs)) | call.open
        return call.plan(args, kwargs)


# Dynamo can guard a string and pass it on as a constant, but not an object.
CALLEES: weakref.WeakValueDictionary[str, Callee] = weakref.WeakValueDictionary()
_tokens = itertools.count()
