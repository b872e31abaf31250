"""What `cl-core check` shows of a vision study."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image
from tabulate import tabulate

from cl_core.data.findings import Findings
from cl_core.plan.model import Plan, StudyPlan
from cl_core.store.steps import AnyStep
from cl_core.vision.data.pixels import decode, read_content
from cl_core.vision.data.relatives import copies
from cl_core.vision.data.scanning import Scan
from cl_core.vision.kinds import EvaluateVision, PrepareImages, TrainEncoder

PER_ROW = 8


def describe_images(plan: Plan, study: StudyPlan, steps: list[AnyStep], pictures: Path | None) -> Iterator[str]:
    train, test = (
        next(plan[step.parents.images] for step in reversed(steps) if isinstance(step, kind))
        for kind in (TrainEncoder, EvaluateVision)
    )
    if not all(map(_is_here, (train, test))):
        yield f"\n{study.dataset}: its images are not downloaded yet, or are gone."
        return
    trained, scored = train.chosen, test.chosen
    everything = [x for split in (trained, scored) for own in split.values() for x in own]
    likeness = train.origin.source.copies
    names = copies(everything, likeness) if likeness else [x.digest for x in everything]
    family = dict(zip((x.digest for x in everything), names, strict=True))
    learned = {family[x.digest] for own in trained.values() for x in own}
    rows = [
        [name, len(own), len(others), sum(family[x.digest] in learned for x in others), own[0].name]
        for name, own in trained.items()
        for others in [scored.get(name, [])]
    ]
    yield f"\n{study.dataset}, at {train.size} x {train.size} pixels"
    yield tabulate(rows, ["class", "train", study.split, "also in train", "an example"], disable_numparse=True)
    for run in {run.order: run for run in reversed(study.runs)}.values():
        yield f"  {run.order}, seed {run.seed}: " + " | ".join(", ".join(task) for task in run.tasks.values())
    if pictures:
        pictures.mkdir(parents=True, exist_ok=True)
        _sheet(train, list(trained.values())).save(file := pictures / f"{study.name}.png")
        yield f"  {file} has a row of training images for each class, in the table's order."


def _is_here(step: PrepareImages) -> bool:
    return bool(step.origin.source.domains) or Path(step.origin.source.path).exists()


def _sheet(step: PrepareImages, rows: list[Scan]) -> Image.Image:
    places = {x.name: (row, column) for row, own in enumerate(rows) for column, x in enumerate(own[:PER_ROW])}
    sheet, source = np.full((len(rows), step.size, PER_ROW, step.size, 3), 255, np.uint8), step.origin.source
    for picture in (x for x in source.pictures(Findings()) if x.name in places):
        (row, column), content = places[picture.name], source.decoding.applied(read_content(picture), picture.name)
        sheet[row, :, column] = decode(content, picture.name, step.size, step.fit)
    return Image.fromarray(sheet.reshape(len(rows) * step.size, PER_ROW * step.size, 3))
