"""LAMOL (Sun et al., 2020): one model answers questions and, after a generation token, writes its own old examples."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from cl_core.config.text import Replay
from cl_core.runtime.optimise import Terms
from cl_core.text.batch import Batch
from cl_core.text.generation import generate
from cl_core.text.language_model import LanguageModel
from cl_core.text.lesson import Lesson
from cl_core.text.method import Draft, StepSettings, TextMethod


class LamolT(TextMethod):
    """Each task has its own generation token. A token is an embedding that takes the start token's place."""

    def __init__(
        self, lm: LanguageModel, settings: StepSettings, *, lamol_lm_weight: float, question_weight: float
    ) -> None:
        super().__init__(lm, settings)
        self.lm_weight, self.question_weight = lamol_lm_weight, question_weight
        self.generation_tokens = nn.ParameterList()

    def token_of(self, task: str) -> int:
        return self.index_of(task)

    def add_task(self, task: str) -> None:
        if self.token_of(task) == len(self.generation_tokens):
            self.generation_tokens.append(nn.Parameter(0.02 * torch.randn(self.lm.width)))

    def starts(self, tasks: Sequence[str]) -> Tensor:
        return torch.stack([self.generation_tokens[self.token_of(task)] for task in tasks])

    def loss(self, lesson: Lesson, batch: Batch) -> Terms:
        answer = self.lm.mean_loss(batch, "answer")
        states = self.lm.states(batch, start=self.starts([item.task for item in batch.items]))
        # LAMOL weighs up its ANS token, which ends the input. Here the question's first token does that.
        weights = np.ones(len(batch.tokens), dtype=np.float32)
        weights[batch.lengths.cumsum() - batch.lengths + [item.input_end - 1 for item in batch.items]] = (
            self.question_weight
        )
        losses = self.lm.cross_entropy(states, batch, "all") * batch.put(weights)
        lm = losses.sum() / (batch.count("all") + (self.question_weight - 1) * len(batch.whole))
        return {"loss": answer + self.lm_weight * lm, "answer": answer, "lm": lm}

    def draw(self, task: str, count: int, settings: Replay, prototypes: Mapping[str, Tensor]) -> list[Draft]:
        prompts = [self.lm.template.prompt(task)] * count
        written = generate(self.lm, prompts, self.tasks[task].content, settings, start=self.starts([task] * count))
        return [Draft(item.text, self.lm.template.parse(item.text) if item.ended else None, task) for item in written]


class LamolG(LamolT):
    """One token for all tasks. The model writes the prompt too, so it alone decides which task a sample is of."""

    def token_of(self, task: str) -> int:
        return 0

    def draw(self, task: str, count: int, settings: Replay, prototypes: Mapping[str, Tensor]) -> list[Draft]:
        template = self.lm.template
        prompts = {name: template.prompt(name) for name in self.tasks}
        longest = max(len(prompts[name]) + shape.content for name, shape in self.tasks.items())
        written = generate(self.lm, [prompts[task][:1]] * count, longest, settings, start=self.starts([task] * count))
        openings = {template.tokenizer.decode(tokens[1:]): name for name, tokens in prompts.items()}
        drafts = []
        for item in written:
            opening = max((text for text in openings if item.text.startswith(text)), key=len, default=None)
            if opening is None or not item.ended:
                drafts.append(Draft(item.text, None, task))
            else:
                drafts.append(Draft(item.text, template.parse(item.text.removeprefix(opening)), openings[opening]))
        return drafts
