"""Plans the steps that prepare text tasks. Users' files are read now, so that a fault stops the run before training."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from cl_core.config.catalog import ShippedTask
from cl_core.config.parts import PartSetting, id_of
from cl_core.config.schema import CHOICE, PERPLEXITY, Split, Task
from cl_core.data.findings import Findings, own_split
from cl_core.data.task_files import files_of, identity_of
from cl_core.errors import ConfigError, KeyPath, UserError, unknown
from cl_core.files import digest
from cl_core.metrics.labels import reading_of, renamer
from cl_core.metrics.text import METRICS, check_references, find_metric
from cl_core.plan.model import Plan
from cl_core.store.steps import Ref
from cl_core.text.data.examples import Example
from cl_core.text.data.inspection import inspect
from cl_core.text.data.labels import LABEL_METRICS, RARE_LABELS, can_be_chosen, labels_of
from cl_core.text.data.prepare import PAPER_SIZES, content_digest, user_split
from cl_core.text.data.selection import Pools, Selection
from cl_core.text.data.user_tasks import user_pools
from cl_core.text.kinds import PrepareText, TextDataContext, TextDataParents, UncheckedTask, UserFiles
from cl_core.text.model.backbones import BackboneType
from cl_core.text.planning.at_hand import split_at_hand
from cl_core.text.planning.language_models import check_answer_cuts, check_cuts, check_replayable
from cl_core.text.planning.tokens import check_tokens

Sources = tuple[tuple[str, Split], ...]
"""The tasks and splits that a finding rests on."""


class TextTasks:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self._tasks: dict[str, Task] = {}
        self._pools: dict[tuple[str, Split], Pools] = {}
        self._findings: dict[tuple[object, ...], Findings] = {}
        self._readings: dict[tuple[object, ...], tuple[Findings, UncheckedTask | None]] = {}
        self._with_labels: set[tuple[str, Split]] = set()
        self._steps: dict[tuple[object, ...], Ref[PrepareText] | None] = {}

    def check(
        self, name: str, scored: Split, rename: Mapping[str, str], path: KeyPath, is_learned: bool = False
    ) -> Findings:
        """Read the task, and return what the user should know about it. One that `is_learned` may have no data."""
        if is_learned and name not in (*self.plan.config.tasks, *self.plan.catalog.tasks):
            return Findings(name)
        task = self._tasks[name] = self._definition(name, path)
        gone = [file for file in files_of(task).values() if not file.exists()]
        if task.is_only_a_probe:
            raise ConfigError(path, f"{name} can only be scored, and not learned. List it under `probes`.")
        if task.limit:
            raise ConfigError(
                ("tasks", name, "limit"), "`limit` is for probes. Set `train_examples` or `eval_examples`."
            )
        if not is_learned and not (task.train or task.hub or task.base):
            raise ConfigError(("tasks", name), "this task has no `train` file, so it cannot be learned. Add one.")
        # A file that was never read is more likely misspelt than deleted.
        partly = is_learned or (bool(gone) and self._was_read(name, gone))
        if (arguments := (name, scored, *rename.items())) not in self._findings or (gone and not partly):
            self._findings[arguments] = self._read(name, scored, rename, partly)
        findings = self._findings[arguments]
        if is_learned or not gone:
            return findings
        note = f"{name}: {' and '.join(x.name for x in gone)} is gone, so it could not be checked for changes."
        return replace(
            findings, warnings=[*findings.warnings, f"{note} Its examples are taken to be those that were last read."]
        )

    def read_probe(self, name: str, wanted: Split, path: KeyPath) -> tuple[Task, Split, Findings]:
        """With the split that is scored, which is the test split of a probe that has no other."""
        task = self._tasks[name] = self._definition(name, path)
        own = self.plan.catalog.tasks[task.base].files if task.base else files_of(task)
        split: Split = wanted if task.hub or own.keys() & {wanted, "train", "all"} else "test"
        findings = self.new_findings(name)
        with blamed_on_task(name):
            if not task.is_only_a_probe:
                _check_probes_metric(task)
            if not (task.base or task.lm_eval):
                gone = [file for file in files_of(task).values() if not file.exists()]
                partly = bool(gone) and self._was_read(name, gone)
                self._pools[name, split] = user_pools(task, split, self.plan.config.data_folder, findings, partly)
        return task, split, replace(findings, origins={})

    def _read(self, name: str, scored: Split, rename: Mapping[str, str], partly: bool) -> Findings:
        task = self._tasks[name]
        findings = Findings(name, task.allow)
        try:
            find_metric(task.metric)
        except UserError as error:
            raise ConfigError(("tasks", name, "metric"), str(error)) from None
        if task.base:
            return replace(findings, origins=_shipped_origins(self.plan.catalog.tasks[task.base]))
        # A fault in it is the study's, and not this task's.
        renamer(rename, reading_of(task.metric))
        with blamed_on_task(name):
            pools = self._pools[name, scored] = user_pools(task, scored, self.plan.config.data_folder, findings, partly)
            # A study that tunes on validation data also reports on test data.
            for split in (x for x in pools if x in (scored, "test")):
                check_references(task.metric, [target for example in pools[split] for target in example.targets])
                inspect(task, rename, pools.get("train", []), pools[split], split, findings)
        # The captions must stay true once the files are gone.
        identity = (identity_of(name, task), scored)
        if "train" in pools:
            self.plan.known.remember(identity, {"cautions": findings.cautions, "origins": findings.origins})
        return replace(findings, **self.plan.known.recall(identity))

    def check_reading(
        self, name: str, scored: Split, backbone: BackboneType, replays: bool
    ) -> tuple[Findings, UncheckedTask | None]:
        """How these settings would harm the task's examples, and what is left for its training job to find out."""
        if (arguments := (name, scored, backbone, replays)) not in self._readings:
            task, pools, findings = self._tasks[name], self._pools.get((name, scored), {}), self.new_findings(name)
            examples, read = pools.get("train", []), {x: pools[x] for x in ("train", scored, "test") if x in pools}
            settings = backbone.settings
            with blamed_on_task(name):
                if replays and not settings.chat:
                    check_replayable(examples, settings.question, findings)
                check_cuts(name, examples, backbone, findings)
                if backbone.writes_answers:
                    check_answer_cuts(examples, settings, task.metric, findings)
                is_tried = examples and check_tokens(read, task.metric, backbone, self.plan.known, findings)
            topic = ("reading", settings.in_effect(), not backbone.writes_answers, replays)
            left = UncheckedTask(metric=task.metric, allowed=list(task.allow) if examples else None)
            self._readings[arguments] = (
                self.lasting(topic, [name], scored, {((name, "train"),): findings}),
                None if is_tried or not backbone.folder else left,
            )
        return self._readings[arguments]

    def check_labels(self, name: str, scored: Split) -> None:
        if (name, scored) in self._with_labels:
            return
        task, pools = self._tasks[name], self._pools.get((name, scored), {})
        if task.answers:
            is_free = task.answers == "text"
        elif task.base:
            is_free = task.metric not in LABEL_METRICS or self.plan.catalog.tasks[task.base].has_free_answers
        else:
            is_free = "train" in pools and not can_be_chosen(pools["train"], pools.get(scored, []))
        if is_free:
            seem = f" Over {RARE_LABELS} of them occur once." * (not task.base)
            raise UserError(
                f"this method chooses among labels, and the answers of {name} are free text. Give it a study of its "
                "own, without that task."
                + f"{seem} If they are labels, give the task `answers: labels`."
                * (not task.answers)
            )
        self._with_labels.add((name, scored))

    def new_findings(self, name: str) -> Findings:
        return Findings(name, self._tasks[name].allow if name in self._tasks else None)

    def lasting(self, topic: object, tasks: list[str], scored: Split, found: Mapping[Sources, Findings]) -> Findings:
        """With the cautions that rest on files that have gone since these tasks, or their first ones, were planned."""
        identities = [(topic, scored, tasks[:count]) for count in range(len(tasks), 0, -1)]
        earlier = next(filter(None, map(self.plan.known.recall, identities)), {}).get("cautions", {})
        cautions = {json.dumps(sources): own.cautions for sources, own in found.items() if own.cautions}
        for sources, own in earlier.items():
            if not all(self._has(name, split, scored) for name, split in json.loads(sources)):
                cautions[sources] = own
        if cautions or earlier:
            self.plan.known.remember(identities[0], {"cautions": cautions})
        warnings = [warning for own in found.values() for warning in own.warnings]
        return Findings(warnings=warnings, cautions=[x for _, own in sorted(cautions.items()) for x in own])

    def _has(self, name: str, split: Split, scored: Split) -> bool:
        return name in self._tasks and (not self.is_own(name) or split in self._pools[name, scored])

    def is_own(self, name: str) -> bool:
        return name in self._tasks and not self._tasks[name].base

    def is_read(self, name: str, scored: Split) -> bool:
        """Planning has all its examples from their files."""
        return self.is_own(name) and {"train", scored, "test"} <= self._pools[name, scored].keys()

    def examples(self, name: str, split: Split, scored: Split) -> list[Example]:
        """Those that are at hand: in the user's files, in the store, or in the downloads of a planned step."""
        if split in (pools := self._pools.get((name, scored), {})):
            return pools[split]
        steps = [self.plan[x] for arguments, x in self._steps.items() if x and arguments[:3] == (name, split, scored)]
        if self.is_own(name):
            known = self.plan.known.recall(identity_of(name, self._tasks[name]))
            contents = (content for read, content in known.items() if read.startswith(f"{split} {scored} "))
            steps = [PrepareText(label=name, task=name, content=content) for content in contents]
        return max((split_at_hand(self.plan.store, step)[0] for step in steps), key=len, default=[])

    def answers(self, name: str, scored: Split) -> set[str]:
        """Of all splits in the user's files, as the steps spell them."""
        found = {
            x for pool in self._pools.get((name, scored), {}).values() for example in pool for x in example.targets
        }
        return set(map(Selection.of(self._tasks[name]).spelt, found)) if found else found

    def labels(self, name: str, scored: Split) -> list[str]:
        """Those that it trains on. Empty if its answers are free text, or are not known before a download."""
        if not (task := self._tasks.get(name)):
            return []
        declared = "labels" if (name, scored) in self._with_labels else task.answers
        found = labels_of(self._pools.get((name, scored), {}).get("train", []), declared=declared)
        listed = task.labels if task.base and isinstance(task.labels, list) else []
        return list(map(Selection.of(task).spelt, found or listed))

    def group_column(self, name: str) -> str:
        return (name in self._tasks and self._tasks[name].group) or ""

    def declared_answers(self, name: str) -> str | None:
        return self._tasks[name].answers if name in self._tasks else None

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
        usual = shipped[task.base].metric
        is_changed = "metric" in task.model_fields_set and task.metric != usual
        if is_changed and (usual in (PERPLEXITY, CHOICE) or task.metric == CHOICE):
            raise ConfigError(("tasks", name, "metric"), f"{task.base} cannot be scored by {task.metric}. Remove this.")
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


def _check_probes_metric(task: Task) -> None:
    if ":" not in task.metric and task.metric not in METRICS:
        raise UserError(unknown("metric", task.metric, {*METRICS, PERPLEXITY, CHOICE}))
    if task.test and task.test.suffix.lower() == ".txt" and not task.model_fields_set & {"metric", "input"}:
        raise UserError(f"{task.test.name} seems to hold texts without answers. Add `metric: {PERPLEXITY}`.")
    find_metric(task.metric)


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
def blamed_on_task(task: str) -> Iterator[None]:
    try:
        yield
    except (UserError, OSError) as error:
        raise ConfigError(("tasks", task), str(error)) from None
