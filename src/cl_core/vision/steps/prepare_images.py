"""Decodes a split's images once, into one file per class."""

import os
from pathlib import Path

import numpy as np
from PIL import Image

from cl_core.data.findings import Findings
from cl_core.errors import UserError
from cl_core.jobs.downloads import check_download
from cl_core.jobs.job import Job
from cl_core.vision.data.pixels import decode, decode_whole, read_content
from cl_core.vision.data.prepare import select, selection_digest
from cl_core.vision.data.scanning import scan
from cl_core.vision.data.traits import digest_of
from cl_core.vision.kinds import ClassFile, ImageFacts, PrepareImages


def prepare_images(job: Job[PrepareImages, ImageFacts]) -> None:
    origin, size, source = job.step.origin, job.step.size, job.step.origin.source
    for place, download in origin.downloads.items():
        check_download(Path(place), download)
    found = scan(source, Path(origin.scans), Findings())
    selection = select(found, origin.choice, source.copies)
    changed = UserError(f"{source.path} has changed since this run was planned. Run the command again.")
    if job.step.content and selection_digest(found, selection) != job.step.content:
        raise changed

    def stored(pixels: np.ndarray) -> np.ndarray:
        return np.asarray(Image.fromarray(pixels).convert("L")) if job.step.grey else pixels

    def square(content: bytes | np.ndarray, name: str) -> np.ndarray:
        if isinstance(content, np.ndarray) and content.dtype == np.uint8 and content.shape == ready:
            return content
        return stored(decode(content, name, size, job.step.fit))

    ready = (size, size) if job.step.grey else (size, size, 3)
    entries: dict[str, ClassFile] = {}
    for number, (label, positions) in enumerate(selection.items()):
        entry = entries[label] = {"file": f"{number}.npy", "count": len(positions)}
        shape = len(positions), size, size, 1 if job.step.grey else 3
        np.lib.format.open_memmap(job.out / entry["file"], "w+", np.uint8, shape)
        if job.step.whole:
            entry["whole"], entry["aspects"] = f"{number}-whole.npy", f"{number}-aspects.npy"
            np.lib.format.open_memmap(job.out / entry["whole"], "w+", np.uint8, shape)
            np.lib.format.open_memmap(job.out / entry["aspects"], "w+", np.float32, (len(positions),))
    rows = {position: row for positions in selection.values() for row, position in enumerate(positions)}
    for position, picture in enumerate(source.pictures(Findings())):
        if position in rows:
            content = source.decoding.applied(read_content(picture), picture.name)
            if (picture.label, digest_of(content)) != found[position][:2]:
                raise changed
            entry = entries[picture.label]
            following = entry["count"] - rows.pop(position)
            _write_row(job.out / entry["file"], following, square(content, picture.name))
            if job.step.whole:
                pixels, aspect = decode_whole(content, picture.name, size)
                _write_row(job.out / entry["whole"], following, stored(pixels))
                _write_row(job.out / entry["aspects"], following, np.array(aspect, np.float32))
        job.progress("image", position + 1, len(found))
    if rows:
        raise changed
    job.facts["classes"] = entries


def _write_row(path: Path, from_end: int, row: np.ndarray) -> None:
    """Plain writes keep the memory flat, however large the set."""
    with path.open("r+b") as file:
        file.seek(-from_end * row.nbytes, os.SEEK_END)
        file.write(row.tobytes())
