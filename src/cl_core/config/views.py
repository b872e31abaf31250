"""The kinds of table and figure that a study can ask for."""

from typing import Annotated, Any, Literal

from pydantic import Field, PositiveInt

from cl_core.config.base import Distinct, Model, validate
from cl_core.config.schema import Columns, Family
from cl_core.errors import ConfigError, KeyPath, unknown

METRICS: dict[Family, dict[str, str]] = {
    "text": {"ap": "AP", "fwt": "FWT", "bwt": "BWT", "forgetting": "Forgetting"},
    "vision": {"a_last": "A_last", "a_inc": "A_inc", "forgetting": "Forgetting"},
}
Dimension = Literal["method", "group", "order", "sweep", "metric"]


class View(Model):
    """What every table and figure takes."""

    kind: str
    """One of the kinds below."""
    caption: str = ""
    """Starts the caption."""
    methods: Columns | None = None
    """Show only these of the study's methods."""
    orders: Columns | None = None
    """Show only these of the study's orders."""


class ScoresTable(View):
    """Means and spreads, laid out in any way."""

    rows: Annotated[Distinct[Dimension], Field(min_length=1)] = ["method"]
    """What the rows go through: any of `method`, `group`, `order`, `sweep` and `metric`."""
    columns: Distinct[Dimension] = ["group", "metric"]
    """What the columns go through. Runs that neither tells apart are averaged."""
    metrics: Columns | None = None
    """Null takes AP and FWT, or A_last and A_inc."""


class PairedTable(View):
    """Each method's difference from a baseline under the same order and seed, with a Student t interval."""

    baseline: str
    """One of the study's methods."""
    metrics: Columns | None = None
    """Null takes AP or A_last."""
    confidence: Annotated[float, Field(gt=0, lt=1)] = 0.95
    """The interval's level."""


class PaperTable(View):
    """A paper's printed values. Ours stand beside them only for runs under that paper's recipe, data and orders."""

    source: str
    """A table in config/printed.csv, such as `pcgr_table1`."""


class DiversityTable(View):
    """Text: Dist-1 to Dist-4 of the last pseudo-samples' inputs, and of as many real ones."""


class SamplesTable(View):
    """Text: the first pseudo-samples of one task, from the last step of each method's first run."""

    task: str
    """An old task."""
    count: PositiveInt = 10
    """Samples per method."""


class CurveFigure(View):
    """The mean score on the tasks so far, against the number of tasks learned. One panel per group."""


class TimeFigure(View):
    """AP or A_last against training time, in total and along the critical path."""


class PrototypeErrorFigure(View):
    """Distance from stored to true prototypes: the first one, the first task's, and all. It needs `prototype_error`."""


class FeaturesFigure(View):
    """Vision: one t-SNE of the first task's real features, Gaussian noise around the prototypes, and each decoder's."""


TABLES: dict[str, type[View]] = {
    "scores": ScoresTable,
    "paired": PairedTable,
    "paper": PaperTable,
    "diversity": DiversityTable,
    "samples": SamplesTable,
}
FIGURES: dict[str, type[View]] = {
    "curve": CurveFigure,
    "time": TimeFigure,
    "prototype_error": PrototypeErrorFigure,
    "features": FeaturesFigure,
}


def read_view(kinds: dict[str, type[View]], value: dict[str, Any], path: KeyPath = ()) -> Any:
    kind = value.get("kind")
    if not isinstance(kind, str) or kind not in kinds:
        raise ConfigError((*path, "kind"), unknown("kind", str(kind), kinds))
    return validate(kinds[kind], value, path)
