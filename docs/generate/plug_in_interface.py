"""plug-in-interface.md: the names that plug-ins may rely on. Adding a name here promises to keep it."""

from collections.abc import Iterator
from typing import NamedTuple

from generate.markdown import anchor, document
from generate.source import find


class Name(NamedTuple):
    path: str
    members: str = ""
    """Separated by spaces."""
    title: str = ""
    """Its heading, where its own name is ambiguous."""
    is_constructed: bool = False
    """A plug-in calls its constructor, so the page shows that signature."""


NAMES = {
    "Text and images": [
        Name(
            "cl_core.train.learner.Learner",
            "optimiser before_update update after_update prepare_for_use memory keep policy flat_parameters",
        ),
        Name(
            "cl_core.train.updating.Step",
            "number batch terms optimiser parameters gradient change gradient_of recompute optimise",
        ),
        Name("cl_core.train.optimise.Terms"),
        Name("cl_core.train.policies.Policy", "offer sample end_task lesson labels seen capacity"),
        Name("cl_core.train.lora.adapters.Lora", "add factors delta fold reset", is_constructed=True),
    ],
    "Text": [
        Name(
            "cl_core.text.method.TextMethod",
            "lm tasks memory loss add_task learn draw answer readied step_inputs models_inputs",
            is_constructed=True,
        ),
        Name("cl_core.text.method.StepSettings"),
        Name("cl_core.text.method.Draft"),
        Name("cl_core.text.language_model.LanguageModel", "states logits cross_entropy mean_loss"),
        Name("cl_core.text.batch.Batch", "tokens share mean sums members fixed"),
        Name(
            "cl_core.text.lesson.Lesson",
            "task examples replayed size is_first progress teacher teacher_states old_examples fit",
            "Text lesson",
        ),
    ],
    "Images": [
        Name(
            "cl_core.vision.objective.Objective",
            "encoder head old_classes loss add_task learn select_task class_logits local_cross_entropy",
            is_constructed=True,
        ),
        Name("cl_core.config.vision.Network"),
        Name(
            "cl_core.vision.lesson.Lesson",
            "images size is_first teacher prototypes features plain_sample one_epoch dream fit",
            "Image lesson",
        ),
        Name("cl_core.vision.reservoir.fit_with_reservoir"),
        Name("cl_core.vision.encoders.networks.Head", is_constructed=True),
        Name("cl_core.vision.encoders.networks.batch_norms"),
        Name("cl_core.vision.encoders.tuning.prompted_states"),
        Name("cl_core.vision.encoders.tuning.token_size"),
        Name("cl_core.vision.encoders.tuning.add_lora"),
        Name("cl_core.vision.parts.layers.watching"),
        Name("cl_core.vision.parts.layers.squared_gradients"),
    ],
    "Drift estimators and classifiers": [
        Name("cl_core.vision.prototypes.DriftEstimator", "move carry"),
        Name("cl_core.vision.prototypes.EncoderChange", "old new images old_features new_features"),
        Name("cl_core.vision.classifiers.Classifier", "scores prepare learn"),
        Name("cl_core.vision.classifiers.Fitting", "features labels statistics previous"),
    ],
}
SHARED = Name("cl_core.train.step_context.StepContext", "step seed stream measure warn", "Shared members")
"""Plug-ins may rely on these members, but not on the name of the class that holds them."""

INTRODUCTION = """
This page lists every name that a plug-in may rely on. Later releases keep these names, and may change any other.
[Plug-ins](plug-ins.md) explains how a method is registered, and the rules for its state.
"""


def page() -> str:
    return document(
        "Plug-in interface", "the docstrings, or the list in docs/generate/plug_in_interface.py", _sections()
    )


def _sections() -> Iterator[str]:
    yield INTRODUCTION
    links = {area: (f"[{_title(x)}]({anchor(_title(x))})" for x in names) for area, names in NAMES.items()}
    yield "".join(f"- {area}: {', '.join(own)}\n" for area, own in links.items())
    for area, names in NAMES.items():
        yield f"## {area}"
        for name in names:
            module, _, last = name.path.rpartition(".")
            yield from (f"### {_title(name)}", f"`from {module} import {last}`")
            yield find(name.path).text(name.is_constructed)
            yield from _members(name, "####")
    yield f"## {SHARED.title}"
    yield "A text lesson, an image lesson, an `EncoderChange` and a `Fitting` all have these members too."
    yield from _members(SHARED, "###")


def _title(name: Name) -> str:
    return name.title or f"`{name.path.rpartition('.')[2]}`"


def _members(name: Name, level: str) -> Iterator[str]:
    owner = find(name.path)
    for member in name.members.split():
        yield from (f"{level} `{'' if name is SHARED else f'{owner.name}.'}{member}`", owner.member(member).text())
