"""The C API of tilec/c_api.h, and its statuses as exceptions."""

import ctypes
import sys
import warnings
from ctypes import POINTER, c_char_p, c_int32, c_int64, c_size_t, c_uint8, c_uint16, c_uint64, c_void_p
from pathlib import Path

from ._errors import CompileWarning, Diagnostic, Error, Fault, InternalError, Unavailable, UsageError


class DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


class TensorArgument(ctypes.Structure):
    _fields_ = (("kind", c_int64), ("tensor", DLTensor))


class Parameter(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("rank", c_int32), ("is_written", c_int32), ("output", c_int32))


NOTHING, TENSOR, SIGNED, UNSIGNED, REAL, READ_ONLY_TENSOR = range(6)
BAD_INPUT = 1
ERRORS: dict[int, type[Error]] = {BAD_INPUT: Diagnostic, 2: UsageError, 3: Fault, 69: Unavailable}

api = ctypes.CDLL(str(Path(__file__).parent / "lib" / "libtilec.so"))
api.tilec_version.restype = c_char_p
api.tilec_last_error.restype = c_char_p
api.tilec_load.argtypes = (c_char_p, POINTER(c_char_p), POINTER(c_void_p))
api.tilec_release.argtypes = (c_void_p,)
api.tilec_release.restype = None
api.tilec_take_warning.argtypes = (c_void_p,)
api.tilec_take_warning.restype = c_char_p
api.tilec_borrow_versioned.argtypes = (c_void_p, POINTER(TensorArgument))
api.tilec_specialize.argtypes = (c_void_p, c_char_p, c_size_t, POINTER(c_void_p))
api.tilec_parameter_count.argtypes = (c_void_p,)
api.tilec_parameter_count.restype = c_size_t
api.tilec_parameter.argtypes = (c_void_p, c_size_t, POINTER(Parameter))
api.tilec_describe_output.argtypes = (c_void_p, c_char_p, c_size_t, c_size_t, POINTER(DLTensor))
api.tilec_launch.argtypes = (c_void_p, c_char_p, c_size_t, c_void_p)
api.tilec_synchronize.argtypes = (c_void_p, c_void_p)


def check(status: int) -> None:
    if status != 0:
        raise ERRORS.get(status, InternalError)(api.tilec_last_error().decode(errors="replace"))


def pass_on_warnings(source: c_void_p) -> None:
    """Issues the new warnings of a source, at the first caller outside this package."""
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        level, frame = level + 1, frame.f_back
    while text := api.tilec_take_warning(source):
        warnings.warn(text.decode(errors="replace"), CompileWarning, stacklevel=level)


def version() -> str:
    return str(api.tilec_version().decode())
