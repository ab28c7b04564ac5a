"""Each name of TileLang's language is there, and docs/language.md lists exactly those that are refused."""

import contextlib
import fnmatch
import importlib
import re
import unittest
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
DIALECTS = re.findall(r"^\[(.*)\]\n([^[]*)", (HERE / "tilelang_names.txt").read_text(), re.M)


def is_refused(name: str, value: Any) -> bool:
    with contextlib.suppress(Exception):
        try:
            value()
        except NotImplementedError as refusal:
            return f"T.{name} is not supported" in str(refusal)
    return False


def documented_refusals() -> list[str]:
    section = (HERE.parents[1] / "docs/language.md").read_text().partition("### Refused names")[2].partition("\n#")[0]
    return re.findall(r"`([\w*]+)`", "".join(row.split("|")[2] for row in section.splitlines() if row.startswith("|")))


class Names(unittest.TestCase):
    def test_each_is_supported_or_refused_by_name(self) -> None:
        refused = set()
        for path, names in DIALECTS:
            module = importlib.import_module(f"tilec.{path}")
            self.assertEqual(set(names.split()) - set(module.__all__), set(), path)
            refused |= {name for name in names.split() if is_refused(name, getattr(module, name))}
        patterns = documented_refusals()
        known = [name for _, names in DIALECTS for name in names.split()]
        self.assertEqual({name for pattern in patterns for name in fnmatch.filter(known, pattern)}, refused)


if __name__ == "__main__":
    unittest.main()
