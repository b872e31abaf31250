"""A table as Markdown, LaTeX and plain text. Whatever a user wrote stays text in each."""

import re
import textwrap
from dataclasses import dataclass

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
}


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
    """`l` or `r` for each column."""
    rows: list[list[Cell]]
    warnings: list[str]


def markdown(table: Table) -> str:
    body = [[f"**{_markdown(x.text)}**" if x.bold else _markdown(x.text) for x in row] for row in table.rows]
    header, *lines = _aligned([list(map(_markdown, table.columns)), *body], table.alignment)
    rule = [":".ljust(len(x), "-") if side == "l" else ":".rjust(len(x), "-") for x, side in zip(header, table.alignment, strict=True)]
    grid = "\n".join(f"| {' | '.join(cells)} |" for cells in [header, rule, *lines])
    warnings = "\n".join(f"- Warning: {_markdown(warning)}" for warning in table.warnings)
    return "\n\n".join(filter(None, [f"## {_markdown(table.title)}", grid, _markdown(table.caption), warnings])) + "\n"


def latex(table: Table) -> str:
    body = [[rf"\textbf{{{_latex(x.text)}}}" if x.bold else _latex(x.text) for x in row] for row in table.rows]
    header, *lines = (" & ".join(cells) + r" \\" for cells in [list(map(_latex, table.columns)), *body])
    return "\n".join(
        [
            r"% Needs \usepackage{booktabs}.",
            *(f"% Warning: {' '.join(warning.split())}" for warning in table.warnings),
            r"\begin{table}",
            r"\centering\footnotesize\setlength{\tabcolsep}{4pt}",
            rf"\caption{{{_latex(table.caption)}}}",
            rf"\begin{{tabular}}{{{table.alignment}}}",
            *(r"\toprule", header, r"\midrule", *lines, r"\bottomrule"),
            r"\end{tabular}",
            r"\end{table}",
            "",
        ]
    )


def plain(table: Table) -> str:
    rows = _aligned([table.columns, *([cell.text for cell in row] for row in table.rows)], table.alignment)
    notes = [textwrap.fill(note, 110) for note in (table.caption, *(f"Warning: {x}" for x in table.warnings))]
    return "\n".join([table.title, *("  ".join(cells).rstrip() for cells in rows), *notes]) + "\n"


def _aligned(rows: list[list[str]], alignment: str) -> list[list[str]]:
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    pads = [str.ljust if side == "l" else str.rjust for side in alignment]
    return [[pad(text, width) for text, width, pad in zip(row, widths, pads, strict=True)] for row in rows]


def _markdown(text: str) -> str:
    text = " ".join(text.split()).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    # An underscore between letters is plain text already.
    return re.sub(r"[\\`*\[\]|$~#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)


def _latex(text: str) -> str:
    return "".join(LATEX.get(character, character) for character in " ".join(text.split()))
