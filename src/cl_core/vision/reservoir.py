"""Trains with a buffer that every step draws from, and offers its own images to."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from cl_core.train.optimise import Terms
from cl_core.vision.batching.augment import random_view
from cl_core.vision.batching.buffer import EMPTY
from cl_core.vision.lesson import Lesson


def fit_with_reservoir(lesson: Lesson, loss: Callable[..., Terms], draws: int = 1) -> None:
    """`loss` also gets `slots`, which its images have taken. Once the buffer holds an image, it gets `old_images`,
    `old_labels` and `old_logits` too, each with a column for each of `draws` independent batches.
    """
    buffer, images, device = lesson.objective.buffer, lesson.images, lesson.device
    # All slots are drawn in advance, so a resumed job knows which are filled, and no step waits for the device.
    order = torch.cat([batch for epoch in range(lesson.schedule.epochs) for batch in lesson.batches("train", epoch)])
    slots = buffer.reservoir_slots(images.labels.cpu()[order].numpy(), lesson.stream("reservoir"))
    filled_at = np.where(buffer.labels.cpu().numpy() == EMPTY, len(slots), -1)
    np.minimum.at(filled_at, slots, np.arange(len(slots)))

    def exchange(offered: int, indices: Tensor) -> dict[str, Tensor]:
        given, filled = {}, torch.from_numpy(np.flatnonzero(filled_at[:-1] < offered))
        if len(filled):
            # BatchNorm needs two images.
            filled = filled.repeat(2) if len(filled) == 1 else filled
            batches = [filled[torch.randperm(len(filled))[: lesson.settings.batch_size]] for _ in range(draws)]
            rows = torch.stack(batches, dim=1).to(device)
            views = random_view(buffer.pixels[rows.flatten()], lesson.objective.network, lesson.augmentation)
            given = {"old_images": views.unflatten(0, rows.shape), "old_labels": buffer.labels[rows]}
            given["old_logits"] = buffer.logits[rows]
        own = slots[offered : offered + len(indices)]
        is_overwritten = np.triu(own[:, None] == own, 1).any(axis=1)
        taken = torch.from_numpy(np.where(is_overwritten, buffer.capacity, own)).to(device)
        buffer.pixels[taken], buffer.labels[taken] = images[indices], images.labels[indices]
        return given | {"slots": taken}

    lesson.fit(loss, also=exchange)
    buffer.seen += len(slots)
    buffer.clear(slice(-1, None))
