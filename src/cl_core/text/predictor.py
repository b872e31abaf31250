"""Answers new inputs with a finished text run."""

import warnings
from pathlib import Path
from typing import Any

from cl_core.config.text import SCRATCH, Peft
from cl_core.errors import UserError, unknown
from cl_core.runtime.finished import FinishedRun
from cl_core.runtime.models import folder_digest, hub_folder
from cl_core.runtime.predictor import Predictor
from cl_core.text.data.user_tasks import cell_text
from cl_core.text.export import export_text
from cl_core.text.method import TextMethod, build_method, restore


class TextPredictor(Predictor):
    def __init__(self, run: FinishedRun, device: str, backbone: Path | None) -> None:
        super().__init__(device)
        self._run, self._settings = run, run.record("model")["settings"]
        self._settings["learner"]["options"] |= run.evaluation["settings"]["answering"]
        self._backbone = _find_backbone(run, backbone)
        self._method = self._load().to(device)
        self.names = list(self._method.tasks)

    def _load(self) -> TextMethod:
        method = restore(build_method(self._settings, self._backbone), self._run.parent("model"))
        return method.eval().requires_grad_(False)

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


def _find_backbone(run: FinishedRun, given: Path | None) -> Path | None:
    record = run.record("model")
    name, revision = (record["settings"]["backbone"][key] for key in ("backbone", "backbone_revision"))
    if name == SCRATCH:
        return None
    is_local = name.startswith("sha256:")
    usual = Path(run.setting("backbone")).expanduser() if is_local else hub_folder(run.output / "data", name, revision)
    places = [given] if given else [usual, Path(record.get("backbone_folder") or usual)]
    folder = next((place for place in places if (place / "config.json").is_file()), None)
    if folder is None:
        raise UserError(f"the run's backbone is not in {places[-1]}. Say where it is with --backbone.")
    if is_local and Peft.group in record["settings"] and f"sha256:{folder_digest(folder)}" != name:
        raise UserError(f"{folder} is not the model that these adapters were trained on. Name that with --backbone.")
    return folder.absolute()
