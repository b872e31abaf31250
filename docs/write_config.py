"""Writes docs/reference/config.md from the typed models and the catalog: python docs/write_config.py"""

import ast
import inspect
import json
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from cl_core.config import schema, trackers, views
from cl_core.config.base import Resources, Settings
from cl_core.config.catalog import Catalog
from cl_core.config.families import families
from cl_core.config.load import load_project

INTRODUCTION = """# Config reference

<!-- Written by `python docs/write_config.py`. Edit the models in src/cl_core/config/, not this page. -->

`--configfile FILE` is laid over `config/config.yaml`. Mappings merge and lists replace, and `name: null` drops a
definition or an order. Unknown keys are errors. Relative paths start at the working directory. Every scalar is read
as the text that you typed, so the labels `007` and `no` need no quotes; only `null` and `~` do.
Defaults stand in brackets, unless they are null.

Settings are laid over each other in this order, the last winning: the recipe, the shipped method's own settings
(`config/methods.yaml`), the study's `settings`, your variant, the sweep. A variant or a recipe with a shipped name
and no `base` is laid over the shipped one. A task or data set with a shipped name replaces it. A vision method also
takes `objective`, `drift` and `classifier`: see [methods.md](methods.md).
"""


def reference_page(catalog: Catalog) -> str:
    return "\n".join([INTRODUCTION, *_sections(catalog)])


def _sections(catalog: Catalog) -> Iterator[str]:
    keys: dict[str, type[BaseModel]] = {
        "Top level": schema.Config,
        "Only": schema.Only,
        "Mirror": schema.Mirror,
        "Trackers": trackers.Trackers,
        "Tracker `wandb`": trackers.Wandb,
        "Tracker `mlflow`": trackers.Mlflow,
        "Study": schema.Study,
        "Vision order": schema.ClassSplit,
        "Vision order of domains": schema.Distortions,
        "Task": schema.Task,
        "Data set": schema.Dataset,
        "Hub data": schema.HubData,
        "Tables and figures": views.View,
        "Every table": views.TableView,
        "Tables `scores` and `cost`": views.MethodsTable,
        "Every figure": views.FigureView,
    }
    yield from (_model(f"## {title}", model) for title, model in keys.items())
    for section, kinds in (("Table", views.TABLES), ("Figure", views.FIGURES)):
        yield from (_model(f"### {section} `{name}`", model) for name, model in kinds.items())

    yield "## Recipes\n"
    yield "`config/recipes.yaml` has their settings.\n"
    yield "".join(f"- `{name}`: {x.doc}\n" for name, x in catalog.recipes.items())
    yield _model("## Resources", Resources)
    for family in ("text", "vision"):
        yield f"## {family.capitalize()} settings\n"
        groups = (group for group in families()[family].groups if group is not Resources)
        yield from (_model(f"### {group.group.replace('_', ' ').capitalize()}", group) for group in groups)
        yield f"### Settings of single {family} methods\n"
        items = [
            (key, x)
            for parts in catalog.parts_of(family).values()
            for part in parts.values()
            for key, x in part.declares.items()
        ]
        yield "`config/methods.yaml` says which methods have each.\n"
        yield "".join(dict.fromkeys(_line(key, x.default, x.doc) for key, x in items))


def _model(heading: str, model: type[BaseModel]) -> str:
    fields = model.settable() if issubclass(model, Settings) else model.model_fields
    body = pairwise(ast.parse(inspect.getsource(model)).body[0].body)
    meanings = {x.target.id: y.value.value for x, y in body if isinstance(x, ast.AnnAssign) and isinstance(y, ast.Expr)}
    lines = "".join(
        _line(name, "required" if field.is_required() else _value(field.default), meanings.get(name, ""))
        for name, field in fields.items()
        if name not in getattr(model.__base__, "model_fields", ())
    )
    return f"{heading}\n\n{inspect.getdoc(model)}\n" + f"\n{lines}" * bool(lines)


def _value(value: Any) -> str:
    return json.dumps(round(value, 6) if isinstance(value, float) else to_jsonable_python(value))


def _line(key: str, default: str, meaning: str) -> str:
    return f"- `{key}`{f' (`{default}`)' * (default != 'null')}: {' '.join(meaning.split())}\n"


if __name__ == "__main__":
    Path("docs", "config.md").write_text(reference_page(load_project(Path()).catalog), encoding="utf-8")
