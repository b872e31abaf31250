"""Online Elastic Weight Consolidation (Kirkpatrick et al., 2017): pull weights that mattered back to old values."""

import torch

from cl_core.text.batch import Batch
from cl_core.text.language_model import LanguageModel
from cl_core.text.lesson import Lesson
from cl_core.text.method import StepSettings, TextMethod
from cl_core.train.anchors import Anchored, Fisher
from cl_core.train.learner import trained_parameters
from cl_core.train.optimise import Terms


class Ewc(Anchored, TextMethod):
    def __init__(
        self, lm: LanguageModel, settings: StepSettings, *, fisher_examples: int, ewc_weight: float = 0
    ) -> None:
        super().__init__(lm, settings)
        self.weight, self.fisher_examples = ewc_weight, fisher_examples
        self.anchor = Fisher()
        self.anchor.cover(self)

    def learn(self, lesson: Lesson) -> None:
        self.anchor_to(self.anchor.flat())
        lesson.fit(self.loss)
        # One example at a time and without dropout: the square of a batch's gradient is another quantity.
        self.eval()
        parameters, examples = trained_parameters(self), lesson.examples[: self.fisher_examples]
        for number, example in enumerate(examples):
            gradients = torch.autograd.grad(self.lm.mean_loss(Batch([example], self.lm.device), "answer"), parameters)
            for importance, gradient in zip(self.anchor.buffers(), gradients, strict=True):
                importance.addcmul_(gradient, gradient, value=1 / len(examples))
            lesson.report("Fisher example", number + 1, len(examples))

    def loss(self, lesson: Lesson, batch: Batch) -> Terms:
        loss = self.lm.mean_loss(batch, "answer")
        return {"loss": loss} if lesson.is_first else self.penalised(loss, self.weight, batch.share)
