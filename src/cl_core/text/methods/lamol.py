"""LAMOL (Sun et al., 2020): one model answers questions and, after a generation token, writes its own old examples."""

from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import Any

import torch
from torch import Tensor, nn

from cl_core.config.text import Replay
from cl_core.text.batch import Batch
from cl_core.text.decoding.generation import generate_examples
from cl_core.text.language_model import LanguageModel
from cl_core.text.lesson import Lesson
from cl_core.text.method import Draft, StepSettings, TextMethod
from cl_core.text.model.sequences import Encoded
from cl_core.train.optimise import Terms


class LamolT(TextMethod):
    """Each task has its own generation token. A token is an embedding that takes the start token's place."""

    models_inputs = True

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

    def step_inputs(self, lesson: Lesson, batch: Batch) -> dict[str, Any]:
        tasks = [item.task for item in batch.items]
        return {"tokens": torch.tensor(list(map(self.token_of, tasks)))} if lesson.uses_graphs else {"tasks": tasks}

    def idle_parameters(self, items: Sequence[Encoded]) -> list[Tensor]:
        used = {self.token_of(item.task) for item in items}
        return [token for index, token in enumerate(self.generation_tokens) if index not in used]

    def loss(self, lesson: Lesson, batch: Batch) -> Terms:
        batch = batch.fixed()
        answer, given = self.lm.mean_loss(batch, "answer"), lesson.step_inputs(batch)
        if "tokens" in given:
            starts = torch.stack(list(self.generation_tokens)).index_select(0, given["tokens"])
        else:
            starts = self.starts(given["tasks"])
        states = self.lm.states(batch, start=starts)
        # LAMOL weighs up its ANS token, which ends the input. Here the question's first token does that.
        ends_input = batch.position + 1 == batch.field("input_end")[batch.example]
        losses = self.lm.cross_entropy(states, batch, "all")
        losses = losses * torch.ones_like(losses).masked_fill(ends_input, self.question_weight)
        lm = losses.sum() / (batch.count("all") + (self.question_weight - 1) * batch.whole_size)
        return {"loss": answer + self.lm_weight * lm, "answer": answer, "lm": lm}

    def draw(self, task: str, count: int, settings: Replay, prototypes: Mapping[str, Tensor]) -> list[Draft]:
        prompts = [self.lm.template.prompt(task)] * count
        written = generate_examples(
            self.lm, prompts, self.tasks[task].content, settings, start=self.starts([task] * count)
        )
        return [Draft(item.text, self.lm.template.parse(item.text) if item.ended else None, task) for item in written]


class LamolG(LamolT):
    """One token for all tasks. The model writes the prompt too, so it alone decides which task a sample is of."""

    def token_of(self, task: str) -> int:
        return 0

    def draw(self, task: str, count: int, settings: Replay, prototypes: Mapping[str, Tensor]) -> list[Draft]:
        template = self.lm.template
        prompts = {name: template.prompt(name) for name in self.tasks}
        longest = max(len(prompts[name]) + shape.content for name, shape in self.tasks.items())
        # In a chat, all prompts start with the same system turn, which the model need not write.
        shared = takewhile(lambda tokens: len(set(tokens)) == 1, zip(*prompts.values(), strict=False))
        given = len(list(shared)) if template.settings.chat else 1
        written = generate_examples(
            self.lm, [prompts[task][:given]] * count, longest, settings, start=self.starts([task] * count)
        )
        openings = {template.tokenizer.decode(tokens[given:]): name for name, tokens in prompts.items()}
        drafts = []
        for item in written:
            opening = max((text for text in openings if item.text.startswith(text)), key=len, default=None)
            if opening is None or not item.ended:
                drafts.append(Draft(item.text, None, task))
            else:
                drafts.append(Draft(item.text, template.parse(item.text.removeprefix(opening)), openings[opening]))
        return drafts
