"""A score against a swept setting."""

from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator

from cl_core.config.views import SweepFigure
from cl_core.plan.model import StudyPlan
from cl_core.report.captions import notes
from cl_core.report.figures.drawing import Drawing, finish, group_titles, look, panels
from cl_core.report.scores.results import Results, Row, spread

LOGARITHMIC_SPAN = 8


def sweep_figure(results: Results, view: SweepFigure) -> Drawing:
    study, metric = results.study, view.metric or next(iter(results.study.metrics))
    values = list(dict.fromkeys(x.swept[view.x] for x in study.methods.values() if view.x in x.swept))
    figure, grid = panels(group_titles(study), view, sharey=True)
    data: list[Row] = []
    for axes, (group, orders) in zip(grid, study.groups.items(), strict=True):
        places = _places(axes, values)
        for label, (style, methods) in _lines(study, view.x).items():
            points = [
                {"group": group, "method": name, "value": study.methods[name].swept.get(view.x), "metric": metric}
                | spread([results.values_of(run)[metric] for run in results.runs(name, orders)])
                for name in methods
            ]
            data += points
            _draw(axes, places, [x for x in points if x["mean"] is not None], style | {"label": label, "gid": "named"})
        axes.set_xlabel(study.shown(view.x))
    grid[0].set_ylabel(study.measures[metric])
    finish(figure, view)
    counts = " or ".join(map(str, sorted({row["n"] for row in data})))
    about = f"Points are means over n = {counts} runs, and bars show one sample standard deviation."
    level = "A horizontal line is a method that does not use the setting." * any(row["value"] is None for row in data)
    return Drawing(figure, notes(study, view.caption, about, level), data)


def _places(axes: Axes, values: list[str]) -> dict[str, float]:
    """Numbers lie at their size, and anything else in the order of the sweep."""
    try:
        places = {value: float(value) for value in values}
    except ValueError:
        places = {value: at for at, value in enumerate(values)}
    if min(places.values()) > 0 and max(places.values()) >= LOGARITHMIC_SPAN * min(places.values()):
        axes.set_xscale("log")
        axes.xaxis.set_minor_locator(NullLocator())
    axes.set_xticks(list(places.values()), list(places))
    return places


def _lines(study: StudyPlan, setting: str) -> dict[str, tuple[Row, list[str]]]:
    """One for each method and each value of the other swept settings."""
    lines: dict[str, tuple[Row, list[str]]] = {}
    for name, method in study.methods.items():
        others = ", ".join(f"{key}={value}" for key, value in method.swept.items() if key != setting)
        label = study.shown(method.base) + f" ({others})" * bool(others)
        siblings = sum(study.methods[own[0]].base == method.base for _, own in lines.values())
        lines.setdefault(label, (look(study.colours[method.base], siblings), []))[1].append(name)
    return lines


def _draw(axes: Axes, places: dict[str, float], points: list[Row], style: Row) -> None:
    if points and points[0]["value"] is None:
        mean, std = points[0]["mean"], points[0]["std"] or 0
        axes.axhline(mean, **style).set_marker("")
        axes.axhspan(mean - std, mean + std, color=style["color"], alpha=0.15, linewidth=0)
    elif points:
        xs, means, stds = zip(*sorted((places[x["value"]], x["mean"], x["std"] or 0) for x in points), strict=True)
        axes.plot(xs, means, **style)
        axes.errorbar(xs, means, stds, fmt="none", ecolor=style["color"], capsize=2, elinewidth=0.8)
