"""`python -m tilec` is the command, with Python running the kernel's file. See docs/python.md."""

import os
import shlex
import signal
import sys
import tempfile

from . import _native
from ._running import load_for_command


def main() -> int:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # the command never looks for Python's interrupts
    with tempfile.TemporaryDirectory(prefix="tilec-") as folder:
        again = os.path.join(folder, "tilec")
        with open(again, "w", opener=lambda path, flags: os.open(path, flags, 0o700)) as script:
            script.write(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m tilec "$@"\n')
        return _native.run_command(tuple(sys.argv[1:]), load_for_command, again)


if __name__ == "__main__":
    sys.exit(main())
