"""config.md: every key of a config and every shared setting, from the typed models."""

import json
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from cl_core.bundle import BUNDLE
from cl_core.config import schema, trackers, views
from cl_core.config.base import Resources, Settings
from cl_core.config.families import families
from cl_core.config.load import load_project
from generate.markdown import described, document, item
from generate.source import find

INTRODUCTION = """
This page lists every key that a config can have, and every setting that several methods share. The settings of single
methods are in [methods.md](methods.md). A key's default stands in brackets after its name. A key without brackets
defaults to null, which means that it is not set.

cl-core reads `config/config.yaml` first, and then each file that you give with `--configfile`. A later file overrides
an earlier one: mappings are merged, lists are replaced, and `name: null` removes a definition or an order. An unknown
key is an error. Relative paths start at the working directory. Every scalar is read as the text that you typed, so the
labels `007` and `no` need no quotes. Only the labels `null` and `~` do.

A setting can be given in five places. Each of them overrides those before it:

1. the recipe
2. the shipped method's own settings
3. the study's `settings`
4. your variant under `methods`
5. the study's `sweep`

If you give a variant or a recipe a shipped name and no `base`, it overrides single settings of the shipped one. A task
or a data set with a shipped name replaces the shipped one entirely. An image method also takes the settings
`objective`, `drift` and `classifier`, which choose its [three parts](methods.md#images).
"""

MODELS: dict[str, type[BaseModel]] = {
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
}
VIEWS: dict[str, type[BaseModel]] = {
    "Every table": views.TableView,
    "Tables `scores` and `cost`": views.MethodsTable,
    **{f"Table `{name}`": model for name, model in views.TABLES.items()},
    "Every figure": views.FigureView,
    **{f"Figure `{name}`": model for name, model in views.FIGURES.items()},
}


def page() -> str:
    return document("Config", "the models in src/cl_core/config/ or config/recipes.yaml", [INTRODUCTION, *_sections()])


def group_heading(family: str, group: str) -> str:
    """A group that both families have needs two headings."""
    is_second = family != "text" and any(x.group == group for x in families()["text"].groups)
    return group.replace("_", " ").capitalize() + " (images)" * is_second


def _sections() -> Iterator[str]:
    yield from (_model(f"## {title}", model) for title, model in MODELS.items())
    yield from (_model(f"### {title}", model) for title, model in VIEWS.items())
    yield "## Recipes"
    yield "A recipe is a named set of settings, including the backbone. `config/recipes.yaml` has the values of each."
    yield "".join(item(name, x.doc) for name, x in load_project(BUNDLE).catalog.recipes.items())
    yield _model("## Resources", Resources)
    for family, section in (("text", "text"), ("vision", "images")):
        yield f"## {family.capitalize()} settings"
        yield (
            f"The settings are listed in groups. [methods.md](methods.md#{section}) says which groups each method "
            "reads, and lists the settings of single methods."
        )
        groups = (group for group in families()[family].groups if group is not Resources)
        yield from (_model(f"### {group_heading(family, group.group)}", group) for group in groups)


def _model(heading: str, model: type[BaseModel]) -> str:
    fields = model.settable() if issubclass(model, Settings) else model.model_fields
    definition = find(f"{model.__module__}.{model.__name__}")
    lines = "".join(
        item(name, definition.member(name).doc, _default(field))
        for name, field in fields.items()
        if name not in getattr(model.__base__, "model_fields", ())
    )
    return f"{heading}\n\n{described(model.__name__, definition.doc)}\n\n{lines}"


def _default(field: FieldInfo) -> str | None:
    if field.is_required():
        return "required"
    value: Any = round(field.default, 6) if isinstance(field.default, float) and field.default > 1e-3 else field.default
    return None if value is None else json.dumps(to_jsonable_python(value))
