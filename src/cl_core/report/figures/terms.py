"""The course of every loss term, and of all that methods measured."""

from collections.abc import Iterator
from statistics import fmean

import numpy as np

from cl_core.config.views import FigureView
from cl_core.errors import UserError, unknown
from cl_core.plan.model import Run
from cl_core.report.figures.drawing import Drawing, count_on_x, finish, look_of, panels
from cl_core.report.figures.runs import first_runs
from cl_core.report.scores.results import Results, Row
from cl_core.report.scores.scoring import Scorer


def terms_figure(results: Results, view: FigureView) -> Drawing:
    scorer, runs = Scorer(results.store, results.study), first_runs(results)
    data: list[Row] = [{"method": run.method} | row for run in runs for row in _points(scorer, run)]
    names = sorted(dict.fromkeys(row["name"] for row in data), key=lambda name: name != "loss")
    for name in getattr(view, "terms", None) or ():
        if name not in names:
            raise UserError(f"a figure of {results.study.name}: {unknown('term', name, names)}")
    names = getattr(view, "terms", None) or names
    lines: dict[tuple[str, str], dict[int, dict[float, list[float]]]] = {}
    for row in data:
        # A measure is one line through all tasks, and a term starts anew in each.
        piece = 0 if row["task"] else row["in_task"]
        lines.setdefault((row["name"], row["method"]), {}).setdefault(piece, {}).setdefault(row["step"], []).append(
            row["value"]
        )
    figure, grid = panels(names or [""], view, columns=4, size=(2.4, 2.0))
    for axes, name in zip(grid, names, strict=False):
        for method, pieces in ((run.method, lines[name, run.method]) for run in runs if (name, run.method) in lines):
            points = [
                x for own in pieces.values() for x in (*((at, fmean(x)) for at, x in own.items()), (np.nan, np.nan))
            ]
            every = max(1, len(points) // 8) if 0 not in pieces else 1
            axes.plot(*zip(*points, strict=True), **look_of(results.study, method, markersize=3, markevery=every))
        count_on_x(axes, "Tasks learned")
    finish(figure, view)
    about = (
        "Each panel shows one term of the methods' losses during training, or one quantity that they measured, "
        "averaged over the tasks on which it was measured."
    )
    return Drawing(figure, f"{view.caption} {about}".strip(), [row for row in data if row["name"] in names])


def _points(scorer: Scorer, run: Run) -> Iterator[Row]:
    for step, record in scorer.lineage(run).items():
        facts, number = record["facts"], scorer.tasks_learned(step)
        for stage, curve in (facts.get("curves", {}) | facts.get("traces", {})).items():
            for at, point in enumerate(curve, start=1):
                place = {"in_task": number, "step": round(number - 1 + at / len(curve), 6), "task": ""}
                yield from (
                    {"name": f"{stage} {name}".removeprefix("train "), **place, "value": x} for name, x in point.items()
                )
        for name, by_task in facts.get("by_task", {}).items():
            yield from (
                {"name": name, "in_task": number, "step": number, "task": task, "value": x}
                for task, x in by_task.items()
            )
