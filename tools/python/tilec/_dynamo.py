"""Kernels under `torch.compile`, where a call becomes a custom op. Dynamo traces `call_in_graph` and nothing else."""

import ctypes
import functools
import importlib
import types
import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple

from ._calls import CALLEES, Call, Callee
from ._dtypes import dtype
from ._pytorch import torch
from ._tensors import PYTORCH, Layout, Phantom

symbolic_shapes = importlib.import_module("torch.fx.experimental.symbolic_shapes")
LIVE, ADDRESS = "tilec: a tensor or a number", "tilec: an address"
NUMBERS, BY_ADDRESS = (int, float), (dtype, torch.nn.Module, types.FunctionType)


class Site(NamedTuple):
    """A call in a graph. Its values have LIVE in the place of each tensor and number, which the graph gives."""

    callee: Callee
    keywords: tuple[str, ...]
    values: tuple[object, ...]

    def arguments(self, live: Sequence[object]) -> tuple[tuple[object, ...], dict[str, Any]]:
        given = iter(live)
        values = [next(given) if value is LIVE else value for value in self.values]
        count = len(values) - len(self.keywords)
        return tuple(values[:count]), dict(zip(self.keywords, values[count:], strict=True))


SITES: list[Site] = []


# Dynamo takes only literals for constants. So other objects go out of a trace by their addresses, for
# which it guards the graph, and come in as attributes of this.
KERNELS = types.SimpleNamespace()


def _fixed(value: Any) -> Any:
    """A compile-time value as a constant. Its symbolic numbers are settled, and the graph is guarded for them."""
    if type(value) in (tuple, list, torch.Size):
        return type(value)([_fixed(item) for item in value])
    if isinstance(value, BY_ADDRESS):
        return (ADDRESS, id(value))
    return symbolic_shapes.guard_scalar(value) if isinstance(value, NUMBERS) else value


def _restored(value: Any) -> Any:
    if type(value) not in (tuple, list):
        return value
    if len(value) == 2 and value[0] is ADDRESS:
        return ctypes.cast(value[1], ctypes.py_object).value
    return type(value)(map(_restored, value))


@torch.compiler.assume_constant_result  # type: ignore[misc]
def _add_site(token: str, keywords: tuple[str, ...], *values: object) -> int:
    SITES.append(Site(CALLEES[token], keywords, _restored(values)))
    return len(SITES) - 1


@torch.compiler.assume_constant_result  # type: ignore[misc]
def _make_kernel(number: int) -> str:
    args, kwargs = SITES[number].arguments(())
    kernel = SITES[number].callee(*args, **kwargs)
    setattr(KERNELS, f"kernel{kernel._token}", kernel)
    return f"kernel{kernel._token}"


def call_in_graph(callee: Callee, args: tuple[object, ...], kwargs: dict[str, Any]) -> Any:
    values, live = [], []
    for value in (*args, *kwargs.values()):
        if not callee._gives_kernels and isinstance(value, (torch.Tensor, *NUMBERS)):
            live.append(value)
            values.append(LIVE)
        else:
            values.append(_fixed(value))
    number = _add_site(callee._token, tuple(kwargs), *values)
    return getattr(KERNELS, _make_kernel(number)) if callee._gives_kernels else _call_op(number, *live)


def _example(size: Any) -> Any:
    """The value that a symbolic number has in this call. Unlike `int`, it does not tie the graph to that value."""
    if not isinstance(size, torch.SymInt | torch.SymFloat | torch.SymBool):
        return size
    return symbolic_shapes.guard_scalar(size) if size.node.hint is None else size.node.hint


def _stand_in(value: Any) -> object:
    if not isinstance(value, torch.Tensor):
        return _example(value)
    sizes = (tuple(map(_example, sizes)) for sizes in (value.shape, value.stride()))
    return Phantom(Layout(PYTORCH.dtype_name(value), next(sizes), next(sizes), PYTORCH.device_of(value)))


def _prepare(site: Site, live: Sequence[object]) -> tuple[Call, tuple[Any, ...], tuple[Any, ...]]:
    """The call, and the argument of each parameter: as the graph has it, and as a stand-in."""
    stand_ins = site.arguments([_stand_in(value) for value in live])
    call = site.callee._prepare(*stand_ins)
    args, kwargs = site.arguments(live)
    for slot, value in (*enumerate(args), *kwargs.items()):
        if slot not in call.open and isinstance(value, torch.SymInt | torch.SymFloat | torch.SymBool):
            symbolic_shapes.guard_scalar(value)
    return call, call.arrange(args, kwargs), call.arrange(*stand_ins)


def _fake_outputs(site: Site, live: Sequence[object]) -> list[Any]:
    """A size that the kernel takes at run time stays symbolic, if each output has only constants and such sizes."""
    call, arguments, stand_ins = _prepare(site, live)
    parameters = call.kernel.parameters
    tensors = [(each, given) for each, given in zip(parameters, arguments, strict=True) if torch.is_tensor(given)]
    sizes = {
        size: actual for each, given in tensors for size, actual in zip(each.shape or (), given.shape, strict=False)
    }
    outputs = [parameters[n] for n in call.outputs]
    is_symbolic = all(
        not each.strides
        and all(size is not None and (isinstance(size, int) or size in sizes) for size in each.shape or ())
        for each in outputs
    )
    for each, given in tensors:
        for size, actual in (
            *zip(each.shape or (), given.shape, strict=False),
            *zip(each.strides, given.stride(), strict=False),
        ):
            if isinstance(size, int) or not is_symbolic:
                symbolic_shapes.guard_scalar(actual)
    results = []
    device = next((given.device for _, given in tensors), None)
    for each, layout in zip(outputs, call.kernel.output_layouts(stand_ins, PYTORCH), strict=False):
        options = {"dtype": getattr(torch, layout.dtype), "device": device or PYTORCH.torch_device(layout.device)}
        if is_symbolic:
            results.append(
                torch.empty([size if isinstance(size, int) else sizes[size] for size in each.shape or ()], **options)
            )
        else:
            results.append(torch.empty_strided(layout.shape, layout.strides, **options))
    return results


def _site_of(label: str) -> Site:
    return SITES[int(label.partition(" ")[0])]


@functools.cache
def _op(kinds: str, count: int) -> Any:
    """The op for any kernel with `count` outputs. `kinds` has a letter for each tensor and number of the call."""
    types = {"r": "Tensor", "w": "Tensor(a{}!)", "i": "SymInt", "f": "float", "b": "bool"}
    parameters = "".join(f", {types[kind].format(n)} a{n}" for n, kind in enumerate(kinds))
    schema = f"(str site{parameters}) -> {'Tensor' if count == 1 else '(' + ', '.join(['Tensor'] * count) + ')'}"

    def run(label: str, *live: object) -> object:
        site = _site_of(label)
        args, kwargs = site.arguments(live)
        with torch.no_grad():
            result = site.callee(*args, **kwargs)
        return tuple(result) if count > 1 else result

    def fake(label: str, *live: object) -> object:
        outputs = _fake_outputs(_site_of(label), live)
        return outputs[0] if count == 1 else tuple(outputs) or None

    written = [f"a{n}" for n, kind in enumerate(kinds) if kind == "w"]
    op = torch.library.custom_op(f"tilec::call_{kinds}_{count}", run, mutates_args=written, schema=schema)
    op.register_fake(fake)
    return op


@torch.compiler.allow_in_graph  # type: ignore[misc]
def _call_op(number: int, *live: Any) -> Any:
    call, arguments, stand_ins = _prepare(SITES[number], live)
    written = [given for each, given in zip(call.kernel.parameters, arguments, strict=True) if each.is_written]

    def kind_of(value: object) -> str:
        if isinstance(value, torch.Tensor):
            return "w" if any(value is each for each in written) else "r"
        return {bool: "b", int: "i", float: "f"}[type(_example(value))]

    # PyTorch's caches know a graph by its text, which must therefore settle the outputs.
    layouts = call.kernel.output_layouts(stand_ins, PYTORCH)
    label = (
        f"{number} {call.kernel.name} {zlib.crc32(repr((call.kernel.parameters, call.outputs, layouts)).encode()):x}"
    )
    result = _op("".join(map(kind_of, live)), len(call.outputs))(label, *live)
    return call.gather(result) if len(call.outputs) > 1 else result
