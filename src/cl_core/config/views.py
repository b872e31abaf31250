"""The kinds of table and figure that a study can ask for."""

from typing import Annotated, Any, Literal, get_args

from pydantic import AfterValidator, Field, PositiveInt

from cl_core.config.base import Distinct, Model, validate
from cl_core.config.schema import Columns, Sections
from cl_core.errors import ConfigError, KeyPath, unknown

MEASURES = {"ap": "AP", "a_last": "A_last", "a_inc": "A_inc", "fwt": "FWT", "bwt": "BWT", "forgetting": "Forgetting"}
MEASURES |= {"a_last_task_aware": "Task-aware", "a_any": "A_any"}
"""Each with its heading."""
OF_EVERY_MATRIX = ("a_inc", "bwt", "forgetting")
Dimension = Literal["method", "group", "order", "sweep", "metric"]
Cost = Literal[
    "parameters",
    "trained_parameters",
    "stored_bytes",
    "train_flop",
    "inference_flop",
    "train_seconds",
    "peak_memory_bytes",
]
Inches = Annotated[float, Field(ge=1, le=50)]


def _check_range(ends: tuple[float, float]) -> tuple[float, float]:
    if ends[0] >= ends[1]:
        raise ValueError("give the lower limit first.")
    return ends


Range = Annotated[tuple[float, float], AfterValidator(_check_range)]


class View(Model):
    """A study lists further tables under `tables`, and its figures under `figures`, as [this
    guide](../how-to/tables.md) shows. Every table and every figure takes these keys."""

    kind: str
    """The kind of table or figure, which is one of those below."""
    caption: str = ""
    """A caption to use in place of the default one. The notes below the caption are kept."""
    methods: Columns | None = None
    """Show only these of the study's methods, in this order."""
    orders: Columns | None = None
    """Show only these of the study's orders."""


class TableView(View):
    """Every table also takes this key."""

    label: Annotated[str, Field(pattern=r"^[A-Za-z0-9:._-]+$")] | None = None
    """The table's LaTeX label. Null means `tab:<study>:<table>`."""


class FigureView(View):
    """Every figure also takes these keys."""

    size: tuple[Inches, Inches] | None = None
    """The width and the height in inches, including the legend. One column of a two-column paper is about 3.2 inches
    wide."""
    font_size: Annotated[float, Field(ge=4, le=40)] = 9
    """The font size in points."""
    x_range: Range | None = None
    """The lower and upper limits of the horizontal axis."""
    y_range: Range | None = None
    """The lower and upper limits of the vertical axis."""


class MethodsTable(TableView):
    """Tables of the kinds `scores` and `cost` also take these keys."""

    sections: Sections | None = None
    """Divides the rows into sections. It maps each heading to the methods below it. Null means the study's
    `sections`."""
    metrics: Columns | None = None
    """The [measures](outputs.md#measures) to show. Null means AP and FWT for text, and A_last and A_inc for images.
    FWT is left out under `fwt: false`, and a cost table shows only the first of the two."""
    digits: Annotated[int, Field(ge=0, le=4)] = 1
    """The number of decimal places."""


class CostTable(MethodsTable):
    """Shows each method's score beside its parameters, stored bytes, floating-point operations, training time and peak
    memory. Every study gets such a table under the name `cost`."""

    costs: Annotated[Distinct[Cost], Field(min_length=1)] = list(get_args(Cost))
    """The costs to show, in this order. The CSV file always has all of them."""


class ClassesTable(TableView):
    """Shows the score of each class or label just after it was learned and at the end of the run, and what it is
    mistaken for at the end."""

    worst: PositiveInt | None = None
    """Show only this many classes for each method, choosing those with the lowest final score. The CSV file always has
    all of them."""


class ScoresTable(MethodsTable):
    """Shows the mean and the spread of measures over runs, with rows and columns of your choice."""

    rows: Annotated[Distinct[Dimension], Field(min_length=1)] = ["method"]
    """What distinguishes the rows: any of `method`, `group`, `order`, `sweep` and `metric`."""
    columns: Distinct[Dimension] = ["group", "metric"]
    """What distinguishes the columns, from the same choices. Runs that fall into the same cell are averaged."""


class PairedTable(TableView):
    """Shows each method's mean difference from a baseline, with a Student t confidence interval. Runs with the same
    order and seed are paired."""

    baseline: str
    """The method of the study that the others are compared with."""
    metrics: Columns | None = None
    """The [measures](outputs.md#measures) to compare. Null means AP for text, and A_last for images."""
    confidence: Annotated[float, Field(gt=0, lt=1)] = 0.95
    """The confidence level of the interval."""


class PaperTable(TableView):
    """Shows the values that a paper prints. The study's own scores appear beside them only for runs that use the
    paper's recipe, data and orders."""

    source: str
    """The name of a table in `config/printed.csv`, such as `pcgr_table1`."""


class DiversityTable(TableView):
    """Text only. Shows how varied the inputs of the last pseudo-samples are, beside an equal number of real inputs. It
    reports Dist-1 to Dist-4, where Dist-n is the fraction of n-grams that are distinct."""


class SamplesTable(TableView):
    """Text only. Shows some pseudo-samples of one task, as each method's first run generated them for its last task."""

    task: str
    """The task whose pseudo-samples are shown. It cannot be the last of the order."""
    count: PositiveInt = 10
    """The number of pseudo-samples for each method."""


class CurveFigure(FigureView):
    """Plots the mean score on the tasks learned so far against their number, with one panel for each group of orders.
    Scores that were taken part-way through a task are included."""


class ProbesFigure(FigureView):
    """Plots each probe's score against the number of tasks learned. The report includes this figure for every study
    with probes."""


class TermsFigure(FigureView):
    """Plots each term of the loss, and every number given to `lesson.measure`, for each method's first run."""

    terms: Columns | None = None
    """Show only these terms, such as `loss`. For a stage of training other than `train`, write the stage before the
    term, as in `decoder batch_norm`."""


class SweepFigure(FigureView):
    """Plots a measure against a swept setting, with its spread over runs. There is one panel for each group of
    orders."""

    x: str
    """The setting on the horizontal axis, which must be in the study's `sweep`."""
    metric: str | None = None
    """The [measure](outputs.md#measures) on the vertical axis. Null means AP for text, and A_last for images."""


class TimeFigure(FigureView):
    """Plots AP or A_last against training time. It shows both the total time and the critical path, which is the time
    that a run takes if independent steps run in parallel."""


class PrototypeErrorFigure(FigureView):
    """Plots the distance between stored and true prototypes: for the first prototype, for those of the first task, and
    for all. The study must set `prototype_error`."""


class MatrixFigure(FigureView):
    """Shows a heat map of the score on each task after learning each task, for each method's first run. `y_range` sets
    the limits of the colour scale."""


class FeaturesFigure(FigureView):
    """Vision only. Shows one t-SNE plot of the features of the first task's real images, of Gaussian noise around its
    prototypes, and of the images that each decoder generates."""


TABLES: dict[str, type[View]] = {
    "scores": ScoresTable,
    "cost": CostTable,
    "classes": ClassesTable,
    "paired": PairedTable,
    "paper": PaperTable,
    "diversity": DiversityTable,
    "samples": SamplesTable,
}
FIGURES: dict[str, type[View]] = {
    "curve": CurveFigure,
    "probes": ProbesFigure,
    "matrix": MatrixFigure,
    "terms": TermsFigure,
    "sweep": SweepFigure,
    "time": TimeFigure,
    "prototype_error": PrototypeErrorFigure,
    "features": FeaturesFigure,
}


def read_view(kinds: dict[str, type[View]], value: dict[str, Any], path: KeyPath = ()) -> Any:
    kind = value.get("kind")
    if not isinstance(kind, str) or kind not in kinds:
        raise ConfigError((*path, "kind"), unknown("kind", str(kind), kinds))
    return validate(kinds[kind], value, path)
