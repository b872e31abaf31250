"""A table as Markdown, plain text and CSV. Whatever a user wrote stays text in each."""

import csv
import io
import re
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from tabulate import tabulate


@dataclass(frozen=True)
class Cell:
    text: str
    bold: bool = False


@dataclass(frozen=True)
class Table:
    title: str
    caption: str
    columns: list[str]
    alignment: str
    """For each column `l`, `r`, or `p` for a paragraph."""
    rows: list[list[Cell]]
    data: list[dict[str, Any]]
    """The same in long form and unrounded, for the CSV file."""
    notes: str = ""
    breaks: dict[int, str] = field(default_factory=dict)
    """The rows before which a rule is drawn, each with a heading or none."""

    warnings: list[str] = field(default_factory=list)
    for_paper: "Table | None" = None
    """A narrower layout, for LaTeX."""

    def headed_rows(self) -> list[list[Cell]]:
        """With each heading as a row, for layouts that have no rules."""
        blank = [Cell("")] * (len(self.columns) - 1)
        return [
            line
            for number, row in enumerate(self.rows)
            for line in ([[Cell(f"{self.breaks[number]}:"), *blank], row] if self.breaks.get(number) else [row])
        ]


def markdown(table: Table) -> str:
    body = [[f"**{_markdown(x.text)}**" if x.bold else _markdown(x.text) for x in row] for row in table.headed_rows()]
    grid = _laid_out(body, list(map(_markdown, table.columns)), table.alignment, "pipe")
    warnings = "\n".join(f"- Warning: {_markdown(warning)}" for warning in table.warnings)
    below = _markdown(f"{table.caption} {table.notes}")
    return "\n\n".join(filter(None, [f"## {_markdown(table.title)}", grid, below, warnings])) + "\n"


def plain(table: Table) -> str:
    grid = _laid_out(
        [[cell.text for cell in row] for row in table.headed_rows()], table.columns, table.alignment, "plain"
    )
    notes = [
        textwrap.fill(note, 110) for note in (table.notes or table.caption, *(f"Warning: {x}" for x in table.warnings))
    ]
    return "\n".join([table.title, grid, *notes]) + "\n"


def _laid_out(rows: list[list[str]], columns: list[str], alignment: str, style: str) -> str:
    sides = ["right" if side == "r" else "left" for side in alignment] if rows else None
    return tabulate(rows, columns, style, colalign=sides, disable_numparse=bool(rows))


def _markdown(text: str) -> str:
    text = " ".join(text.split()).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    # An underscore between letters is plain text already.
    return re.sub(r"[\\`*\[\]|$~#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)


def csv_text(rows: Sequence[Mapping[str, object]]) -> str:
    def inert(value: object) -> object:
        # A spreadsheet would run such text as a formula.
        is_formula = isinstance(value, str) and re.match(r"[=@\t\r]|[+-](?![\d.]*$)", value)
        return f"'{value}" if is_formula else value

    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    writer.writerows([list(rows[0]), *(map(inert, row.values()) for row in rows)] if rows else [])
    return buffer.getvalue()
