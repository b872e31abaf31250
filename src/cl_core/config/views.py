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
        raise ValueError("name the lower end first.")
    return ends


Range = Annotated[tuple[float, float], AfterValidator(_check_range)]


class View(Model):
    """What every table and figure takes."""

    kind: str
    """One of the kinds below."""
    caption: str = ""
    """Takes the place of the short caption. The notes below it stay."""
    methods: Columns | None = None
    """Show only these of the study's methods, in this order."""
    orders: Columns | None = None
    """Show only these of the study's orders."""


class TableView(View):
    """What tables take as well."""

    label: Annotated[str, Field(pattern=r"^[A-Za-z0-9:._-]+$")] | None = None
    """LaTeX's label. Null is `tab:<study>:<table>`."""


class FigureView(View):
    """What figures take as well."""

    size: tuple[Inches, Inches] | None = None
    """Width and height in inches, legend included. A column of a two-column paper is about 3.2 wide."""
    font_size: Annotated[float, Field(ge=4, le=40)] = 9
    """In points."""
    x_range: Range | None = None
    """The ends of the horizontal axis."""
    y_range: Range | None = None
    """The ends of the vertical axis."""


class MethodsTable(TableView):
    """What these two take as well."""

    sections: Sections | None = None
    """Headings for the rows, each with the methods below it. Null takes the study's."""
    metrics: Columns | None = None
    """Null takes AP and FWT, or A_last and A_inc. A table of costs takes the first alone."""
    digits: Annotated[int, Field(ge=0, le=4)] = 1
    """Decimal places."""


class CostTable(MethodsTable):
    """Scores beside parameters, kept bytes, operations, time and memory. Every study has one, as `cost`."""

    costs: Annotated[Distinct[Cost], Field(min_length=1)] = list(get_args(Cost))
    """Its columns, in this order. The CSV file has them all."""


class ClassesTable(TableView):
    """Each class's or label's score when it was learned and at the end, and what it is then mistaken for."""

    worst: PositiveInt | None = None
    """Show only so many for each method, those that end lowest. The CSV file has them all."""


class ScoresTable(MethodsTable):
    """Means and spreads, laid out in any way."""

    rows: Annotated[Distinct[Dimension], Field(min_length=1)] = ["method"]
    """What the rows go through: any of `method`, `group`, `order`, `sweep` and `metric`."""
    columns: Distinct[Dimension] = ["group", "metric"]
    """What the columns go through. Runs that neither tells apart are averaged."""


class PairedTable(TableView):
    """Each method's difference from a baseline under the same order and seed, with a Student t interval."""

    baseline: str
    """One of the study's methods."""
    metrics: Columns | None = None
    """Null takes AP or A_last."""
    confidence: Annotated[float, Field(gt=0, lt=1)] = 0.95
    """The interval's level."""


class PaperTable(TableView):
    """A paper's printed values. Ours stand beside them only for runs under that paper's recipe, data and orders."""

    source: str
    """A table in config/printed.csv, such as `pcgr_table1`."""


class DiversityTable(TableView):
    """Text: Dist-1 to Dist-4 of the last pseudo-samples' inputs, and of as many real ones."""


class SamplesTable(TableView):
    """Text: the first pseudo-samples of one task, from the last step of each method's first run."""

    task: str
    """An old task."""
    count: PositiveInt = 10
    """Samples per method."""


class CurveFigure(FigureView):
    """The mean score on the tasks so far, against the number of tasks learned. One panel per group.

    It includes any scores within tasks.
    """


class ProbesFigure(FigureView):
    """Each probe's score against the number of tasks learned. The report has one without being asked."""


class TermsFigure(FigureView):
    """Each term of the losses, and all that `lesson.measure` was given, in each method's first run."""

    terms: Columns | None = None
    """Show only these, such as `loss`. One of a stage other than `train` is written as `decoder batch_norm`."""


class SweepFigure(FigureView):
    """A score against a swept setting, with the spread over the runs. One panel per group."""

    x: str
    """One of the settings in the study's `sweep`."""
    metric: str | None = None
    """Null takes AP or A_last."""


class TimeFigure(FigureView):
    """AP or A_last against training time, in total and along the critical path."""


class PrototypeErrorFigure(FigureView):
    """Distance from stored to true prototypes: the first one, the first task's, and all. It needs `prototype_error`."""


class MatrixFigure(FigureView):
    """The score on each task after each step, for each method's first run. `y_range` sets the ends of the colours."""


class FeaturesFigure(FigureView):
    """Vision: one t-SNE of the first task's real features, Gaussian noise around the prototypes, and each decoder's."""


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
