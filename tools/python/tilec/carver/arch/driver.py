"""Facts about a CUDA device, which PyTorch supplies."""

from typing import Any

from ..._errors import Unavailable

UNITS = {"bytes": 1, "kb": 1 << 10, "mb": 1 << 20}


def get_cuda_device_properties(device_id: int = 0) -> Any:
    """None if there is no device."""
    import torch

    return torch.cuda.get_device_properties(device_id) if torch.cuda.is_available() else None


def _fact(name: str, device_id: int, unit: str = "bytes") -> int:
    properties = get_cuda_device_properties(device_id)
    if properties is None:
        raise Unavailable(f"there is no CUDA device to ask for its {name}")
    return int(getattr(properties, name)) // UNITS[unit]


def get_device_name(device_id: int = 0) -> str | None:
    return getattr(get_cuda_device_properties(device_id), "name", None)


def get_num_sms(device_id: int = 0) -> int:
    return _fact("multi_processor_count", device_id)


def get_shared_memory_per_block(device_id: int = 0, format: str = "bytes") -> int:
    return _fact("shared_memory_per_block", device_id, format)


def get_max_dynamic_shared_size_bytes(device_id: int = 0, format: str = "bytes") -> int:
    """That of a whole multiprocessor, as in TileLang."""
    return _fact("shared_memory_per_multiprocessor", device_id, format)


def get_registers_per_block(device_id: int = 0) -> int:
    return _fact("regs_per_multiprocessor", device_id)
