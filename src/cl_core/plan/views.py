"""Checks a study's tables and figures against its runs, before anything trains."""

import csv
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from cl_core.bundle import shipped_config
from cl_core.config import views
from cl_core.config.base import Distinct, validate
from cl_core.config.schema import Study
from cl_core.errors import ConfigError, KeyPath, unknown
from cl_core.plan.model import StudyPlan, change_of

RESERVED = ("scores", "runs", "summary", "single_task", "diagnostics", "warnings", "picks")


def plan_views(study: Study, plan: StudyPlan, root: Path, path: KeyPath) -> None:
    if study.pick is not None:
        if study.pick in map(change_of, plan.probes):
            raise ConfigError(
                (*path, "pick"),
                "settings cannot be picked by a probe. Compare the sweep's values under `split: validation`.",
            )
        _check_names([study.pick], plan.measures, "metric", (*path, "pick"))
        if not study.sweep or study.pick == "fwt":
            raise ConfigError((*path, "pick"), "`pick` needs a `sweep` to pick from, and a measure other than fwt.")
    _check_sections(study.sections, study, (*path, "sections"))
    reserved = (*RESERVED, *["within"] * bool(plan.stops))
    for section, kinds, planned in (("tables", views.TABLES, plan.tables), ("figures", views.FIGURES, plan.figures)):
        for name, value in getattr(study, section).items():
            here = (*path, section, name)
            if name.lower() in reserved or (plan.probes and (section, name.lower()) == ("tables", "probes")):
                raise ConfigError(here, "every study already has a file of this name. Choose another.")
            view = views.read_view(kinds, value, here)
            _check_view(view, study, plan, here)
            if lack := _lack_of_runs(view, study, plan, here):
                if not plan.narrowing:
                    raise lack
                plan.notes.append(f"Under `only`, {name} has no runs to show, and is not written.")
                continue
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
    _check_names(getattr(view, "metrics", None) or [], plan.measures, "metric", (*path, "metrics"))
    _check_sections(getattr(view, "sections", None) or {}, study, (*path, "sections"))
    if isinstance(view, views.SweepFigure):
        _check_names([view.x], study.sweep, "swept setting", (*path, "x"))
        _check_names(filter(None, [view.metric]), plan.measures, "metric", (*path, "metric"))
        if study.pick:
            cure = "Draw it in a study without `pick`, under `split: validation`."
            raise ConfigError(path, f"`pick` scores only the picked settings on test data. {cure}")
    if isinstance(view, views.ScoresTable) and set(view.rows) & set(view.columns):
        raise ConfigError((*path, "columns"), "`rows` and `columns` share an entry. Give each to only one.")


def _check_sections(sections: dict[str, list[str]], study: Study, path: KeyPath) -> None:
    for heading, methods in sections.items():
        _check_names(methods, study.methods, "method", (*path, heading))
    validate(Distinct[str], [method for methods in sections.values() for method in methods], path)


def _lack_of_runs(view: views.View, study: Study, plan: StudyPlan, path: KeyPath) -> ConfigError | None:
    runs = [
        run
        for run in plan.runs
        if run.order in (view.orders or study.orders)
        and plan.methods[run.method].base in (view.methods or study.methods)
    ]
    replays = [run for run in runs if "replay_ratio" in plan.methods[run.method].settings and len(run.tasks) > 1]
    old_tasks = {task for run in replays for task in list(run.tasks)[:-1]}
    baselines = {x.base if study.pick else name for name, x in plan.methods.items()}
    if isinstance(view, views.PairedTable) and view.baseline not in baselines:
        return ConfigError((*path, "baseline"), unknown("method", view.baseline, baselines))
    if isinstance(view, views.DiversityTable | views.SamplesTable) and not replays:
        return ConfigError(path, "no run of this table makes pseudo-samples. Add a text method that does, like pcgr.")
    if isinstance(view, views.SamplesTable) and view.task not in old_tasks:
        return ConfigError((*path, "task"), unknown("old task", view.task, old_tasks))
    if isinstance(view, views.PrototypeErrorFigure) and not any(len(run.prototype_checks) > 1 for run in runs):
        return ConfigError(
            path, "this figure needs `prototype_error: true`, two tasks, and a method that keeps prototypes."
        )
    if isinstance(view, views.SweepFigure) and not any(view.x in plan.methods[run.method].swept for run in runs):
        return ConfigError((*path, "x"), "no method of this figure reads this setting. Add one that does.")
    if isinstance(view, views.ProbesFigure) and not any(run.probes for run in runs):
        return ConfigError(path, "this figure needs `probes`, and a method that can be probed.")
    if isinstance(view, views.FeaturesFigure) and not any(run.features for run in runs):
        return ConfigError(path, "this figure needs two tasks, and a vision method with a decoder, such as pdr.")
    return None if runs else ConfigError(path, "this table or figure has no runs to show.")


def _check_names(names: Iterable[str], choices: Iterable[str], what: str, path: KeyPath) -> None:
    for name in names:
        if name not in choices:
            raise ConfigError(path, unknown(what, name, choices))
