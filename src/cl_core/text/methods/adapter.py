"""AdapterCL (Madotto et al., 2021): private adapters per task, chosen at test time by the input's perplexity."""

from collections.abc import Iterator, Sequence
from functools import partial

import torch
from torch import Tensor, nn

from cl_core.text.batch import Batch
from cl_core.text.decoding.generation import BATCH_SIZE
from cl_core.text.language_model import LanguageModel
from cl_core.text.lesson import Lesson
from cl_core.text.method import StepSettings, TextMethod
from cl_core.text.model.sequences import Encoded
from cl_core.text.parts.adapters import Bottleneck, after, blocks, train_only
from cl_core.train.optimise import Terms


class Adapter(TextMethod):
    models_inputs = True

    def __init__(
        self, lm: LanguageModel, settings: StepSettings, *, bottleneck: int, routing: str = "perplexity"
    ) -> None:
        super().__init__(lm, settings)
        self.bottleneck, self.routing = bottleneck, routing
        self.adapters = nn.ModuleList()
        self.active = -1
        for layer, block in enumerate(blocks(lm)):
            after(block, partial(self._adapt, layer))

    def _adapt(self, layer: int, states: Tensor) -> Tensor:
        return states + self.adapters[self.active].get_submodule(str(layer))(states)

    def add_task(self, task: str) -> None:
        layers = (Bottleneck(self.lm.width, self.bottleneck, nn.ReLU(), normalised=True) for _ in blocks(self.lm))
        self.adapters.append(nn.ModuleList(layers))

    def learn(self, lesson: Lesson) -> None:
        train_only(self, lesson, self.adapters[-1])
        lesson.fit(self.loss)

    def loss(self, lesson: Lesson, batch: Batch) -> Terms:
        # Over the whole sequence: routing needs each adapter to know its task's inputs.
        return {"loss": self.lm.mean_loss(batch, "all")}

    def route(self, questions: Sequence[Encoded]) -> list[int]:
        """The adapter under which each question is likeliest. A question holds no answer."""
        routes: list[int] = []
        for first in range(0, len(questions), BATCH_SIZE // 4):
            batch, losses = Batch(questions[first : first + BATCH_SIZE // 4], self.lm.device), []
            for index in range(len(self.adapters)):
                self.active = index
                losses.append(batch.sums(self.lm.cross_entropy(self.lm.states(batch), batch, "all"), "all"))
            routes += torch.stack(losses).argmin(dim=0).tolist()
        return routes

    def readied(self, task: str, questions: Sequence[Encoded]) -> Iterator[list[int]]:
        own = self.index_of(task)
        routes = self.route(questions) if self.routing == "perplexity" else [own] * len(questions)
        self.measured.setdefault("routed_to_own_share", {})[task] = routes.count(own) / len(routes)
        for index in sorted(set(routes)):
            self.active = index
            yield [at for at, route in enumerate(routes) if route == index]
