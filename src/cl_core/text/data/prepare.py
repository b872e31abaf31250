"""The step that writes one split of a text task."""

from collections.abc import Sequence
from pathlib import Path

from cl_core.config.schema import Split, Task
from cl_core.errors import UserError
from cl_core.runtime.downloads import check_download
from cl_core.runtime.files import digest, file_digest, write_jsonl
from cl_core.runtime.job import Job
from cl_core.runtime.steps import import_object
from cl_core.text.data.examples import EXAMPLES, Example
from cl_core.text.data.selection import Pools, Selection, shuffled
from cl_core.text.data.user_tasks import user_pools

PAPER_SIZES: dict[Split, int] = {"train": 3000, "validation": 256, "test": 256}


def prepare_text(job: Job) -> None:
    examples = _user_split(job) if "content" in job.step.settings else _shipped_split(job)
    write_jsonl(job.out / EXAMPLES, (example.as_json() for example in examples))
    job.facts["examples"] = len(examples)


def user_split(task: Task, pools: Pools, split: Split, limit: int | None) -> list[Example]:
    return Selection.of(task).finished(shuffled(pools[split]), split, limit)


def content_digest(examples: Sequence[Example]) -> str:
    return digest([example.as_json() for example in examples])


def _user_split(job: Job) -> list[Example]:
    context = job.step.context
    task = Task(**context["task"])
    pools = user_pools(task, context["scored"], Path(context["data"]), lambda note: None)
    examples = user_split(task, pools, context["split"], context["limit"])
    if content_digest(examples) != job["content"]:
        raise UserError(f"the files of {job['task']} have changed since this run was planned. Run the command again.")
    return examples


def _shipped_split(job: Job) -> list[Example]:
    split, data = job["split"], Path(job.step.context["data"])
    for path, download in job.step.context["downloads"].items():
        check_download(data / path, **download)
        job.facts.setdefault("sha256", {})[path] = file_digest(data / path)
    files = {part: [data / path for path in paths] for part, paths in job["files"].items()}
    pools = import_object(job["converter"]["class"])(files, **job["converter"]["options"])
    selection = Selection(**job["selection"])
    examples = selection.finished(draw(selection.filtered(pools))[split], split, job["limit"])
    if not examples:
        raise UserError(f"{job['task']} has no {split} examples left. Choose more `labels`.")
    if len(examples) < job["limit"] and selection.labels is None:
        job.warn(f"{job['task']} has only {len(examples)} {split} examples, not {job['limit']}.")
    return examples


def draw(pools: Pools) -> Pools:
    """Shuffle upstream's splits, and drop what two of them share. The paper's sizes are the first so many of each."""
    train, test = shuffled(pools["train"]), shuffled(pools["test"])
    if "validation" in pools:
        validation = shuffled(pools["validation"])
    else:
        candidates = _without(list(dict.fromkeys(train)), set(test))
        validation = candidates[: min(PAPER_SIZES["validation"], len(train) // 5)]
        train = _without(train, set(validation))
    # Some tasks have few training examples to spare, so up to the paper's size, training wins a tie.
    first, rest = train[: PAPER_SIZES["train"]], train[PAPER_SIZES["train"] :]
    test = _without(test, set(first))
    validation = _without(validation, {*first, *test})
    return {"train": first + _without(rest, {*test, *validation}), "validation": validation, "test": test}


def _without(examples: list[Example], taken: set[Example]) -> list[Example]:
    return [example for example in examples if example not in taken]
