"""The figures that a study can ask for."""

import math
from collections.abc import Callable
from statistics import fmean

import numpy as np
from matplotlib.axes import Axes

from cl_core.config.views import FigureView
from cl_core.plan.model import Run
from cl_core.report.captions import cautions, notes, timing_doubts
from cl_core.report.figures.drawing import Drawing, count_on_x, finish, group_titles, look_of, panels
from cl_core.report.figures.runs import matrix_figure
from cl_core.report.figures.sweep import sweep_figure
from cl_core.report.figures.terms import terms_figure
from cl_core.report.scores.probes import in_words
from cl_core.report.scores.results import Results, Row, spread

Series = Callable[[Run], dict[int, float]]
MOST_MARKERS = 7
BAND = "Lines are means over runs, and bands show one sample standard deviation."


def curve_figure(results: Results, view: FigureView) -> Drawing:
    def averages(run: Run) -> dict[int, float]:
        rows = [
            row
            for row in (*results.rows_of("scores", run), *results.rows_of("within", run))
            if row["score"] is not None
        ]
        return {step: fmean(row["score"] for row in rows if row["step"] == step) for step in {x["step"] for x in rows}}

    groups = results.study.groups
    figure, grid = panels(group_titles(results.study), view, sharey=True)
    data = [row for axes, group in zip(grid, groups, strict=True) for row in _lines(axes, results, group, averages)]
    grid[0].set_ylabel("Mean score so far")
    finish(figure, view)
    about = "Each point is the mean score on the tasks learned so far."
    return Drawing(figure, notes(results.study, view.caption, about, BAND), data)


def prototype_error_figure(results: Results, view: FigureView) -> Drawing:
    first = None if results.study.runs[0].metrics else "First class"
    scopes = {"first": first, "first_task": "First task", "old": "All old tasks"}
    places = [(group, scope) for group in results.study.groups for scope, title in scopes.items() if title]
    figure, grid = panels(
        [f"{scopes[scope]} ({results.study.shown(group)})" for group, scope in places],
        view,
        columns=2 + bool(first),
        sharey=True,
    )
    data = []
    for axes, (group, scope) in zip(grid, places, strict=True):

        def errors(run: Run, name: str = f"prototype_error_{scope}") -> dict[int, float]:
            return {row["step"]: row["value"] for row in results.rows_of("diagnostics", run) if row["name"] == name}

        data += [row | {"scope": scope} for row in _lines(axes, results, group, errors)]
    grid[0].set(ylabel="Prototype error", ylim=(0, None))
    finish(figure, view)
    return Drawing(
        figure,
        notes(
            results.study,
            view.caption,
            "The error is the Euclidean distance from a method's prototypes to the true ones.",
            BAND,
            shows_scores=False,
        ),
        data,
    )


def probes_figure(results: Results, view: FigureView) -> Drawing:
    study, metrics = results.study, {row["probe"]: row["metric"] for row in results.rows["probes"]}
    places = [
        (group, title, x) for group, title in zip(study.groups, group_titles(study), strict=True) for x in metrics
    ]
    figure, grid = panels([study.shown(x) + f" ({title})" * bool(title) for _, title, x in places], view)
    data = []
    for axes, (group, _, probe) in zip(grid, places, strict=True):

        def scores(run: Run, probe: str = probe) -> dict[int, float]:
            return {row["step"]: row["score"] for row in results.rows_of("probes", run) if row["probe"] == probe}

        data += [row | {"probe": probe} for row in _lines(axes, results, group, scores)]
        drawn = [row["mean"] for row in data if (row["group"], row["probe"]) == (group, probe)] or [1]
        is_wide = "perplexity" in metrics[probe] and max(drawn) > 30 * min(drawn)
        axes.set_yscale("log" if is_wide else "linear")
        axes.set_ylabel(in_words(metrics[probe]).capitalize() + " (log scale)" * is_wide)
    finish(figure, view)
    about = "Each panel shows a probe, which is data that is scored but never learned."
    return Drawing(figure, notes(study, view.caption, about, BAND, *cautions(study), shows_scores=False), data)


def _lines(axes: Axes, results: Results, group: str, series: Series) -> list[Row]:
    data = []
    for index, method in enumerate(results.study.methods):
        runs = [series(run) for run in results.runs(method, results.study.groups[group])]
        points = [{"step": step} | spread([run.get(step) for run in runs]) for step in sorted(set().union(*runs))]
        if points:
            steps, means, stds = (np.array([x[key] or 0 for x in points]) for key in ("step", "mean", "std"))
            # On a long curve, each method marks other points, so that the markers do not hide each other.
            every = math.ceil(len(steps) / MOST_MARKERS)
            style = look_of(results.study, method, markevery=(index % every, every))
            axes.plot(steps, means, **style)
            axes.fill_between(steps, means - stds, means + stds, color=style["color"], alpha=0.15, linewidth=0)
            data += [{"group": group, "method": method} | point for point in points]
    count_on_x(axes, "Tasks learned")
    return data


def time_figure(results: Results, view: FigureView) -> Drawing:
    study, (metric, heading) = results.study, next(iter(results.study.metrics.items()))
    figure, grid = panels(group_titles(study), view, sharey=True)
    data: list[Row] = []
    for axes, (group, orders) in zip(grid, study.groups.items(), strict=True):
        for method in (method for method in study.methods if results.runs(method, orders)):
            values = [results.values_of(run) for run in results.runs(method, orders)]
            means = {
                key: fmean(row[key] for row in values) for key in (metric, "train_seconds", "critical_path_seconds")
            }
            score, total, critical = means.values()
            axes.plot([total], [score], **look_of(study, method, linestyle="", markersize=7))
            if critical < 0.98 * total:
                hollow = look_of(study, method, gid="", linestyle=":", markersize=7, fillstyle="none", markevery=[0])
                axes.plot([critical, total], [score, score], **hollow)
            data.append({"group": group, "method": method} | means)
        axes.set(xlabel="Training time (s)", xlim=(0, 1.08 * max(row["train_seconds"] for row in data) or None))
    grid[0].set_ylabel(heading)
    finish(figure, view)
    about = (
        "Filled markers show the total training time, in which work that methods share counts in full for each. "
        "Hollow markers show the time if independent steps run in parallel (the critical path)."
    )
    return Drawing(figure, notes(study, view.caption, about, timing_doubts(results)), data)


DRAW: dict[str, Callable[..., Drawing]] = {
    "curve": curve_figure,
    "probes": probes_figure,
    "matrix": matrix_figure,
    "terms": terms_figure,
    "sweep": sweep_figure,
    "time": time_figure,
    "prototype_error": prototype_error_figure,
}
