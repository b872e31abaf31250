"""Answers new inputs with a finished text run."""

import warnings
from functools import partial
from pathlib import Path
from typing import Any

from cl_core.data.tables.objects import locate
from cl_core.data.tables.records import cell_text
from cl_core.errors import UserError, unknown
from cl_core.store.steps import Ref
from cl_core.text.decoding.ranking import Asking, label_scores
from cl_core.text.labeller import Labeller
from cl_core.text.method import TextMethod
from cl_core.text.model.sequences import Encoded
from cl_core.text.steps.kinds import EvaluateText
from cl_core.text.steps.loading import build_method, restore
from cl_core.use.backbones import find_backbone
from cl_core.use.finished import FinishedRun
from cl_core.use.predictor import Predictor, Ranking
from cl_core.use.text_export import export_text


class TextPredictor(Predictor):
    def __init__(self, run: FinishedRun, device: str, backbone: Path | None) -> None:
        super().__init__(run, device)
        self._store, self._evaluation = run.store, run.store.step(Ref[EvaluateText](run.evaluation))
        self._model = self._evaluation.parents.model
        run.import_parts(self._model)
        self._backbone = find_backbone(run, self._model, backbone)
        self._method = method = self._load().to(device)
        self.names = list(method.tasks)
        # What a plug-in's own `answer` does cannot be weighed label by label.
        written = run.history.labels if type(method).answer is TextMethod.answer else {}
        self._labels: dict[str, list[str]] = method.memory if isinstance(method, Labeller) else written
        self.labels = list(dict.fromkeys(x for task in self.names for x in self._labels.get(task, ())))

    def _load(self) -> TextMethod:
        method = build_method(self._store.step(self._model), self._backbone, self._evaluation.answering)
        return restore(method, self._store, self._model).eval().requires_grad_(False)

    def _of_frame(self, frame: Any, task: str | None) -> list[Any]:
        def read(inputs: list[str], targets: list[str]) -> list[str]:
            chosen = frame.iloc[:, [0] if frame.shape[1] == 1 else locate("the DataFrame", list(frame), inputs)]
            rows = enumerate(chosen.itertuples(index=False), start=1)
            return [" ".join(filter(None, (cell_text(x, f"input {number}") for x in row))) for number, row in rows]

        return self._run.with_columns(task, read)

    def _predict(self, inputs: list[Any], task: str | None) -> list[str]:
        first, *_ = self._tasks_for(task)
        if first in self._labels:
            return super()._predict(inputs, task)
        return self._method.answer(first, self._questions(first, inputs))

    def _ranking(self, inputs: list[Any], task: str | None, k: int) -> Ranking:
        method, tasks = self._method, self._tasks_for(task)
        if tasks[0] not in self._labels:
            raise UserError(
                f"this run knows no labels of {tasks[0]}, so it has none to rank. Use `predict`. If its answers are "
                "labels, give it the metric exact_match and run the study again, which trains nothing."
            )
        labels = list(dict.fromkeys(label for own in tasks for label in self._labels[own]))
        if isinstance(method, Labeller):
            columns = list(map(method.labels.__getitem__, labels))
            return labels, method.scores(self._questions(tasks[0], inputs))[:, columns].cpu()
        askings = [Asking(method.lm, self._questions(x, inputs), partial(method.readied, x)) for x in tasks]
        return labels, label_scores(askings, method.lm.template.answer_tokens(labels), k, method.models_inputs)

    def _sharpness(self) -> float:
        return super()._sharpness() if isinstance(self._method, Labeller) else 1

    def _tasks_for(self, task: str | None) -> list[str]:
        """Those that an input may be from."""
        if task is not None:
            if task not in self.names:
                raise UserError(unknown("task", task, self.names))
            return [task]
        if len(self.names) > 1 and not isinstance(self._method, Labeller):
            sets = {frozenset(self._labels.get(name, ())) for name in self.names}
            if not all(sets) or len(sets) == 1:
                why = "that have the same labels" if all(sets) else "and knows no labels of some"
                raise UserError(
                    f"this run learned several tasks {why}. Name the task, one of: {', '.join(self.names)}."
                )
        return self.names

    def _questions(self, task: str, inputs: list[Any]) -> list[Encoded]:
        texts = [cell_text(value, f"input {number}") for number, value in enumerate(inputs, start=1)]
        if "" in texts:
            raise UserError(f"input {texts.index('') + 1} is empty. Fill it in, or remove it.")
        questions = self._method.lm.template.questions(task, texts, self._method.tasks[task].answer_room)
        if cut := sum(question.cut for question in questions):
            warnings.warn(
                f"{cut} of {len(texts)} inputs were cut to fit `max_input_words` and `max_tokens`.", stacklevel=1
            )
        return questions

    def _export(self, folder: Path) -> None:
        # A copy of its own, since exporting may change it.
        export_text(self._load(), self._backbone, self._sharpness(), folder)
