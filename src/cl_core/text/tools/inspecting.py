"""What `cl-core check` shows of a text study."""

import statistics
from collections.abc import Iterator, Sequence

from tabulate import tabulate

from cl_core.config.schema import CHOICE
from cl_core.plan.model import Plan, StudyPlan
from cl_core.store.steps import AnyStep
from cl_core.text.data.examples import Example, normalised
from cl_core.text.kinds import EvaluateText, ProbeText, TrainTask
from cl_core.text.model.sequences import Template
from cl_core.text.planning.at_hand import split_at_hand
from cl_core.text.planning.language_models import kept_inputs

SHOWN = 3
LONGEST_SHOWN = 400


def describe_texts(plan: Plan, study: StudyPlan, steps: list[AnyStep]) -> Iterator[str]:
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
    yield from _describe_probes(plan, steps)


def _describe_probes(plan: Plan, steps: list[AnyStep]) -> Iterator[str]:
    for name, step in {x.task: x for x in steps if isinstance(x, ProbeText)}.items():
        examples = split_at_hand(plan.store, plan[step.parents.data])[0] if step.parents.data else []
        source = "the harness" if step.harness else step.metric
        yield f"\n{name}, a probe that is scored by {source}" + f" on {len(examples)} items" * bool(examples)
        for example in examples[:SHOWN]:
            options = f" Wrong: {list(example.targets[1:])}." * (step.metric == CHOICE)
            yield f"  {_shortened(example.input)!r}" + (
                f" Right: {example.targets[0]!r}.{options}" if example.targets else ""
            )


def _counts(task: str, examples: Sequence[Example], step: TrainTask) -> list[object]:
    def lengths(texts: list[str]) -> str:
        words = [len(text.split()) for text in texts]
        return f"median {statistics.median(words):g}, up to {max(words)}" if words else ""

    inputs, answers = [x.input for x in examples], [x.targets[0] for x in examples]
    kept = kept_inputs(task, examples, step.backbone_in(step.context.backbone))
    return [len(examples), len(set(answers)), lengths(inputs), lengths(answers), sum(map(str.__ne__, inputs, kept))]


def _as_seen(task: str, examples: Sequence[Example], step: TrainTask, instruction: str | None) -> list[str]:
    settings, backbone = step.backbone, step.backbone_in(step.context.backbone)
    if template := backbone.template():
        template.instructions = {task: instruction} if instruction else {}
        encoded = template.encode(task, [(x.input, x.targets[0]) for x in examples])
        return [template.tokenizer.decode(item.tokens[type(template) is Template : -1]) for item in encoded]
    kept, prompt = kept_inputs(task, examples, backbone), instruction or settings.prompt_of(task)
    if not backbone.writes_answers:
        return kept
    return [f"{prompt} {text}{settings.question} {x.targets[0]}" for text, x in zip(kept, examples, strict=True)]


def _shortened(text: str) -> str:
    half = LONGEST_SHOWN // 2
    return text if len(text) <= LONGEST_SHOWN else f"{text[:half]} [...] {text[-half:]}"
