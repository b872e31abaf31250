"""Images in the arrays of an NPZ file."""

import zipfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from cl_core.config.schema import Split
from cl_core.data.findings import Findings
from cl_core.data.own_splits import FLAGS, SPLIT_WORDS, SplitColumn, words_of
from cl_core.errors import UserError
from cl_core.vision.data.columns import USUAL_NAMES, Columns, label_of, text_of
from cl_core.vision.data.contrast import check_contrast
from cl_core.vision.data.decoding import Decoding
from cl_core.vision.data.pixels import Picture, to_uint8


class Arrays:
    def __init__(self, path: Path, columns: Columns) -> None:
        self.path, self.columns = path, columns
        try:
            zipfile.ZipFile(path).close()
            self._file = np.load(path, allow_pickle=False)
        except Exception:  # A damaged file can fail anywhere in zipfile, zlib or numpy.
            raise UserError(f"{path}: this is not a whole NPZ file. Write it again with numpy.savez.") from None

    def parts(self, findings: Findings) -> list[Split]:
        """The splits that have images of their own, as `x_train` and `test_images` are. Empty if none has."""
        named = {name: split for name in self._file if (split := _parted(name)[0])}
        parts = [x for x in dict.fromkeys(named.values()) if self.columns.find("image", self._names(x), self.path)]
        if unread := [name for name, split in named.items() if split not in parts]:
            cure = f"They are {', '.join(unread)}. Save each split as x_train and y_train are, or add an array `split`."
            findings.doubt("unread", "arrays that are named after a split are not read", cure)
        return parts

    def marks(self, part: Split | None) -> list[Split]:
        names, chosen = self._names(part), self._chosen(part)
        count, column = len(self._read(names[chosen[1]])), SplitColumn(self.columns.split, chosen)
        others = {name: self._read(full, or_none=True) for name, full in names.items() if name not in chosen}
        lists = {name: x.tolist() for name, x in others.items() if x is not None and x.shape == (count,)}
        for index in range(count if lists or self.columns.split else 0):
            column.see(f"{self.path}, item {index}", {name: values[index] for name, values in lists.items()})
        return column.marks(self.path)

    def pictures(self, part: Split | None, decoding: Decoding, findings: Findings) -> Iterator[Picture]:
        names, group = self._names(part), self.columns.find("group", self._names(part), self.path)
        images, labels = (self._read(names[name]) for name in self._chosen(part))
        groups = self._read(names[group]) if group else np.full(len(images), None)
        for what, values in (("label", labels), ("group", groups)):
            if not len(images) or values.size != len(images):
                raise UserError(
                    f"{self.path}: {len(images)} images need one {what} each, but the {what}s' shape is {values.shape}."
                )
        pixels, marks = _channels_last(images, self.path, bool(decoding.bands)), self.marks(part)
        if not decoding.pixel_range:
            used = [x - 1 for x in decoding.bands or () if x <= pixels.shape[-1]] or slice(None)
            stored = float(pixels[..., used].min()), float(pixels[..., used].max())
            pixels = to_uint8(pixels, str(self.path))
            check_contrast(stored, (int(pixels[..., used].min()), int(pixels[..., used].max())), findings)
        array, rows = names[self._chosen(part)[0]], zip(labels.ravel().tolist(), groups.ravel().tolist(), strict=True)
        for index, (label, own) in enumerate(rows):
            name, content = f"{self.path}, {array}[{index}]", partial(np.ascontiguousarray, pixels[index])
            yield Picture(
                label_of(label, name), name, content, None, marks[index] if marks else None, text_of(own, name)
            )

    def _names(self, part: Split | None) -> dict[str, str]:
        """A part's arrays, by their names without its word."""
        return {rest: name for name in self._file for split, rest in [_parted(name)] if split == part}

    def _chosen(self, part: Split | None) -> list[str]:
        return [self.columns.needed(role, self._names(part), self.path) for role in ("image", "label")]

    def _read(self, name: str, or_none: bool = False) -> Any:
        try:
            return self._file[name]
        except Exception as error:  # As above.
            if or_none and "split" not in name:
                return None
            raise UserError(
                f"{self.path}: cannot read its arrays ({error}). Save them as numbers or strings."
            ) from None


def _parted(name: str) -> tuple[Split | None, str]:
    """The split that an array is named after, and the rest of its name."""
    words = name.split("_") if "_" in name else words_of(name)
    if len(words) == 1:
        usual = [x for role in ("image", "label") for x in USUAL_NAMES[role][0]]
        joined = (own for word in SPLIT_WORDS for x in usual for own in ([x, word], [word, x]))
        words = next((own for own in joined if "".join(own) == name.lower()), [name])
    splits = [SPLIT_WORDS[word.lower()] for word in words if word.lower() in SPLIT_WORDS]
    if len(splits) != 1 or name.lower() in FLAGS:
        return None, name
    return splits[0], "_".join(word for word in words if word.lower() not in SPLIT_WORDS)


def _channels_last(images: np.ndarray, path: Path, has_bands: bool) -> np.ndarray:
    if images.ndim == 3:
        return images[..., None]
    counts = [min(images.shape[1:])] if has_bands and images.ndim == 4 else [1, 3, 4]
    last, first = (images.ndim == 4 and images.shape[axis] in counts for axis in (-1, min(1, images.ndim - 1)))
    if last == first:
        raise UserError(
            f"{path}: cannot tell the axes of images of shape {images.shape}. Save N x height x width x 3, or choose "
            "among more channels with `bands`."
        )
    return images if last else images.transpose(0, 2, 3, 1)
