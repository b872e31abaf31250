"""SD-LoRA (Wu et al., 2025): old tasks' LoRAs keep their directions, and every task learns all magnitudes anew."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from cl_core.config.vision import Network
from cl_core.train.lora.adapters import Lora
from cl_core.vision.methods.slca import SlowLearner

ROLES = ("query", "value")
"""Each has its own pair of factors."""


class Magnitudes(nn.Module):
    def __init__(self, adapted: nn.Module) -> None:
        super().__init__()
        self.adapted, self.of_tasks = adapted, nn.Parameter(torch.zeros(0))

    def scales(self) -> dict[tuple[Any, str], Tensor]:
        """By layer and adapter. As in the authors' code, only the old adapters are normalised."""
        lora, found = Lora(self.adapted), {}
        for task, magnitude in enumerate(self.of_tasks.unbind()) if (layers := lora.layers) else ():
            for name in (f"{role}{task}" for role in ROLES):
                for path, (down, up) in lora.factors(name).items():
                    is_old = task + 1 < len(self.of_tasks)
                    found[layers[path], name] = (
                        magnitude / (down.norm() * up.norm()).clamp(1e-12) if is_old else magnitude
                    )
        return found

    def forward(self, images: Tensor) -> Tensor:
        scales = self.scales()
        try:
            for (layer, name), scale in scales.items():
                layer.scaling[name] = scale
            return self.adapted(images)
        finally:
            for layer, name in scales:
                layer.scaling[name] = 1.0


class SdLora(SlowLearner):
    encoder: Magnitudes

    def __init__(self, network: Network, pretrained: Path | None, *, sd_rank: int, sd_magnitude: float) -> None:
        super().__init__(network, pretrained)
        self.encoder, self.rank, self.magnitude = Magnitudes(self.encoder), sd_rank, sd_magnitude

    def add_task(self, classes: int) -> None:
        lora, names = Lora(self.encoder.adapted), [f"{role}{len(self.task_sizes)}" for role in ROLES]
        super().add_task(classes)
        for role, name in zip(ROLES, names, strict=True):
            lora.add(name, rank=self.rank, layers=role)
        for factor in (x for name in names for pair in lora.factors(name).values() for x in pair):
            factor.requires_grad_(True)
        self.encoder.of_tasks = nn.Parameter(torch.full((len(self.task_sizes),), self.magnitude))

    @torch.no_grad()
    def prepare_for_use(self) -> None:
        for (layer, name), scale in self.encoder.scales().items():
            layer.scaling[name] = float(scale)
        Lora(self.encoder.adapted).remove()
