"""Runs chosen passes, and shows what each did. See docs/debugger.md."""

import html
import os
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from .. import _native
from .._files import write_text

Row = dict[str, Any]


def _compute_diff(before: Sequence[str], after: Sequence[str], context: int) -> list[str]:
    texts = ["".join(f"{line}\n" for line in lines) for lines in (before, after)]
    return _native.unified_diff(texts[0], texts[1], context, False).splitlines()


def _count_changes(diff: Sequence[str]) -> tuple[int, int]:
    """Insertions and deletions. The first two lines name the texts."""
    signs = [line[:1] for line in diff[2:]]
    return signs.count("+"), signs.count("-")


# Steps also show as plain tables: in a notebook, which runs no script of ours, and where they are of several programs.


def _generate_html(steps: Sequence[Mapping[str, Any]], path: str) -> None:
    opening = '<!DOCTYPE html>\n<meta charset="utf-8"><title>Pass Diff Report</title>\n'
    write_text(path, opening + "\n".join(map(_step_html, steps)))


def _rows_of(diff: Sequence[str]) -> list[Row]:
    rows: list[Row] = []
    numbers = [0, 0]
    for line in diff[2:]:
        kind = {"@": "hunk", "-": "del", "+": "add"}.get(line[:1], "context")
        if kind == "hunk":
            numbers = [abs(int(part.partition(",")[0])) for part in line.split()[1:3]]
        left, right = line[1:] * (kind != "add"), line[1:] * (kind != "del")
        rows.append({"type": kind, "left": line if kind == "hunk" else left, "right": right, "left_num": numbers[0]})
        numbers[0] += kind in ("del", "context")
    return rows


def _split_rows_by_hunk(rows: Sequence[Row]) -> list[list[Row]]:
    starts = [n for n, row in enumerate(rows) if row["type"] == "hunk"]
    return [list(rows[start:end]) for start, end in zip(starts, [*starts[1:], len(rows)], strict=False)]


def _table(rows: Sequence[Row]) -> str:
    def line(row: Row) -> str:
        colour = {"del": "#f003", "add": "#0f03"}.get(row.get("type", ""), "none")
        cells = "".join(f"<td><pre>{html.escape(row[side])}</pre></td>" for side in ("left", "right"))
        return f'<tr style="background: {colour}; text-align: left">{cells}</tr>'

    return f'<table class="diff-table">{"".join(map(line, rows))}</table>'


def _render_expand_details(folds: Sequence[dict[str, Any]]) -> dict[int, tuple[str, str]]:
    """For each hunk, the folded unchanged lines before it and after it."""
    around: dict[int, tuple[str, str]] = {}
    for fold in folds:
        is_before = fold["position"] == "before"
        label = f"Show {fold['count']} lines {'above' if is_before else 'below'}"
        text = f'<details class="expand-details"><summary>{label}</summary>{_table(fold["lines"])}</details>'
        before, after = around.get(fold["hunk_idx"], ("", ""))
        around[fold["hunk_idx"]] = (text, after) if is_before else (before, text)
    return around


def _step_html(step: Mapping[str, Any]) -> str:
    lines, hunks = step["before_script"].splitlines(), _split_rows_by_hunk(_rows_of(step["diff_lines"]))
    folds: list[dict[str, Any]] = []

    def fold(hunk: int, position: str, hidden: list[str]) -> None:
        if hidden:
            rows = [{"left": line, "right": line} for line in hidden]
            folds.append({"hunk_idx": hunk, "position": position, "count": len(rows), "lines": rows})

    shown = 0
    for n, rows in enumerate(hunks):
        fold(n, "before", lines[shown : max(rows[0]["left_num"] - 1, 0)])
        shown = rows[-1]["left_num"] - (rows[-1]["type"] == "add")
    fold(len(hunks) - 1, "after", lines[shown:])
    around = _render_expand_details(folds)
    tables = (_table(rows[1:]).join(around.get(n, ("", ""))) for n, rows in enumerate(hunks))
    return f"<h4>{html.escape(step['name'])}</h4>{''.join(tables) or 'no change'}"


class Step(dict[str, Any]):
    """One pass: its `name`, `before_script`, `after_script`, `diff_lines`, `insertions`, `deletions` and `changed`."""

    def __init__(self, name: str, before: str, after: str, context: int = 3) -> None:
        diff = _compute_diff(before.splitlines(), after.splitlines(), context)
        insertions, deletions = _count_changes(diff)
        super().__init__(name=name, before_script=before, after_script=after, diff_lines=diff, changed=bool(diff))
        self.update(insertions=insertions, deletions=deletions)
        self._context = context

    def show(self, number: int, stream: Any) -> None:
        colour = stream.isatty() and not os.environ.get("NO_COLOR")
        diff = _native.unified_diff(self["before_script"], self["after_script"], self._context, colour)
        print(f"Pass {number}: {self['name']}\n{diff or 'no change'}", file=stream)

    def _repr_html_(self) -> str:
        return _step_html(self)


def pass_diff(
    func_or_mod: Any, passes: Any, *, mode: str = "terminal", context: int = 3, html_path: str = "pass_diff_report.html"
) -> list[Step]:
    """`passes` is a pass, or a list of passes and of pairs of a label and a pass."""
    if mode not in ("terminal", "html", "both"):
        raise ValueError(f"the mode must be 'terminal', 'html' or 'both', not {mode!r}")
    steps: list[Step] = []
    program = func_or_mod
    for entry in passes if isinstance(passes, list) else [passes]:
        name, run = entry if isinstance(entry, tuple) else (getattr(entry, "name", None) or entry.__name__, entry)
        before, program = program.script(), run(program)
        steps.append(Step(name, before, program.script(), context))
        if mode != "html":
            steps[-1].show(len(steps), sys.stdout)
    if mode != "terminal":
        stages = tuple((step["name"], step["after_script"]) for step in steps)
        _native.write_report(os.fspath(html_path), func_or_mod.script(), stages, context)
    return steps
