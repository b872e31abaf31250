"""New images, changed until the old encoder takes them for old classes. It is APR's attack."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import torch
from torch import Tensor

from cl_core.config.vision import Augmentation
from cl_core.vision.batching.augment import normalise
from cl_core.vision.batching.images import Images
from cl_core.vision.encoders.encoder_types import encoder_type
from cl_core.vision.encoders.networks import encode
from cl_core.vision.objective import Objective
from cl_core.vision.parts.attack import push_toward


class Pool:
    """For each old class, the `size` of `views` that lie nearest its prototype."""

    def __init__(self, old: Objective, views: Tensor, stored: Mapping[str, Tensor], size: int, batch_size: int) -> None:
        self.encoder, self.network, self.views, self.means = old.encoder, old.network, views, stored["means"]
        features = encode(old.encoder, (normalise(part, old.network) for part in views.split(batch_size)))
        self.nearest = torch.cdist(self.means, features).argsort(dim=1, stable=True)[:, :size]
        self.radius = stored["covariances"].diagonal(dim1=1, dim2=2).mean().sqrt()

    def draw(self, count: int) -> list[Tensor]:
        """Classes, and a rank within each."""
        return [torch.randint(size, (count,), device=self.means.device) for size in self.nearest.shape]

    def disguised(self, classes: Tensor, ranks: Tensor, steps: int, step_size: float) -> Tensor:
        targets = self.means[classes] + self.radius * torch.randn_like(self.means[classes])
        sources = normalise(self.views[self.nearest[classes, ranks]], self.network)
        return push_toward(self.encoder, sources, targets, steps, step_size)


@dataclass(frozen=True)
class Disguise:
    """The attack, made once and in advance."""

    disguise_nearest: float = 0
    disguise_steps: int = 0
    disguise_step_size: float = 0

    def batches(
        self, old: Objective, images: Images, augmentation: Augmentation, stored: Mapping[str, Tensor], count: int
    ) -> Iterator[Tensor]:
        """`count` images in all. Each round draws a new view of the task's images, and disguises as many."""
        side, size = old.network.image_size, encoder_type(old.network).pass_size(images.device)
        for first in range(0, count, len(images)):
            views = torch.cat(list(images.augmented_in_order(size, side, augmentation)))
            pool = Pool(old, views, stored, max(1, round(self.disguise_nearest * len(images))), size)
            drawn = pool.draw(min(len(images), count - first))
            for classes, ranks in zip(*(x.split(size) for x in drawn), strict=True):
                length = self.disguise_step_size * (len(classes) * 3 * side**2) ** 0.5
                yield pool.disguised(classes, ranks, self.disguise_steps, length)
