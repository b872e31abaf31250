"""PCGR+ that also keeps what the backbone knew, by distilling the untouched backbone on text that it writes itself."""

from typing import Any

import torch
from torch import Tensor

from cl_core.config.text import Distillation, Replay
from cl_core.jobs.streams import restoring_generators
from cl_core.text.batch import Batch
from cl_core.text.decoding.generation import generate
from cl_core.text.language_model import LanguageModel
from cl_core.text.lesson import Lesson
from cl_core.text.methods.pcgr import Pcgr
from cl_core.text.model.sequences import Encoded
from cl_core.text.parts.distillation import divergence
from cl_core.train.seeding import seed_stream
from cl_core.train.updating import Step

SAMPLING = Replay(top_k=1000, top_p=1, temperature=1)
PLAIN_KL = Distillation(distill_temperature=1)
OPENING_SHARE = 0.2
"""A vocabulary lists its common tokens first. A text opens with one of those, drawn at random."""


class Guard:
    """The texts that the untouched backbone wrote for one task. None of them is stored."""

    def __init__(self, teacher: LanguageModel, count: int, length: int) -> None:
        self.teacher, tokenizer = teacher, teacher.template.tokenizer
        # After the start token alone, a chat model would write its system prompt every time.
        common = range(int(OPENING_SHARE * len(teacher.model.get_input_embeddings().weight)))
        words = [token for token in common if tokenizer.decode([token]).strip().istitle()] or list(common)
        prompts = [[tokenizer.start, words[at]] for at in torch.randint(len(words), (count,)).tolist()]
        written = generate(teacher, prompts, length, SAMPLING)
        self.texts = [Encoded("", [*x, *y.tokens], 1, 1, 1) for x, y in zip(prompts, written, strict=True)]
        self._states: dict[int, Tensor] = {}

    def loss(self, student: LanguageModel, chosen: list[int]) -> Tensor:
        """The mean KL over the tokens of these texts."""
        batch = Batch([self.texts[at] for at in chosen], student.device)
        with torch.no_grad():
            taught = self.teacher.relative_logits(torch.cat([self._teacher_states(at) for at in chosen]))
        logits = student.relative_logits(student.states(batch))
        return student.by_rows(lambda own, other: divergence(own, other, PLAIN_KL), logits, taught).mean()

    def _teacher_states(self, at: int) -> Tensor:
        if at not in self._states:
            self._states[at] = self.teacher.states(Batch([self.texts[at]], self.teacher.device))
        return self._states[at]


class GuardedPcgr(Pcgr):
    def __init__(
        self,
        *arguments: Any,
        guard_weight: float,
        guard_texts: int,
        guard_tokens: int,
        guard_batch_size: int,
        **options: Any,
    ) -> None:
        super().__init__(*arguments, **options)
        self.guard_weight = guard_weight
        self.guard_size = guard_texts, guard_tokens
        self.guard_batch_size = guard_batch_size
        self._guard: Guard | None = None

    def learn(self, lesson: Lesson) -> None:
        with restoring_generators():
            # An adapter starts at zero, so the untrained method's model is the backbone as it came.
            seed_stream(lesson.step.seed, "weights")
            backbone = lesson.untrained().lm.eval().requires_grad_(False)
            lesson.seed("guard")
            self._guard = Guard(backbone, *self.guard_size)
        super().learn(lesson)
        self._guard = None

    def before_update(self, lesson: Lesson, step: Step) -> None:
        assert self._guard
        chosen = lesson.stream("guard", step.number).permutation(len(self._guard.texts))[: self.guard_batch_size]
        loss = self._guard.loss(self.lm, chosen.tolist())
        (self.guard_weight * loss).backward()
        step.terms["guard"] = loss.detach()
