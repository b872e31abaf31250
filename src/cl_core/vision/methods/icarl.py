"""iCaRL (Rebuffi et al., 2017): herded exemplars, distilled sigmoids, and the nearest mean of the exemplars."""

from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional as F

from cl_core.config.vision import Network
from cl_core.train.optimise import Terms
from cl_core.vision.batching.augment import plain_view
from cl_core.vision.batching.buffer import herd
from cl_core.vision.encoders.networks import cosines, encode
from cl_core.vision.lesson import Lesson
from cl_core.vision.objective import Objective


class Icarl(Objective):
    means: Tensor

    def __init__(self, network: Network, pretrained: Path | None) -> None:
        super().__init__(network, pretrained)
        self.register_buffer("means", torch.zeros(0, self.head.feature_size))

    def add_task(self, classes: int) -> None:
        super().add_task(classes)
        self.means = F.pad(self.means, (0, 0, 0, classes))

    def learn(self, lesson: Lesson) -> None:
        lesson.fit(self.loss, images=lesson.images.joined_with(*self.buffer.contents()))
        counts, quota = lesson.images.counts, self.buffer.capacity // self.buffer.classes
        by_class = zip(
            F.normalize(lesson.features()).split(counts), torch.arange(sum(counts)).split(counts), strict=True
        )
        self.buffer.rebalance([lesson.images[rows[herd(features, quota)]] for features, rows in by_class])
        pixels, labels = self.buffer.contents()
        self.means.zero_()
        for view in [pixels, pixels.flip(3)] if lesson.augmentation.flip else [pixels]:
            batches = (plain_view(part, self.network) for part in view.split(lesson.settings.batch_size))
            self.means.index_add_(0, labels, F.normalize(encode(self.encoder, batches)))

    def loss(self, lesson: Lesson, images: Tensor, labels: Tensor) -> Terms:
        logits = self.head(self.encoder(images))
        targets = (labels[:, None] == torch.arange(logits.shape[1], device=labels.device)).to(logits.dtype)
        if not lesson.is_first:
            old = lesson.teacher.head(lesson.teacher.encoder(images)).sigmoid()
            targets = torch.cat([old, targets[:, self.old_classes :]], dim=1)
        # A sum over the classes, so that the learning rate need not depend on how many are still to come.
        return {"loss": F.binary_cross_entropy_with_logits(logits, targets, reduction="sum") / len(labels)}

    def class_logits(self, features: Tensor) -> Tensor:
        return cosines(features, self.means)
