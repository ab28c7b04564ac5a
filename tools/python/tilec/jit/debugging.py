"""What the debugger says of a live kernel."""

import importlib
import os
from dataclasses import dataclass
from typing import Any

from .._files import write_text

FINDINGS = ("agrees", "wrong result", "fault", "crash", "bad program", "undecided")


class Explanation(str):
    """The text of `tilec explain`, which shows as itself at a prompt. `data` is what `--json` gives."""

    data: dict[str, Any]

    def __new__(cls, text: str, data: str = "{}") -> "Explanation":
        made = super().__new__(cls, text)
        made.data = importlib.import_module("json").loads(data)
        return made

    def __repr__(self) -> str:
        return str(self)


@dataclass(frozen=True, repr=False)
class Finding:
    """The result of a bisection. `kind` is one of FINDINGS, and `blamed` is the first bad pass."""

    kind: str
    blamed: str | None
    text: str

    def __repr__(self) -> str:
        return self.text


@dataclass(frozen=True, repr=False)
class Report:
    """What each pass did, as a page that needs no other file."""

    html: str
    summary: str

    def save(self, path: str | os.PathLike[str]) -> None:
        write_text(path, self.html)

    def __repr__(self) -> str:
        return self.summary

    def _repr_html_(self) -> str:
        # In a frame of its own, the page's styles and scripts leave the notebook alone.
        page = self.html.replace("&", "&amp;").replace('"', "&quot;")
        return f'<iframe sandbox="allow-scripts" style="width:100%;height:720px;border:0" srcdoc="{page}"></iframe>'


@dataclass(frozen=True, repr=False)
class Profile(Report):
    """A report with measured times. `summary` is the text of `tilec profile`."""

    timeline: str

    def save_timeline(self, path: str | os.PathLike[str]) -> None:
        """Writes a file that Perfetto opens."""
        write_text(path, self.timeline)
