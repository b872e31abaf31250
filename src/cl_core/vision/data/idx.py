"""Images and their labels in two IDX files, packed or not, as MNIST and its kin have them."""

import gzip
import math
import re
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from cl_core.config.schema import Split
from cl_core.data.own_splits import by_split
from cl_core.errors import UserError
from cl_core.vision.data.pixels import Picture

IMAGES = re.compile(r"([^.].*?)[-_.]images[-_.]idx3[-_.]ubyte(\.gz)?", re.IGNORECASE)
UNSIGNED_BYTES = b"\0\0\x08"


def image_files(folder: Path) -> dict[Split, Path]:
    """torchvision leaves each file both packed and unpacked. Either will do."""
    files = {x[1]: folder / x[0] for x in map(IMAGES.fullmatch, _names_in(folder)) if x}
    words = {name: re.split("[-_]", name)[-1].lower().replace("t10k", "test") for name in files}
    if len(set(words.values())) < len(words):
        raise UserError(
            f"{folder} holds several sets of IDX files ({', '.join(files)}). Name one under `train` and `test`."
        )
    by_word = {word: files[name] for name, word in words.items()}
    found = {split: by_word[word] for split, word in by_split(by_word, folder).items()}
    if files and ("train" not in found or len(found) < len(files)):
        raise UserError(
            f"cannot tell the splits of {', '.join(files)} in {folder}. Name the files under `train` and `test`."
        )
    return found


def pictures(file: Path) -> Iterator[Picture]:
    own = IMAGES.fullmatch(file.name)
    assert own
    wanted = re.compile(rf"{re.escape(own[1])}[-_.]labels[-_.]idx1[-_.]ubyte(\.gz)?", re.IGNORECASE)
    if not (names := list(filter(wanted.fullmatch, _names_in(file.parent)))):
        raise UserError(f"{file} has no labels. Put {own[1]}-labels-idx1-ubyte beside it, packed or not.")
    images, labels = _array(file, 3), _array(file.with_name(names[-1]), 1)
    if len(images) != len(labels):
        raise UserError(f"{file} has {len(images)} images, and {names[-1]} {len(labels)} labels. Download both again.")
    for index, label in enumerate(labels.tolist()):
        yield Picture(str(label), f"{file}, image {index}", partial(images.__getitem__, index))


def _names_in(folder: Path) -> list[str]:
    """An unpacked file comes after the packed one."""
    return sorted((x.name for x in folder.iterdir() if x.is_file()), reverse=True)


def _array(file: Path, axes: int) -> np.ndarray:
    content, start = file.read_bytes(), 4 + 4 * axes
    try:
        # Browsers unpack such a download and leave its name as it was.
        content = content if content.startswith(UNSIGNED_BYTES) else gzip.decompress(content)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        content = b""
    shape = [int.from_bytes(content[at : at + 4]) for at in range(4, start, 4)]
    if not content.startswith(UNSIGNED_BYTES + bytes([axes])) or len(content) != start + math.prod(shape):
        raise UserError(f"{file} is not a whole IDX file of bytes. Download it again.")
    return np.frombuffer(content, np.uint8, offset=start).reshape(shape)
