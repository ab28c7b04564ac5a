"""The dtypes by name, and questions about them."""

from .._dtypes import canonical, name_of
from .._dtypes import dtype as dtype
from .._native import evaluate
from .._unsupported import other_names

AnyDType = object
get_tvm_dtype = dtype
_other = other_names(__name__)


def __getattr__(name: str) -> object:
    if name == "_all_dtypes":
        return [each for each in evaluate("names", "common") if canonical(each)]
    if name == "_TORCH_DTYPE_TO_STR":
        import torch

        kinds = {each for each in vars(torch).values() if isinstance(each, torch.dtype)}
        return {each: str(dtype(each)) for each in kinds if canonical(name_of(each))}
    return dtype(name) if canonical(name) else _other(name)


def is_float4(value: object) -> bool:
    return dtype(value).is_float4()


def is_float4_e2m1fn(value: object) -> bool:
    return dtype(value).is_float4_e2m1fn()


def is_float4_e2m1_unpacked(value: object) -> bool:
    return dtype(value).is_float4_e2m1_unpacked()


def resolve_torch_storage_dtype(value: object) -> dtype:
    """The dtype of the PyTorch tensors that hold it."""
    return dtype(dtype(value).as_torch())
