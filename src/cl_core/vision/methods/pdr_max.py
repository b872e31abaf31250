"""The encoder of `pdr_max`: LwF with rotations in the first task, a longer schedule, and disguised images."""

from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from cl_core.config.vision import Network
from cl_core.train.optimise import Terms
from cl_core.vision.encoders.networks import Head
from cl_core.vision.lesson import Lesson
from cl_core.vision.methods.lwf import Lwf
from cl_core.vision.parts.disguises import Disguise


class PdrMax(Lwf):
    def __init__(
        self,
        network: Network,
        pretrained: Path | None,
        *,
        rotations: bool,
        first_stretch: float,
        stretch: float = 1,
        disguised_share: float = 0,
        disguised_pool: int = 0,
        lwf_weight: float = 0,
        lwf_temperature: float = 1,
        **disguise: Any,
    ) -> None:
        super().__init__(network, pretrained, lwf_weight=lwf_weight, lwf_temperature=lwf_temperature)
        self.rotations, self.first_stretch, self.stretch = rotations, first_stretch, stretch
        self.disguise, self.disguised_share, self.pool_size = Disguise(**disguise), disguised_share, disguised_pool

    def learn(self, lesson: Lesson) -> None:
        epochs = max(1, round(lesson.schedule.epochs * (self.first_stretch if lesson.is_first else self.stretch)))
        fit = partial(lesson.fit, schedule=lesson.schedule.model_copy(update={"epochs": epochs}))
        if lesson.is_first:
            # The rows for turned images are dropped afterwards, so later tasks distil only upright classes.
            turned = Head(self.head.feature_size, self.network)
            turned.grow(3 * self.new_classes)
            turned.scale = self.head.scale
            fit(partial(self.first_loss, turned), helpers=turned.to(lesson.device) if self.rotations else None)
        elif count := round(self.disguised_share * lesson.settings.batch_size):
            lesson.seed("disguises")
            made = self.disguise.batches(
                lesson.teacher, lesson.images, lesson.augmentation, lesson.statistics, self.pool_size
            )
            fit(partial(self.disguised_loss, torch.cat(list(made)), count))
        else:
            fit(self.loss)

    def first_loss(self, turned: Head, lesson: Lesson, images: Tensor, labels: Tensor) -> Terms:
        """Each class at each angle is a label of its own."""
        angles = range(4 if self.rotations else 1)
        features = self.encoder(_joined([images.rot90(turns, (2, 3)) for turns in angles]))
        logits = torch.cat([self.head(features), turned(features)], dim=1) if self.rotations else self.head(features)
        return {"loss": F.cross_entropy(logits, torch.cat([labels + turns * self.new_classes for turns in angles]))}

    def disguised_loss(self, pool: Tensor, count: int, lesson: Lesson, images: Tensor, labels: Tensor) -> Terms:
        """One pass for both kinds of image, so that BatchNorm's statistics keep something of the old classes."""
        disguised = pool[torch.randint(len(pool), (count,), device=pool.device)]
        return self.loss(lesson, _joined([images, disguised]), labels)


def _joined(batches: list[Tensor]) -> Tensor:
    return torch.cat(batches).contiguous(memory_format=torch.channels_last)
