"""How candidates are compiled, fed, checked and timed."""

import contextlib
import contextvars
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..utils.tensor import TensorSupplyType

_inputs: contextvars.ContextVar[list[Any] | None] = contextvars.ContextVar("inputs", default=None)


@dataclass(frozen=True)
class CompileArgs:
    """The options of `compile`."""

    out_idx: int | Sequence[int] | None = None
    target: object = None
    execution_backend: str | None = None
    target_host: object = None
    verbose: bool | None = None
    pass_configs: Mapping[Any, object] | None = None
    compile_flags: str | Sequence[str] | None = None


@dataclass(frozen=True)
class ProfileArgs:
    """`warmup` and `rep` count calls, and `timeout` is the seconds for which a compilation is awaited."""

    warmup: int = 25
    rep: int = 100
    timeout: float = 100
    supply_type: TensorSupplyType = TensorSupplyType.Auto
    ref_prog: Callable[..., object] | None = None
    supply_prog: Callable[[list[Any]], Sequence[Any]] | None = None
    rtol: float = 1e-2
    atol: float = 1e-2
    max_mismatched_ratio: float = 0.01
    skip_check: bool = False
    manual_check_prog: Callable[[list[Any], list[Any]], object] | None = None
    cache_input_tensors: bool = False  # candidates with the same parameters always share their inputs
    backend: str = "event"
    early_stop: bool = False
    early_stop_factor: float = 2.0


@contextlib.contextmanager
def set_autotune_inputs(*inputs: Any) -> Iterator[None]:
    """Inside its `with`, tuning uses these inputs, given one by one or as a list. It writes only to copies."""
    token = _inputs.set(list(inputs[0] if len(inputs) == 1 and isinstance(inputs[0], list | tuple) else inputs))
    try:
        yield
    finally:
        _inputs.reset(token)


def get_autotune_inputs() -> list[Any] | None:
    return _inputs.get()
