"""Continual regression on a small table: a whole family of studies, outside src/."""

from cl_core.config.base import Resources, Settings
from cl_core.config.families import Family


class Fitting(Settings):
    group = "fitting"

    table: str = "table.csv"
    """It has the columns task, split, x and y."""
    epochs: int = 200
    lr: float = 0.2


REGRESSION = Family(
    name="regression",
    subject="tables",
    kinds="regression.kinds",
    planner="regression.studies.RegressionPlanner",
    reporter="regression.studies.RegressionReporter",
    always_read=(Fitting, Resources),
    measures=("ap", "forgetting"),
    recipes={"line": {"doc": "A straight line.", "family": "regression"}},
)
