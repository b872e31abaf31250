"""Answers new inputs with a finished text run."""

import warnings
from pathlib import Path
from typing import Any

from cl_core.data.tables.records import cell_text
from cl_core.errors import UserError, unknown
from cl_core.store.steps import Ref
from cl_core.text.method import TextMethod
from cl_core.text.steps.kinds import EvaluateText
from cl_core.text.steps.loading import build_method, restore
from cl_core.use.backbones import find_backbone
from cl_core.use.finished import FinishedRun
from cl_core.use.predictor import Predictor
from cl_core.use.text_export import export_text


class TextPredictor(Predictor):
    def __init__(self, run: FinishedRun, device: str, backbone: Path | None) -> None:
        super().__init__(device)
        self._store, self._evaluation = run.store, run.store.step(Ref[EvaluateText](run.evaluation))
        self._model = self._evaluation.parents.model
        run.import_parts(self._model)
        self._backbone = find_backbone(run, self._model, backbone)
        self._method = self._load().to(device)
        self.names = list(self._method.tasks)

    def _load(self) -> TextMethod:
        method = build_method(self._store.step(self._model), self._backbone, self._evaluation.answering)
        return restore(method, self._store, self._model).eval().requires_grad_(False)

    def _predict(self, inputs: list[Any], task: str | None) -> list[str]:
        if task is None and len(self.names) > 1:
            raise UserError(f"this run learned several tasks. Name the task, one of: {', '.join(self.names)}.")
        task = self.names[0] if task is None else task
        if task not in self.names:
            raise UserError(unknown("task", task, self.names))
        texts = [cell_text(value, f"input {number}") for number, value in enumerate(inputs, start=1)]
        if "" in texts:
            raise UserError(f"input {texts.index('') + 1} is empty. Fill it in, or remove it.")
        questions = self._method.lm.template.questions(task, texts, self._method.tasks[task].answer_room)
        if cut := sum(question.cut for question in questions):
            warnings.warn(
                f"{cut} of {len(texts)} inputs were cut to fit `max_input_words` and `max_tokens`.", stacklevel=3
            )
        return self._method.answer(task, questions)

    def _export(self, folder: Path) -> None:
        # A copy of its own, since exporting may change it.
        export_text(self._load(), self._backbone, folder)
