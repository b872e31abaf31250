"""A table as LaTeX that needs only booktabs. It takes one column of a two-column paper if it can, and else both."""

import math
import re
from collections.abc import Iterator
from itertools import groupby

from cl_core.report.tables.render import Cell, Table

ESCAPES = {sign: f"\\{sign}" for sign in "&%$#_{}"} | {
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
    "†": r"$^\dagger$",
}
ACCENTED = "àáâãäåæçèéêëìíîïñòóôõöøùúûüýÿßœÀÁÂÃÄÅÆÇÈÉÊËÌÍÎÏÑÒÓÔÕÖØÙÚÛÜÝčćěłńřśšźżžČŁŠŽ£°"
SYMBOLS = {"A_last": r"$A_\mathrm{last}$", "A_inc": r"$A_\mathrm{inc}$"}
LAYOUTS = (("table", "footnotesize", 24), ("table", "scriptsize", 27), ("table*", "footnotesize", 40))
WIDEST = ("table*", "scriptsize", 46)
"""Each with its room in ems: a column of ACL's 11-point style, and the line of LaTeX's one-column article."""
GAP = 0.8
WIDEST_TEXT = 18
NARROWEST_TEXT = 5
LINES_PER_FLOAT = 44
LONGEST_UNBROKEN = 8


def latex(table: Table, label: str = "") -> str:
    """`table.for_paper` takes its place, and is made to fit one column."""
    warnings = [f"% Warning: {' '.join(warning.split())}" for warning in table.warnings]
    label = label or f"tab:{table.title}"
    is_narrow, table = bool(table.for_paper), table.for_paper or table
    widths = _widths(table, is_narrow)
    fitting = (layout for layout in LAYOUTS if _total(widths) <= layout[2])
    environment, size, room = next(fitting, WIDEST)
    pages = list(_pages(table, widths, _column_groups(table, widths, room)))
    lines = [r"% Needs \usepackage{booktabs}.", *warnings]
    for number, parts in enumerate(pages):
        lines += [rf"\begin{{{environment}}}[{'tp' if len(pages) == 1 else 'p'}]", r"\centering"]
        caption = rf"\caption{{{_breakable(table.caption)}}}\label{{{label}}}"
        lines.append(rf"Table~\ref{{{label}}}, continued.\par\smallskip" if number else caption)
        lines.append(rf"\{size}\setlength{{\tabcolsep}}{{{GAP / 2}em}}\providecommand{{\resizebox}}[3]{{#3}}")
        for columns, rows in parts:
            lines += [r"\sbox0{%", *_tabular(table, widths, columns, rows), r"}%"]
            # For a narrower page than those above, if the paper loads graphicx.
            lines.append(r"\ifdim\wd0>\linewidth\resizebox{\linewidth}{!}{\usebox0}\else\usebox0\fi\par\smallskip")
        if table.notes and number == len(pages) - 1:
            width = rf"\ifdim\wd0<{LAYOUTS[0][2]}em\columnwidth\else\linewidth\fi"
            lines.append(rf"\parbox{{{width}}}{{\scriptsize\raggedright {_breakable(table.notes)}\par}}")
        lines.append(rf"\end{{{environment}}}")
    return "\n".join([*lines, ""])


def _tabular(table: Table, widths: list[float], columns: list[int], rows: range) -> Iterator[str]:
    sides = "".join(table.alignment[at] for at in columns).replace("p", "l")
    yield from (rf"\begin{{tabular}}{{@{{}}{sides}@{{}}}}", r"\toprule")
    *upper, lowest = ([level[at] for at in columns] for level in _levels(table))
    for depth in range(len(upper)):
        spans, start = [], 1
        for above, run in groupby(zip(*upper[: depth + 1], strict=True)):
            spans.append((above[-1], start, start + (count := len(list(run))) - 1, count))
            start += count
        cells = [_wrapped(text, sum(widths[x] for x in columns[a - 1 : b])) for text, a, b, _ in spans]
        yield _row(rf"\multicolumn{{{x[3]}}}{{c}}{{{text}}}" for text, x in zip(cells, spans, strict=True))
        yield "".join(rf"\cmidrule(l{'r' * (b < len(columns))}){{{a}-{b}}}" for text, a, b, _ in spans if text)
    yield _row(_wrapped(text, widths[at], "b") for text, at in zip(lowest, columns, strict=True))
    for number in rows:
        if number in table.breaks or number == rows.start:
            yield r"\midrule"
        if heading := table.breaks.get(number):
            text = _wrapped(heading, 0.9 * _total([widths[at] for at in columns]))
            yield _row([rf"\multicolumn{{{len(columns)}}}{{@{{}}l}}{{\itshape {text}}}"])
        yield _row(_cell(table.rows[number][at], table.alignment[at], widths[at]) for at in columns)
    yield from (r"\bottomrule", r"\end{tabular}%")


def _row(cells: Iterator[str] | list[str]) -> str:
    return " & ".join(cells) + r" \\"


def _cell(cell: Cell, side: str, width: float) -> str:
    if side != "r":
        return _wrapped(cell.text, width)
    mean, _, spread = re.sub(r"(?<![^ ])-(?=\d)", "$-$", _escaped(cell.text)).partition(r" $\pm$ ")
    return (rf"\textbf{{{mean}}}" if cell.bold else mean) + rf"{{\tiny$\pm${spread}}}" * bool(spread)


def _wrapped(text: str, width: float, side: str = "t") -> str:
    if _ems(text) <= width + 1e-6:
        return SYMBOLS.get(text) or _escaped(text)
    return rf"\parbox[{side}]{{{width:.1f}em}}{{\raggedright\strut {_breakable(text)}\strut}}"


def _levels(table: Table) -> list[list[str]]:
    """The lines of the headings, from the top. A heading with fewer stands on the lowest."""
    split = [heading.split("\n") for heading in table.columns]
    depth = max(map(len, split))
    return [list(level) for level in zip(*([""] * (depth - len(x)) + x for x in split), strict=True)]


def _widths(table: Table, is_narrow: bool) -> list[float]:
    """In ems. A text that is wider than its column wraps."""
    widths, levels = [], _levels(table)
    for at, side in enumerate(table.alignment):
        cells = [_number_ems(row[at]) if side == "r" else _ems(row[at].text) for row in table.rows]
        above = [_ems(level[at]) / level.count(level[at]) for level in levels[:-1]]
        heading = min(max([_ems(levels[-1][at]), *above]), 2 * NARROWEST_TEXT)
        widths.append(max([heading, *cells]) if side == "r" else min(max([heading, *cells]), WIDEST_TEXT))
    room = LAYOUTS[1][2] if is_narrow else WIDEST[2]
    texts = [at for at, side in enumerate(table.alignment) if side != "r"]
    least = NARROWEST_TEXT if is_narrow or "p" in table.alignment else 2 * NARROWEST_TEXT
    while texts and _total(widths) > room and widths[widest := max(texts, key=widths.__getitem__)] > least:
        widths[widest] -= 0.5
    return widths


def _column_groups(table: Table, widths: list[float], room: float) -> list[list[int]]:
    """Columns that no page can hold side by side are stacked, each part with the columns that name the rows."""
    named = list(range(len(table.alignment) - len(table.alignment.lstrip("lp"))))
    values = list(range(len(named), len(widths)))
    top = _levels(table)[0]
    units = [list(run) for _, run in groupby(values, lambda at: top[at] if len(_levels(table)) > 1 else at)]
    if any(_total([widths[at] for at in named + unit]) > room for unit in units):
        units = [[at] for at in values]
    for count in range(1, len(units) + 1):
        size = math.ceil(len(units) / count)
        groups = [named + [at for unit in units[x : x + size] for at in unit] for x in range(0, len(units), size)]
        if size == 1 or all(_total([widths[at] for at in group]) <= room for group in groups):
            return groups
    return [named]


def _pages(table: Table, widths: list[float], groups: list[list[int]]) -> Iterator[list[tuple[list[int], range]]]:
    """A float cannot break, and longtable refuses two columns. So a long table becomes several floats."""
    page: list[tuple[list[int], range]] = []
    used, heading = 0, 2 + len(_levels(table))
    for columns in groups:
        first, used = 0, used + heading
        for number, row in enumerate(table.rows):
            texts = (_ems(row[at].text) / widths[at] for at in columns if table.alignment[at] != "r" and widths[at])
            lines = max((math.ceil(1.1 * x) if x > 1 else 1 for x in texts), default=1) + (number in table.breaks)
            whole = lines + (len(table.rows) - 1) * (number == 0 and bool(page))
            if used + whole > LINES_PER_FLOAT and (page or number > first):
                yield page + [(columns, range(first, number))] * (number > first)
                page, first, used = [], number, heading
            used += lines
        page.append((columns, range(first, len(table.rows))))
    yield page


def _total(widths: list[float]) -> float:
    return sum(widths) + GAP * (len(widths) - 1)


def _number_ems(cell: Cell) -> float:
    mean, sign, spread = cell.text.partition(" ± ")
    return _ems(mean.replace("-", "+")) * (1.15 if cell.bold else 1) + 0.92 * _ems(sign.strip() + spread)


def _ems(text: str) -> float:
    """As in Computer Modern at 7 points, which is wider than the fonts of most styles."""
    wide, narrow = "mwMW%&@#+=<>±", " .,:;'!|iljft()[]-/"
    shown = "A last" if text in SYMBOLS else _printable(text)
    return sum(0.95 if x in wide else 0.38 if x in narrow else 0.83 if x.isupper() else 0.58 for x in shown)


def _breakable(text: str) -> str:
    """A long word, such as a dialogue act or a path, may break anywhere."""

    def word(found: str) -> str:
        if len(found) <= 2 * LONGEST_UNBROKEN:
            return SYMBOLS.get(found) or _escaped(found)
        pieces = (found[at : at + LONGEST_UNBROKEN] for at in range(0, len(found), LONGEST_UNBROKEN))
        return r"\allowbreak{}".join(map(_escaped, pieces))

    return " ".join(map(word, _printable(text).split()))


def _printable(text: str) -> str:
    """A model may write any character, and pdfLaTeX stops at one that it has no glyph for."""
    return "".join(
        x if x.isprintable() and (x.isascii() or x in ESCAPES or x in ACCENTED) else f"<U+{ord(x):04X}>"
        for x in " ".join(text.split())
    )


def _escaped(text: str) -> str:
    return "".join(ESCAPES.get(character, character) for character in _printable(text))
