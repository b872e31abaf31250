"""A table as Markdown, LaTeX and plain text. Whatever a user wrote stays text in each."""

import csv
import io
import re
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from tabulate import tabulate

LATEX = {sign: f"\\{sign}" for sign in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # After the \\ that ends a row, LaTeX would read these two as its arguments.
    "[": "{[}",
    "*": "{*}",
    "±": r"$\pm$",
    "†": r"$\dagger$",
}
ACCENTED = "àáâãäåæçèéêëìíîïñòóôõöøùúûüýÿßœÀÁÂÃÄÅÆÇÈÉÊËÌÍÎÏÑÒÓÔÕÖØÙÚÛÜÝčćěłńřśšźżžČŁŠŽ£°"
ROWS_PER_PAGE = 45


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
    warnings: list[str] = field(default_factory=list)


def markdown(table: Table) -> str:
    body = [[f"**{_markdown(x.text)}**" if x.bold else _markdown(x.text) for x in row] for row in table.rows]
    grid = _laid_out(body, list(map(_markdown, table.columns)), table.alignment, "pipe")
    warnings = "\n".join(f"- Warning: {_markdown(warning)}" for warning in table.warnings)
    return "\n\n".join(filter(None, [f"## {_markdown(table.title)}", grid, _markdown(table.caption), warnings])) + "\n"


def latex(table: Table) -> str:
    body = [[rf"\textbf{{{_latex(x.text)}}}" if x.bold else _latex(x.text) for x in row] for row in table.rows]
    stacked = [
        r"\shortstack[r]{" + r"\\".join(map(_latex, x.split("\n"))) + "}" if "\n" in x else _latex(x)
        for x in table.columns
    ]
    header, *lines = (" & ".join(cells) + r" \\" for cells in [stacked, *body])
    spec, caption = table.alignment.replace("p", r"p{0.38\linewidth}"), rf"\caption{{{_latex(table.caption)}}}"
    size = "scriptsize" if len(table.columns) > 6 else "footnotesize"
    is_long = len(lines) > ROWS_PER_PAGE or "p" in table.alignment
    if is_long:
        top = [r"\begingroup\footnotesize", rf"\begin{{longtable}}{{{spec}}}", caption + r" \\"]
        top += [r"\toprule", header, r"\midrule\endfirsthead", r"\toprule", header, r"\midrule\endhead"]
        bottom = [r"\end{longtable}", r"\endgroup"]
    else:
        top = [
            r"\begin{table}",
            rf"\centering\{size}\setlength{{\tabcolsep}}{{3pt}}",
            caption,
            rf"\begin{{tabular}}{{{spec}}}",
        ]
        top += [r"\toprule", header, r"\midrule"]
        bottom = [r"\end{tabular}", r"\end{table}"]
    comments = [
        rf"% Needs \usepackage{{booktabs{',longtable' * is_long}}}.",
        *(f"% Warning: {' '.join(x.split())}" for x in table.warnings),
    ]
    return "\n".join([*comments, *top, *lines, r"\bottomrule", *bottom, ""])


def plain(table: Table) -> str:
    grid = _laid_out([[cell.text for cell in row] for row in table.rows], table.columns, table.alignment, "plain")
    notes = [textwrap.fill(note, 110) for note in (table.caption, *(f"Warning: {x}" for x in table.warnings))]
    return "\n".join([table.title, grid, *notes]) + "\n"


def _laid_out(rows: list[list[str]], columns: list[str], alignment: str, style: str) -> str:
    sides = ["right" if side == "r" else "left" for side in alignment] if rows else None
    return tabulate(rows, columns, style, colalign=sides, disable_numparse=bool(rows))


def _markdown(text: str) -> str:
    text = " ".join(text.split()).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    # An underscore between letters is plain text already.
    return re.sub(r"[\\`*\[\]|$~#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)


def _latex(text: str) -> str:
    # A model may write any character, and pdfLaTeX stops at one that it has no glyph for.
    shown = (
        x if x.isprintable() and (x.isascii() or x in LATEX or x in ACCENTED) else f"<U+{ord(x):04X}>"
        for x in " ".join(text.split())
    )
    return "".join(LATEX.get(character, character) for character in "".join(shown))


def csv_text(rows: Sequence[Mapping[str, object]]) -> str:
    def inert(value: object) -> object:
        # A spreadsheet would run such text as a formula.
        is_formula = isinstance(value, str) and re.match(r"[=@\t\r]|[+-](?![\d.]*$)", value)
        return f"'{value}" if is_formula else value

    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    writer.writerows([list(rows[0]), *(map(inert, row.values()) for row in rows)] if rows else [])
    return buffer.getvalue()
