"""Some classes of a prepared split, held on the device if they fit and streamed from disk if not."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from cl_core.config.vision import Augmentation
from cl_core.store.records import checked, read_record
from cl_core.vision.batching.augment import augment
from cl_core.vision.data.class_names import ClassName, stored_name
from cl_core.vision.data.distortions import distorted
from cl_core.vision.kinds import ImageFacts

RESIDENT_BYTES = 1 << 30


class Images:
    """Opens the files of `classes` and no others. `labels` has one for each, or is the first of a count."""

    def __init__(
        self, folder: Path, classes: Sequence[str], labels: int | Sequence[int], device: str, whole: bool = False
    ) -> None:
        facts: ImageFacts = read_record(folder)["facts"]
        entries = {name: facts["classes"][stored_name(name, facts["classes"])] for name in classes}
        self.files = [checked(folder, entries[name]["whole" if whole else "file"]) for name in classes]
        self._distortions = [
            name if name not in facts["classes"] and ClassName.read(name, True).is_distorted else None
            for name in classes
        ]
        self._whole = partial(Images, folder, classes, labels, device, whole=True)
        self.aspects = None
        """Of whole photos, which are squeezed into squares: their true widths over their heights."""
        if whole:
            shapes = [np.load(checked(folder, entries[name]["aspects"])) for name in classes]
            self.aspects = torch.from_numpy(np.concatenate(shapes)).to(device)
        self.counts = [entries[name]["count"] for name in classes]
        self.device = device
        of_classes = torch.arange(len(classes)) + labels if isinstance(labels, int) else torch.tensor(labels)
        self.labels = of_classes.repeat_interleave(torch.tensor(self.counts)).to(device)
        self._starts = np.cumsum([0, *self.counts])
        self._resident = None
        if sum(file.stat().st_size for file in self.files) <= RESIDENT_BYTES:
            parts = [self._rows(number, slice(None)) for number in range(len(classes))]
            self._resident = torch.from_numpy(np.concatenate(parts)).to(device)

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, indices: Tensor) -> Tensor:
        """Bytes as N x channels x H x W, laid out channels-last."""
        if self._resident is not None:
            return self._resident[indices].permute(0, 3, 1, 2)
        return self._on_device(self._read(indices.cpu().numpy(), self._room_for(indices)))

    def ask_for(self, indices: Tensor, reader: Executor) -> Callable[[], Tensor]:
        """Start reading them, and return a function that waits for the pixels."""
        if self._resident is not None:
            return lambda: self[indices]
        # The room is made here, since a call to CUDA from the reader's thread would spoil a capture in this one.
        reading = reader.submit(self._read, indices.cpu().numpy(), self._room_for(indices))
        return lambda: self._on_device(reading.result())

    def in_order(self, batch_size: int) -> Iterator[Tensor]:
        return (self[indices] for indices in torch.arange(len(self)).split(batch_size))

    def to_augment(self, settings: Augmentation) -> "Images":
        return self._photos if settings.crop == "photo" else self

    @cached_property
    def _photos(self) -> "Images":
        return self._whole()

    def aspects_of(self, indices: Tensor) -> Tensor | None:
        return None if self.aspects is None else self.aspects[indices]

    def augmented(self, indices: Tensor, size: int, settings: Augmentation) -> Tensor:
        source = self.to_augment(settings)
        return augment(source[indices], size, settings, source.aspects_of(indices))

    def augmented_in_order(self, batch_size: int, size: int, settings: Augmentation) -> Iterator[Tensor]:
        return (self.augmented(indices, size, settings) for indices in torch.arange(len(self)).split(batch_size))

    def joined_with(self, pixels: Tensor, labels: Tensor) -> "Images":
        """These images, followed by some that are on the device already, such as a buffer's."""
        return _Joined(self, pixels, labels)

    def _room_for(self, indices: Tensor) -> Tensor:
        shape = np.load(self.files[0], mmap_mode="r").shape[1:]
        return torch.empty(len(indices), *shape, dtype=torch.uint8, pin_memory=self.device != "cpu")

    def _read(self, indices: np.ndarray, room: Tensor) -> Tensor:
        owners, pixels = np.searchsorted(self._starts, indices, side="right") - 1, room.numpy()
        for owner in np.unique(owners):
            # Each map is dropped at once, so the pages it touched do not add up in this process.
            own = owners == owner
            pixels[own] = self._rows(owner, indices[own] - self._starts[owner])
        return room

    def _rows(self, number: int, rows: slice | np.ndarray) -> np.ndarray:
        pixels = np.load(self.files[number], mmap_mode=None if isinstance(rows, slice) else "r")[rows]
        name = self._distortions[number]
        return distorted(pixels, name) if name else pixels

    def _on_device(self, pixels: Tensor) -> Tensor:
        return pixels.to(self.device, non_blocking=True).permute(0, 3, 1, 2)


class _Joined(Images):
    def __init__(self, first: Images, pixels: Tensor, labels: Tensor) -> None:
        self.first, self.pixels, self.device = first, pixels, first.device
        self.labels = torch.cat([first.labels, labels])
        self.aspects = None if first.aspects is None else torch.cat([first.aspects, torch.ones_like(labels)])

    def __getitem__(self, indices: Tensor) -> Tensor:
        return self._merged(indices, self.first[indices[indices < len(self.first)]])

    def ask_for(self, indices: Tensor, reader: Executor) -> Callable[[], Tensor]:
        wait = self.first.ask_for(indices[indices < len(self.first)], reader)
        return lambda: self._merged(indices, wait())

    def to_augment(self, settings: Augmentation) -> Images:
        return _Joined(self.first.to_augment(settings), self.pixels, self.labels[len(self.first) :])

    def _merged(self, indices: Tensor, own: Tensor) -> Tensor:
        is_own, merged = indices < len(self.first), own.new_empty(len(indices), *own.shape[1:])
        merged[is_own], merged[~is_own] = own, self.pixels[indices[~is_own] - len(self.first)]
        return merged
