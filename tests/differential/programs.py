"""Random Python programs, within the subset that the file loader evaluates and beyond it."""

import contextlib
import io
import os
import random
import re
import sys
import textwrap
import tomllib
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any

PIECES = tomllib.loads(Path(__file__).with_name("pieces.toml").read_text(encoding="utf-8"))
NAMES: dict[str, list[str]] = PIECES["names"]
WITHIN: dict[str, list[str]] = PIECES["within"]
BEYOND: dict[str, list[str]] = PIECES["beyond"]
OBSERVED: list[str] = PIECES["observed"]
IMPORTS: str = PIECES["imports"]
VARIABLES: str = PIECES["variables"]
DEEPEST = 3
NOT_EXPRESSIONS = ("arith", "compare", "spec", "digit")
SHARED = ", ".join([*(name for names in NAMES.values() for name in names), "e0", "it0", "queue", "box"])


@contextlib.contextmanager
def fresh_module() -> Iterator[dict[str, Any]]:
    """The globals of a new module, whose prints and changes to the environment go nowhere."""
    module = sys.modules["kernel_file"] = types.ModuleType("kernel_file")
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            yield vars(module)
    finally:
        os.environ.pop("TILEC_DIFFERENTIAL", None)


class Program:
    """A file whose `kernel(which)` fails an assertion with the repr of `OBSERVED[which]`, in angle brackets.

    A statement that raises an exception is put under a `try` that logs its class, since the loader takes what it
    cannot evaluate not to raise. A few programs get one that surely raises, and so must be refused.
    """

    def __init__(self, seed: int) -> None:
        self.rng = random.Random(seed)
        self.beyond = self.rng.choice([0, 0, 0.02, 0.05, 0.15])
        self.is_nested = self.rng.random() < 0.3
        self.pieces = {kind: list(choices) for kind, choices in WITHIN.items()}
        self.statements: list[str] = []
        with fresh_module() as names:
            exec(IMPORTS + VARIABLES, names)
            for _ in range(self.rng.randint(3, 12)):
                self.add(self.top_statement(), names)
        if self.rng.random() < 0.03:
            self.statements.insert(self.rng.randint(0, len(self.statements)), self.rng.choice(PIECES["raising"]))

    def add(self, statement: str, names: dict[str, Any]) -> None:
        code = compile(self.placed(statement, is_nested=False), "<statement>", "exec")
        try:
            exec(code, names)
        except Exception:
            handler = "except Exception as raised:\n    log.append(type(raised).__name__)"
            statement = f"try:\n{textwrap.indent(statement, '    ')}\n{handler}"
        self.statements.append(statement)

    @staticmethod
    def placed(text: str, is_nested: bool) -> str:
        """For the top level or for a function, whose variables `eval` cannot see from an inner scope."""
        text = text.replace("SHARE", f"{'nonlocal' if is_nested else 'global'} {SHARED}")
        return text.replace("SCOPE", "{'l0': l0}" if is_nested else "None")

    def choose(self, kind: str) -> str:
        if kind in BEYOND and self.rng.random() < self.beyond:
            is_rare = kind == "simple" and not self.is_nested and self.rng.random() < 0.1
            return self.rng.choice(BEYOND["rare" if is_rare else kind])
        return self.rng.choice(self.pieces[kind])

    def expand(self, text: str, depth: int) -> str:
        def piece(found: re.Match[str]) -> str:
            kind = found[1]
            if kind in NAMES:
                return self.rng.choice(NAMES[kind])
            choice = self.choose(kind)
            if depth >= DEEPEST:
                choice = min(choice, *(self.choose(kind) for _ in range(depth)), key=lambda one: one.count("<"))
            text = self.expand(choice, depth + 1)
            return text if kind in NOT_EXPRESSIONS or text.isidentifier() else f"({text})"

        return re.sub(r"<([a-z]+)>", piece, text)

    def statement(self, template: str, level: int) -> str:
        def block() -> str:
            kinds = [
                "compound" if level < 2 and self.rng.random() < 0.2 else "simple" for _ in range(self.rng.randint(1, 2))
            ]
            return textwrap.indent("\n".join(self.statement(self.choose(kind), level + 1) for kind in kinds), "    ")

        return "\n".join(block() if line == ">" else self.expand(line, 0) for line in template.split("\n"))

    def top_statement(self) -> str:
        kind = self.rng.choices(["simple", "compound", "definition", "lazy"], [5, 2, 2, 0.3])[0]
        if kind != "definition":
            return self.statement(self.choose(kind), 0)
        use, template = self.choose(kind).replace("NEW", f"New{len(self.statements)}").split("|", 1)
        text = self.statement(template, 1)
        piece, spelling = use.split(":")
        self.pieces[piece] += [spelling] * max(2, len(self.pieces[piece]) // 4)
        return text

    def source(self) -> str:
        body = self.placed("\n".join([VARIABLES, *self.statements]), self.is_nested)
        answers = "".join(f"    if which == {n}:\n        answer = repr({one})\n" for n, one in enumerate(OBSERVED))
        answers += '    answer = "<" + answer + ">"\n'
        if self.is_nested:
            return f"{IMPORTS}def kernel(which):\n{textwrap.indent(body, '    ')}\n{answers}    assert False, answer\n"
        return f"{IMPORTS}{body}\ndef kernel(which):\n{answers}    assert False, answer\n"
