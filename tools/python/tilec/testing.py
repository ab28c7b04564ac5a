"""Marks and helpers for tests under pytest. Importing it needs neither pytest nor PyTorch."""

import importlib.util
import operator
import random
import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NoReturn

from .utils import target
from .utils.tensor import torch_assert_close as torch_assert_close


class Requirement:
    """A decorator that skips a test unless a condition holds."""

    def __init__(self, what: str, holds: Callable[[], object]) -> None:
        self._what, self._holds = what, holds

    def marks(self) -> list[Any]:
        import pytest

        return [pytest.mark.skipif(not self._holds(), reason=f"needs {self._what}")]

    def __call__(self, test: Any = None) -> Any:
        return self if test is None else self.marks()[0](test)


def _has_gpu(platform: str) -> bool:
    """Whether PyTorch has tensors on a GPU of "cuda" or "hip"."""
    if importlib.util.find_spec("torch") is None:
        return False
    import torch

    return bool(torch.cuda.is_available()) and bool(torch.version.hip) == (platform == "hip")


def _has_metal() -> bool:
    return bool(target.determine_target().kind.name == "metal")


def _check_is_gfx950() -> bool:
    return _has_gpu("hip") and target.target_is_gfx950("auto")


requires_cuda = Requirement("a CUDA device", partial(_has_gpu, "cuda"))
requires_rocm = Requirement("a ROCm device", partial(_has_gpu, "hip"))
requires_gpu = Requirement("a GPU", lambda: _has_gpu("cuda") or _has_gpu("hip"))
requires_metal = Requirement("a Metal device", _has_metal)
requires_llvm = Requirement("the CPU back end", lambda: True)
requires_cdna = Requirement("a CDNA device", lambda: _has_gpu("hip") and target.target_is_cdna("auto"))
requires_gfx950 = Requirement("a gfx950 device", _check_is_gfx950)
requires_cuda_or_cdna = Requirement("a CUDA or CDNA device", lambda: _has_gpu("cuda") or target.target_is_cdna("auto"))


def requires_package(*packages: str) -> Requirement:
    def are_installed() -> bool:
        return all(importlib.util.find_spec(package.partition(".")[0]) for package in packages)

    return Requirement(f"the package {', '.join(packages)}", are_installed)


def requires_cuda_compute_version(major_version: int, minor_version: int = 0, mode: str = "ge") -> Requirement:
    relations = {"ge": "at least", "gt": "above", "le": "at most", "lt": "below", "eq": "exactly"}
    if mode not in relations:
        raise ValueError(f"the mode must be one of {', '.join(relations)}, not {mode!r}")

    def holds() -> object:
        wanted = (major_version, minor_version)
        return _has_gpu("cuda") and getattr(operator, mode)(sys.modules["torch"].cuda.get_device_capability(), wanted)

    return Requirement(f"a CUDA device of capability {relations[mode]} {major_version}.{minor_version}", holds)


requires_cuda_compute_version_ge = partial(requires_cuda_compute_version, mode="ge")
requires_cuda_compute_version_gt = partial(requires_cuda_compute_version, mode="gt")
requires_cuda_compute_version_le = partial(requires_cuda_compute_version, mode="le")
requires_cuda_compute_version_lt = partial(requires_cuda_compute_version, mode="lt")
requires_cuda_compute_version_eq = partial(requires_cuda_compute_version, mode="eq")


def set_random_seed(seed: int = 42) -> None:
    """Of Python, and of NumPy and PyTorch where they are installed."""
    random.seed(seed)
    if importlib.util.find_spec("numpy"):
        importlib.import_module("numpy.random").seed(seed)
    if importlib.util.find_spec("torch"):
        importlib.import_module("torch").manual_seed(seed)


def main() -> NoReturn:
    """Runs pytest on the caller's file."""
    import pytest

    sys.exit(pytest.main([sys._getframe(1).f_code.co_filename, *sys.argv[1:]]))


def process_func(func: Callable[..., float], name: str | None = None, /, **keywords: object) -> None:
    """Prints the latency that `func` returns, under a name or that of its module."""
    print(f"{(name or func.__module__).removeprefix('regression_')}: {float(func(**keywords))}")


def regression(prefixes: Sequence[str] = ("regression_",), verbose: bool = True) -> None:
    """Calls the caller's functions whose names have one of the prefixes, in the order of their names."""
    for name, function in sorted(sys._getframe(1).f_globals.items()):
        if name.startswith(tuple(prefixes)) and callable(function):
            function()
