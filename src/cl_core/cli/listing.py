"""What a config can name: all that ships, and what the user's files add."""

import argparse
import shutil
import textwrap
from collections.abc import Callable, Iterator
from typing import Any

from tabulate import tabulate

from cl_core.cli.arguments import project_of
from cl_core.config.families import families
from cl_core.config.load import Project
from cl_core.launch.planned import named_targets

Rows = Iterator[list[str]]
YOURS = "yours"


def listing(arguments: argparse.Namespace) -> None:
    """List the methods, recipes, tasks, data sets, orders and Snakemake targets that you can use.

    The list includes what your own config defines. For each shipped method, it shows how the method has been verified.
    """
    project = project_of(arguments)
    for topic in [arguments.topic] if arguments.topic else TOPICS:
        rows = list(TOPICS[topic](project))
        used = sum(max(len(row[at]) for row in rows) + 2 for at in range(len(rows[0]) - 1))
        room = max(30, shutil.get_terminal_size((200, 24)).columns - used)
        wrapped = [[*row[:-1], textwrap.fill(row[-1], room)] for row in rows]
        print(f"{topic.capitalize()}\n{tabulate(wrapped, tablefmt='plain', disable_numparse=True)}\n")


def _methods(project: Project) -> Rows:
    for family in families():
        methods = project.catalog.methods_of(family)
        yield from ([name, family, x.name or name, x.verified, x.doc] for name, x in methods.items())
    yield from ([name, YOURS, name, "", _settings(x)] for name, x in project.config.methods.items())


def _recipes(project: Project) -> Rows:
    yield from ([name, x.family, x.doc] for name, x in project.catalog.recipes.items())
    yield from ([name, YOURS, _settings(x)] for name, x in project.config.recipes.items())


def _tasks(project: Project) -> Rows:
    yield from ([name, x.metric, "a download" if x.files else "built in"] for name, x in project.catalog.tasks.items())
    for name, task in project.config.tasks.items():
        metric = project.catalog.tasks[task.base].metric if task.base in project.catalog.tasks else task.metric
        source = task.base or (task.hub and task.hub.id) or task.train or task.test
        yield [name, task.metric if "metric" in task.model_fields_set else metric, f"{YOURS}: {source}"]


def _datasets(project: Project) -> Rows:
    yield from (
        [name, f"{len(x.classes)} classes, {x.file or 'built in'}"] for name, x in project.catalog.datasets.items()
    )
    for name, own in project.config.datasets.items():
        yield [name, f"{YOURS}: {own.hub.id if own.hub else own.path or own.train or ', '.join(own.domains or ())}"]


def _orders(project: Project) -> Rows:
    for name, order in project.catalog.orders.items():
        family = next(x.name for x in families().values() if isinstance(order, x.order_type))
        yield [name, family, _settings(order) if isinstance(order, dict) else ", ".join(order)]


def _targets(project: Project) -> Rows:
    studies = {name: project.config.studies[name] for name in project.config.run if name in project.config.studies}
    yield ["all_tables", "Every study in `run`, and the report."]
    for name, owner in named_targets(studies).items():
        study = studies[owner]
        grid = f"{', '.join(study.methods)}; orders {', '.join(study.orders)}; seeds {', '.join(map(str, study.seeds))}"
        yield [
            name,
            f"A study: {grid}." if name == owner else f"A {'table' if name in study.tables else 'figure'} of {owner}.",
        ]


def _settings(values: dict[str, Any]) -> str:
    return ", ".join(f"{key}: {value}" for key, value in values.items())


TOPICS: dict[str, Callable[[Project], Rows]] = {
    "methods": _methods,
    "recipes": _recipes,
    "tasks": _tasks,
    "datasets": _datasets,
    "orders": _orders,
    "targets": _targets,
}
