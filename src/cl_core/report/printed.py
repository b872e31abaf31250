"""Whether a method is the one that a row of config/printed.csv stands for."""

from cl_core.plan.model import MethodSummary
from cl_core.report.scores.results import Row

# ACM's source sets these by the kind of task sequence, so either choice is the paper's recipe.
SCENARIO_SETTINGS = {"acm": {"reuse_bias": 0.05, "train_unused": False, "epochs": 12}}

REAL = "real data"
"""Stands among the methods of a table that measures pseudo-samples."""


def is_printed_method(method: MethodSummary, entry: Row) -> bool:
    # Those after a semicolon must hold too, and are not shown.
    printed = dict(setting.split("=") for setting in entry["setting"].replace(";", " ").split())
    allowed = SCENARIO_SETTINGS.get(method.shipped, {})
    changed = {
        name for name, setting in (method.departures | method.swept_departures).items() if allowed.get(name) != setting
    }
    has_them = all(
        str(method.settings.get(key)).removesuffix(".0") == x.removesuffix(".0") for key, x in printed.items()
    )
    return method.shipped == entry["method"] and changed <= printed.keys() and has_them
