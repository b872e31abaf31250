"""InfLoRA (Liang and Li, 2024): each task's LoRA reads only directions that the old tasks' inputs leave free."""

import math
from pathlib import Path

import torch
from torch import Tensor

from cl_core.config.vision import Network
from cl_core.train.lora.adapters import Lora
from cl_core.vision.lesson import Lesson
from cl_core.vision.methods.slca import SlowLearner
from cl_core.vision.parts.layers import watching
from cl_core.vision.parts.subspaces import extended


class InfLora(SlowLearner):
    def __init__(
        self,
        network: Network,
        pretrained: Path | None,
        *,
        inflora_rank: int,
        inflora_threshold: float,
        inflora_rise: float = 0,
    ) -> None:
        super().__init__(network, pretrained)
        self.rank, self.threshold, self.rise = inflora_rank, inflora_threshold, inflora_rise

    @property
    def newest(self) -> str:
        return f"task{len(self.task_sizes)}"

    def add_task(self, classes: int) -> None:
        super().add_task(classes)
        Lora(self.encoder).add(self.newest, rank=self.rank, layers="key_value")

    def learn(self, lesson: Lesson) -> None:
        factors = Lora(self.encoder).factors(self.newest).values()
        for number, ((down, _), moment) in enumerate(zip(factors, self.input_moments(lesson, "before"), strict=True)):
            basis = getattr(self, f"basis{number}", moment[:, :0])
            directions = torch.linalg.svd(moment - basis @ (basis.T @ moment)).U
            down.requires_grad_(False).copy_(directions[:, : self.rank].T / math.sqrt(3))
        super().learn(lesson)
        threshold = min(1, self.threshold + self.rise * (len(self.task_sizes) - 1))
        for number, moment in enumerate(self.input_moments(lesson, "after")):
            self.keep(name := f"basis{number}", extended(getattr(self, name, None), moment, threshold, at_least=1))

    @torch.no_grad()
    def input_moments(self, lesson: Lesson, when: str) -> list[Tensor]:
        """For each adapted layer, the sum over all tokens of the outer product of its input."""
        layers = list(Lora(self.encoder).layers.values())
        moments = [torch.zeros(x.in_features, x.in_features, device=lesson.device) for x in layers]
        for images, _ in lesson.one_epoch(f"inputs {when}"):
            with watching(layers) as calls:
                self.encoder(images)
            for moment, [(inputs, _)] in zip(moments, calls.values(), strict=True):
                moment.addmm_((tokens := inputs.flatten(0, 1).float()).T, tokens)
        return moments

    def prepare_for_use(self) -> None:
        Lora(self.encoder).remove()
