"""Targets as TileLang's programs make and question them."""

import re
from types import SimpleNamespace
from typing import Any

from .. import _native
from .._errors import UsageError
from .._targets import entered, target_name
from ..language.fp8 import determine_fp8_type as determine_fp8_type
from ..language.fp8 import determine_torch_fp8_type as determine_torch_fp8_type

TVM_KINDS = {"rocm": "hip", "cpu": "llvm"}


class Target(str):
    """Tilec's name for a target, such as "cuda:sm_90a", with the attributes of TVM's class.

    It is made from such a name, from "cuda -arch=sm_90a" or from {"kind": "cuda", "arch": "sm_90a"}. The host is
    always this machine.
    """

    __slots__ = ()

    def __new__(cls, target: object, host: object = None) -> "Target":
        _native.describe_target(name := target_name(target))  # refuses what is no target
        return super().__new__(cls, name)

    @property
    def kind(self) -> Any:
        kind = _native.describe_target(self)[0]
        return SimpleNamespace(name=TVM_KINDS.get(kind, kind))

    @property
    def attrs(self) -> dict[str, Any]:
        kind, arch, warp_size, threads, shared_bytes = _native.describe_target(self)
        return {
            "arch" if kind == "cuda" else "mcpu": arch,
            "thread_warp_size": warp_size,
            "max_num_threads": threads,
            "max_shared_memory_per_block": shared_bytes,
        }

    @property
    def arch(self) -> str:
        return _native.describe_target(self)[1]

    mcpu = arch

    @staticmethod
    def current(allow_none: bool = True) -> "Target | None":
        """That of the innermost `with`."""
        if not entered.get() and not allow_none:
            raise UsageError("no target has been entered with 'with'")
        return Target(entered.get()[-1]) if entered.get() else None

    def __enter__(self) -> "Target":
        entered.set((*entered.get(), self))
        return self

    def __exit__(self, *exception: object) -> None:
        entered.set(entered.get()[:-1])


def determine_target(target: object = "auto", return_object: bool = False) -> Target:
    """For "auto", the entered target, or else a GPU if there is one, or else the CPU. It is a string and an object."""
    return (Target.current() or Target(_native.describe_target("auto")[0])) if target == "auto" else Target(target)


def capability_of(target: object) -> int:
    """90 for sm_90a, and 0 for a target that is not CUDA."""
    found = re.match(r"sm_(\d+)", determine_target(target).arch)
    return int(found[1]) if found else 0


def check_cuda_availability() -> bool:
    return _native.describe_target("auto")[0] == "cuda"


def check_hip_availability() -> bool:
    return _native.describe_target("auto")[0] == "rocm"


def check_metal_availability() -> bool:
    return _native.describe_target("auto")[0] == "metal"


def check_metal4_availability() -> bool:
    """Whether kernels may use Metal 4's cooperative tensors, which Tilec refuses."""
    return False


def target_is_cuda(target: object) -> bool:
    return capability_of(target) > 0


def target_is_volta(target: object) -> bool:
    return 70 <= capability_of(target) < 75


def target_is_turing(target: object) -> bool:
    return 75 <= capability_of(target) < 80


def target_is_ampere(target: object) -> bool:
    return 80 <= capability_of(target) < 90


def target_is_hopper(target: object) -> bool:
    return 90 <= capability_of(target) < 100


def target_is_sm120(target: object) -> bool:
    return 120 <= capability_of(target) < 130


def target_has_ldmatrix(target: object) -> bool:
    return capability_of(target) >= 75


def target_has_async_copy(target: object) -> bool:
    return capability_of(target) >= 80


def target_has_bulk_copy(target: object) -> bool:
    return capability_of(target) >= 90


def target_is_hip(target: object) -> bool:
    return bool(determine_target(target).kind.name == "hip")


def target_is_cdna(target: object) -> bool:
    return determine_target(target).arch.startswith("gfx9")


def target_is_rdna(target: object) -> bool:
    return determine_target(target).arch.startswith(("gfx11", "gfx12"))


def target_is_gfx950(target: object) -> bool:
    return determine_target(target).arch.startswith("gfx950")


def target_get_warp_size(target: object) -> int:
    return int(determine_target(target).attrs["thread_warp_size"])
