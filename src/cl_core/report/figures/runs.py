"""The report's figures of single runs: score matrices and prototype drift."""

from copy import copy

import numpy as np

from cl_core.config.views import FigureView
from cl_core.plan.model import Run
from cl_core.report.captions import about_the_data
from cl_core.report.figures.drawing import Drawing, count_on_x, finish, letters_in, look_of, panels
from cl_core.report.scores.results import Results


def first_runs(results: Results) -> list[Run]:
    return [results.runs(method)[0] for method in results.study.methods]


def matrix_figure(results: Results, view: FigureView) -> Drawing:
    """Tasks go by their numbers, since long names would leave the cells no room. The caption has the names."""
    study, runs, (low, high) = results.study, first_runs(results), view.y_range or (0, 100)
    figure, grid = panels([study.shown(run.method) for run in runs], view, columns=4, size=(2.4, 2.3))
    inches = 0.7 * figure.get_figwidth() / grid[0].get_gridspec().ncols  # type: ignore[union-attr]
    data = []
    for axes, run in zip(grid, runs, strict=True):
        tasks, edge = list(run.tasks), len(run.tasks) + 0.5
        matrix = np.full((len(tasks), len(tasks)), np.nan)
        for row in results.rows_of("scores", run):
            matrix[row["step"] - 1, tasks.index(row["task"])] = row["score"]
            data.append(row)
        image = axes.imshow(matrix, vmin=low, vmax=high, cmap="cividis", aspect="auto", extent=(0.5, edge, edge, 0.5))
        count_on_x(axes, "Task")
        axes.yaxis.set_major_locator(copy(axes.xaxis.get_major_locator()))
        for step, task in np.argwhere(~np.isnan(matrix)) if letters_in(inches) >= 2.9 * len(tasks) else []:
            colour = "white" if matrix[step, task] < low + 0.55 * (high - low) else "black"
            axes.text(task + 1, step + 1, f"{matrix[step, task]:.0f}", ha="center", va="center", c=colour, size="small")
    figure.supylabel("Tasks learned", fontsize="medium")
    figure.colorbar(image, ax=grid, label="Score", shrink=0.8, aspect=15 * len(grid) ** 0.5)
    names = ", ".join(f"{number} is {study.shown(task)}" for number, task in enumerate(runs[0].tasks, start=1))
    about = (
        "Each row shows the score on every task after that many tasks were learned, for the order "
        f"{study.shown(runs[0].order)} and seed {runs[0].seed}."
    )
    sentences = [view.caption, about, f"Task {names}." * (not study.dataset), about_the_data(study)]
    return Drawing(figure, " ".join(filter(None, sentences)), data)


def drift_figure(results: Results, runs: list[Run]) -> Drawing | None:
    shifts = [[row for row in results.rows_of("diagnostics", run) if row["name"] == "prototype_shift"] for run in runs]
    if not any(shifts):
        return None
    figure, [axes] = panels([""])
    for run, rows in zip(runs, shifts, strict=True):
        if rows:
            axes.plot([x["step"] for x in rows], [x["value"] for x in rows], **look_of(results.study, run.method))
    axes.set_ylabel("Mean move of the old prototypes")
    count_on_x(axes, "Tasks learned")
    finish(figure)
    return Drawing(
        figure,
        "The lines show how far each method moved its old prototypes to correct them for drift. Set "
        "`prototype_error: true` to measure how far they are from the true ones.",
    )
