"""Which 8-bit floats the entered target, or else this machine's GPU, computes with."""

from typing import Any

from .. import _native
from .._dtypes import dtype
from .._targets import target_name


def determine_fp8_type(fp8_format: str = "e4m3") -> dtype:
    if fp8_format not in ("e4m3", "e5m2"):
        raise ValueError(f"the 8-bit formats are 'e4m3' and 'e5m2', not {fp8_format!r}")
    if _native.describe_target(target_name("auto"))[1].startswith("gfx94"):
        return dtype(f"float8_{fp8_format}fnuz")
    return dtype("float8_e4m3fn" if fp8_format == "e4m3" else "float8_e5m2")


def determine_torch_fp8_type(fp8_format: str = "e4m3") -> Any:
    return determine_fp8_type(fp8_format).as_torch()
