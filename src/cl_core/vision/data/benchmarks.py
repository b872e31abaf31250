"""The shipped image sets, read from their upstream files."""

import pickle
import tarfile
import zipfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from cl_core.vision.data.pixels import Picture


def _held(label: str, name: str, pixels: np.ndarray) -> Picture:
    return Picture(label, name, lambda: pixels)


def digits() -> Iterator[Picture]:
    from sklearn.datasets import load_digits

    data = load_digits()
    pixels = np.round(data.images * 255 / 16).astype(np.uint8)
    for index, label in enumerate(data.target):
        yield _held(str(label), f"digit {index}", pixels[index])


def cifar100(archive: Path, part: str) -> Iterator[Picture]:
    """Upstream ships pickles, so the caller checks the archive's checksum first."""

    def member(name: str) -> Any:
        file = tar.extractfile(f"cifar-100-python/{name}")
        assert file is not None
        return pickle.load(file, encoding="latin1")

    with tarfile.open(archive) as tar:
        names, data = member("meta")["fine_label_names"], member(part)
    pixels = np.ascontiguousarray(data["data"].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1))
    for index, label in enumerate(data["fine_labels"]):
        yield _held(names[label], f"{archive}, {part}[{index}]", pixels[index])


def tinyimagenet(archive: Path, part: str) -> Iterator[Picture]:
    """Upstream's test split has no labels, so `val` serves as the test set."""
    with zipfile.ZipFile(archive) as file:
        annotations = file.read("tiny-imagenet-200/val/val_annotations.txt").decode().splitlines()
        val_labels = dict(line.split("\t")[:2] for line in annotations)
        for name in sorted(file.namelist()):
            path = PurePosixPath(name)
            if path.suffix == ".JPEG" and path.parts[1] == ("train" if part == "train" else "val"):
                label = path.parts[2] if part == "train" else val_labels[path.name]
                yield Picture(label, f"{archive}, {name}", partial(file.read, name))
