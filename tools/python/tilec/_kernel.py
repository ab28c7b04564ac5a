"""Loading a kernel and calling it. All that follows from the arguments' layouts is worked out once."""

import ctypes
import os
import weakref
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, TypeVar

from ._arguments import Packer, Value, read
from ._library import BAD_INPUT, DLTensor, Parameter, api, check, pass_on_warnings
from ._tensors import CPU, CUDA, DLPACK, NUMPY, PYTORCH, Layout, Library, library_of, refuse_tracing

Keys = tuple[Hashable, ...]
Path = str | os.PathLike[str]
Entry = TypeVar("Entry")

MOST_REMEMBERED = 1024


def remember(table: dict[Keys, Entry], keys: Keys, entry: Entry) -> Entry:
    if len(table) >= MOST_REMEMBERED:
        table.clear()
    table[keys] = entry
    return entry


def first_tensor(arguments: Sequence[object]) -> tuple[object, Library | None]:
    return next(((tensor, library) for tensor in arguments if (library := library_of(type(tensor)))), (None, None))


class Compiled:
    """The kernel that some arguments select."""

    def __init__(self, source: ctypes.c_void_p, arguments: Sequence[object]) -> None:
        keep: list[object] = []
        values, keys = read(arguments, keep)
        packer = Packer(arguments, keys, [f"argument {n + 1}" for n in range(len(arguments))])
        self.handle = ctypes.c_void_p()
        try:
            check(api.tilec_specialize(source, packer.pack(values), len(values), self.handle))
        finally:
            pass_on_warnings(source)
        self.parameters = [Parameter() for _ in range(api.tilec_parameter_count(self.handle))]
        for position, parameter in enumerate(self.parameters):
            check(api.tilec_parameter(self.handle, position, parameter))
        self.names = [f"'{parameter.name.decode()}'" for parameter in self.parameters]

    def output_layout(self, arguments: Sequence[object], position: int) -> Layout:
        """`arguments` has None for each output."""
        keep: list[object] = []
        values, keys = read(arguments, keep)
        packer = Packer(arguments, keys, self.names)
        extents = ctypes.c_int64 * max(self.parameters[position].rank, 1)
        tensor = DLTensor(shape=extents(), strides=extents())
        check(api.tilec_describe_output(self.handle, packer.pack(values), len(values), position, tensor))
        return Layout.of(tensor)


def require_count(names: Sequence[str], arguments: Sequence[object]) -> None:
    if len(names) != len(arguments):
        raise TypeError(f"the kernel takes {len(names)} arguments ({', '.join(names)}), not {len(arguments)}")


def written_tensors(parameters: Sequence[Parameter], arguments: Sequence[object]) -> list[int]:
    """The positions of the PyTorch tensors that the kernel writes."""
    pairs = enumerate(zip(parameters, arguments, strict=True))
    return [n for n, (parameter, given) in pairs if parameter.is_written and library_of(type(given)) is PYTORCH]


class Launch:
    """A launch on every parameter."""

    def __init__(self, kernel: Compiled, arguments: Sequence[object], keys: Keys) -> None:
        require_count(kernel.names, arguments)
        self._handle = kernel.handle
        self._packer = Packer(arguments, keys, kernel.names)
        device = next((layout.device for layout in self._packer.layouts if layout), (CPU, 0))
        libraries = {library_of(type(argument)) for argument in arguments} - {None}
        self._needs_wait = device[0] != CPU and libraries != {PYTORCH}
        self._current_stream = (PYTORCH if PYTORCH in libraries else NUMPY).stream_getter(device)
        self.written = written_tensors(kernel.parameters, arguments)

    def run(self, values: Sequence[Value], stream: int | None, written: Sequence[object]) -> None:
        """`written` has the PyTorch tensors of the caller's that the kernel writes."""
        if stream is None:
            stream = self._current_stream()
        if self._needs_wait:  # other libraries hand their tensors over on the default stream
            check(api.tilec_synchronize(self._handle, None))
        status = api.tilec_launch(self._handle, self._packer.pack(values), len(values), stream)
        if written and status != BAD_INPUT:
            PYTORCH.bump_versions(written)
        if status:
            check(status)
        if self._needs_wait:
            check(api.tilec_synchronize(self._handle, stream))


class Call:
    """A launch that makes its outputs. They have the same layouts each time, so only their addresses are read."""

    def __init__(self, kernel: Compiled, inputs: Sequence[object]) -> None:
        parameters = kernel.parameters
        require_count([name for name, each in zip(kernel.names, parameters, strict=True) if each.output < 0], inputs)
        positions = [position for position, parameter in enumerate(parameters) if parameter.output >= 0]
        arguments = list(inputs)
        for position in positions:
            arguments.insert(position, None)
        layouts = [kernel.output_layout(arguments, position) for position in positions]
        like, library = first_tensor(inputs)
        self._outputs = []
        for position, layout in zip(positions, layouts, strict=True):
            allocate = (library or (NUMPY if layout.device[0] == CPU else PYTORCH)).allocator(layout, like)
            arguments[position] = sample = allocate()
            address_of = (library_of(type(sample)) or DLPACK).address
            self._outputs.append((position, parameters[position].output, allocate, address_of))
        self._launch = Launch(kernel, arguments, read(arguments, [])[1])
        self._written = written_tensors([parameter for parameter in parameters if parameter.output < 0], inputs)
        on_torch_gpu = layouts and layouts[0].device[0] == CUDA and library in (None, PYTORCH)
        self._torch_gpu = layouts[0].device[1] if on_torch_gpu else None

    def run(self, inputs: Sequence[object], values: list[Value], keep: list[object], stream: int | None) -> Any:
        results: list[object] = [None] * len(self._outputs)
        if stream is None or self._torch_gpu is None:
            self._allocate(results, values, keep)
        else:
            with PYTORCH.allocating_for(stream, self._torch_gpu, results):
                self._allocate(results, values, keep)
        self._launch.run(values, stream, [inputs[n] for n in self._written] if self._written else ())
        return results[0] if len(results) == 1 else tuple(results) or None

    def _allocate(self, results: list[object], values: list[Value], keep: list[object]) -> None:
        for position, place, allocate, address_of in self._outputs:
            results[place] = output = allocate()
            values.insert(position, address_of(output, keep))


class Kernel:
    """A kernel from `load`. It compiles on the first call with each device and each set of `T.const` sizes.

    Work on PyTorch's CUDA tensors goes on its current stream, or on `stream`, a raw handle.
    Many threads may call one kernel. It must outlive any CUDA graph that captured it.
    """

    def __init__(self, source: ctypes.c_void_p) -> None:
        self._source = source
        self._calls: dict[Keys, Call] = {}
        self._launches: dict[Keys, Launch] = {}
        weakref.finalize(self, api.tilec_release, source).atexit = False  # the driver may be gone by then

    def __call__(self, *inputs: object, stream: int | None = None) -> Any:
        """Takes the parameters that are not outputs. Gives the new output, a tuple of several, or None."""
        refuse_tracing()
        keep: list[object] = []
        values, keys = read(inputs, keep)
        call = self._calls.get(keys) or remember(self._calls, keys, Call(Compiled(self._source, inputs), inputs))
        return call.run(inputs, values, keep, stream)

    def launch(self, *arguments: object, stream: int | None = None) -> None:
        """Takes every parameter, the outputs included."""
        refuse_tracing()
        keep: list[object] = []
        values, keys = read(arguments, keep)
        launch = self._launches.get(keys)
        if launch is None:
            launch = remember(self._launches, keys, Launch(Compiled(self._source, arguments), arguments, keys))
        launch.run(values, stream, [arguments[n] for n in launch.written])


def expression_of(value: object) -> str:
    """A compile-time value as the Python expression that Tilec evaluates."""
    if isinstance(value, list | tuple):
        items = "".join(f"{expression_of(item)}, " for item in value)
        return f"[{items}]" if isinstance(value, list) else f"({items})"
    if isinstance(value, type) and value.__module__ in ("numpy", "ml_dtypes"):
        return repr(value.__name__)
    if type(value).__module__.startswith("numpy"):
        return repr(value.item() if hasattr(value, "item") else str(value))
    return repr(value)


def load(
    path: Path,
    kernel: str | None = None,
    *,
    target: str = "auto",
    include_dirs: Sequence[Path] = (),
    out_idx: int | Sequence[int] = (),
    cache: bool = True,
    defines: Mapping[str, object] | None = None,
    **values: object,
) -> Kernel:
    """Finds a kernel in a TileLang file, which Python never runs.

    `kernel` is needless if the file has one. Other keywords are its compile-time values; `defines` takes those whose
    names this function uses. With the target "auto" it runs where its tensors are. `out_idx` names the parameters that
    a call allocates, for a kernel that does not say so itself.
    """
    options = [("kernel", kernel or ""), ("target", target), ("cache", str(int(cache)))]
    options += [("include_dir", os.fspath(folder)) for folder in include_dirs]
    options += [("out_idx", str(position)) for position in ([out_idx] if isinstance(out_idx, int) else out_idx)]
    options += [("define", f"{name}={expression_of(value)}") for name, value in {**(defines or {}), **values}.items()]
    words = [os.fsencode(word) for option in options for word in option]
    source = ctypes.c_void_p()
    check(api.tilec_load(os.fsencode(path), (ctypes.c_char_p * (len(words) + 1))(*words, None), source))
    return Kernel(source)
