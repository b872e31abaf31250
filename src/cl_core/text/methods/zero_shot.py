"""The backbone as it came. It takes from a task only its prompt, and the length of its answers."""

from cl_core.text.language_model import LanguageModel
from cl_core.text.lesson import Lesson
from cl_core.text.method import StepSettings
from cl_core.text.methods.finetune import Finetune


class ZeroShot(Finetune):
    def __init__(self, lm: LanguageModel, settings: StepSettings) -> None:
        super().__init__(lm, settings)
        if lm.is_pretrained:
            lm.freeze_for_good()

    def learn(self, lesson: Lesson) -> None:
        if not self.lm.is_pretrained:
            lesson.warn("a `scratch` backbone has random weights, so its zero-shot score is meaningless.")
