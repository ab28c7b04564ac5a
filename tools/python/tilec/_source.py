"""Finds the text of a Python function, and what its free names stand for."""

import __future__

import builtins
import functools
import linecache
import os
import sys
import time
import warnings
from collections.abc import Iterator
from types import CodeType, FrameType, FunctionType
from typing import Any

from ._errors import Diagnostic
from ._native import evaluate

IMPORTED_AT = time.time()
POSTPONED = __future__.annotations.compiler_flag


def _codes_in(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _codes_in(constant)


def _defines(text: str, code: CodeType) -> bool:
    """Whether compiling the text gives this very function."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return code in _codes_in(compile(text, code.co_filename, "exec", flags=code.co_flags & POSTPONED))
        except SyntaxError:
            return False


def _typed_statements() -> Iterator[str]:
    """What has been given with -c or typed at the prompt, the latest first."""
    if "-c" in sys.orig_argv[:-1]:
        yield sys.orig_argv[sys.orig_argv.index("-c") + 1]
    readline = sys.modules.get("readline")
    count = readline.get_current_history_length() if readline else 0
    lines = [str(readline.get_history_item(n + 1)) for n in range(count)] if readline else []
    end = len(lines)
    for start in reversed(range(len(lines))):
        if not lines[start][:1].isspace():
            yield "\n".join(lines[start:end]) + "\n"
            is_decorated = start > 0 and lines[start - 1].startswith("@")
            if not is_decorated and not lines[start].startswith(("elif", "else", "except", "finally", ")", "]", "}")):
                end = start


def _text_of(function: FunctionType) -> str:
    code = function.__code__
    text = "".join(linecache.getlines(code.co_filename, function.__globals__))
    is_edited = bool(text) and os.path.exists(code.co_filename) and os.path.getmtime(code.co_filename) > IMPORTED_AT
    # pytest rewrites the assertions of a file, whose code is then no longer that of its text.
    if text and (not is_edited or "@py_builtins" in function.__globals__ or _defines(text, code)):
        return text
    linecache.checkcache(code.co_filename)
    for typed in ("".join(linecache.getlines(code.co_filename)), *_typed_statements()):
        if typed and _defines(typed, code):
            return typed
    reason = "has changed since it was run" if text else "is not to be found; define the function in a file"
    raise Diagnostic(f"{code.co_filename}:{code.co_firstlineno}: error: the source of '{code.co_name}' {reason}")


@functools.lru_cache(maxsize=64)
def _parsed(path: str, text: str) -> object:
    return evaluate("parse", path, text)


def _enclosing_locals(code: CodeType) -> dict[str, Any]:
    """Python keeps no cell for a variable that only a postponed annotation uses, so that is taken from its frame."""
    found: dict[str, Any] = {}
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        if frame.f_locals is not frame.f_globals and any(inner is code for inner in frame.f_code.co_consts):
            found = {**frame.f_locals, **found}
            code = frame.f_code
        frame = frame.f_back
    return found


class Names:
    """Gives a tuple of what a free name of a function stands for, or an empty one."""

    def __init__(self, source: "Source", remembered: dict[str, tuple[object, ...]] | None = None) -> None:
        self.source, self._remembered = source, {} if remembered is None else remembered

    def __call__(self, name: str) -> tuple[object, ...]:
        if name not in self._remembered:
            self._remembered[name] = self._look_up(name)
        return self._remembered[name]

    def _look_up(self, name: str) -> tuple[object, ...]:
        function = self.source.function
        if name in function.__code__.co_freevars and function.__closure__:
            try:
                return (function.__closure__[function.__code__.co_freevars.index(name)].cell_contents,)
            except ValueError:
                return ()
        # A name that the function's code looks up is surely global.
        outer = {} if name in function.__code__.co_names else self.source.outer
        return next(((scope[name],) for scope in (outer, function.__globals__, vars(builtins)) if name in scope), ())


class Source:
    """A function with its text as it was when the function was defined."""

    def __init__(self, function: object) -> None:
        if not isinstance(function, FunctionType):
            raise TypeError(f"expected a function written in Python, but got {function!r}")
        self.function = function
        self.file = _parsed(function.__code__.co_filename, _text_of(function))
        is_postponed = function.__code__.co_flags & POSTPONED or any(
            type(annotation) is str for annotation in function.__annotations__.values()
        )
        self.outer = _enclosing_locals(function.__code__) if is_postponed else {}

    def describe(self, remembered: dict[str, tuple[object, ...]] | None = None) -> tuple[object, ...]:
        """For the evaluator. Names are taken from `remembered` first, and added to it."""
        function, code = self.function, self.function.__code__
        positional = code.co_varnames[: code.co_argcount]
        defaults = [*zip(reversed(positional), reversed(function.__defaults__ or ()), strict=False)]
        defaults += (function.__kwdefaults__ or {}).items()
        annotations = function.__annotations__.items()
        evaluated = tuple((name, kind) for name, kind in annotations if type(kind) is not str)
        return self.file, code.co_firstlineno, code.co_name, Names(self, remembered), tuple(defaults), evaluated
