"""Kernels that are loaded from files."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from . import _native
from ._calls import Call, Callee, Compiled
from ._errors import issuing_warnings
from ._targets import Place, engine, target_name

Path = str | os.PathLike[str]


class Loaded(Callee):
    """Calls a file's kernel, whose outputs it either allocates or takes."""

    def __init__(self, file: "_native.File", name: str, is_interpreted: bool, allocates: bool) -> None:
        super().__init__()
        self._file, self._name, self._is_interpreted, self._allocates = file, name, is_interpreted, allocates

    def _prepare(self, args: tuple[object, ...], kwargs: dict[str, Any]) -> Call:
        with issuing_warnings() as warnings:
            kernel = Compiled(_native.specialize(self._file, args, warnings), self._name, self._is_interpreted)
        return Call.by_parameters(kernel, args, kwargs, tuple, self._allocates)


class Kernel(Loaded):
    """A kernel from `load`. It compiles on the first call with each device and each set of `T.const` sizes.

    A call takes the parameters that are not outputs, and gives the new output, a tuple of several, or None.
    `launch` takes every parameter. Work on PyTorch's CUDA tensors goes on its current stream, or on `stream`, a raw
    handle. Many threads may call one kernel. It must outlive any CUDA graph that captured it.
    """

    def __init__(self, path: str, kernel: str, *settings: Any) -> None:
        file, name = _native.load(path, kernel, *settings), kernel or os.path.basename(path)
        defines, folders, out_idx, options = settings
        super().__init__(file, name, options[2] != 0, allocates=True)
        self.launch = Loaded(file, name, options[2] != 0, allocates=False)
        self._recipe = (os.path.abspath(path), kernel, defines, tuple(map(os.path.abspath, folders)), out_idx, options)

    def __reduce__(self) -> tuple[object, ...]:
        return Kernel, self._recipe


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
    name = target_name(target)
    return Kernel(
        os.fsdecode(path),
        kernel or "",
        tuple((key, expression_of(value)) for key, value in {**(defines or {}), **values}.items()),
        tuple(map(os.fsdecode, include_dirs)),
        (out_idx,) if isinstance(out_idx, int) else tuple(out_idx),
        Place("cuda" if name == "auto" and engine() else name, 0, engine()).options(cache),
    )
