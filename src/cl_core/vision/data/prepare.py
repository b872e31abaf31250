"""Chooses a split's images, and decodes them once into one file per class."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from cl_core.config.schema import Split
from cl_core.errors import UserError
from cl_core.runtime.downloads import check_download
from cl_core.runtime.files import digest
from cl_core.runtime.job import Job
from cl_core.runtime.seeding import fixed_shuffle
from cl_core.runtime.splits import hold_out
from cl_core.vision.data.pixels import decode
from cl_core.vision.data.sources import Scan, Source, read_content, scan

Selection = dict[str, list[int]]
"""Each class's images, as positions in a scan."""


def select(found: Scan, split: Split, held_out: Sequence[Split], share: float, limit: int | None) -> Selection:
    """With `held_out`, `found` is the training source, and `split` is one of the parts it is cut into."""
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


def prepare_images(job: Job) -> None:
    context, size = job.step.context, job["size"]
    source = Source(**context["source"])
    if download := context.get("download"):
        check_download(Path(source.path), **download)
    found = scan(source, Path(context["scans"]))
    selection = select(found, **context["selection"])
    if "content" in job.step.settings and selection_digest(found, selection) != job["content"]:
        raise UserError(f"{source.path} has changed since this run was planned. Run the command again.")

    files = {label: f"{number}.npy" for number, label in enumerate(selection)}
    offsets: dict[int, int] = {}
    for label, positions in selection.items():
        shape = (len(positions), size, size, 3)
        start = np.lib.format.open_memmap(job.out / files[label], "w+", np.uint8, shape).offset
        offsets |= {position: start + row * size * size * 3 for row, position in enumerate(positions)}
    # Plain writes keep the memory flat, however large the set.
    for position, picture in enumerate(source.pictures()):
        if position in offsets:
            with (job.out / files[picture.label]).open("r+b") as file:
                file.seek(offsets[position])
                file.write(decode(read_content(picture), picture.name, size).tobytes())
        job.progress("image", position + 1, len(found))
    job.facts["classes"] = {label: {"file": files[label], "count": len(selection[label])} for label in selection}
