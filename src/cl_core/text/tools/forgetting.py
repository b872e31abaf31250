"""What `forget` removes of some tasks: their examples, and their texts in memories, records and predictions."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from functools import cached_property, partial
from itertools import dropwhile
from pathlib import Path
from typing import Any

from cl_core.config.load import Project
from cl_core.files import read_json, read_jsonl, read_note, write_json, write_jsonl
from cl_core.metrics.text import METRICS, READS_INPUTS
from cl_core.report.scores.kept import KeptScores, kept_scores
from cl_core.report.scores.results import Row
from cl_core.store.records import RECORD, Lost, Record, kept_files
from cl_core.store.steps import EXAMPLES, MEMORY, PREDICTIONS, SAMPLES
from cl_core.store.store import STEP_ID, Store
from cl_core.text.data.labels import LABEL_METRICS
from cl_core.text.kinds import EvaluateText, PrepareText, TrainTask
from cl_core.text.privacy.corpus import Corpus
from cl_core.text.privacy.label_rows import LabelRows
from cl_core.text.privacy.memories import Scrubber
from cl_core.text.privacy.quotes import Quotes
from cl_core.text.privacy.records import TextFilter
from cl_core.text.reporting.examples import LABELS, copied_samples, labels_in
from cl_core.text.reporting.scores import can_be_scored, rows_by_task, scores_to_keep
from cl_core.use.removals import Forgetter, Removal


class ForgottenTexts(Forgetter):
    what = "task"

    def __init__(self, project: Project, store: Store, records: Mapping[str, Record], tasks: Collection[str]) -> None:
        super().__init__(project, store, records, tasks)
        self.project, self.tasks = project, self.names
        trained = {
            x for record in records.values() if record["kind"] == TrainTask.kind for x in record["parents"].values()
        }
        self._answers = {name: task.answers for name, task in project.config.tasks.items()}
        self._labels: dict[str, list[str]] = {}
        for step in filter(self._may_have_labels, trained & records.keys()):
            with suppress(Lost):
                self._labels[step] = labels_in(store, step, self._answers.get(records[step]["settings"]["task"]))
        by_task: dict[str, set[str]] = {}
        for step, labels in self._labels.items():
            by_task.setdefault(records[step]["settings"]["task"], set()).update(labels)
        self.corpus = Corpus(store, records, by_task, self._answers)
        self._private = self.corpus.steps_of(tasks)
        self._quotes = self.corpus.quotes(self._private)
        self._models = {step: x for step, x in self.corpus.models.items() if self.tasks & x["facts"]["tasks"].keys()}

    def known(self) -> set[str]:
        return {task for record in self.records.values() for task in tasks_of(record)}

    def has_learned(self, tasks: Mapping[str, Any]) -> bool:
        return any(isinstance(tasks.get(name), str) for name in self.tasks)

    def may_hold(self, file: Path) -> bool:
        return file.suffix in (".jsonl", ".tmp") or file.name == MEMORY

    def may_be_logged_by(self, step: str) -> bool:
        return bool(self.tasks & tasks_of(self.records[step]) if step in self.records else STEP_ID.fullmatch(step))

    def names_measures(self) -> bool:
        return bool(self.plugins_facts)

    def remaining_view(self, view: dict[str, Any]) -> dict[str, Any]:
        history, facts = view["history"], self.plugins_facts
        labels = {task: self.without_lone(task, own) for task, own in history.get("labels", {}).items()}
        steps = {step: x | {"facts": facts[step]} if step in facts else x for step, x in view["steps"].items()}
        return view | {"steps": steps, "history": history | {"labels": labels} if labels else history}

    def remaining_rows(self, file: Path, rows: list[Row]) -> tuple[list[Row], str]:
        what = f"rows of {file.parent.name}"
        if file.parent.name == "samples":
            # A pseudo-sample of one task may repeat another's text.
            learned = list(read_note(file.parent.parent / "run.json").get("history", {}).get("tasks", ()))
            met = [*learned[: int(file.stem.removeprefix("step"))], *(row.get("task") for row in rows)]
            return rows if self.tasks.isdisjoint(met) else [], what
        is_text = all(row.keys() >= {"task", "prediction", "references"} for row in rows)
        return self.remaining(rows) if is_text else rows, what

    def removals(self) -> Iterator[Removal]:
        for step, facts in self.plugins_facts.items():
            amend = partial(self.store.amend, step, facts=facts)
            yield Removal(self.store.folder(step) / RECORD, "what a plug-in named after data", amend)
        for step in self._models:
            yield from self._from_model(step)
        for step, record in self.records.items():
            is_reached = record["parents"].get("model") in self._models or self.tasks & tasks_of(record)
            if record["kind"] == EvaluateText.kind and is_reached:
                yield from self._from_predictions(step)
        for step, labels in self._labels.items():
            if self.records[step].get("derived") and self._kept_labels(step) != labels:
                amend = partial(self.store.amend, step, derived={LABELS: self._kept_labels(step)})
                yield Removal(self.store.folder(step) / RECORD, "answers that occur in only one example", amend)
        for step, record in self.records.items():
            if own := self.tasks & tasks_of(record):
                folder, files = self.store.folder(step), kept_files(record)
                if EXAMPLES in files:
                    yield Removal(folder / EXAMPLES, f"the examples of {min(own)}", partial(self._forget_data, step))
                if SAMPLES in files:
                    yield Removal(folder / SAMPLES, "pseudo-samples", partial(self.store.forget, step, SAMPLES))

    def remarks(self) -> list[str]:
        found, said = [copied_samples(self.store, step) for step in self.records], []
        for task in sorted(self.tasks):
            if counts := [x[task] for x in found if task in x]:
                copied, count = map(sum, zip(*counts, strict=True))
                said.append(
                    f"{copied} of {count} pseudo-samples of {task} ({copied / count:.0%}) equalled a training input."
                )
        fullest = max(self._label_rows.values(), key=lambda rows: len(rows.one_shot), default=None)
        return [*said, f"Warning: {fullest.about_one_shot}"] if fullest and fullest.one_shot else said

    def _forget_data(self, data: str) -> None:
        """A predictor chooses among its labels, so those stay."""
        if labels := self._kept_labels(data):
            self.store.amend(data, derived={LABELS: labels})
        for rows in (rows for rows in self._label_rows.values() if rows.one_shot):
            rows.note_one_shot(self.store)
        self.store.forget(data, EXAMPLES)

    def without_lone(self, task: str, labels: list[str]) -> list[str]:
        return [x for x in labels if task not in self.tasks or not (x in self._lone or self.corpus.is_lone(x))]

    def remaining(self, rows: list[Row]) -> list[Row]:
        """Of predictions. A model may answer another task with a text of these."""
        return self._quotes.withheld_from([row for row in rows if row["task"] not in self.tasks])

    @cached_property
    def plugins_facts(self) -> dict[str, dict[str, Any]]:
        """As they must become, for the steps whose facts change."""
        told = TextFilter(self.corpus, self._private, is_complete=True)
        models = {step for step, record in self._models.items() if record["settings"]["learner"].get("code")}
        steps = {step: x for step, x in self.records.items() if models & {step, x["parents"].get("model")}}
        return {step: facts for step, record in steps.items() if (facts := told.facts(record)) != record["facts"]}

    def _from_model(self, step: str) -> Iterator[Removal]:
        """What a method chose to remember, or a plug-in to say."""
        record, folder = self.records[step], self.store.folder(step)
        if record["warnings"] and record["settings"]["learner"].get("code"):
            yield Removal(folder / RECORD, "a plug-in's warnings", partial(self.store.amend, step, warnings=[]))
        if (rows := self._label_rows.get(step)) and rows.lone:
            what = f"{len(rows.lone)} answers that occur in only one example each, with what was learned of them"
            yield Removal(folder / MEMORY, what, partial(rows.remove_lone, self.store))
        if rows or not (folder / MEMORY).exists() or not (memory := read_json(self.store.file(step, MEMORY))):
            return
        later = list(dropwhile(lambda task: task not in self.tasks, record["facts"]["tasks"]))
        if (kept := Scrubber(self._secrets, self.corpus.names, later).scrubbed(memory)) != memory:
            gone = sorted({*record.get("scrubbed", ()), *self.tasks.intersection(later)})
            write = partial(write_json, value=kept)
            yield Removal(folder / MEMORY, "its texts", partial(self.store.redact, step, MEMORY, write, scrubbed=gone))

    def _from_predictions(self, step: str) -> Iterator[Removal]:
        record, by_task = self.records[step], rows_by_task(self.store.file(step, PREDICTIONS))
        left = {task: self.remaining(rows) for task, rows in by_task.items()}
        if changed := {task: rows for task, rows in by_task.items() if rows != left[task]}:
            count = sum(row not in left[task][at : at + 1] for task in changed for at, row in enumerate(by_task[task]))
            kept = record.get("kept_scores", {}) | {task: self._scores(record, task, x) for task, x in changed.items()}
            write = partial(write_jsonl, rows=[row for rows in left.values() for row in rows])
            redact = partial(self.store.redact, step, PREDICTIONS, write, kept_scores=kept)
            yield Removal(self.store.folder(step) / PREDICTIONS, f"{count} predictions", redact)

    def _scores(self, record: Record, task: str, rows: list[Row]) -> KeptScores:
        """Under the metrics that a table may ask for later, since the predictions cannot be scored again."""
        if not can_be_scored(rows):
            return kept_scores(record, task)
        defined = self.project.config.tasks.get(task)
        return scores_to_keep({*(METRICS.keys() - READS_INPUTS), *([defined.metric] if defined else [])}, rows)

    def _may_have_labels(self, step: str) -> bool:
        if self.records[step]["kind"] != PrepareText.kind:
            return False
        name = self.records[step]["settings"]["task"]
        task = self.project.config.tasks.get(name) or self.project.catalog.tasks.get(name)
        return kind == "labels" if (kind := self._answers.get(name)) else bool(task and task.metric in LABEL_METRICS)

    def _kept_labels(self, data: str) -> list[str]:
        return self.without_lone(self.records[data]["settings"]["task"], self._labels.get(data, []))

    @cached_property
    def _label_rows(self) -> dict[str, LabelRows]:
        steps = filter(self.corpus.label_rows, self._models)
        return {x: LabelRows(self.corpus, x, self.tasks) for x in steps if (self.store.folder(x) / MEMORY).exists()}

    @cached_property
    def _lone(self) -> set[str]:
        return {label for rows in self._label_rows.values() for label in rows.lone}

    @cached_property
    def _secrets(self) -> Quotes:
        """With the inputs of the tasks' pseudo-samples."""
        files = (self.store.folder(step) / SAMPLES for step, x in self.records.items() if self.tasks & tasks_of(x))
        rows = (row for file in files if file.exists() for row in read_jsonl(file))
        sampled = (row["input"] for row in rows if row.get("input") and row.get("task", min(self.tasks)) in self.tasks)
        secrets = self.corpus.secrets(self._private)
        return Quotes([*secrets.private, *sampled], secrets.public)


def tasks_of(record: Record) -> set[str]:
    """The text tasks whose examples, real or generated, a step may hold."""
    if record["kind"] == PrepareText.kind:
        return {record["settings"]["task"]}
    scored = (role.removeprefix("data ") for role in record["parents"] if role.startswith("data "))
    return {*scored, *record["facts"].get("replay", ()), *record["facts"].get("tasks", ())}
