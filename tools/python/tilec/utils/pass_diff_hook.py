"""Whether TILELANG_PASS_DIFF acts: on compilations, which the library reports, and on passes called from Python."""

import os
import sys
import time
from typing import Any

from .. import _native, env
from .pass_diff import Step, _generate_html

_original_call: Any = None
_html_path: str | None = None


def install_pass_diff_hook() -> None:
    """Reads the variables anew, unless it is installed already."""
    from ..transform import Pass

    global _original_call, _html_path
    _native.set_pass_diff_hook(True)
    mode = env.get_pass_diff_mode()
    if mode is None or _original_call is not None:
        return
    name = f"pass_diff_python_{time.strftime('%Y%m%d_%H%M%S')}_{os.getpid()}.html"
    _html_path = path = None if mode == "terminal" else os.path.join(env.env.TILELANG_PASS_DIFF_OUTPUT, name)
    _original_call = call = Pass.__call__
    steps: list[Step] = []

    def watched(self: Pass, program: Any) -> Any:
        result = call(self, program)
        steps.append(Step(self.name, program.script(), result.script()))
        if mode != "html":
            steps[-1].show(len(steps), sys.stderr)
        if path:
            _generate_html(steps, path)
        return result

    Pass.__call__ = watched  # type: ignore[method-assign]


def uninstall_pass_diff_hook() -> None:
    from ..transform import Pass

    global _original_call, _html_path
    _native.set_pass_diff_hook(False)
    Pass.__call__ = _original_call or Pass.__call__  # type: ignore[method-assign]
    _original_call = _html_path = None
