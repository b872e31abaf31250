"""Writes one split of a text task."""

from pathlib import Path

from cl_core.config.schema import Task
from cl_core.data.findings import Findings
from cl_core.errors import UserError
from cl_core.files import file_digest, write_jsonl
from cl_core.jobs.downloads import check_download
from cl_core.jobs.job import Job
from cl_core.store.steps import EXAMPLES
from cl_core.text.data.examples import Example
from cl_core.text.data.prepare import as_upstream, content_digest, draw, user_split
from cl_core.text.data.user_tasks import user_pools
from cl_core.text.kinds import PrepareText, TextDataFacts, UserFiles


def prepare_text(job: Job[PrepareText, TextDataFacts]) -> None:
    step = job.step
    for path, download in step.context.downloads.items():
        check_download(Path(step.context.data, path), download)
        job.facts.setdefault("sha256", {})[path] = file_digest(Path(step.context.data, path))
    examples, instruction = read_split(step)
    if step.selection and step.limit and len(examples) < step.limit and step.selection.labels is None:
        job.warn(f"{step.task} has only {len(examples)} {step.split} examples, not {step.limit}.")
    if instruction:
        job.facts["instruction"] = instruction
    write_jsonl(job.out / EXAMPLES, (example.as_json() for example in examples))
    job.facts["examples"] = len(examples)


def read_split(step: PrepareText) -> tuple[list[Example], str | None]:
    """Its examples, and the instruction that a benchmark's files give."""
    if step.content and not step.context.user:
        raise UserError(f"the examples of {step.task} are needed again, and their file is gone. Put it back.")
    return (_user_split(step, step.context.user), None) if step.context.user else _shipped_split(step)


def _user_split(step: PrepareText, user: UserFiles) -> list[Example]:
    task = Task(**user.task)
    pools = user_pools(task, user.scored, Path(step.context.data), Findings(), partly=True)
    examples = user_split(task, pools, user.split, user.limit) if user.split in pools else []
    if content_digest(examples) != step.content:
        raise UserError(f"the files of {step.task} have changed since this run was planned. Run the command again.")
    return examples


def _shipped_split(step: PrepareText) -> tuple[list[Example], str | None]:
    assert step.converter and step.files is not None and step.selection and step.split
    files = {part: [Path(step.context.data, path) for path in paths] for part, paths in step.files.items()}
    converted = step.converter.build(files)
    pools = step.selection.filtered(converted)
    pools = as_upstream(pools, step.benchmark) if step.benchmark else draw(pools)
    examples = step.selection.finished(pools[step.split], step.split, step.limit)
    if not examples:
        raise UserError(f"{step.task} has no {step.split} examples left. Choose more `labels`.")
    return examples, converted.instruction if step.benchmark else None
