"""The figures that a study can ask for."""

import math
from collections.abc import Callable
from statistics import fmean

import numpy as np
from matplotlib.axes import Axes
from safetensors.numpy import load_file

from cl_core.config.views import FigureView
from cl_core.plan.model import Run
from cl_core.report.captions import notes, timing_doubts
from cl_core.report.figures.drawing import COLOURS, Drawing, count_on_x, finish, look_of, panels
from cl_core.report.figures.runs import matrix_figure
from cl_core.report.figures.terms import terms_figure
from cl_core.report.scores.results import Results, Row, spread
from cl_core.store.steps import FEATURES

Series = Callable[[Run], dict[int, float]]
MOST_MARKERS = 7
BAND = "Lines are means over runs, and bands one sample standard deviation."


def curve_figure(results: Results, view: FigureView) -> Drawing:
    def averages(run: Run) -> dict[int, float]:
        rows = [
            row
            for row in (*results.rows_of("scores", run), *results.rows_of("within", run))
            if row["score"] is not None
        ]
        return {step: fmean(row["score"] for row in rows if row["step"] == step) for step in {x["step"] for x in rows}}

    groups = results.study.groups
    figure, grid = panels(_titles(results), view, sharey=True)
    data = [row for axes, group in zip(grid, groups, strict=True) for row in _lines(axes, results, group, averages)]
    grid[0].set_ylabel("Mean score so far")
    finish(figure, view)
    return Drawing(figure, notes(results.study, view.caption, BAND), data)


def prototype_error_figure(results: Results, view: FigureView) -> Drawing:
    first = "First class" if results.study.family == "vision" else None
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
        notes(results.study, view.caption, "Euclidean distance to the true prototypes.", BAND, shows_scores=False),
        data,
    )


def _titles(results: Results) -> list[str]:
    groups = results.study.groups
    return [results.study.shown(group) * (len(groups) > 1) for group in groups]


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
    study, (metric, heading) = results.study, next(iter(results.metrics.items()))
    figure, grid = panels(_titles(results), view, sharey=True)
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
        "Filled: total time, in which a shared step counts in full for each method. Hollow: the critical path, where "
        "steps can run side by side."
    )
    return Drawing(figure, notes(study, view.caption, about, timing_doubts(results)), data)


def features_figure(results: Results, view: FigureView) -> Drawing:
    from sklearn.manifold import TSNE

    runs = [run for run in results.study.runs if run.features]
    runs = [run for run in runs if run.order == runs[0].order]
    files = [load_file(results.store.file(str(run.features), FEATURES)) for run in runs]
    sets = [("Gaussian noise", files[0], "gaussian")] + [
        (results.study.shown(run.method), x, "decoded") for run, x in zip(runs, files, strict=True)
    ]
    # Methods that share an encoder share their real points, and those are embedded once.
    blocks = {x[part].tobytes(): x[part] for _, x, own in sets for part in ("real", "prototypes", own)}
    points = np.concatenate(list(blocks.values()))
    embedded = TSNE(perplexity=min(30, (len(points) - 1) / 3), random_state=0).fit_transform(points)
    placed = dict(zip(blocks, np.split(embedded, np.cumsum([len(x) for x in blocks.values()])), strict=False))

    figure, grid = panels([title for title, _, _ in sets], view, size=(3.6, 3.8), sharex=True, sharey=True)
    data = []
    sources = [sets[0][0], *(run.method for run in runs)]
    for axes, source, (_, file, own) in zip(grid, sources, sets, strict=True):
        colours = [COLOURS[label % len(COLOURS)] for label in file["labels"]]
        real, made, centres = (placed[file[part].tobytes()] for part in ("real", own, "prototypes"))
        axes.scatter(real[:, 0], real[:, 1], c=colours, marker="x", s=10, linewidths=0.6, alpha=0.5)
        axes.scatter(made[:, 0], made[:, 1], c=colours, s=12, edgecolors="white", linewidths=0.3)
        for number, centre in enumerate(centres, start=1):
            ring = {"boxstyle": "circle,pad=0.15", "fc": "white"}
            axes.annotate(str(number), centre, weight="bold", ha="center", va="center", bbox=ring)
        names = runs[0].tasks["task1"][: len(centres)]
        rows = [{"source": source, "class": name} | _likeness(file, own, label) for label, name in enumerate(names)]
        error, ratio = (fmean(row[key] for row in rows) for key in ("mean_error", "spread_ratio"))
        axes.set(xticks=[], yticks=[], xlabel=f"mean error {error:.2f}, spread ratio {ratio:.2f}")
        data += rows
    finish(figure, view)
    about = (
        "One t-SNE of the first task's features. Crosses are real, dots are made, and numbers mark the prototypes. "
        "t-SNE distorts spread, so the error of the class means and the ratio of covariance traces, made to real, are "
        "given too."
    )
    return Drawing(figure, notes(results.study, view.caption, about, shows_scores=False), data)


def _likeness(file: dict[str, np.ndarray], own: str, label: int) -> Row:
    real, made = (file[part][file["labels"] == label] for part in ("real", own))
    error = np.linalg.norm(made.mean(axis=0) - file["prototypes"][label])
    return {
        "mean_error": float(error),
        "spread_ratio": float(made.var(axis=0).sum() / max(real.var(axis=0).sum(), 1e-12)),
    }


DRAW: dict[str, Callable[[Results, FigureView], Drawing]] = {
    "curve": curve_figure,
    "matrix": matrix_figure,
    "terms": terms_figure,
    "time": time_figure,
    "prototype_error": prototype_error_figure,
    "features": features_figure,
}
