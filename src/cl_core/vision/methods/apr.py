"""Adversarial Pseudo Replay (Honda, 2026): LwF whose distillation also sees new images disguised as old classes."""

from pathlib import Path

import torch
from torch import Tensor

from cl_core.config.vision import Network
from cl_core.train.optimise import Terms
from cl_core.vision.lesson import Lesson
from cl_core.vision.methods.lwf import Lwf
from cl_core.vision.parts.disguises import Pool


class Apr(Lwf):
    def __init__(
        self,
        network: Network,
        pretrained: Path | None,
        *,
        apr_pool: int,
        apr_images: int,
        apr_steps: int,
        apr_step_size: float,
        **lwf: float,
    ) -> None:
        super().__init__(network, pretrained, **lwf)
        self.pool_size, self.images, self.steps, self.step_size = apr_pool, apr_images, apr_steps, apr_step_size

    def learn(self, lesson: Lesson) -> None:
        # One augmented view is chosen from and then replayed, since another view may not resemble the class.
        lesson.seed("pool view")
        size, side = lesson.settings.batch_size, self.network.image_size
        views = torch.cat(list(lesson.images.augmented_in_order(size, side, lesson.augmentation)))
        pool = Pool(lesson.teacher, views, lesson.statistics, self.pool_size, size)

        def loss(lesson: Lesson, images: Tensor, labels: Tensor) -> Terms:
            classes, ranks = pool.draw(self.images)
            disguised = pool.disguised(classes, ranks, self.steps, self.step_size)
            return self.loss(lesson, torch.cat([images, disguised]), labels)

        lesson.fit(loss)
