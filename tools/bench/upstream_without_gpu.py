"""Lets tests that need a GPU get as far as they can with none, for tools/bench/upstream --without-gpu."""

import contextlib
import importlib
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

H100 = SimpleNamespace(
    name="NVIDIA H100",
    major=9,
    minor=0,
    multi_processor_count=132,
    warp_size=32,
    total_memory=80 << 30,
    shared_memory_per_block=48 << 10,
    shared_memory_per_block_optin=227 << 10,
    shared_memory_per_multiprocessor=228 << 10,
    regs_per_multiprocessor=1 << 16,
)
# An operation of PyTorch's on more elements than this is not worth its time, if no kernel runs.
MOST_ELEMENTS = 1 << 17
# This file exists once the running test has called a kernel that did not run. It outlasts a process that is killed.
LAUNCHED = Path("launched")


class Stream:
    cuda_stream = 0

    def __init__(self, *arguments: object, **keywords: object) -> None:
        self.at = 0.0

    def record(self, *arguments: object) -> None:
        self.at = time.perf_counter()

    synchronize = wait_stream = wait_event = record

    def elapsed_time(self, end: "Stream") -> float:
        return max(end.at - self.at, 1e-6) * 1e3


def giving(result: object) -> Callable[..., Any]:
    return lambda *arguments, **keywords: result


def pretend_gpu(torch: Any) -> None:
    def on_cpu(value: object) -> object:
        return "cpu" if isinstance(value, str | torch.device) and str(value).startswith(("cuda", "mps")) else value

    class OnCpu(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
        def __torch_function__(self, function: Any, types: object, arguments: Any = (), keywords: Any = None) -> Any:
            keywords = {name: on_cpu(value) for name, value in (keywords or {}).items() if name != "pin_memory"}
            if isinstance(keywords.get("device"), int):
                keywords["device"] = "cpu"
            return function(*map(on_cpu, arguments), **keywords)

    OnCpu().__enter__()
    torch.Tensor.cuda = lambda self, *arguments, **keywords: self
    torch.Tensor.is_cuda = True
    torch.Generator = type("Generator", (), {"__new__": lambda kind, device="cpu": torch._C.Generator()})
    torch.compile = lambda function=None, **options: function or (lambda function: function)
    torch.set_default_device = giving(None)
    answers = dict(is_available=True, device_count=1, current_device=0, get_device_capability=(9, 0))
    more = dict(get_device_properties=H100, get_device_name=H100.name, current_stream=Stream(), is_bf16_supported=True)
    more |= dict(default_stream=Stream(), mem_get_info=(1 << 30, H100.total_memory))
    nothing = dict.fromkeys(["synchronize", "set_device", "empty_cache", "_lazy_init", "init", "_sleep"])
    contexts = dict.fromkeys(["device", "stream"], contextlib.nullcontext())
    for name, answer in {**answers, **more, **nothing, **contexts}.items():
        setattr(torch.cuda, name, giving(answer))
    torch.cuda.Stream = torch.cuda.Event = Stream


def skip_large_operations(torch: Any) -> None:
    """Their results have the right shapes, and hold whatever the memory did."""
    tree = torch.utils._pytree

    class Skipping(torch.utils._python_dispatch.TorchDispatchMode):  # type: ignore[misc]
        def __torch_dispatch__(self, operation: Any, types: object, arguments: Any = (), keywords: Any = None) -> Any:
            keywords = keywords or {}
            sizes = [each.numel() for each in tree.tree_leaves(arguments) if isinstance(each, torch.Tensor)]
            if operation.overloadpacket.__name__ in ("rand", "randn", "randint"):
                sizes += [torch.Size(each).numel() for each in arguments if isinstance(each, list)]
            is_large = max(sizes, default=0) > MOST_ELEMENTS and not operation.is_view
            if is_large and operation.overloadpacket.__name__.endswith("_"):
                return arguments[0]
            if is_large and not operation._schema.is_mutable:
                with contextlib.suppress(NotImplementedError, RuntimeError):  # the result's shape depends on the values
                    shapes = tree.tree_map_only(torch.Tensor, lambda each: each.to("meta"), arguments)
                    result = operation(*shapes, **{**keywords, **({"device": "meta"} if "device" in keywords else {})})
                    return tree.tree_map_only(torch.Tensor, lambda each: torch.empty_like(each, device="cpu"), result)
            return operation(*arguments, **keywords)

    Skipping().__enter__()


def skip_launches(torch: Any, assembles: bool) -> None:
    native, jit = (importlib.import_module(f"tilec.{name}") for name in ("_native", "jit"))
    construct = jit.JITKernel.__init__

    def construct_with_source(kernel: Any, *arguments: object, **keywords: object) -> None:
        construct(kernel, *arguments, **keywords)
        kernel._ptx() if assembles and kernel.target.startswith("cuda") else kernel.get_kernel_source()

    jit.JITKernel.__init__ = construct_with_source
    vars(native)["simulate"] = lambda *arguments: LAUNCHED.touch()
    # A test goes on to its later kernels.
    torch.testing.assert_close = torch.allclose = torch.equal = giving(True)
    for name in ("tilec.testing", "tilec.utils", "tilec.utils.tensor", "tilec.profiler"):
        vars(importlib.import_module(name))["torch_assert_close"] = giving(True)


def pretend_target(target: str) -> None:
    """A later call takes precedence."""
    targets, native = importlib.import_module("tilec._targets"), importlib.import_module("tilec._native")
    unnamed = ("cuda", target.partition(":")[0])  # the simulator takes "auto" for the first
    full_target, describe = targets.full_target, native.describe_target
    vars(targets)["full_target"] = lambda name, device: full_target(target if name in unnamed else name, device)
    vars(native)["describe_target"] = lambda name: describe(target if name in (*unnamed, "auto") else name)


def pretend(how: str, target: str) -> None:
    torch = sys.modules["torch"]
    os.environ["TILEC_ENGINE"] = "sim"
    pretend_target(target)
    vars(importlib.import_module("tilec.profiler"))["do_bench"] = lambda work, *_, **keywords: (
        work(),
        [1.0] * len(keywords["quantiles"]) if keywords.get("quantiles") else 1.0,
    )[1]
    pretend_gpu(torch)
    if target.startswith("rocm"):
        torch.version.hip = "6.4"
        H100.gcnArchName = target.partition(":")[2]
    torch.mps.synchronize = giving(None)
    if how != "simulate":
        skip_large_operations(torch)
        skip_launches(torch, how == "assemble")
