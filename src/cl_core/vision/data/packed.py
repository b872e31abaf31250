"""Images packed into one NPZ or Parquet file."""

import zipfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from cl_core.config.schema import Split
from cl_core.data.parquet import HIDDEN, parquet_columns, parquet_rows
from cl_core.errors import UserError, unknown
from cl_core.vision.data.contrast import check_contrast
from cl_core.vision.data.folders import SPLIT_NAMES
from cl_core.vision.data.pixels import Levels, Picture, to_uint8

USUAL_NAMES = {"image": ("image", "images", "img", "x"), "label": ("label", "labels", "y")}


def held(label: str, name: str, content: bytes | np.ndarray) -> Picture:
    return Picture(label, name, lambda: content)


def parquet_pictures(path: Path, image: str | None, label: str | None) -> Iterator[Picture]:
    columns = parquet_columns(path)
    image, label = _choose(path, "image", image, columns), _choose(path, "label", label, columns)
    for number, row in enumerate(parquet_rows(path, [image, label]), start=1):
        name = f"{path}, row {number}"
        content = row[image].get("bytes") or row[image].get("path") if isinstance(row[image], dict) else row[image]
        if isinstance(content, bytes):
            yield held(_label(row[label], name), name, content)
        elif isinstance(content, str):
            yield Picture(_label(row[label], name), f"{name} ({content})", (path.parent / content).read_bytes)
        else:
            raise UserError(f"{name}: the column {image!r} must hold an encoded image, or the path of one.")


def npz_parts(path: Path) -> dict[Split, str]:
    """The splits of a file with arrays such as `x_train` or `test_labels`, each with the word that names it."""
    words = {word for name in _arrays(path) for word in name.lower().split("_")}
    parts = {split: word for word, split in SPLIT_NAMES.items() if word in words}
    return parts if "train" in parts else {}


def npz_pictures(
    path: Path, image: str | None, label: str | None, part: str | None, as_stored: bool, note: Callable[[str], None]
) -> Iterator[Picture]:
    arrays = _arrays(path)
    names = {
        "_".join(word for word in name.split("_") if word.lower() != part): name
        for name in arrays
        if part is None or part in name.lower().split("_")
    }
    chosen = [names[_choose(path, role, given, list(names))] for role, given in (("image", image), ("label", label))]
    try:
        images, labels = (arrays[name] for name in chosen)
    except Exception as error:  # A damaged file can fail anywhere in zipfile, zlib or numpy.
        raise UserError(f"{path}: cannot read its arrays ({error}). Save them as numbers or strings.") from None
    if not len(images) or labels.size != len(images):
        raise UserError(f"{path}: {len(images)} images need one label each, but the labels' shape is {labels.shape}.")
    pixels = _channels_last(images, path)
    if not as_stored:
        pixels = to_uint8(pixels, str(path))
        levels = Levels(float(images.min()), float(images.max()), int(pixels.min()), int(pixels.max()), False)
        check_contrast(str(path), [levels], note)
    for index, value in enumerate(labels.reshape(-1).tolist()):
        name = f"{path}, {chosen[0]}[{index}]"
        yield Picture(_label(value, name), name, partial(np.ascontiguousarray, pixels[index]))


def _arrays(path: Path) -> Any:
    try:
        zipfile.ZipFile(path).close()
        return np.load(path, allow_pickle=False)
    except Exception:  # As above.
        raise UserError(f"{path}: this is not a whole NPZ file. Write it again with numpy.savez.") from None


def _channels_last(images: np.ndarray, path: Path) -> np.ndarray:
    if images.ndim == 3:
        return images
    last, first = (images.ndim == 4 and images.shape[axis] in (1, 3, 4) for axis in (-1, min(1, images.ndim - 1)))
    if last == first:
        raise UserError(f"{path}: cannot tell the axes of images of shape {images.shape}. Save N x height x width x 3.")
    images = images if last else images.transpose(0, 2, 3, 1)
    return images[..., 0] if images.shape[-1] == 1 else images


def _choose(path: Path, role: str, given: str | None, names: Sequence[str]) -> str:
    wanted = (given.strip().lower(),) if given else USUAL_NAMES[role]
    matches = [given] if given in names else [name for name in names if name.strip().lower() in wanted]
    if len(matches) > 1:
        raise UserError(f"{path}: both {matches[0]!r} and {matches[1]!r} could hold the {role}s. Set `{role}`.")
    if not matches:
        raise UserError(f"{path}: {unknown('column', given or role, names)} Set `{role}` to one.")
    return str(matches[0])


def _label(value: Any, name: str) -> str:
    if value is HIDDEN:
        raise UserError(f"{name}: this image {HIDDEN.reason}.")
    text = value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
    if value is None or value != value or not text.strip() or isinstance(value, list | dict):
        raise UserError(f"{name}: this image needs one label, and has {value!r}. Label it or remove it.")
    return text.strip()
