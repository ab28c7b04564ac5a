"""What a CUDA target can do. Tilec compiles with NVRTC, so nothing here runs nvcc."""

from .._unsupported import other_names
from ..utils.target import Target, capability_of, determine_target

__getattr__ = other_names(
    __name__,
    "compile_cuda default_compile_options find_cuda_path get_nvcc_compiler get_ptx_from_source get_sass_from_source "
    "get_target_code_list _get_compile_timeout_seconds",
)


def get_target_compute_version(target: object = None) -> str:
    """Such as "9.0", of the target or else of the device."""
    chosen = Target(determine_target(target or "auto"))
    if chosen.kind.name != "cuda":
        raise ValueError("there is no CUDA device, and no target that names a CUDA architecture")
    return "{}.{}".format(*divmod(capability_of(chosen), 10))


def parse_compute_version(compute_version: str) -> tuple[int, int]:
    major, minor = compute_version.split(".")[:2]
    return int(major), int(minor)


def get_target_arch(compute_version: str | tuple[int, int]) -> str:
    """Such as "80" or "90a"."""
    major, minor = parse_compute_version(compute_version) if isinstance(compute_version, str) else compute_version
    return f"{major}{minor}{'a' * (major >= 9)}"


def get_cuda_version(cuda_path: object = None) -> tuple[int, ...]:
    """That of the CUDA which PyTorch brings."""
    import torch

    if not torch.version.cuda:
        raise RuntimeError("this PyTorch has no CUDA")
    return tuple(int(part) for part in torch.version.cuda.split("."))


def have_fp16(compute_version: str) -> bool:
    return parse_compute_version(compute_version) >= (5, 3)


def have_int8(compute_version: str) -> bool:
    return parse_compute_version(compute_version) >= (6, 0)


def have_tensorcore(compute_version: str | None = None, target: object = None) -> bool:
    return parse_compute_version(compute_version or get_target_compute_version(target)) >= (7, 0)


def have_bf16(compute_version: str) -> bool:
    return parse_compute_version(compute_version) >= (8, 0)


def have_fp8(compute_version: str) -> bool:
    return parse_compute_version(compute_version) >= (8, 9)


def have_tma(target: object) -> bool:
    return capability_of(target) >= 90


have_pdl = have_mbarrier = have_tma


def is_hopper(target: object) -> bool:
    return capability_of(target) == 90
