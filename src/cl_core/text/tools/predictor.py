"""Answers new inputs with a finished text run."""

import warnings
from collections.abc import Collection
from functools import partial
from numbers import Number
from pathlib import Path
from typing import Any

import numpy as np
import pandas
from torch import Tensor

from cl_core.data.tables.objects import locate
from cl_core.data.tables.records import cell_text
from cl_core.errors import UserError, unknown
from cl_core.files import read_jsonl
from cl_core.metrics.calibration import percentiles
from cl_core.metrics.labels import USUAL, Naming
from cl_core.store.records import kept_files
from cl_core.store.steps import PREDICTIONS, Ref
from cl_core.text.kinds import EvaluateText
from cl_core.text.method import TextMethod
from cl_core.text.model.sequences import Encoded
from cl_core.text.privacy.corpus import corpus_of
from cl_core.text.privacy.label_rows import LabelRows
from cl_core.text.steps.loading import build_method, restore
from cl_core.text.tools.backbones import find_backbone
from cl_core.use.finished import FinishedRun
from cl_core.use.predictor import Predictor, Ranking, best_labels


class TextPredictor(Predictor):
    def __init__(self, run: FinishedRun, device: str, backbone: Path | None) -> None:
        super().__init__(run, device)
        self._store, self._evaluation = run.store, run.store.step(Ref[EvaluateText](run.evaluation))
        self._model = self._evaluation.parents.model
        run.import_parts(self._model)
        self._backbone = find_backbone(run, self._model, backbone)
        # Changing a metric remakes few evaluations, so the run's own record of them counts.
        keyed = run.store.step(Ref[EvaluateText](run.last_evaluation)).naming or Naming()
        metrics = {task: metric or keyed.readings.get(task, USUAL) for task, metric in run.history.tasks.items()}
        self.naming = Naming.of(keyed.rename, metrics)
        self._method = method = self._load().to(device)
        self.names, self._known = list(method.tasks), dict[str | None, list[float]]()
        learned = method.known_answers(run.history.labels)
        self._name_of = self.naming.names({task: learned[task] for task in self.names if task in learned})
        """For each answer that was learned, its label."""
        self._labels = {task: [self._name_of[x] for x in learned[task]] for task in self.names if task in learned}
        self.labels = list(dict.fromkeys(x for own in self._labels.values() for x in own))

    def _load(self, without: Collection[str] = ()) -> TextMethod:
        method = build_method(self._store.step(self._model), self._backbone, self._evaluation.answering)
        restore(method, self._store, self._model).prepare_for_use()
        method.eval().requires_grad_(False)
        method.use_naming(self.naming, without)
        return method

    def _listed(self, inputs: Any, task: str | None) -> list[Any]:
        is_column = isinstance(inputs, np.ndarray) and inputs.shape[1:] == (1,)
        return super()._listed(np.asarray(inputs).ravel() if is_column else inputs, task)

    def _of_frame(self, frame: Any, task: str | None) -> list[Any]:
        def read(inputs: list[str], targets: list[str]) -> list[str]:
            chosen = frame.iloc[:, [0] if frame.shape[1] == 1 else locate("the DataFrame", list(frame), inputs)]
            rows = enumerate(chosen.itertuples(index=False), start=1)
            return [" ".join(filter(None, (_text(x, number) for x in row))) for number, row in rows]

        return self._run.with_columns(task, read)

    def _predict(self, inputs: list[Any], task: str | None) -> list[str]:
        first, *_ = self._tasks_for(task)
        if first in self._labels:
            return super()._predict(inputs, task)
        return [self.naming.renamed(x, first) for x in self._method.answer(first, self._questions(first, inputs))]

    def _ranking(self, inputs: list[Any], task: str | None, k: int) -> Ranking:
        tasks = self._tasks_for(task)
        spellings = self._spellings(tasks)
        return list(spellings), self._method.label_scores(tasks, partial(self._questions, inputs=inputs), spellings, k)

    def _spellings(self, tasks: list[str]) -> dict[str, list[str]]:
        """The labels of these tasks, each with the answers that were learned for it."""
        if tasks[0] not in self._labels:
            raise UserError(
                f"this run knows no labels of {tasks[0]}, so it has none to rank. Use `predict`. If its answers are "
                "labels, give it `answers: labels` and run the study again, which trains nothing."
            )
        spellings = {label: list[str]() for own in tasks for label in self._labels[own]}
        for answer, label in self._name_of.items():
            spellings.get(label, []).append(answer)
        return spellings

    def _inverse_temperature(self) -> float:
        return super()._inverse_temperature() if self._method.chooses_labels else 1

    def _best_with_scores(self, inputs: list[Any], task: str | None) -> tuple[list[str], list[float]]:
        if self._method.chooses_labels:
            labels = list(self._spellings(tasks := self._tasks_for(task)))
            scores, likenesses = self._method.judged(self._questions(tasks[0], inputs), labels)
            return best_labels(labels, scores), likenesses.tolist()
        labels, scores = self._ranking(inputs, task, 1)
        # The likelihood of an input falls with its length, so only the label's share of it counts.
        return best_labels(labels, scores), scores.log_softmax(dim=1).amax(dim=1).tolist()

    def _known_scores(self, task: str | None) -> list[float]:
        if self._method.chooses_labels:
            return super()._known_scores(task)
        if task not in self._known:
            # Its evaluation wrote answers, and ranked no labels.
            is_kept = PREDICTIONS in kept_files(self._store.record(self._run.evaluation))
            rows = read_jsonl(self._store.file(self._run.evaluation, PREDICTIONS)) if is_kept else []
            if not (known := [x["input"] for x in rows if task in (None, x["task"]) and x.get("input")]):
                raise UserError(f"{self._run.folder} lacks the inputs that it was scored on. Use it without `keep`.")
            self._known[task] = percentiles(self._best_with_scores(known, task)[1])
        return self._known[task]

    def _features(self, inputs: list[Any], task: str | None) -> Tensor:
        first = self._tasks_for(task)[0] if task is not None else self.names[0]
        return self._method.representations(task, self._questions(first, inputs))

    def _tasks_for(self, task: str | None) -> list[str]:
        """Those that an input may be from."""
        if task is not None:
            if task not in self.names:
                raise UserError(unknown("task", task, self.names))
            return [task]
        if len(self.names) > 1 and not self._method.chooses_labels:
            sets = {frozenset(self._labels.get(name, ())) for name in self.names}
            if not all(sets) or len(sets) == 1:
                why = "that have the same labels" if all(sets) else "and knows no labels of some"
                raise UserError(
                    f"this run learned several tasks {why}. Name the task, one of: {', '.join(self.names)}."
                )
        return self.names

    def _questions(self, task: str, inputs: list[Any]) -> list[Encoded]:
        texts = [_text(value, number) for number, value in enumerate(inputs, start=1)]
        if "" in texts:
            raise UserError(f"input {texts.index('') + 1} is empty. Fill it in, or remove it.")
        questions = self._method.lm.template.questions(task, texts, self._method.tasks[task].answer_room)
        if warning := self._method.lm.template.cut_warning(questions, "inputs"):
            warnings.warn(warning, stacklevel=1)
        return questions

    def _lone_answers(self) -> set[str]:
        """Of those that the model itself lists."""
        if not self._method.chooses_labels:
            return set()
        corpus = corpus_of(self._run)
        return set(filter(corpus.is_lone, LabelRows(corpus, self._model, self.names).rows))

    def _export(self, folder: Path) -> None:
        rename = {x: new for x in (*self._name_of, *self.naming.rename) if (new := self.naming.renamed(x)) != x}
        if lone := self._lone_answers():
            warnings.warn(
                f"{len(lone)} answers occur in only one training example each, so the export lacks them.", stacklevel=1
            )
        # A copy of its own, since exporting may change it.
        self._load(without=lone).write_export(folder, self._backbone, rename, self._inverse_temperature())


def _text(value: Any, number: int) -> str:
    if pandas.api.types.is_scalar(value) and pandas.isna(value):
        return ""
    if value is not None and not isinstance(value, str | Number | np.bool_):
        raise UserError(f"input {number}: text is needed here, not {value!r:.60}. Give one string for each input.")
    return cell_text(value, f"input {number}")
