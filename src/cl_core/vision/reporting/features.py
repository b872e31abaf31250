"""The figure that sets decoded features beside real ones."""

from statistics import fmean

import numpy as np
from safetensors.numpy import load_file

from cl_core.config.views import FigureView
from cl_core.report.captions import notes
from cl_core.report.figures.drawing import COLOURS, Drawing, finish, panels
from cl_core.report.scores.results import Results, Row
from cl_core.store.steps import FEATURES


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
        "All panels share one t-SNE embedding of the first task's features. Crosses are real features, dots are "
        "generated ones, and numbers mark the prototypes. Since t-SNE distorts spread, each panel also gives the "
        "error of the class means, and the ratio of the generated to the real covariance trace."
    )
    return Drawing(figure, notes(results.study, view.caption, about, shows_scores=False), data)


def _likeness(file: dict[str, np.ndarray], own: str, label: int) -> Row:
    real, made = (file[part][file["labels"] == label] for part in ("real", own))
    error = np.linalg.norm(made.mean(axis=0) - file["prototypes"][label])
    return {
        "mean_error": float(error),
        "spread_ratio": float(made.var(axis=0).sum() / max(real.var(axis=0).sum(), 1e-12)),
    }
