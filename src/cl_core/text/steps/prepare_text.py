"""Writes one split of a text task."""

from pathlib import Path

from cl_core.files import file_digest, write_jsonl
from cl_core.jobs.downloads import check_download
from cl_core.jobs.job import Job
from cl_core.store.steps import EXAMPLES
from cl_core.text.data.prepare import read_split
from cl_core.text.steps.kinds import PrepareText, TextDataFacts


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
