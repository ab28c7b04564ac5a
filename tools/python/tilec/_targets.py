"""Where a kernel is compiled for: TileLang's spellings of targets, the engine, and the switch of the cache."""

import contextvars
import functools
import importlib.util
import json
import os
import sys
from collections.abc import Mapping
from typing import NamedTuple

from . import _native
from ._errors import UsageError

CPU, CUDA, METAL, ROCM = 1, 2, 8, 10
KINDS = {CPU: "cpu", CUDA: "cuda", METAL: "metal", ROCM: "rocm"}
KIND_NAMES = {"c": "cpu", "llvm": "cpu", "hip": "rocm"}
ENGINES = ("native", "sim", "ref")

# The targets of the enclosing `with` statements. "auto" stands for the innermost.
entered: contextvars.ContextVar[tuple[str, ...]] = contextvars.ContextVar("targets", default=())
_uses_cache = os.environ.get("TILELANG_DISABLE_CACHE", "").lower() not in ("1", "true", "yes", "on")


def enable_cache() -> None:
    """Lets kernels be read from the cache on disk and written to it, as they are by default."""
    global _uses_cache
    _uses_cache = True


def disable_cache() -> None:
    """Makes every later compilation take place."""
    global _uses_cache
    _uses_cache = False


def is_cache_enabled() -> bool:
    return _uses_cache


def engine() -> int:
    """The place in ENGINES of the one that TILEC_ENGINE names."""
    name = os.environ.get("TILEC_ENGINE") or "native"
    if name not in ENGINES:
        raise UsageError(f"TILEC_ENGINE is '{name}', but the engines are {', '.join(ENGINES)}")
    return ENGINES.index(name)


def target_name(target: object) -> str:
    """Tilec's name for None, "hip", "cuda -arch=sm_90", {"kind": "cuda", "arch": "sm_90"}, or what prints as one."""
    if target is None:
        return target_name(os.environ.get("TILELANG_DEFAULT_TARGET") or "auto")
    if target == "auto" and entered.get():
        return str(entered.get()[-1])
    if isinstance(target, Mapping):
        kind, settings = str(target.get("kind")), dict(target)
    elif str(target).lstrip().startswith("{"):
        return target_name(json.loads(str(target)))
    else:
        kind, *words = str(target).split() or [""]
        settings = {name.lstrip("-"): value for name, _, value in (word.partition("=") for word in words)}
    if kind == "cutedsl" or "cutedsl" in settings.get("keys", ()):
        raise UsageError("Tilec has no target 'cutedsl'; 'cuda' runs the same kernels")
    kind = KIND_NAMES.get(kind, kind)
    arch = settings.get("arch") or (settings.get("mcpu") if kind == "rocm" else None)
    return f"{kind}:{arch}" if arch and kind in ("cuda", "rocm") else kind


def _prefer_runtime_of_pytorch() -> None:
    """PyTorch for ROCm brings its own copy of HIP, whose streams mean nothing to another. It may be imported later."""
    spec = None if "torch" in sys.modules else importlib.util.find_spec("torch")
    bundled = os.path.join(os.path.dirname(spec.origin), "lib/libamdhip64.so") if spec and spec.origin else ""
    if os.path.exists(bundled):
        os.environ.setdefault("TILEC_HIP_LIBRARY", bundled)


_prefer_runtime_of_pytorch()
full_target = functools.cache(_native.full_target)


class Place(NamedTuple):
    target: str
    device: int = 0
    engine: int = 0

    @staticmethod
    def choose(target: str, device: tuple[int, int] | None = None) -> "Place":
        """For tensors on a DLPack device. Without one: for PyTorch's current GPU, the first GPU or else the CPU."""
        if engine():
            return Place(full_target("cuda" if target == "auto" else target, 0), 0, engine())
        if target == "auto" and device and device[0] in KINDS:
            target = KINDS[device[0]]
        kind = full_target(target, 0).partition(":")[0]
        is_single = kind in ("cpu", "metal", "webgpu")
        number = device[1] if device and KINDS.get(device[0]) == kind else 0 if is_single else _current_gpu()
        return Place(full_target(kind if target == "auto" else target, number), number)

    def dlpack_device(self) -> tuple[int, int] | None:
        return next(((code, self.device) for code, kind in KINDS.items() if self.target.startswith(kind)), None)

    def options(self, cache: bool = True) -> tuple[str, int, int, bool]:
        return *self, cache and _uses_cache


def _current_gpu() -> int:
    torch = sys.modules.get("torch")
    return int(torch.cuda.current_device()) if torch and torch.cuda.is_initialized() else 0
