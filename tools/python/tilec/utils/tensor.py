"""Making PyTorch tensors for a kernel, and comparing them."""

import enum
from collections.abc import Callable
from typing import Any

from .._dtypes import dtype


class TensorSupplyType(enum.Enum):
    """What made-up inputs hold. `Auto` is `Uniform` for floats of 16 bits or more, and else `Integer`."""

    Integer = 1
    Uniform = 2
    Normal = 3
    Randn = 4
    Zero = 5
    One = 6
    Auto = 7


def map_torch_type(name: object) -> Any:
    return dtype(name).as_torch()


def is_float8_dtype(kind: object) -> bool:
    return str(kind).startswith("torch.float8")


def default_device() -> str:
    import torch

    return "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"


def make_tensor(kind: dtype, shape: list[int], supply: TensorSupplyType, device: object) -> Any:
    import torch

    if kind.bits < 8:  # two elements share a byte, and every pattern is a number
        packed = [*shape[:-1], shape[-1] * kind.lanes // 2]
        low, high = {TensorSupplyType.Zero: (0, 1)}.get(supply, (0, 256))
        return torch.randint(low, high, packed, dtype=torch.uint8, device=device).view(kind.as_torch())
    if supply == TensorSupplyType.Auto:
        supply = TensorSupplyType.Uniform if kind.is_floating_point and kind.bits > 8 else TensorSupplyType.Integer
    values = torch.empty(shape, dtype=torch.float32, device=device)
    if supply in (TensorSupplyType.Zero, TensorSupplyType.One):
        values.fill_(supply == TensorSupplyType.One)
    elif supply == TensorSupplyType.Integer or not kind.is_floating_point:
        values.random_(0 if kind.startswith(("uint", "bool")) else -2, 2 if kind == "bool" else 3)
    elif supply == TensorSupplyType.Uniform:
        values.uniform_(-1, 1)
    else:
        values.normal_(-1 if supply == TensorSupplyType.Normal else 0)  # TileLang's `Normal` is centred on -1
    return values.to(kind.as_torch())


def get_tensor_supply(supply_type: TensorSupplyType = TensorSupplyType.Integer) -> Callable[[Any], Any]:
    """A function that makes a tensor for one of a kernel's `params`."""
    return lambda param: make_tensor(dtype(param.dtype), [int(n) for n in param.shape], supply_type, default_device())


def torch_assert_close(
    tensor_a: Any,
    tensor_b: Any,
    rtol: float = 1e-2,
    atol: float = 1e-3,
    max_mismatched_ratio: float = 0.001,
    verbose: bool = False,
    equal_nan: bool = True,
    check_device: bool = True,
    check_dtype: bool = True,
    check_layout: bool = True,
    check_stride: bool = False,
    base_name: str = "LHS",
    ref_name: str = "RHS",
) -> bool:
    """Like `torch.testing.assert_close`, but a share of the elements may differ."""
    import torch

    checked = {"shape": True, "device": check_device, "dtype": check_dtype, "layout": check_layout}
    facts = [(name, getattr(tensor_a, name), getattr(tensor_b, name)) for name in checked if checked[name]]
    if check_stride:
        facts.append(("strides", tensor_a.stride(), tensor_b.stride()))
    for name, of_a, of_b in facts:
        if of_a != of_b:
            raise AssertionError(f"{base_name} has the {name} {of_a}, but {ref_name} has {of_b}")
    a, b = tensor_a.to_dense(), tensor_b.to_dense().to(tensor_a.device)
    if a.dtype != b.dtype or is_float8_dtype(a.dtype):
        a, b = a.double(), b.double()
    differs = ~torch.isclose(a, b, rtol=rtol, atol=atol, equal_nan=equal_nan)
    count, allowed = int(differs.sum()), int(a.numel() * max_mismatched_ratio)
    summary = f"{count} of {a.numel()} elements are mismatched (rtol={rtol}, atol={atol}), and {allowed} may be"
    if verbose:
        print(summary)
    if count > allowed:
        first = differs.flatten().to(torch.uint8).argmax()
        at = tuple(int(index) for index in torch.unravel_index(first, a.shape)) if a.dim() else ()
        raise AssertionError(f"{summary}; at {list(at)} {base_name} is {a[at].item()} and {ref_name} {b[at].item()}")
    return True
