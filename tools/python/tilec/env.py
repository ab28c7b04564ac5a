"""TileLang's settings. `env.TILELANG_X` reads that variable of the environment, and setting it sets the variable."""

import logging
import os
import sys
from types import ModuleType

from ._targets import disable_cache as disable_cache
from ._targets import enable_cache as enable_cache
from ._targets import is_cache_enabled as is_cache_enabled

DEFAULTS = {
    "TILELANG_AUTO_TUNING_CPU_COUNTS": "-1",
    "TILELANG_AUTO_TUNING_DISABLE_CACHE": "0",
    "TILELANG_AUTO_TUNING_MAX_CPU_COUNT": "-1",
    "TILELANG_CACHE_DIR": os.path.expanduser("~/.tilelang/cache"),
    "TILELANG_DEFAULT_TARGET": "auto",
    "TILELANG_DISABLE_CACHE": "0",
    "TILELANG_EXECUTION_BACKEND": "auto",
    "TILELANG_PASS_DIFF": "0",
    "TILELANG_PASS_DIFF_OUTPUT": "tmp/pass_diff_output",
    "TILELANG_PRINT_ON_COMPILATION": "0",
    "TILELANG_TMP_DIR": os.path.expanduser("~/.tilelang/cache/tmp"),
    "TILELANG_VERBOSE": "0",
}
OFF = ("", "0", "false", "no", "off")


def _setting(name: str) -> str:
    return os.environ.get(name, DEFAULTS[name])


def _is_on(name: str) -> bool:
    return _setting(name).strip().lower() not in OFF


def is_autotune_cache_disabled() -> bool:
    return _is_on("TILELANG_AUTO_TUNING_DISABLE_CACHE")


def get_default_target() -> str:
    return _setting("TILELANG_DEFAULT_TARGET")


def get_pass_diff_mode() -> str | None:
    """None, "terminal", "html" or "both"."""
    mode = _setting("TILELANG_PASS_DIFF").strip().lower()
    return None if mode in OFF else mode if mode in ("html", "both") else "terminal"


def set_log_level(level: str | int) -> None:
    """Of the logger "tilec". Above INFO, tuning shows no progress."""
    logging.getLogger("tilec").setLevel(level.upper() if isinstance(level, str) else level)


class _Settings(ModuleType):
    def __getattr__(self, name: str) -> str:
        if name not in DEFAULTS:
            raise AttributeError(f"Tilec has no 'tilelang.env.{name}'")
        return _setting(name)

    def __setattr__(self, name: str, value: object) -> None:
        if name in DEFAULTS:
            os.environ[name] = str(value)
        else:
            super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        if name in DEFAULTS:
            os.environ.pop(name, None)
        else:
            super().__delattr__(name)


env = sys.modules[__name__]
env.__class__ = _Settings
