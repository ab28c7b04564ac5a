"""Checks that CPython and the file loader make the same program of each kernel file in the folders that are given.

Each file has `cases`, as for tests/kernels/run.py. Where only one of the two refuses a case, it must be the loader,
which runs a subset of Python, and the case must say so.
"""

import argparse
import collections
import contextlib
import importlib
import inspect
import io
import os
import runpy
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

tilec: Any = importlib.import_module("tilec")
importlib.import_module("tilec._aliases").install()
T: Any = importlib.import_module("tilec.language")
tracing: Any = importlib.import_module("tilec._tracing")
native: Any = importlib.import_module("tilec._native")
load_cases = runpy.run_path(str(Path(__file__).parents[1] / "kernels" / "run.py"))["load_cases"]
importlib.import_module("numpy.random")  # which cannot be imported twice


def loaded(path: Path, name: str, defines: dict[str, Any], target: str) -> Any:
    words = [os.environ["TILEC_COMMAND"], "compile", str(path), "--kernel", name, "--emit", "json", "--target", target]
    words += [word for key, value in defines.items() for word in ("-D", f"{key}={value!r}")]
    done = subprocess.run(words, capture_output=True, text=True, check=False)
    return native.from_json(done.stdout) if done.returncode == 0 else done.stderr


def traced(path: Path, name: str, defines: dict[str, Any], target: str) -> Any:
    """Calls factories with the values that they name, as `-D` does, until there is a kernel."""
    first, *members = name.split(".")
    thing = runpy.run_path(str(path))[first]
    for member in members:
        thing = getattr(thing, member)
    options: dict[str, Any] = {}
    while not isinstance(thing, T.PrimFunc):
        thing = getattr(thing, "jit_impl", thing)
        if isinstance(thing, tilec.JITImpl):
            options = {key: getattr(thing, key) for key in ("out_idx", "pass_configs", "compile_flags")}
            thing = thing.func.orig_func
        if isinstance(thing, tilec.JITKernel):
            thing = thing._func
        elif tracing.is_eager(thing):
            thing = tracing.trace(tracing.Source(thing), defines, target=target)
        else:
            parameters = inspect.signature(thing).parameters
            takes_all = any(each.kind == each.VAR_KEYWORD for each in parameters.values())
            thing = thing(**{key: value for key, value in defines.items() if takes_all or key in parameters})
    return thing.with_options(**options).program_for(target)


@contextlib.contextmanager
def importing_beside(path: Path) -> Iterator[None]:
    """The modules beside the file are imported anew each time, as the loader would."""
    sys.path.insert(0, str(path.parent))
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            yield
    finally:
        sys.path.remove(str(path.parent))
        for name, module in list(sys.modules.items()):
            if str(vars(module).get("__file__")).startswith(str(path.parent)):
                del sys.modules[name]


def compare(path: Path, case: dict[str, Any]) -> tuple[str, str]:
    """How the two compare, and what is wrong with that, if anything."""
    name, defines = case.get("kernel", "kernel"), case.get("defines", {})
    target = next(iter(case.get("targets", ["cuda"])))
    target = "cuda:sm_90a" if "cuda:sm_90a".startswith(target) else target
    theirs = loaded(path, name, defines, target)
    try:
        with importing_beside(path):
            ours = traced(path, name, defines, target)
    except Exception as failure:
        if isinstance(theirs, str):
            return "both refuse", ""
        return "wrong", f"only CPython refuses it: {type(failure).__name__}: {failure}"
    if isinstance(theirs, str):
        return (
            ("the loader refuses", "")
            if case.keys() & {"error", "or_refused"}
            else ("wrong", f"only the loader refuses it: {theirs}")
        )
    if native.structural_equal(ours, theirs):
        return "equal", ""
    return "wrong", native.unified_diff(native.script(theirs), native.script(ours), 2, False)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    counts: collections.Counter[str] = collections.Counter()
    for path in sorted(file.resolve() for folder in parser.parse_args().folders for file in folder.glob("*/*.py")):
        if "def cases(" not in path.read_text(errors="replace"):
            continue  # a module that others import
        seen = set()
        with mock.patch.dict(sys.modules), importing_beside(path):
            cases = [case.fields for case in load_cases(path)]
        for case in cases:
            key = repr([case.get(field) for field in ("kernel", "defines", "targets")])
            if key not in seen:
                seen.add(key)
                verdict, problem = compare(path, case)
                counts[verdict] += 1
                if problem:
                    print(f"{path} {key}: {problem}")
    print(", ".join(f"{verdict}: {count}" for verdict, count in counts.most_common()))
    return int(counts["wrong"] > 0 or counts["equal"] == 0)


if __name__ == "__main__":
    sys.exit(main())
