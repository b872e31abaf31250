"""Online Elastic Weight Consolidation (Kirkpatrick et al., 2017): pull weights that mattered back to old values."""

import torch
from torch import nn

from cl_core.text.batch import Batch
from cl_core.text.language_model import LanguageModel
from cl_core.text.lesson import Lesson
from cl_core.text.method import StepSettings, TextMethod
from cl_core.train.anchors import Anchor
from cl_core.train.optimise import Terms


class Ewc(TextMethod):
    def __init__(
        self, lm: LanguageModel, settings: StepSettings, *, fisher_examples: int, ewc_weight: float = 0
    ) -> None:
        super().__init__(lm, settings)
        self.weight, self.fisher_examples = ewc_weight, fisher_examples
        self.anchor = Anchor(self.trained())

    def trained(self) -> list[nn.Parameter]:
        return [parameter for parameter in self.lm.parameters() if parameter.requires_grad]

    def learn(self, lesson: Lesson) -> None:
        parameters = self.trained()
        self.anchor.hold(parameters)
        lesson.fit(self.loss)
        # One example at a time and without dropout: the square of a batch's gradient is another quantity.
        self.eval()
        examples = lesson.examples[: self.fisher_examples]
        for number, example in enumerate(examples):
            gradients = torch.autograd.grad(self.lm.mean_loss(Batch([example], self.lm.device), "answer"), parameters)
            for importance, gradient in zip(self.anchor.importances(), gradients, strict=True):
                importance.addcmul_(gradient, gradient, value=1 / len(examples))
            lesson.report("Fisher example", number + 1, len(examples))

    def loss(self, lesson: Lesson, batch: Batch) -> Terms:
        loss = self.lm.mean_loss(batch, "answer")
        if lesson.is_first:
            return {"loss": loss}
        penalty = self.anchor.penalty(self.trained()) * batch.share
        return {"loss": loss + self.weight * penalty, "penalty": penalty}
