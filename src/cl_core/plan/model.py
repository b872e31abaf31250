"""A plan: the steps to compute, and the runs and studies that read them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any, TypeVar, cast

from cl_core.config.catalog import Catalog
from cl_core.config.families import families
from cl_core.config.schema import Config
from cl_core.config.views import MEASURES, OF_EVERY_MATRIX
from cl_core.files import digest
from cl_core.jobs.downloads import Destination, DownloadFile
from cl_core.metrics.identity import is_users_metric
from cl_core.store.inputs import KnownInputs
from cl_core.store.records import Record
from cl_core.store.saved import SavedState
from cl_core.store.steps import AnyStep, Ref
from cl_core.store.store import Store

S = TypeVar("S", bound=AnyStep)
PART, SCANS = "part", "scans"
SCRATCH_FOLDER = Path(".snakemake", "cl-core")
"""Below the working directory, for what planning writes. A dry run must leave the output alone."""


@dataclass
class Run:
    order: str
    method: str
    seed: int
    tasks: dict[str, Any]
    """In the order learned, each with the name of its metric, or else with the classes that it brings."""
    evaluations: list[tuple[int, str]] = field(default_factory=list)
    """The number of tasks learned, and the step with the predictions at that point."""
    single_task: dict[str, str] = field(default_factory=dict)
    """By task, the predictions of Finetune trained on it alone."""
    selection: list[tuple[int, str]] = field(default_factory=list)
    """The same as `evaluations` on validation data, in a study that picks from a sweep."""
    prototype_checks: list[tuple[int, list[str]]] = field(default_factory=list)
    """The number of tasks learned, then the stored prototypes followed by the steps with the true ones."""
    probes: list[tuple[int, str, str]] = field(default_factory=list)
    """The number of tasks learned, a probe, and the step with its score at that point."""
    features: str | None = None
    """The points for a t-SNE."""
    final_model: str | None = None
    final_prototypes: str | None = None
    """No score needs them. They are made now, while the model before the last is still there to be read."""
    prototypes: str | None = None
    """The last ones, with which a saved state goes on."""
    steps_to_go_on: list[dict[str, Any]] = field(default_factory=list)
    """What `cl-core save` must still make for those, since no score needs it."""
    saved: list[str] = field(default_factory=list)
    """The steps that `continue_from` brought."""
    history: dict[str, Any] = field(default_factory=dict)
    """Its `History` before them."""
    unscored: list[str] = field(default_factory=list)
    """The tasks that lack a score at some point after they were learned."""
    decoding: dict[str, Any] = field(default_factory=dict)
    """How its images became pixels, which predicting must repeat."""
    scenario: str = "class"
    columns: dict[str, dict[str, list[str]]] = field(default_factory=dict)
    """For each of a user's text tasks, its `input` and `target`."""
    answers: dict[str, str] = field(default_factory=dict)
    """The `answers` of the text tasks that say what theirs are."""
    images: str | None = None
    """The step that prepares its scored images."""

    @property
    def metrics(self) -> dict[str, str]:
        """Of the tasks that name one."""
        return {task: detail for task, detail in self.tasks.items() if isinstance(detail, str)}

    @property
    def own_metrics(self) -> dict[str, str]:
        """Those that are the user's code."""
        return {task: metric for task, metric in self.metrics.items() if is_users_metric(metric)}

    def leaves(self) -> list[str]:
        scored = [step for _, step in self.evaluations + self.selection] + [step for _, _, step in self.probes]
        checks = [step for _, steps in self.prototype_checks for step in steps]
        return [*scored, *self.single_task.values(), *checks, *filter(None, [self.features, self.final_prototypes])]


def change_of(probe: str) -> str:
    """The measure that is its last score less its first."""
    return f"{probe}_change"


def errors_name(check: list[str]) -> str:
    """Under which the first step of one of `prototype_checks` may keep the outcome."""
    return f"errors {digest(check)[:16]}"


@dataclass
class MethodSummary:
    """One method at one point of the sweep."""

    base: str
    """Its name in the study's `methods`."""
    point: int
    """Its place among the points of that method's sweep."""
    shipped: str
    """The shipped method that it rests on."""
    swept: dict[str, str]
    settings: dict[str, Any]
    departures: dict[str, Any]
    """The settings that differ from the shipped recipe and method, other than by the sweep."""
    swept_departures: dict[str, Any]
    reads_old_data: bool
    needs_task_id: bool
    grows: bool
    buffer: str | None = None
    """Its size, as tables show it."""
    carries_all_it_reads: bool = True
    learns: bool = True


@dataclass
class StudyPlan:
    name: str
    family: str
    recipe: str
    paper_recipe: str | None
    """The paper's recipe that `recipe` rests on, if any."""
    paper_orders: list[str]
    """The orders that are a shipped one of the same name, whole and on shipped data."""
    dataset: str | None
    pick: str | None
    split: str
    caption: str
    groups: dict[str, list[str]]
    methods: dict[str, MethodSummary]
    runs: list[Run]
    notes: list[str]
    cautions: list[str] = field(default_factory=list)
    """The notes that every caption repeats."""
    origins: dict[str, str] = field(default_factory=dict)
    """For each task or image set, where the scored data came from."""
    older_steps: int = 0
    """How many of its finished steps were made by other code than today's."""
    lacks_held_out: bool = False
    """Its test scores come from models that did not see the validation data, which was cut from the training data."""
    tables: dict[str, dict[str, Any]] = field(default_factory=dict)
    figures: dict[str, dict[str, Any]] = field(default_factory=dict)
    printed: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    """The papers' values that its tables refer to."""
    names: dict[str, str] = field(default_factory=dict)
    colours: dict[str, int] = field(default_factory=dict)
    """A number for each name in the study's `methods`."""
    sections: dict[str, list[str]] = field(default_factory=dict)
    narrowing: str = ""
    is_part: bool = False
    """`only` narrows it, or another study that runs with it."""
    task_aware: bool = False
    online: bool = False
    stops: int = 0
    """How often a run is scored within each task, before its end."""
    probes: list[str] = field(default_factory=list)
    image_names: dict[str, dict[str, list[str]]] = field(default_factory=dict)
    """For the `images` of its runs, if they are the user's: each class's files, in the order of the predictions."""
    failed_replays: dict[str, int] = field(default_factory=dict)
    """By method, the number of runs whose replay failed. It is known only once they are scored."""
    trials: dict[str, int] = field(default_factory=dict)
    """Under `pick`, how many points of the sweep each of the study's `methods` had. It is known once one is picked."""
    runs_packed_code: bool | None = None
    """In a pack: whether its metrics are run, or the scores taken that it kept of them."""

    @property
    def metrics(self) -> dict[str, str]:
        """The measures that its summary shows, with their headings."""
        asked = [*["a_last_task_aware"] * self.task_aware, *["a_any"] * bool(self.stops)]
        changes = {change_of(probe): f"{self.shown(probe)} change" for probe in self.probes}
        return {name: MEASURES[name] for name in (*families()[self.family].measures, *asked)} | changes

    @property
    def measures(self) -> dict[str, str]:
        """All that a table or a pick may name."""
        return self.metrics | {name: MEASURES[name] for name in OF_EVERY_MATRIX}

    def root(self, output: Path) -> Path:
        """Where its tables, its figures and the report go."""
        return output / PART if self.is_part else output

    def records(self, store: Store) -> dict[str, Record]:
        """Of all steps that its tables rest on."""
        saved = {step for run in self.runs for step in run.saved}
        return store.lineage((leaf for run in self.runs for leaf in run.leaves()), saved)

    def shown(self, name: str) -> str:
        """What tables and figures call a method, an order, a group or a task."""
        base = self.methods[name].base if name in self.methods else name
        return self.names.get(base, base) + name.removeprefix(base) + " (replay failed)" * self.has_failed_replay(name)

    def has_failed_replay(self, method: str) -> bool:
        return any(method in (name, x.base) for name, x in self.methods.items() if name in self.failed_replays)

    @classmethod
    def from_json(cls, value: dict[str, Any]) -> "StudyPlan":
        methods = {name: MethodSummary(**summary) for name, summary in value["methods"].items()}
        return replace(cls(**value), methods=methods, runs=[Run(**run) for run in value["runs"]])


@dataclass
class Plan:
    config: Config
    catalog: Catalog
    import_paths: list[str]
    """The folders that hold the plug-ins."""
    store: Store
    """Planning looks into it only where data is gone."""
    known: KnownInputs
    steps: dict[str, AnyStep] = field(default_factory=dict)
    """By id. Parents come before their children."""
    studies: dict[str, StudyPlan] = field(default_factory=dict)
    obstacles: dict[str, str] = field(default_factory=dict)
    """Steps that can be planned but not started, each with the reason."""
    notes: list[str] = field(default_factory=list)
    saved: dict[Path, SavedState] = field(default_factory=dict)
    image_names: dict[str, dict[str, list[str]]] = field(default_factory=dict)
    _remembered: set[str] = field(default_factory=set)

    @cached_property
    def finished(self) -> Callable[[str], dict[str, Record]]:
        """The records of a kind of step."""
        return cache(lambda kind: {x: self.store.record(x) for x in self.store.ids(kind)})

    def final_models(self) -> set[str]:
        return {run.final_model for study in self.studies.values() for run in study.runs if run.final_model}

    def parents(self, step: AnyStep) -> list[str]:
        """Without those that come from a saved state."""
        return [parent for parent in step.roles.values() if parent in self.steps]

    def behind(self, steps: Iterable[str]) -> set[str]:
        """These, and all planned steps that they rest on."""
        found = set(steps)
        for step in reversed(self.steps.values()):
            found.update(step.roles.values() if step.id in found else ())
        return found

    def missing(self, wanted: Iterable[str], is_whole: Callable[[str], bool]) -> dict[str, AnyStep]:
        """What must be made to have these. The files of the steps before a whole one are not needed."""
        found: dict[str, AnyStep] = {}
        queue = list(dict.fromkeys(wanted))
        seen = set(queue)
        while queue:
            step = self.steps[queue.pop()]
            if not is_whole(step.id):
                found[step.id] = step
                queue += [parent for parent in self.parents(step) if parent not in seen]
                seen.update(step.roles.values())
        return found

    def add(self, step: S) -> Ref[S]:
        if step.id not in self.steps or step.id in self._remembered:
            self.steps[step.id] = step
        if step.id in self._remembered:
            self._remembered.remove(step.id)
            del self.obstacles[step.id]
        return step.id

    def add_remembered(self, step: S, obstacle: str) -> Ref[S]:
        """A step whose inputs are gone. Another study may still have them."""
        if step.id not in self.steps:
            self.steps[step.id], self.obstacles[step.id] = step, obstacle
            self._remembered.add(step.id)
        return step.id

    def is_at_hand(self, step: str) -> bool:
        return step not in self._remembered or self.store.is_whole(step)

    def __getitem__(self, step: Ref[S]) -> S:
        return cast(S, self.steps[step])

    def download(self, path: str) -> Ref[DownloadFile]:
        """The step that fetches one of the catalog's files."""
        entry = self.catalog.downloads[path]
        place = Destination(target=str(self.config.data_folder / path), entry=entry)
        checksum = entry.checksum if entry.checksum_in_keys else None
        return self.add(DownloadFile(label=path, context=place, url=entry.url, checksum=checksum))
