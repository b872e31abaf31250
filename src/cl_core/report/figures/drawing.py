"""What all figures share: a style, a look for each method that survives greyscale, a layout, and saving."""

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

from cl_core.config.views import FigureView
from cl_core.plan.model import StudyPlan
from cl_core.report.scores.results import Row

# Okabe and Ito's palette less its yellow, which is faint on white, and then the darker of Paul Tol's colours.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
COLOURS_AFTER = ("#882255", "#999933", "#332288", "#777777", "#44AA99", "#AA4499", "#663333", "#117733", "#EE3377")
MARKERS = "osD^vP<X>*h"
DASHES = ("-", (0, (4, 1.5)), (0, (1, 1)), (0, (5, 1, 1, 1)), (0, (2, 2)), (0, (5, 1, 1, 1, 1, 1)))
EMS_PER_LETTER = 0.62
STYLE: Any = {
    "text.parse_math": False,
    "axes.titlesize": "medium",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.handlelength": 2.8,
    "legend.columnspacing": 1,
    "legend.handletextpad": 0.5,
    "lines.linewidth": 1.2,
    "pdf.fonttype": 42,
}
PLAIN = FigureView(kind="")


@dataclass
class Drawing:
    figure: Figure
    caption: str
    data: list[Row] = field(default_factory=list)
    """What it plots."""

    def encoded(self, suffix: str, dpi: int = 200) -> bytes:
        buffer = io.BytesIO()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from")
            self.figure.savefig(buffer, format=suffix, dpi=dpi)
        return buffer.getvalue()


@contextmanager
def styled(view: FigureView = PLAIN) -> Iterator[None]:
    with mpl.rc_context(STYLE | {"font.size": view.font_size}):
        yield


def look(index: int, point: int = 0, **changes: Any) -> dict[str, Any]:
    """Colour, marker and dash all change, so no series rests on colour alone. A sweep's points share a colour."""
    colours = (*COLOURS, *COLOURS_AFTER)
    return {
        "color": colours[index % len(colours)],
        "marker": MARKERS[(index + 3 * point) % len(MARKERS)],
        "linestyle": DASHES[(index + point) % len(DASHES)],
        "markersize": 0.45 * mpl.rcParams["font.size"],
    } | changes


def look_of(study: StudyPlan, method: str, **changes: Any) -> dict[str, Any]:
    own = study.methods[method]
    return look(study.colours[own.base], own.point, label=study.shown(method), gid="named") | changes


def letters_in(inches: float) -> int:
    return max(6, int(inches * 72 / (EMS_PER_LETTER * mpl.rcParams["font.size"])))


def panels(
    titles: list[str], view: FigureView = PLAIN, columns: int = 3, size: tuple[float, float] = (3.4, 2.6), **shared: Any
) -> tuple[Figure, list[Axes]]:
    """`size` is a panel's, unless the view sizes the whole figure."""
    most = columns
    if view.size:
        most = max(1, round((len(titles) * view.size[0] / view.size[1] * size[1] / size[0]) ** 0.5))
    columns = min(most, len(titles))
    rows, scale = math.ceil(len(titles) / columns), max(1, view.font_size / 9)
    figure = Figure(figsize=view.size or (scale * size[0] * columns, scale * size[1] * rows), layout="constrained")
    grid = list(figure.subplots(rows, columns, squeeze=False, **shared).flat)
    for axes, title in zip(grid, titles, strict=False):
        axes.set_title(textwrap.fill(title, letters_in(0.8 * figure.get_figwidth() / columns)))
    for axes in grid[len(titles) :]:
        axes.remove()
    return figure, grid[: len(titles)]


def group_titles(study: StudyPlan) -> list[str]:
    """A single group needs none."""
    return [study.shown(group) * (len(study.groups) > 1) for group in study.groups]


def count_on_x(axes: Axes, label: str) -> None:
    axes.set_xlabel(label)
    axes.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))


def finish(figure: Figure, view: FigureView = PLAIN) -> None:
    """Sets the axes' ranges, and puts the legend below. A figure without a given size grows to hold it."""
    for axes in figure.axes:
        axes.set(**{name: ends for name, ends in (("xlim", view.x_range), ("ylim", view.y_range)) if ends})
    handles = {str(line.get_label()): line for axes in figure.axes for line in axes.lines if line.get_gid() == "named"}
    if not handles:
        return
    room, key = letters_in(figure.get_figwidth()), 7
    labels = [textwrap.fill(label, max(8, room - key)) for label in handles]
    longest = max(len(line) for label in labels for line in label.split("\n"))
    rows = math.ceil(len(labels) / max(1, room // (longest + key)))
    figure.legend(list(handles.values()), labels, loc="outside lower center", ncols=math.ceil(len(labels) / rows))
    if not view.size:
        lines = rows * max(label.count("\n") + 1 for label in labels)
        figure.set_figheight(figure.get_figheight() + lines * 1.7 * view.font_size / 72)
