"""The report's figures of single runs: score matrices, loss curves and prototype drift."""

import numpy as np

from cl_core.plan.model import Run
from cl_core.report.drawing import Drawing, add_legend, count_on_x, look, panels
from cl_core.report.results import Results
from cl_core.store.records import Record
from cl_core.store.steps import KINDS


def matrix_figure(results: Results, runs: list[Run]) -> Drawing:
    figure, grid = panels([run.method for run in runs], columns=4, size=(2.5, 2.6))
    for axes, run in zip(grid, runs, strict=True):
        tasks = list(run.tasks)
        matrix = np.full((len(tasks), len(tasks)), np.nan)
        for row in results.rows_of("scores", run):
            matrix[row["step"] - 1, tasks.index(row["task"])] = row["score"]
        image = axes.imshow(matrix, vmin=0, vmax=100, cmap="cividis")
        axes.set_xticks(range(len(tasks)), [f"{task:.16}" for task in tasks], rotation=40, ha="right", fontsize=7)
        axes.set_yticks(range(len(tasks)), [str(step + 1) for step in range(len(tasks))], fontsize=7)
        for step, task in np.argwhere(~np.isnan(matrix)) if len(tasks) <= 6 else []:
            score = matrix[step, task]
            axes.text(task, step, f"{score:.0f}", ha="center", va="center", color="white" if score < 55 else "black")
    grid[0].set_ylabel("Tasks learned")
    figure.colorbar(image, ax=grid, label="Score", shrink=0.8, aspect=15 * len(grid) ** 0.5)
    return Drawing(figure, "The score on each task after each step.")


def loss_figure(runs: list[Run], records: list[dict[str, Record]]) -> Drawing:
    figure, grid = panels([run.method for run in runs], columns=4, size=(2.5, 2.0))
    for axes, steps in zip(grid, records, strict=True):
        done = 0
        trained = [x for x in steps.values() if KINDS[x["kind"]].tasks_learned(x["facts"])]
        for index, record in enumerate(trained):
            for curve in record["facts"].get("curves", {}).values():
                epochs = range(done + 1, done + len(curve) + 1)
                axes.plot(epochs, [point["loss"] for point in curve], **look(index, markersize=2))
                done += len(curve)
        count_on_x(axes, "Epoch")
    grid[0].set_ylabel("Training loss")
    return Drawing(figure, "Mean training loss by epoch. Each task has its own colour.")


def drift_figure(results: Results, runs: list[Run]) -> Drawing | None:
    shifts = [[row for row in results.rows_of("diagnostics", run) if row["name"] == "prototype_shift"] for run in runs]
    if not any(shifts):
        return None
    figure, [axes] = panels([""])
    for index, (run, rows) in enumerate(zip(runs, shifts, strict=True)):
        if rows:
            axes.plot(
                [x["step"] for x in rows], [x["value"] for x in rows], label=run.method, gid="named", **look(index)
            )
    axes.set_ylabel("Mean move of the old prototypes")
    count_on_x(axes, "Tasks learned")
    add_legend(figure)
    return Drawing(
        figure, "How far each method moved its old prototypes. `prototype_error: true` measures if it was right."
    )
