import os

import torch

from cl_core.text.method import TextMethod


class Projecting(TextMethod):
    """A-GEM, with an optimiser of its own."""

    def optimiser(self, lesson, groups):
        return torch.optim.RMSprop(groups, lr=lesson.lr / 4)

    def loss(self, lesson, batch):
        return {"loss": self.lm.mean_loss(batch, "answer")}

    def before_update(self, lesson, step):
        if not lesson.is_first:
            if os.environ.get("DIE_AT") == str(step.number):
                raise KeyboardInterrupt
            reference = step.gradient_of(self.loss(lesson, self.buffer.sample(lesson)))
            step.gradient -= (step.gradient @ reference).clamp(max=0) / (reference @ reference) * reference
            step.terms["agreement"] = step.gradient @ reference


class Still(TextMethod):
    def loss(self, lesson, batch):
        return {"loss": self.lm.mean_loss(batch, "answer")}

    def update(self, lesson, step):
        pass

    def after_update(self, lesson, step):
        step.terms["moved"] = step.change.abs().max()
