"""What PyTorch must be told of a launch: its stream, what it writes, and that it has no gradient.

Import this only once PyTorch has been imported.
"""

import contextlib
import functools
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ._errors import UsageError
from ._targets import CPU, METAL
from ._tensors import Layout

torch: Any = sys.modules["torch"]


def watchers(device: tuple[int, int], tensors: Sequence[Any]) -> tuple[Callable[[], object], ...]:
    """While one of these gives a true value, a call takes the general way."""
    found = [torch._C._is_tracing, torch._C._len_torch_dispatch_stack, torch._C._autograd._profiler_enabled]
    if any(tensor.requires_grad for tensor in tensors):
        found.append(torch.is_grad_enabled)
    if device[0] not in (CPU, METAL) and torch.cuda.device_count() > 1:
        found.append(lambda: torch._C._cuda_getDevice() != device[1])
    return tuple(found)


def quick_allocator(layout: Layout, usual: Callable[[], object]) -> Callable[[], object]:
    """What PyTorch's own compiled code allocates with, on the current device. It takes half the time."""
    name = "_empty_strided_cpu" if layout.device[0] == CPU else "_empty_strided_cuda"
    allocate = getattr(torch._C._dynamo.guards, name, None)
    if allocate is None or layout.device[0] == METAL or not (layout.device[0] == CPU or torch.cuda.is_initialized()):
        return usual
    return functools.partial(allocate, layout.shape, layout.strides, getattr(torch, layout.dtype))


def stream_getter(device: tuple[int, int]) -> Callable[[], int]:
    if device[0] == METAL:  # which has one
        return int
    # torch.cuda.current_stream() would take longer than the rest of a launch.
    return functools.partial(torch._C._cuda_getCurrentRawStream, device[1])


def _bump_each(tensors: Sequence[Any]) -> None:
    for tensor in tensors:
        if not tensor.is_inference():
            torch.autograd.graph.increment_version(tensor)


# Tells autograd that tensors were written, so that it refuses a backward pass that needs their old values.
bump_versions: Callable[[Sequence[Any]], None] = (
    torch._C._increment_version if torch.__version__ >= "2.6" else _bump_each
)


@contextlib.contextmanager
def allocating_for(stream: int, device: int, outputs: list[Any]) -> Iterator[None]:
    """PyTorch hands out memory that earlier work on the current stream may still use, and takes it back likewise.

    So `outputs` are made as those of `stream`, and marked as used by the current one, where they will be read.
    """
    cuda = torch.cuda
    with cuda.stream(cuda.ExternalStream(stream, device) if stream else cuda.default_stream(device)):
        yield
    for output in outputs:
        output.record_stream(cuda.current_stream(device))


def refuse_tracing() -> None:
    """A tracer records only PyTorch's own operations, so its program would give an output that nothing has written."""
    if torch._C._is_tracing() or (
        torch._C._len_torch_dispatch_stack() and torch._C._get_dispatch_mode(torch._C._TorchDispatchModeKey.PROXY)
    ):
        raise UsageError("a tracer such as torch.jit.trace cannot record a kernel; wrap it in torch.library.custom_op")


def profiled(name: str) -> contextlib.AbstractContextManager[object]:
    is_on = torch._C._autograd._profiler_enabled()
    return torch.profiler.record_function(name) if is_on else contextlib.nullcontext()


class KernelWithoutGradient(torch.autograd.Function):  # type: ignore[misc]
    """Makes a tensor depend on a kernel's inputs, through a backward pass that raises."""

    @staticmethod
    def forward(context: Any, tensor: Any, name: str, *inputs: Any) -> Any:
        context.kernel = name
        context.mark_dirty(tensor)
        return tensor

    @staticmethod
    def backward(context: Any, gradient: Any) -> None:
        raise RuntimeError(
            f"the kernel '{context.kernel}' has no gradient; call it in a torch.autograd.Function that gives one, "
            "or detach its inputs"
        )


def needing_gradients(arguments: Sequence[object]) -> list[Any]:
    tensors: list[Any] = [each for each in arguments if isinstance(each, torch.Tensor)]
    return [tensor for tensor in tensors if tensor.requires_grad] if torch.is_grad_enabled() else []


def refuse_write_to_leaf(tensor: Any, parameter: str) -> None:
    if tensor.requires_grad and (tensor if tensor._base is None else tensor._base).is_leaf:
        raise RuntimeError(
            f"the kernel writes '{parameter}', a leaf tensor that requires a gradient or a view of one; "
            "call it under torch.no_grad()"
        )


def mark_without_gradient(name: str, results: Sequence[Any], inputs: Sequence[Any]) -> None:
    for tensor in results:
        if isinstance(tensor, torch.Tensor) and tensor.is_floating_point():
            KernelWithoutGradient.apply(tensor, name, *(each for each in inputs if each is not tensor))
