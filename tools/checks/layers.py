"""Checks the #include lines of the files given, from the repository's root, against the layers of the design.

It also checks that passes know ops by their effects and traits, and name no generation of hardware.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# A folder includes only itself and folders of the rows above its own.
ROWS = [
    ["src/support"],
    ["src/layout"],
    ["src/ir"],
    ["src/arith"],
    ["src/analysis"],
    ["src/builder"],
    ["src/packed"],
    ["src/script"],
    ["src/diff"],
    ["src/pass"],
    ["src/dispatch", "src/runtime"],
    ["src/interp"],
    ["src/debug", "src/cost"],
    ["passes"],
    ["backends/common"],
    ["backends/*"],
    ["src/driver"],
    ["tools", "docs"],
    ["tests"],
]
ROW_OF = {folder: row for row, folders in enumerate(ROWS) for folder in folders}
INCLUDE = re.compile(r'\s*#\s*include\s*(["<])([^">]+)[">]')
NAME_IN_PASS = re.compile(r"op->name *(?:[=!]=|\.)|tcgen05|[Bb]lackwell")


def folder_of(path: str) -> str:
    """The folder that a file belongs to, given its path or the way that it is included."""
    parts = path.removeprefix("include/").split("/")
    if parts[0] == "tilec":
        if len(parts) == 2:  # a header of the whole library
            return "src/driver"
        if parts[1] == "backends":
            return f"backends/{parts[2]}"
        return "passes" if parts[1] == "passes" else f"src/{parts[1]}"
    return "/".join(parts[:2]) if parts[0] in ("src", "backends") else parts[0]


def row_of(folder: str) -> int | None:
    return ROW_OF.get(folder, ROW_OF["backends/*"] if folder.startswith("backends/") else None)


def breach(path: str, included: str, is_quoted: bool) -> str | None:
    """Why the file at `path` may not include that header, if it may not."""
    if re.fullmatch(r"library/\w+\.inc", included):  # a script of the file's own folder, which the build embeds
        return None
    own, other = folder_of(path), folder_of(included)
    if other in ("llvm", "llvm-c"):
        return None if own == "backends/cpu" else "LLVM's headers belong to backends/cpu alone"
    own_row, other_row = row_of(own), row_of(other)
    if own_row is None:
        return f"{own} has no row in the table of layers"
    if ".." in included.split("/") or (other_row is None and is_quoted and "/" in included):
        return f"'{included}' must be named from the root, in a folder of the table of layers"
    if other_row is None:
        return None
    if path.startswith("include/") and not included.startswith("tilec/"):
        return "a public header may not include a private one"
    return None if other == own or other_row < own_row else f"{own} may not include {other}"


def findings(path: str) -> Iterator[str]:
    for number, line in enumerate(Path(path).read_text(encoding="utf-8").splitlines(), start=1):
        match = INCLUDE.match(line)
        if match and (reason := breach(path, match[2], is_quoted=match[1] == '"')):
            yield f"{path}:{number}: error: {reason}"
        if re.match(r"(backends/\w+/)?passes/", path) and (name := NAME_IN_PASS.search(line)):
            yield f"{path}:{number}: error: a pass may not go by a name, as in '{name[0]}'; give the op a Trait"


def main() -> int:
    found = [finding for path in sys.argv[1:] for finding in findings(path)]
    for finding in found:
        print(finding)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
