"""New images, changed until the old encoder takes them for old classes. APR's attack, made once and in advance."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import torch
from torch import Tensor

from cl_core.config.vision import Augmentation
from cl_core.vision.attack import push_toward
from cl_core.vision.augment import normalise
from cl_core.vision.images import Images
from cl_core.vision.networks import encode, pass_size
from cl_core.vision.objective import Objective


@dataclass(frozen=True)
class Disguise:
    disguise_nearest: float = 0
    disguise_steps: int = 0
    disguise_step_size: float = 0

    def batches(
        self, old: Objective, images: Images, augmentation: Augmentation, stored: Mapping[str, Tensor], count: int
    ) -> Iterator[Tensor]:
        """`count` images in all. Each round draws a new view of the task's images, and disguises as many."""
        network, means, size = old.network, stored["means"], pass_size(old.network, images.device)
        radius = stored["covariances"].diagonal(dim1=1, dim2=2).mean().sqrt()
        for first in range(0, count, len(images)):
            views = torch.cat(list(images.augmented_in_order(size, network.image_size, augmentation)))
            features = encode(old.encoder, (normalise(part, network) for part in views.split(size)))
            ranked = torch.cdist(means, features).argsort(dim=1, stable=True)
            nearest = ranked[:, : max(1, round(self.disguise_nearest * len(images)))]
            drawn = [torch.randint(n, (min(len(images), count - first),), device=means.device) for n in nearest.shape]
            for classes, ranks in zip(*(x.split(size) for x in drawn), strict=True):
                targets = means[classes] + radius * torch.randn_like(means[classes])
                sources = normalise(views[nearest[classes, ranks]], network)
                length = self.disguise_step_size * sources.numel() ** 0.5
                yield push_toward(old.encoder, sources, targets, self.disguise_steps, length)
