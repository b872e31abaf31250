"""Gradient Projection Memory (Saha et al., 2021): a layer moves only where old tasks' inputs to it do not lie."""

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cl_core.config.vision import Network
from cl_core.train.optimise import Terms
from cl_core.train.updating import Step
from cl_core.vision.lesson import Lesson
from cl_core.vision.objective import Objective
from cl_core.vision.parts.layers import watching
from cl_core.vision.parts.subspaces import extended


class Gpm(Objective):
    def __init__(
        self, network: Network, pretrained: Path | None, *, gpm_images: int, gpm_threshold: float, gpm_rise: float = 0
    ) -> None:
        super().__init__(network, pretrained)
        self.images, self.threshold, self.rise = gpm_images, gpm_threshold, gpm_rise

    def learn(self, lesson: Lesson) -> None:
        # Unless all tasks share the head, each has rows of its own there.
        self.guarded = [*self.encoder.modules(), *(self.head.modules() if lesson.step.shared else ())]
        dense = (x for x in self.guarded if isinstance(x, nn.Linear | nn.Conv2d) and getattr(x, "groups", 1) == 1)
        self.layers = {f"basis{n}": layer for n, layer in enumerate(dense) if layer.weight.requires_grad}
        lesson.fit(self.loss, frozen_statistics=not lesson.is_first)
        with torch.no_grad(), watching(self.layers.values()) as calls:
            self.eval().head(self.encoder(lesson.plain_sample(self.images)))
        threshold = self.threshold + self.rise * (len(self.task_sizes) - 1)
        for name, layer in ((name, x) for name, x in self.layers.items() if calls[x]):
            self.keep(name, extended(getattr(self, name, None), columns(layer, calls[layer][0][0]), threshold))
        used = {name: x.shape[1] / len(x) for name, x in self.named_buffers(recurse=False)}
        lesson.measure("basis_share", {f"task{len(self.task_sizes)}": sum(used.values()) / len(used)})

    def loss(self, lesson: Lesson, images: Tensor, labels: Tensor) -> Terms:
        return {"loss": self.local_cross_entropy(self.head(self.encoder(images)), labels)}

    def before_update(self, lesson: Lesson, step: Step) -> None:
        """What has no basis, such as a bias or a norm's scale, stays as the first task left it."""
        bases = {x.weight: getattr(self, name, None) for name, x in self.layers.items()}
        for parameter in () if lesson.is_first else (x for own in self.guarded for x in own.parameters(recurse=False)):
            if parameter.grad is not None and (basis := bases.get(parameter)) is not None:
                parameter.grad -= (parameter.grad.flatten(1) @ basis @ basis.T).view(parameter.shape)
            else:
                parameter.grad = None


def columns(layer: nn.Module, inputs: Tensor) -> Tensor:
    """One for each vector or patch that the layer multiplies."""
    if isinstance(layer, nn.Conv2d):
        padding = (0, 0) if isinstance(layer.padding, str) else layer.padding
        inputs = F.unfold(inputs, layer.kernel_size, layer.dilation, padding, layer.stride).mT
    return inputs.flatten(0, -2).T
