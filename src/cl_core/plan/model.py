"""A plan: the steps to compute, and the runs and studies that read them."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cl_core.config.catalog import Catalog
from cl_core.config.schema import Config, Family
from cl_core.runtime.steps import Step, make_step


@dataclass
class Run:
    order: str
    method: str
    seed: int
    tasks: dict[str, Any]
    """In the order learned. Text: each task's metric. Vision: its classes."""
    evaluations: list[tuple[int, str]] = field(default_factory=list)
    """The number of tasks learned, and the step with the predictions at that point."""
    single_task: dict[str, str] = field(default_factory=dict)
    """By task, the predictions of Finetune trained on it alone."""
    prototype_checks: list[tuple[int, str, str]] = field(default_factory=list)
    """The number of tasks learned, the stored prototypes and the true ones."""

    def leaves(self) -> list[str]:
        checks = [step for _, *steps in self.prototype_checks for step in steps]
        return [*(step for _, step in self.evaluations), *self.single_task.values(), *checks]


@dataclass
class MethodSummary:
    settings: dict[str, Any]
    departures: dict[str, Any]
    """The settings that differ from the shipped recipe and method."""
    reads_old_data: bool
    needs_task_id: bool
    grows: bool


@dataclass
class StudyPlan:
    name: str
    family: Family
    recipe: str
    paper_recipe: bool
    split: str
    caption: str
    groups: dict[str, list[str]]
    methods: dict[str, MethodSummary]
    runs: list[Run]
    notes: list[str]

    @classmethod
    def from_json(cls, value: dict[str, Any]) -> "StudyPlan":
        methods = {name: MethodSummary(**summary) for name, summary in value["methods"].items()}
        return cls(**value | {"methods": methods, "runs": [Run(**run) for run in value["runs"]]})


@dataclass
class Plan:
    config: Config
    catalog: Catalog
    steps: dict[str, Step] = field(default_factory=dict)
    """By id. Parents come before their children."""
    studies: dict[str, StudyPlan] = field(default_factory=dict)
    obstacles: dict[str, str] = field(default_factory=dict)
    """Steps that can be planned but not started, each with the reason."""

    @property
    def work_folder(self) -> Path:
        return self.config.output / ".workflow"

    def add(self, step: Step) -> Step:
        return self.steps.setdefault(step.id, step)

    def download(self, path: str) -> Step:
        """The step that fetches one of the catalog's files."""
        entry = self.catalog.downloads[path]
        context = {"target": str(self.config.data_folder / path)}
        return self.add(make_step("download_file", path, context=context, url=entry.url, checksum=entry.checksum))
