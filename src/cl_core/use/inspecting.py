"""What `cl-core check` shows: each study's data as the planned steps will read it."""

import statistics
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image
from tabulate import tabulate

from cl_core.data.findings import Findings
from cl_core.plan.model import Plan, StudyPlan
from cl_core.report.captions import about_the_data
from cl_core.store.steps import AnyStep
from cl_core.text.data.examples import Example, normalised
from cl_core.text.kinds import EvaluateText, TrainTask
from cl_core.text.model.sequences import Template
from cl_core.text.planning.at_hand import split_at_hand
from cl_core.text.planning.language_models import Reader, kept_inputs, template_of
from cl_core.vision.data.pixels import decode, read_content
from cl_core.vision.data.prepare import select
from cl_core.vision.data.relatives import copies
from cl_core.vision.data.scanning import Scan, scan
from cl_core.vision.kinds import EvaluateVision, PrepareImages, TrainEncoder

SHOWN = 3
PER_ROW = 8
LONGEST_SHOWN = 400


def describe(plan: Plan, study: StudyPlan, pictures: Path | None) -> Iterator[str]:
    steps = _steps_of(plan, study)
    yield f"Study {study.name}. {about_the_data(replace(study, cautions=[]))}"
    yield from _text(plan, study, steps) if study.family == "text" else _images(plan, study, steps, pictures)


def _steps_of(plan: Plan, study: StudyPlan) -> list[AnyStep]:
    wanted = plan.behind(step for run in study.runs for _, step in run.evaluations)
    return [step for step in plan.steps.values() if step.id in wanted]


def _text(plan: Plan, study: StudyPlan, steps: list[AnyStep]) -> Iterator[str]:
    scored = {task: x for step in steps if isinstance(step, EvaluateText) for task, x in step.parents.data.items()}
    trainers = (step for step in steps if isinstance(step, TrainTask))
    readers = {(task, step.parents.data[task], step.backbone): step for step in trainers for task in step.task}
    splits = {data: split_at_hand(plan.store, plan[data]) for _, data, _ in readers}
    inputs = {(task, data): {normalised(x.input) for x in splits[data][0]} for task, data, _ in readers}
    for (task, data, _), step in readers.items():
        train, instruction = splits[data]
        test = split_at_hand(plan.store, plan[scored[task]])[0] if task in scored else []
        if not train:
            yield f"\n{task}: its data is not downloaded yet, or is gone."
            continue
        yield f"\n{task}, scored by {next(run.tasks[task] for run in study.runs if task in run.tasks)}"
        beside = {other for run in study.runs if task in run.tasks for other in run.tasks}
        trained = set().union(*(own for (other, _), own in inputs.items() if other in beside))
        rows = [
            ["train", *_counts(task, train, step), ""],
            [study.split, *_counts(task, test, step), sum(normalised(example.input) in trained for example in test)],
        ]
        header = ["split", "examples", "answers", "input words", "answer words", "cut inputs", "also in train"]
        yield tabulate(rows, header, disable_numparse=True)
        yield from (f"  {_shortened(text)!r}" for text in _as_seen(task, train[:SHOWN], step, instruction))


def _counts(task: str, examples: Sequence[Example], step: TrainTask) -> list[object]:
    def lengths(texts: list[str]) -> str:
        words = [len(text.split()) for text in texts]
        return f"median {statistics.median(words):g}, up to {max(words)}" if words else ""

    inputs, answers = [x.input for x in examples], [x.targets[0] for x in examples]
    kept = kept_inputs(task, examples, step.backbone, Reader.of(step))
    return [len(examples), len(set(answers)), lengths(inputs), lengths(answers), sum(map(str.__ne__, inputs, kept))]


def _as_seen(task: str, examples: Sequence[Example], step: TrainTask, instruction: str | None) -> list[str]:
    settings, reader = step.backbone, Reader.of(step)
    if template := template_of(settings, reader):
        template.instructions = {task: instruction} if instruction else {}
        encoded = template.encode(task, [(x.input, x.targets[0]) for x in examples])
        return [template.tokenizer.decode(item.tokens[type(template) is Template : -1]) for item in encoded]
    kept, prompt = kept_inputs(task, examples, settings, reader), instruction or settings.prompt_of(task)
    if step.embeds:
        return kept
    return [f"{prompt} {text}{settings.question} {x.targets[0]}" for text, x in zip(kept, examples, strict=True)]


def _shortened(text: str) -> str:
    half = LONGEST_SHOWN // 2
    return text if len(text) <= LONGEST_SHOWN else f"{text[:half]} [...] {text[-half:]}"


def _images(plan: Plan, study: StudyPlan, steps: list[AnyStep], pictures: Path | None) -> Iterator[str]:
    train, test = (
        next(plan[step.parents.images] for step in reversed(steps) if isinstance(step, kind))
        for kind in (TrainEncoder, EvaluateVision)
    )
    if not all(map(_is_here, (train, test))):
        yield f"\n{study.dataset}: its images are not downloaded yet, or are gone."
        return
    trained, scored = _chosen(train), _chosen(test)
    everything, likeness = (
        [x for split in (trained, scored) for own in split.values() for x in own],
        train.origin.source.copies,
    )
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


def _chosen(step: PrepareImages) -> dict[str, Scan]:
    source = step.origin.source
    found = scan(source, Path(step.origin.scans), Findings())
    return {name: [found[at] for at in own] for name, own in select(found, step.origin.choice, source.copies).items()}


def _sheet(step: PrepareImages, rows: list[Scan]) -> Image.Image:
    places = {x.name: (row, column) for row, own in enumerate(rows) for column, x in enumerate(own[:PER_ROW])}
    sheet, source = np.full((len(rows), step.size, PER_ROW, step.size, 3), 255, np.uint8), step.origin.source
    for picture in (x for x in source.pictures(Findings()) if x.name in places):
        (row, column), content = places[picture.name], source.decoding.applied(read_content(picture), picture.name)
        sheet[row, :, column] = decode(content, picture.name, step.size, step.fit)
    return Image.fromarray(sheet.reshape(len(rows) * step.size, PER_ROW * step.size, 3))
