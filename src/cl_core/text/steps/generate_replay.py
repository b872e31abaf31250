"""Generates pseudo-samples of old tasks. All of them are stored, the rejected ones with the reason."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from torch import Tensor

from cl_core.config.text import Replay
from cl_core.files import read_jsonl, write_jsonl
from cl_core.jobs.job import Job
from cl_core.metrics.text import NO_SLOTS
from cl_core.store.steps import PROTOTYPES, SAMPLES, Ref
from cl_core.store.store import Store
from cl_core.store.tensors import load_tensors
from cl_core.text.batching.variety import spread_over_answers
from cl_core.text.data.examples import training_pairs
from cl_core.text.kinds import GenerateReplay, ReplayFacts, TrainFacts, TrainTask
from cl_core.text.method import Draft, TextMethod
from cl_core.text.model.sequences import Encoded
from cl_core.text.steps.loading import frozen_method
from cl_core.train.seeding import seed_stream


def generate_replay(job: Job[GenerateReplay, ReplayFacts]) -> None:
    parents, folder = job.step.parents, job.store.folder
    method = frozen_method(job, parents.model)
    prototypes = load_tensors(folder(parents.prototypes) / PROTOTYPES, job.device) if parents.prototypes else {}
    write_samples(job, method, list(method.tasks), len(training_pairs(folder(parents.data))), prototypes)


def write_samples(
    job: Job[GenerateReplay, ReplayFacts] | Job[TrainTask, TrainFacts],
    method: TextMethod,
    tasks: Sequence[str],
    new_examples: int,
    prototypes: Mapping[str, Tensor],
) -> None:
    settings = job.step.replay
    assert settings, "the method's config entry needs `replay` in `uses`"
    quotas = even_split(round(settings.replay_ratio * new_examples), len(tasks))
    rows: list[dict[str, str]] = []
    job.facts["replay"] = {}
    for number, (task, quota) in enumerate(zip(tasks, quotas, strict=True)):
        counts = Counter(requested=quota, kept=0, malformed=0, duplicate=0)
        seen: set[str] = set()
        wanted, first = quota * settings.replay_candidates, len(rows)
        for attempt in range(1 + settings.replay_refills):
            if counts["kept"] == wanted:
                break
            seed_stream(job.step.seed, task, "sampling", len(method.tasks), attempt)
            for draft in method.draw(task, wanted - counts["kept"], settings, prototypes):
                status = _judge(draft, seen, settings)
                counts[status] += 1
                content = {"input": draft.pair[0], "target": draft.pair[1]} if draft.pair else {"text": draft.text}
                rows.append({"task": draft.task, "status": status} | content)
            job.progress("old task", number + 1, len(tasks))
        usable = [row for row in rows[first:] if row["status"] == "kept"]
        chosen = set(spread_over_answers([row["target"] for row in usable], quota))
        for row in (row for index, row in enumerate(usable) if index not in chosen):
            row["status"] = "spare"
            counts["spare"] += 1
        job.facts["replay"][task] = dict(counts)
    # Under one generation token for all tasks, a sample need not be of the task whose quota it fills.
    kept = Counter(row["task"] for row in rows if row["status"] == "kept")
    for task, found in job.facts["replay"].items():
        found["kept"] = kept[task]
        if 2 * found["kept"] < found["requested"]:
            job.warn(f"too few pseudo-samples are usable: {task} gets {found['kept']} of {found['requested']}.")
    write_jsonl(job.out / SAMPLES, rows)


def even_split(total: int, parts: int) -> list[int]:
    """The oldest tasks get the remainder."""
    return [total // parts + (index < total % parts) for index in range(parts)]


def _judge(draft: Draft, seen: set[str], settings: Replay) -> str:
    if draft.pair is None or len(draft.pair[0].split()) < settings.min_input_words:
        return "malformed"
    if settings.drop_slotless and NO_SLOTS in draft.pair[1]:
        return "slotless"
    if settings.drop_duplicates and draft.pair[0] in seen:
        return "duplicate"
    seen.add(draft.pair[0])
    return "kept"


def stored_samples(store: Store, replay: Ref[GenerateReplay], method: TextMethod) -> list[Encoded]:
    return kept_samples(store.file(replay, SAMPLES).parent, method)


def kept_samples(folder: Path, method: TextMethod) -> list[Encoded]:
    kept = [row for row in read_jsonl(folder / SAMPLES) if row["status"] == "kept"]
    pairs = {task: [(row["input"], row["target"]) for row in kept if row["task"] == task] for task in method.tasks}
    return [item for task in pairs for item in method.lm.template.encode(task, pairs[task], replayed=True)]
