"""Chooses a split's images, and decodes them once into one file per class."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from cl_core.data.splits import fixed_shuffle, hold_out
from cl_core.errors import UserError
from cl_core.files import digest
from cl_core.jobs.downloads import check_download
from cl_core.jobs.job import Job
from cl_core.vision.data.pixels import decode
from cl_core.vision.data.sources import Scan, digest_of, read_content, scan
from cl_core.vision.steps import Choice, ImageFacts, PrepareImages

Selection = dict[str, list[int]]
"""Each class's images, as positions in a scan."""


def select(found: Scan, choice: Choice) -> Selection:
    split, held_out, share, limit = choice.split, choice.held_out, choice.share, choice.limit
    by_class: Selection = defaultdict(list)
    for position, (label, _) in enumerate(found):
        by_class[label].append(position)
    selection = {}
    for label, positions in sorted(by_class.items()):
        part = hold_out(positions, held_out, share, lambda at: found[at][1])[split] if held_out else positions
        if not part:
            raise UserError(
                f"the class {label!r} has {len(positions)} image(s), too few to hold out {' and '.join(held_out)} "
                "data. Add images, or leave the class out with `classes`."
            )
        selection[label] = fixed_shuffle(part, "sample", lambda at: found[at][1])[:limit]
    return selection


def selection_digest(found: Scan, selection: Selection) -> str:
    return digest({label: [found[position][1] for position in positions] for label, positions in selection.items()})


def prepare_images(job: Job[PrepareImages, ImageFacts]) -> None:
    origin, size, source = job.step.origin, job.step.size, job.step.origin.source
    if origin.download:
        check_download(Path(source.path), origin.download)
    found = scan(source, Path(origin.scans))
    selection = select(found, origin.choice)
    changed = UserError(f"{source.path} has changed since this run was planned. Run the command again.")
    if job.step.content and selection_digest(found, selection) != job.step.content:
        raise changed

    files = {label: f"{number}.npy" for number, label in enumerate(selection)}
    offsets: dict[int, int] = {}
    for label, positions in selection.items():
        shape = (len(positions), size, size, 3)
        start = np.lib.format.open_memmap(job.out / files[label], "w+", np.uint8, shape).offset
        offsets |= {position: start + row * size * size * 3 for row, position in enumerate(positions)}
    # Plain writes keep the memory flat, however large the set.
    for position, picture in enumerate(source.pictures()):
        if position in offsets:
            content = read_content(picture)
            if (picture.label, digest_of(content)) != found[position]:
                raise changed
            with (job.out / files[picture.label]).open("r+b") as file:
                file.seek(offsets.pop(position))
                file.write(decode(content, picture.name, size).tobytes())
        job.progress("image", position + 1, len(found))
    if offsets:
        raise changed
    job.facts["classes"] = {label: {"file": files[label], "count": len(selection[label])} for label in selection}
