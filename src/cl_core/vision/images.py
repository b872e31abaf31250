"""Some classes of a prepared split, held on the device if they fit and streamed from disk if not."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from cl_core.runtime.store import read_record

RESIDENT_BYTES = 1 << 30


class Images:
    """Opens the files of `classes` and no others. Their labels count up from `first_label`."""

    def __init__(self, folder: Path, classes: Sequence[str], first_label: int, device: str) -> None:
        entries = read_record(folder)["facts"]["classes"]
        self.files = [folder / entries[name]["file"] for name in classes]
        self.counts = [entries[name]["count"] for name in classes]
        self.device = device
        self.labels = (torch.arange(len(classes)).repeat_interleave(torch.tensor(self.counts)) + first_label).to(device)
        self._starts = np.cumsum([0, *self.counts])
        self._resident = None
        if sum(file.stat().st_size for file in self.files) <= RESIDENT_BYTES:
            self._resident = torch.from_numpy(np.concatenate([np.load(file) for file in self.files])).to(device)

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, indices: Tensor) -> Tensor:
        """Bytes as N x 3 x H x W, laid out channels-last."""
        pixels = self._streamed(indices.cpu().numpy()) if self._resident is None else self._resident[indices]
        return pixels.permute(0, 3, 1, 2)

    def in_order(self, batch_size: int) -> Iterator[Tensor]:
        return (self[indices] for indices in torch.arange(len(self)).split(batch_size))

    def _streamed(self, indices: np.ndarray) -> Tensor:
        owners = np.searchsorted(self._starts, indices, side="right") - 1
        # Each map is dropped at once, so the pages it touched do not add up in this process.
        rows = [
            np.array(np.load(self.files[owner], mmap_mode="r")[index - self._starts[owner]])
            for owner, index in zip(owners, indices, strict=True)
        ]
        return torch.from_numpy(np.stack(rows)).to(self.device)
