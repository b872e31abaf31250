"""Removes a task's or a class's examples from the store and the output. Models and scores stay."""

from collections.abc import Collection, Iterator
from functools import partial
from pathlib import Path

from safetensors import SafetensorError, safe_open

from cl_core.config.load import Project
from cl_core.deleting import files_named
from cl_core.errors import UserError, unknown
from cl_core.files import is_locked
from cl_core.plan.model import SCANS, SCRATCH_FOLDER
from cl_core.store.records import Record, kept_files
from cl_core.store.steps import BUFFER, EXAMPLES, MEMORY, SAMPLES
from cl_core.store.store import STEP_FILE, STEP_ID, Store
from cl_core.text.kinds import TrainTask
from cl_core.text.reporting.examples import copied_samples
from cl_core.text.tools.forgetting import ForgottenTexts, tasks_of
from cl_core.use.forgotten_pages import from_output
from cl_core.use.removals import Removal, deletion
from cl_core.vision.data.distortions import stored_name
from cl_core.vision.data.scanning import scans_of
from cl_core.vision.kinds import EncodeImages, PrepareImages


class Forgetting:
    def __init__(self, project: Project, store: Store, tasks: Collection[str], classes: Collection[str]) -> None:
        self.tasks, self.classes = set(tasks), set(classes)
        self.store, self.output = store, project.config.output
        self.records = {step: self.store.record(step) for step in self.store.ids()}
        for what, names, known in (("task", tasks, self._known_tasks()), ("class", classes, self._known_classes())):
            if (name := min(set(names) - known, default=None)) is not None:
                raise UserError(f"{self.store.root}: {unknown(what, name, known)}")
        self.texts = ForgottenTexts(project, store, self.records, tasks)

    def copies(self) -> dict[str, tuple[int, int]]:
        """For each task, how many of its pseudo-samples equal a training input, and how many there are."""
        found = [
            copied_samples(self.store, step) for step, record in self.records.items() if SAMPLES in record["bytes"]
        ]
        counts = {task: [x[task] for x in found if task in x] for task in sorted(self.tasks)}
        return {task: (sum(x[0] for x in own), sum(x[1] for x in own)) for task, own in counts.items() if own}

    def removals(self) -> list[Removal]:
        """The copies in the output come first, so that an interrupted command finds the task in the store again."""
        touched = [step for step, record in self.records.items() if self.tasks & tasks_of(record)]
        return [
            *from_output(self.output, self.texts, self.classes),
            *self._leftovers(touched),
            *self.texts.removals(),
            *(x for step in self.records for x in self._from_step(step)),
        ]

    def _known_tasks(self) -> set[str]:
        return {task for record in self.records.values() for task in tasks_of(record)}

    def _known_classes(self) -> set[str]:
        prepared = (x for x in self.records.values() if x["kind"] == PrepareImages.kind)
        buffered = {stored_name(name, ()) for record in self.records.values() for name in _buffered(record)}
        return buffered | {name for record in prepared for name in record["facts"]["classes"]}

    def _is_meant(self, name: str) -> bool:
        """A distorted class goes with the one that it is made from."""
        return stored_name(name, self.classes) in self.classes

    def _from_step(self, step: str) -> Iterator[Removal]:
        record, folder = self.records[step], self.store.folder(step)
        own, names = self.tasks & tasks_of(record), {}
        if record["kind"] in (PrepareImages.kind, EncodeImages.kind):
            entries = record["facts"]["classes"]
            names = {
                entries[name][role]: f"{entries[name]['count']} {what} of {name}"
                for name in filter(self._is_meant, entries)
                for role, what in (
                    ("file", "images" if record["kind"] == PrepareImages.kind else "features"),
                    ("whole", "whole photos"),
                    ("aspects", "shapes"),
                )
                if role in entries[name]
            }
        elif any(count and self._is_meant(name) for name, count in _buffered(record).items()):
            names = {BUFFER: "a whole buffer, with some of these images"}
        elif own:
            names = {EXAMPLES: f"the examples of {min(own)}", SAMPLES: "pseudo-samples"}
        for name in (name for name in names if name in kept_files(record)):
            yield Removal(folder / name, names[name], partial(self._forget, step, name))

    def _forget(self, step: str, name: str) -> None:
        if name == EXAMPLES:
            self.texts.keep_labels(step)
        self.store.forget(step, name)

    def _leftovers(self, touched: Collection[str]) -> Iterator[Removal]:
        """Logs can quote an example, and a step that was killed or damaged leaves its files behind."""
        for file in scans_of(SCRATCH_FOLDER / SCANS, self.classes) if self.classes else ():
            yield deletion(file, "the names and sketches of scanned images")
        left = (
            x for name in ("score_study/*.json", "*/*.log") for x in self.output.glob(f".workflow/live/*/specs/{name}")
        )
        for file in left:
            if not is_locked(file.parents[2].with_suffix(".lock")):
                yield deletion(file, "the warnings and file names of a workflow that was killed")
        for log in sorted(self.output.glob("logs/*/*.log")):
            step = f"{log.parent.name}/{log.stem}"
            if step in touched or (self.tasks and STEP_ID.fullmatch(step) and step not in self.records):
                yield deletion(log, "a log")
        for folder in (*self.store.root.glob(".damaged/*/*/*/"), *self.store.root.glob(".drafts/*/*/")):
            for file in filter(self._may_hold_examples, files_named(folder, STEP_FILE)):
                yield deletion(file, "what a damaged or killed step left")
        for folder in self.store.root.glob(".progress/*/*/"):
            for file in filter(
                self._progress_holds_examples, self.store.progress_files(f"{folder.parent.name}/{folder.name}")
            ):
                yield deletion(file, "saved progress, with a buffer, a memory or features")
        for step in (step for step in self.store.folders() if step not in self.records):
            if any(map(self._may_hold_examples, self.store.own_files(step))):
                yield Removal(self.store.folder(step), "a damaged step", partial(self.store.remove, step))

    def _may_hold_examples(self, file: Path) -> bool:
        return bool(
            self.classes
            if file.suffix == ".npy" or file.name == BUFFER
            else self.tasks and (file.suffix in (".jsonl", ".tmp") or file.name == MEMORY)
        )

    def _progress_holds_examples(self, progress: Path) -> bool:
        if not (self.tasks if progress.parts[-3] == TrainTask.kind else self.classes):
            return False
        try:
            with safe_open(progress, "numpy") as file:
                return any(x.endswith("buffer.pixels") or x in ("features", "learner") for x in file.keys())  # noqa: SIM118
        except SafetensorError:
            return True


def _buffered(record: Record) -> dict[str, int]:
    facts = record["facts"]
    return dict.fromkeys(facts["may_be_buffered"], 1) if "may_be_buffered" in facts else facts.get("buffered", {})
