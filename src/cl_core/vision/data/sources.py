"""Where a split's images come from, and a scan that checks them and names each by its content."""

import hashlib
import sys
import time
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import asdict, astuple, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from cl_core.config.schema import Dataset, Split
from cl_core.data.hub import hub_files
from cl_core.errors import UserError
from cl_core.files import digest, read_note, write_json
from cl_core.vision.data import benchmarks
from cl_core.vision.data.contrast import check_contrast
from cl_core.vision.data.folders import folder_pictures, split_folders
from cl_core.vision.data.packed import npz_parts, npz_pictures, parquet_pictures
from cl_core.vision.data.pixels import Levels, Picture, levels_of, stretched

Note = Callable[[str], None]
Scan = list[tuple[str, str]]
"""The label and the content's digest of each image, in the source's order."""


@dataclass(frozen=True)
class Source:
    reader: str
    path: str = ""
    part: str | None = None
    image: str | None = None
    label: str | None = None
    classes: list[str] | None = None
    pixel_range: tuple[float, float] | None = None
    domains: "dict[str, Source] | None" = None

    def pictures(self, note: Note = lambda message: None) -> Iterator[Picture]:
        if self.domains:
            return (
                replace(x, label=f"{name}/{x.label}") for name, own in self.domains.items() for x in own.pictures(note)
            )
        path, wanted = Path(self.path), {unicodedata.normalize("NFC", name) for name in self.classes or ()}
        readers: dict[str, Callable[[], Iterator[Picture]]] = {
            "folder": lambda: folder_pictures(path, wanted or None, note),
            "npz": lambda: npz_pictures(path, self.image, self.label, self.part, bool(self.pixel_range), note),
            "parquet": lambda: parquet_pictures(path, self.image, self.label),
            "digits": benchmarks.digits,
            "cifar100": lambda: benchmarks.cifar100(path, str(self.part)),
            "tinyimagenet": lambda: benchmarks.tinyimagenet(path, str(self.part)),
        }
        found = (x for x in readers[self.reader]() if not wanted or unicodedata.normalize("NFC", x.label) in wanted)
        if not (ends := self.pixel_range):
            return found
        return (replace(x, content=partial(_stretched, x, ends)) for x in found)


def _stretched(picture: Picture, pixel_range: tuple[float, float]) -> np.ndarray:
    return stretched(read_content(picture), picture.name, pixel_range)


def user_sources(dataset: Dataset, data_folder: Path) -> dict[Split, Source]:
    if dataset.domains:
        return _domain_sources(dataset, dataset.domains, data_folder)

    def source(path: Path) -> Source:
        if not path.exists():
            raise UserError(f"{path} does not exist. Relative paths start at the working directory.")
        reader = "folder" if path.is_dir() else path.suffix.lower().removeprefix(".")
        if reader not in ("folder", "npz", "parquet"):
            raise UserError(f"{path} is not a folder, an .npz file or a .parquet file. Unpack or convert it.")
        return Source(reader, str(path), None, dataset.image, dataset.label, dataset.classes, dataset.pixel_range)

    paths: dict[Split, Path | None] = {"train": dataset.train, "validation": dataset.valid, "test": dataset.test}
    if dataset.hub:
        paths |= hub_files(dataset.hub, data_folder)
    elif dataset.path:
        whole = source(dataset.path)
        if whole.reader == "npz" and (parts := npz_parts(dataset.path)):
            return {split: replace(whole, part=part) for split, part in parts.items()}
        paths |= split_folders(dataset.path) if whole.reader == "folder" else {"train": dataset.path}
    return {split: source(path) for split, path in paths.items() if path}


def _domain_sources(dataset: Dataset, domains: dict[str, Path], data_folder: Path) -> dict[Split, Source]:
    """Each class of each domain is a class of its own, named `domain/class`."""
    alone = {name: dataset.model_copy(update={"domains": None, "path": path}) for name, path in domains.items()}
    found = {name: user_sources(own, data_folder) for name, own in alone.items()}
    (first, splits), *_ = found.items()
    for name in (name for name in found if found[name].keys() != splits.keys()):
        raise UserError(
            f"the domain {first} has the splits {', '.join(splits)}, and {name} has {', '.join(found[name])}. "
            "Give all domains the same ones."
        )
    shown = ", ".join(map(str, domains.values()))
    return {split: Source("domains", shown, domains={name: found[name][split] for name in found}) for split in splits}


def scan(source: Source, cache_folder: Path, note: Note = lambda message: None) -> Scan:
    """Decode each image once, so that a corrupt one is named now. Later scans skip the unchanged ones."""
    cache_file = cache_folder / f"{digest(asdict(source))[:24]}.json"
    cache = read_note(cache_file)
    stamps: dict[str, str] = cache.get("stamps", {})
    levels: dict[str, Any] = dict(cache.get("levels", {}))
    found: Scan = []
    fresh_stamps = {}
    last_report = time.monotonic()
    for picture in source.pictures(note):
        stamp = picture.stamp and f"{picture.name} {picture.stamp}"
        content_digest = stamps.get(stamp) if stamp else None
        if content_digest is None:
            content = read_content(picture)
            content_digest = digest_of(content)
            if content_digest not in levels and isinstance(content, bytes):
                levels[content_digest] = list(astuple(levels_of(content, picture.name)))
        if stamp:
            fresh_stamps[stamp] = content_digest
        found.append((picture.label, content_digest))
        if time.monotonic() - last_report > 20:
            last_report = time.monotonic()
            print(f"Checked {len(found):,} images of {source.path}", file=sys.stderr)
    levels = {content_digest: levels[content_digest] for _, content_digest in found if content_digest in levels}
    if (fresh := {"stamps": fresh_stamps, "levels": levels}) != cache:
        write_json(cache_file, fresh)
    check_contrast(source.path, [Levels(*own) for own in levels.values()], note)
    return found


def read_content(picture: Picture) -> bytes | np.ndarray:
    try:
        return picture.content()
    except OSError as error:
        raise UserError(f"{picture.name}: cannot read this image ({error.strerror}).") from None


def digest_of(content: bytes | np.ndarray) -> str:
    data = content if isinstance(content, bytes) else str(content.shape).encode() + content.tobytes()
    return hashlib.sha256(data).hexdigest()[:32]
