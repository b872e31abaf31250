"""What all figures share: a style, colours that colour-blind readers can tell apart, and saving."""

import io
import math
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from cl_core.report.results import Row

# Okabe and Ito's palette, less its yellow, which is faint on white.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = "osD^vP<X>*"
STYLE: Any = {
    "text.parse_math": False,
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "pdf.fonttype": 42,
}


@dataclass
class Drawing:
    figure: Figure
    caption: str
    data: list[Row] = field(default_factory=list)
    """What it plots."""

    def encoded(self, suffix: str, dpi: int = 150) -> bytes:
        buffer = io.BytesIO()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from")
            self.figure.savefig(buffer, format=suffix, dpi=dpi)
        return buffer.getvalue()


@contextmanager
def styled() -> Iterator[None]:
    with mpl.rc_context(STYLE):
        yield


def look(index: int, **changes: Any) -> dict[str, Any]:
    """Colour, marker and dash all change, so no series rests on colour alone."""
    dash = ("-", "--", ":")[index // len(COLOURS) % 3]
    return {
        "color": COLOURS[index % len(COLOURS)],
        "marker": MARKERS[index % len(MARKERS)],
        "linestyle": dash,
        "markersize": 4,
    } | changes


def panels(
    titles: list[str], columns: int = 3, size: tuple[float, float] = (3.6, 3.0), **shared: Any
) -> tuple[Figure, list[Axes]]:
    columns = min(columns, len(titles))
    rows = math.ceil(len(titles) / columns)
    figure = Figure(figsize=(size[0] * columns + 1.6, size[1] * rows + 0.2), layout="constrained")
    grid = list(figure.subplots(rows, columns, squeeze=False, **shared).flat)
    for axes, title in zip(grid, titles, strict=False):
        axes.set_title(textwrap.fill(title, int(13 * size[0])))
    for axes in grid[len(titles) :]:
        axes.remove()
    return figure, grid[: len(titles)]


def count_on_x(axes: Axes, label: str) -> None:
    axes.set_xlabel(label)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))


def add_legend(figure: Figure) -> None:
    handles = {str(line.get_label()): line for axes in figure.axes for line in axes.lines if line.get_gid() == "named"}
    if handles:
        labels = [textwrap.fill(label, 24) for label in handles]
        figure.legend(list(handles.values()), labels, loc="outside right center", ncols=math.ceil(len(labels) / 16))
