"""The shipped image sets, read from their upstream files."""

import pickle
import tarfile
import zipfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import yaml

from cl_core.errors import UserError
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


def imagenet_r(archive: Path, part: str) -> Iterator[Picture]:
    """Upstream has no split. A list of each part's files lies beside the archive."""
    listed = yaml.load(archive.with_name(f"{part}.yaml").read_bytes(), yaml.CSafeLoader)["data"]
    wanted = {PurePosixPath(name).parts[-2:] for name in listed}
    with tarfile.open(archive) as tar:
        members = {PurePosixPath(x.name).parts[-2:]: x for x in tar if x.isfile()}
        if missing := wanted - members.keys():
            raise UserError(f"{archive} lacks {'/'.join(min(missing))}. Delete it, so that it is downloaded again.")
        for label, name in sorted(wanted):
            file = tar.extractfile(members[label, name])
            assert file is not None
            yield Picture(label, f"{archive}, {label}/{name}", file.read)
