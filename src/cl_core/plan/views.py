"""Checks a study's tables and figures against its runs, before anything trains."""

import csv
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from cl_core.bundle import shipped_config
from cl_core.config import views
from cl_core.config.schema import Study
from cl_core.errors import ConfigError, KeyPath, unknown
from cl_core.plan.model import StudyPlan

RESERVED = ("scores", "runs", "summary", "single_task", "diagnostics", "warnings", "picks")


def plan_views(study: Study, plan: StudyPlan, root: Path, path: KeyPath) -> None:
    if study.pick is not None:
        _check_names([study.pick], views.METRICS[plan.family], "metric", (*path, "pick"))
        if not study.sweep or study.pick == "fwt":
            raise ConfigError((*path, "pick"), "it needs a `sweep` to pick from, and a metric other than fwt.")
    for section, kinds, planned in (("tables", views.TABLES, plan.tables), ("figures", views.FIGURES, plan.figures)):
        for name, value in getattr(study, section).items():
            here = (*path, section, name)
            if name.lower() in RESERVED:
                raise ConfigError(here, "every study already has a file of this name. Choose another.")
            view = views.read_view(kinds, value, here)
            _check_view(view, study, plan, here)
            planned[name] = view.model_dump(mode="json")
            if isinstance(view, views.PaperTable):
                printed = printed_values(shipped_config(root) / "printed.csv")
                _check_names([view.source], printed, "printed table", (*here, "source"))
                plan.printed[view.source] = printed[view.source]


@cache
def printed_values(file: Path) -> dict[str, list[dict[str, Any]]]:
    tables: dict[str, list[dict[str, Any]]] = {}
    with file.open(encoding="utf-8", newline="") as rows:
        for row in csv.DictReader(rows):
            tables.setdefault(row.pop("source"), []).append(row)
    return tables


def _check_view(view: views.View, study: Study, plan: StudyPlan, path: KeyPath) -> None:
    _check_names(view.methods or [], study.methods, "method", (*path, "methods"))
    _check_names(view.orders or [], study.orders, "order", (*path, "orders"))
    _check_names(getattr(view, "metrics", None) or [], views.METRICS[plan.family], "metric", (*path, "metrics"))
    runs = [
        run
        for run in plan.runs
        if run.order in (view.orders or study.orders)
        and plan.methods[run.method].base in (view.methods or study.methods)
    ]
    replays = [run for run in runs if "replay_ratio" in plan.methods[run.method].settings and len(run.tasks) > 1]
    if isinstance(view, views.ScoresTable) and set(view.rows) & set(view.columns):
        raise ConfigError((*path, "columns"), "`rows` and `columns` share an entry. Give each to only one.")
    if isinstance(view, views.PairedTable):
        _check_names([view.baseline], study.methods if study.pick else plan.methods, "method", (*path, "baseline"))
    if isinstance(view, views.DiversityTable | views.SamplesTable) and not replays:
        raise ConfigError(path, "no run of this table makes pseudo-samples. Add a text method that does, such as pcgr.")
    if isinstance(view, views.SamplesTable):
        _check_names(
            [view.task], {task for run in replays for task in list(run.tasks)[:-1]}, "old task", (*path, "task")
        )
    if isinstance(view, views.PrototypeErrorFigure) and not any(len(run.prototype_checks) > 1 for run in runs):
        raise ConfigError(path, "it needs `prototype_error: true`, two tasks, and a method that keeps prototypes.")
    if isinstance(view, views.FeaturesFigure) and not any(run.features for run in runs):
        raise ConfigError(path, "it needs two tasks, and a vision method with a decoder, such as pdr.")


def _check_names(names: Iterable[str], choices: Iterable[str], what: str, path: KeyPath) -> None:
    for name in names:
        if name not in choices:
            raise ConfigError(path, unknown(what, name, choices))
