"""SSRE (Zhu et al., 2022): train temporary side branches beside a frozen trunk, then fold them in."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cl_core.config.vision import Network
from cl_core.errors import UserError
from cl_core.train.optimise import Terms
from cl_core.vision.encoders.networks import cosines
from cl_core.vision.lesson import Lesson
from cl_core.vision.parts.rehearsal import PrototypeRehearsal


class Ssre(PrototypeRehearsal):
    def __init__(self, network: Network, pretrained: Path | None, **weights: float) -> None:
        super().__init__(network, pretrained, **weights)
        if not branched_convolutions(self.encoder):
            raise UserError(f"SSRE adds branches to 3x3 convolutions, and {network.encoder} has none. Choose a ResNet.")

    def learn(self, lesson: Lesson) -> None:
        if lesson.is_first:
            lesson.fit(self.loss)
            return
        self.encoder.requires_grad_(False)
        with side_branches(self.encoder) as branches:
            lesson.fit(self.loss, helpers=branches, frozen_statistics=True)

    def loss(self, lesson: Lesson, images: Tensor, labels: Tensor) -> Terms:
        features = self.encoder(images)
        errors = self.errors(features, labels, reduction="none")
        if lesson.is_first:
            return {"loss": errors.mean()}
        # An image that resembles an old class serves distillation more, and the new classes less.
        likeness = cosines(features, lesson.prototypes).amax(dim=1).detach()
        drift = (likeness * (features - lesson.teacher.encoder(images)).norm(dim=1)).sum()
        old_labels = torch.randint(self.old_classes, (lesson.settings.batch_size,), device=labels.device)
        rehearsal = self.errors(lesson.prototypes[old_labels], old_labels)
        loss = ((1 - likeness) * errors).mean() + self.feature_weight * drift + self.prototype_weight * rehearsal
        return {"loss": loss, "rehearsal": rehearsal, "drift": drift}


def branched_convolutions(encoder: nn.Module) -> list[nn.Conv2d]:
    """Every padded 3x3 convolution after the stem."""
    inner = [module for module in encoder.modules() if isinstance(module, nn.Conv2d)][1:]
    return [x for x in inner if x.kernel_size == (3, 3) and x.padding == x.dilation]


@contextmanager
def side_branches(encoder: nn.Module) -> Iterator[nn.ParameterList]:
    """Add a 1x1 convolution, at first zero, beside each 3x3 one. On leaving, add it to that kernel's centre."""

    def add_branch(kernel: Tensor, module: nn.Conv2d, inputs: tuple[Tensor], output: Tensor) -> Tensor:
        return output + F.conv2d(inputs[0], kernel, stride=module.stride, groups=module.groups)

    trunk = branched_convolutions(encoder)
    kernels = [nn.Parameter(x.weight.new_zeros(*x.weight.shape[:2], 1, 1)) for x in trunk]
    hooks = [x.register_forward_hook(partial(add_branch, kernel)) for x, kernel in zip(trunk, kernels, strict=True)]
    yield nn.ParameterList(kernels)
    for convolution, kernel, hook in zip(trunk, kernels, hooks, strict=True):
        hook.remove()
        with torch.no_grad():
            convolution.weight[:, :, 1:2, 1:2] += kernel
