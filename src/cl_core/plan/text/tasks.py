"""Plans the steps that prepare text tasks. Users' files are read now, so that a fault stops the run before training."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from cl_core.config.catalog import ShippedTask
from cl_core.config.parts import PartSetting, id_of
from cl_core.config.schema import Split, Task
from cl_core.config.text import Backbone
from cl_core.data.findings import Findings, own_split
from cl_core.errors import ConfigError, KeyPath, UserError, unknown
from cl_core.files import digest
from cl_core.metrics.text import check_references, find_metric
from cl_core.plan.model import Plan
from cl_core.plan.text.language_models import Reader, check_cuts, check_replayable
from cl_core.store.steps import Ref
from cl_core.text.data.inspection import inspect
from cl_core.text.data.labels import LABEL_METRICS, labels_of
from cl_core.text.data.prepare import PAPER_SIZES, content_digest, user_split
from cl_core.text.data.selection import Pools, Selection
from cl_core.text.data.user_tasks import files_of, identity_of, user_pools
from cl_core.text.steps.kinds import PrepareText, TextDataContext, TextDataParents, UserFiles

RARE_LABELS = 20
"""A task may bring so many labels with one example each."""


class TextTasks:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self._tasks: dict[str, Task] = {}
        self._pools: dict[tuple[str, Split], Pools] = {}
        self._findings: dict[tuple[str, Split], Findings] = {}
        self._reading_findings: dict[tuple[object, ...], Findings] = {}
        self._with_labels: set[tuple[str, Split]] = set()
        self._steps: dict[tuple[object, ...], Ref[PrepareText] | None] = {}

    def check(self, name: str, scored: Split, path: KeyPath, is_learned: bool = False) -> Findings:
        """Read the task, and return what the user should know about it. One that `is_learned` may have no data."""
        if is_learned and name not in (*self.plan.config.tasks, *self.plan.catalog.tasks):
            return Findings(name)
        task = self._tasks[name] = self._definition(name, path)
        gone = [file for file in files_of(task).values() if not file.exists()]
        if not is_learned and not (task.train or task.hub or task.base):
            raise ConfigError(("tasks", name), "it has no `train` file, so it cannot be learned. Add one.")
        # A file that was never read is more likely misspelt than deleted.
        partly = is_learned or (bool(gone) and self._was_read(name, gone))
        if (name, scored) not in self._findings or (gone and not partly):
            self._findings[name, scored] = self._read(name, scored, partly)
        findings = self._findings[name, scored]
        if is_learned or not gone:
            return findings
        note = f"{name}: {' and '.join(x.name for x in gone)} is gone, so it could not be checked for changes."
        return replace(
            findings, warnings=[*findings.warnings, f"{note} Its examples are taken to be those that were last read."]
        )

    def _read(self, name: str, scored: Split, partly: bool) -> Findings:
        task = self._tasks[name]
        findings = Findings(name, task.allow)
        try:
            find_metric(task.metric)
        except UserError as error:
            raise ConfigError(("tasks", name, "metric"), str(error)) from None
        if task.base:
            return replace(findings, origins=_shipped_origins(self.plan.catalog.tasks[task.base]))
        with _blamed_on(name):
            pools = self._pools[name, scored] = user_pools(task, scored, self.plan.config.data_folder, findings, partly)
            # A study that tunes on validation data also reports on test data.
            for split in (x for x in pools if x in (scored, "test")):
                check_references(task.metric, [target for example in pools[split] for target in example.targets])
                inspect(task.metric, pools.get("train", []), pools[split], split, findings)
        # The captions must stay true once the files are gone.
        identity = (identity_of(name, task), scored)
        if "train" in pools:
            self.plan.known.remember(identity, {"cautions": findings.cautions, "origins": findings.origins})
        return replace(findings, **self.plan.known.recall(identity))

    def check_reading(self, name: str, scored: Split, settings: Backbone, reader: Reader, replays: bool) -> Findings:
        """How these settings would harm the task's training examples."""
        if (arguments := (name, scored, settings, reader, replays)) not in self._reading_findings:
            examples = self._pools.get((name, scored), {}).get("train", [])
            findings = self._reading_findings[arguments] = Findings(name, self._tasks[name].allow)
            with _blamed_on(name):
                if replays and not settings.chat:
                    check_replayable(examples, settings.question, findings)
                check_cuts(name, examples, settings, reader, findings)
        return self._reading_findings[arguments]

    def check_labels(self, name: str, scored: Split) -> None:
        if (name, scored) in self._with_labels:
            return
        task, examples = self._tasks[name], self._pools.get((name, scored), {}).get("train")
        if task.base:
            is_free = task.metric not in LABEL_METRICS or self.plan.catalog.tasks[task.base].has_free_answers
        else:
            is_free = bool(examples and not labels_of(examples, RARE_LABELS))
        if is_free:
            raise UserError(
                f"it chooses among labels, and the answers of {name} are free text. Give it a study of its own, "
                "without that task."
            )
        self._with_labels.add((name, scored))

    def columns(self, name: str) -> dict[str, list[str]]:
        task = self._tasks.get(name)
        return task.model_dump(include={"input", "target"}) if task and not task.base else {}

    def instruction(self, name: str) -> str | None:
        return self._tasks[name].instruction if name in self._tasks else None

    def intent_question(self, name: str) -> str:
        base = self._tasks[name].base if name in self._tasks else None
        return self.plan.catalog.tasks[base].intent_question if base else ""

    def metric(self, name: str) -> str:
        """Empty for a learned task that is no longer defined."""
        return self._tasks[name].metric if name in self._tasks else ""

    def step(self, name: str, split: Split, scored: Split, limit: int | None) -> Ref[PrepareText] | None:
        """None if its file is gone, and these examples were never read from it."""
        arguments = (name, split, scored, limit)
        if arguments not in self._steps and name in self._tasks:
            if self._tasks[name].base:
                self._steps[arguments] = self.plan.add(self._shipped_step(*arguments))
            elif split in self._pools[name, scored]:
                self._steps[arguments] = self.plan.add(self._user_step(*arguments))
            else:
                self._steps[arguments] = self._remembered_step(*arguments)
        return self._steps.get(arguments)

    def _was_read(self, name: str, files: list[Path]) -> bool:
        places = self.plan.known.recall((name, "places"))
        is_in_place = not places or all(places.keys() & _places(file) for file in files)
        return is_in_place and bool(self.plan.known.recall(identity_of(name, self._tasks[name])))

    def _remembered_step(self, name: str, split: Split, scored: Split, limit: int | None) -> Ref[PrepareText] | None:
        content = self.plan.known.recall(identity_of(name, self._tasks[name])).get(f"{split} {scored} {limit}")
        obstacle = f"the {split} examples of {name} are needed again, and their file is gone. Put it back."
        return content and self.plan.add_remembered(PrepareText(label=name, task=name, content=content), obstacle)

    def _definition(self, name: str, path: KeyPath) -> Task:
        user, shipped = self.plan.config.tasks, self.plan.catalog.tasks
        if name not in user and name not in shipped:
            raise ConfigError(path, unknown("task", name, {*user, *shipped}) + " Or define it under `tasks`.")
        task = user.get(name) or Task(base=name)
        if not task.base:
            return task
        if task.base not in shipped:
            raise ConfigError(("tasks", name, "base"), unknown("shipped task", task.base, shipped))
        inherited = {"metric", "labels", "underscores"} - task.model_fields_set
        return task.model_copy(update={key: getattr(shipped[task.base], key) for key in inherited})

    def _user_step(self, name: str, split: Split, scored: Split, limit: int | None) -> PrepareText:
        task = self._tasks[name]
        content = content_digest(examples := user_split(task, self._pools[name, scored], split, limit))
        self.plan.known.remember(identity_of(name, task), {f"{split} {scored} {limit}": content})
        places = (place for file in files_of(task).values() for place in _places(file))
        self.plan.known.remember((name, "places"), dict.fromkeys(places, True))
        user = UserFiles(task=task.model_dump(mode="json", exclude_unset=True), split=split, scored=scored, limit=limit)
        context = TextDataContext(data=str(self.plan.config.data_folder), user=user, examples=len(examples))
        return PrepareText(label=name, context=context, task=name, content=content)

    def _shipped_step(self, name: str, split: Split, scored: Split, limit: int | None) -> PrepareText:
        task, catalog = self._tasks[name], self.plan.catalog
        entry = catalog.tasks[str(task.base)]
        paths = [path for paths in entry.files.values() for path in paths]
        downloads = {path: catalog.downloads[path] for path in paths}
        size = entry.sizes.get(split, PAPER_SIZES[split])
        converter = {
            "id": id_of(entry.converter),
            "class": f"cl_core.text.data.converters.{entry.converter}",
            "options": entry.options,
        }
        return PrepareText(
            label=f"{name}-{split}",
            parents=TextDataParents(files={path: self.plan.download(path) for path in paths}),
            context=TextDataContext(data=str(self.plan.config.data_folder), downloads=downloads, examples=size),
            task=name,
            converter=PartSetting.model_validate(converter),
            files={str(part): files for part, files in entry.files.items()},
            selection=Selection.of(task),
            split=split,
            limit=limit or (None if entry.is_benchmark else size),
            benchmark=("test" if split == "test" else scored) if entry.is_benchmark else None,
        )


def _places(file: Path) -> set[str]:
    """The second still holds when the working directory moves with the file."""
    return {digest(str(file)), digest(os.path.relpath(file))}


def _shipped_origins(entry: ShippedTask) -> dict[Split, str]:
    splits: tuple[Split, ...] = ("validation", "test")
    own = {split for split in splits if split in entry.files and not (entry.is_benchmark and split == "validation")}
    drawn = (
        "a fixed draw from the source's data" if entry.files else "made from the same templates as the training data"
    )
    return {split: own_split(split) if split in own else drawn for split in splits}


@contextmanager
def _blamed_on(task: str) -> Iterator[None]:
    try:
        yield
    except (UserError, OSError) as error:
        raise ConfigError(("tasks", task), str(error)) from None
