"""Trains with a buffer that every step draws from, and offers its own images to."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from cl_core.train.optimise import Terms
from cl_core.vision.batching.buffer import EMPTY, Buffer
from cl_core.vision.lesson import Lesson


def fit_with_reservoir(lesson: Lesson, loss: Callable[..., Terms], draws: int = 1) -> None:
    """Train as `lesson.fit` does, while filling the objective's [buffer](plug-ins.md#buffers) and replaying from it.

    `loss` gets further keyword arguments, as in `cl_core/vision/methods/er.py`. `slots` holds the buffer slot that each
    image of the batch was given. Once the buffer holds an image, `loss` also gets `old_images`, `old_labels` and
    `old_logits`. Their second dimension has one entry for each of `draws` independent batches from the buffer. With
    `draws=0`, `loss` gets none of these, and a batch's images are offered to the buffer after the update.

    To choose the stored images yourself, do not use this function. Train on
    `lesson.images.joined_with(*self.buffer.contents())` and then call `self.buffer.rebalance`, as
    `cl_core/vision/methods/icarl.py` does.
    """
    filling = _Filling(lesson, draws)
    lesson.fit(loss, also=filling.exchange if draws else None, afterwards=None if draws else filling.offer)
    filling.end_task()


class _Filling:
    def __init__(self, lesson: Lesson, draws: int) -> None:
        self.lesson, self.draws = lesson, draws
        self.buffer: Buffer = lesson.objective.buffer
        self.order = torch.cat([x for epoch in range(lesson.schedule.epochs) for x in lesson.batches("train", epoch)])
        buffer, labels = self.buffer, lesson.images.labels.cpu()[self.order].numpy()
        self.policy = buffer.start_filling(lesson, lesson.objective, buffer.capacity, int(buffer.seen), labels)

    @cached_property
    def is_filled(self) -> np.ndarray:
        """On the host, so that no step waits for the device. It is first read once a resumed job has loaded."""
        return self.buffer.labels.cpu().numpy() != EMPTY

    def exchange(self, offered: int, indices: Tensor) -> dict[str, Tensor]:
        buffer, given, filled = self.buffer, {}, torch.from_numpy(np.flatnonzero(self.is_filled[:-1]))
        if len(filled):
            rows = torch.stack([buffer.chosen(self.lesson, filled) for _ in range(self.draws)], dim=1)
            rows = rows.to(self.lesson.device)
            given = {"old_images": buffer.views(self.lesson, rows.flatten()).unflatten(0, rows.shape)}
            given |= {"old_labels": buffer.labels[rows], "old_logits": buffer.logits[rows]}
        return given | {"slots": self.offer(offered, indices)}

    def offer(self, offered: int, indices: Tensor) -> Tensor:
        return self._put(indices, self.policy.offer(np.arange(offered, offered + len(indices))))

    def end_task(self) -> None:
        positions, slots = self.policy.end_task()
        self._put(self.order[positions], slots)
        self.buffer.seen += self.policy.put_forward()
        self.buffer.clear(slice(-1, None))
        self.buffer.policy = None

    def _put(self, indices: Tensor, slots: np.ndarray) -> Tensor:
        buffer, images = self.buffer, self.lesson.images
        # Of the images that are given one slot, the last keeps it.
        last = {slot: at for at, slot in enumerate(slots.tolist()) if slot < buffer.capacity}
        taken = np.full(len(slots), buffer.capacity)
        taken[list(last.values())] = list(last)
        on_device = torch.from_numpy(taken).to(self.lesson.device)
        if last:
            self.is_filled[taken] = True
            buffer.pixels[on_device], buffer.labels[on_device] = images[indices], images.labels[indices]
        return on_device
