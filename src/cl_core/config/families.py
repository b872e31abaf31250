"""The families of study, such as text and images. Shared code knows a family only as one of these values."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import entry_points
from typing import Any

from cl_core.config import text, vision
from cl_core.config.base import Settings


@dataclass(frozen=True, kw_only=True)
class Family:
    """Its code is named by dotted paths and imported on first use, so that planning and tables import no torch."""

    name: str
    subject: str
    """What it learns from, for messages."""
    kinds: str
    """The module of its kinds of step. The name of a kind that stores predictions starts with `evaluate_`."""
    planner: str
    reporter: str
    tools: str = "cl_core.use.family.Tools"
    always_read: tuple[type[Settings], ...]
    optional: tuple[type[Settings], ...] = ()
    """The groups of settings that a part may list under `uses`."""
    role: str = "learner"
    """Of the part that learns. The family's own section of methods.yaml has its choices."""
    other_roles: Mapping[str, str] = field(default_factory=dict)
    """Each with its default. The section that is named as its plural has its choices."""
    study_keys: tuple[str, ...] = ()
    """The keys of a study that not every family accepts."""
    order_type: type = list
    """What its shipped orders are written as."""
    measures: tuple[str, ...]
    """Those that its summary shows. The first is its name for the final average."""
    recipes: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """Those that config/recipes.yaml does not have."""

    @property
    def package(self) -> str:
        return self.kinds.rpartition(".")[0]

    @property
    def groups(self) -> tuple[type[Settings], ...]:
        return (*self.always_read, *self.optional)

    @property
    def sections(self) -> list[str]:
        return [self.name, *(f"{role}s" for role in self.other_roles)]


TEXT = Family(
    name="text",
    subject="text",
    kinds="cl_core.text.kinds",
    planner="cl_core.text.planning.planner.TextPlanner",
    reporter="cl_core.text.reporting.reporter.TextReporter",
    tools="cl_core.text.tools.tools.TextTools",
    always_read=text.ALWAYS_READ,
    optional=text.OPTIONAL,
    study_keys=("probes",),
    measures=("ap", "fwt", "bwt", "forgetting"),
)
VISION = Family(
    name="vision",
    subject="images",
    kinds="cl_core.vision.kinds",
    planner="cl_core.vision.planning.planner.VisionPlanner",
    reporter="cl_core.vision.reporting.reporter.VisionReporter",
    tools="cl_core.vision.tools.tools.VisionTools",
    always_read=vision.ALWAYS_READ,
    optional=vision.OPTIONAL,
    role="objective",
    other_roles={"drift": "none", "classifier": "head"},
    study_keys=("dataset", "scenario", "online", "scores_per_task", "task_aware", "probes"),
    order_type=dict,
    measures=("a_last", "a_inc", "forgetting"),
)


@cache
def families() -> dict[str, Family]:
    """By name. Another package adds one through the entry point `cl_core.families`."""
    return {x.name: x for x in (TEXT, VISION, *(point.load() for point in entry_points(group="cl_core.families")))}


def family_of(module: str) -> Family:
    """The one in whose package the module lies."""
    return next(family for family in families().values() if module.startswith(f"{family.package}."))
