"""Adaptive Compositional Modules (Zhang et al., 2022): per layer, reuse an old adapter or add one."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from cl_core.config.text import Replay
from cl_core.text.batch import Batch
from cl_core.text.language_model import LanguageModel
from cl_core.text.lesson import Lesson
from cl_core.text.method import Draft, StepSettings
from cl_core.text.methods.lamol import LamolT
from cl_core.text.model.sequences import Encoded
from cl_core.text.parts.adapters import Bottleneck, after, attention_of, blocks, train_only
from cl_core.train.optimise import Terms


class Acm(LamolT):
    """`memory[task]` is the task's path: for each layer, the index of the task that added the module it uses."""

    def __init__(
        self,
        lm: LanguageModel,
        settings: StepSettings,
        *,
        bottleneck: int,
        decision_epochs: int,
        reuse_bias: float,
        entropy_weight: float,
        decision: str,
        train_unused: bool,
        **lamol: float,
    ) -> None:
        super().__init__(lm, settings, **lamol)
        self.bottleneck, self.decision_epochs, self.decision = bottleneck, decision_epochs, decision
        self.reuse_bias, self.entropy_weight, self.train_unused = reuse_bias, entropy_weight, train_unused
        self.pool = nn.ModuleDict()
        self.choice = nn.ParameterList()
        """During the decision stage, each layer's logits over its candidates."""
        self.path: list[int] = []
        self.layers = range(len(blocks(lm)))
        for layer, block in enumerate(blocks(lm)):
            after(attention_of(block), partial(self._adapt, layer, 0))
            after(block.mlp, partial(self._adapt, layer, 1))

    def module(self, layer: int, owner: int) -> nn.Module:
        return self.pool[f"{layer}-{owner}"]

    def owners(self, layer: int) -> list[int]:
        return [owner for owner in range(len(self.tasks)) if f"{layer}-{owner}" in self.pool]

    def _adapt(self, layer: int, place: int, states: Tensor) -> Tensor:
        owners = self.owners(layer) if self.choice else [self.path[layer]]
        outputs = [self.module(layer, owner).get_submodule(str(place))(states) for owner in owners]
        return states + (
            torch.stack(outputs, dim=-1) @ self.choice[layer].softmax(dim=0) if self.choice else outputs[0]
        )

    def add_task(self, task: str) -> None:
        super().add_task(task)
        own = self.index_of(task)
        for layer, owner in enumerate(self.memory.setdefault(task, [own] * len(self.layers))):
            if owner == own:
                pair = (Bottleneck(self.lm.width, self.bottleneck, nn.SiLU(), normalised=False) for _ in range(2))
                self.pool[f"{layer}-{own}"] = nn.ModuleList(pair)

    def learn(self, lesson: Lesson) -> None:
        own = self.index_of(lesson.task)
        path = self.memory[lesson.task] = self.memory[lesson.task] if lesson.is_first else self.decide(lesson)
        for layer in (layer for layer in self.layers if path[layer] != own):
            del self.pool[f"{layer}-{own}"]
        sharing = [task for task in list(self.tasks)[:-1] if any(map(int.__eq__, self.memory[task], path))]
        if sharing:
            lesson.replayed = lesson.write_samples(sharing)
        modules = [self.pool] if self.train_unused else [self.module(layer, path[layer]) for layer in self.layers]
        train_only(self, lesson, *modules, self.generation_tokens)
        # Modules off a batch's path get no gradient at all, so the optimiser's momentum does not move them.
        lesson.fit(self.loss, one_task_per_batch=True)
        lesson.measure("layers_reused", {lesson.task: len(path) - path.count(own)})

    def decide(self, lesson: Lesson) -> list[int]:
        own = self.index_of(lesson.task)
        if self.decision != "learned":
            return [self.owners(layer)[-1 if self.decision == "new" else -2] for layer in self.layers]
        for layer in self.layers:
            logits = [self.reuse_bias * (-1 if owner == own else 1) for owner in self.owners(layer)]
            self.choice.append(nn.Parameter(torch.tensor(logits, device=self.lm.device)))

        def loss(lesson: Lesson, batch: Batch) -> Terms:
            self.choice.requires_grad_(lesson.step_inputs(batch.fixed())["chooses"])
            entropy = torch.stack([-(x.softmax(dim=0) * x.log_softmax(dim=0)).sum() for x in self.choice]).sum()
            return {"loss": self.loss(lesson, batch)["loss"] + self.entropy_weight * entropy * batch.share}

        train_only(self, lesson, *(self.module(x, own) for x in self.layers), self.choice, self.generation_tokens[-1])
        lesson.fit(loss, "decide", self.decision_epochs)
        path = [self.owners(layer)[int(self.choice[layer].argmax())] for layer in self.layers]
        self.choice = nn.ParameterList()
        return path

    def step_inputs(self, lesson: Lesson, batch: Batch) -> dict[str, Any]:
        # In the decision stage, the new modules train alone for the first half.
        own = {"path": tuple(self.memory[batch.items[0].task]), "chooses": bool(self.choice) and lesson.progress >= 0.5}
        return super().step_inputs(lesson, batch) | own

    def loss(self, lesson: Lesson, batch: Batch) -> Terms:
        self.path = list(lesson.step_inputs(batch.fixed())["path"])
        return super().loss(lesson, batch)

    def draw(self, task: str, count: int, settings: Replay, prototypes: Mapping[str, Tensor]) -> list[Draft]:
        self.path = self.memory[task]
        return super().draw(task, count, settings, prototypes)

    def readied(self, task: str, questions: Sequence[Encoded]) -> Iterator[list[int]]:
        self.path = self.memory[task]
        return super().readied(task, questions)
