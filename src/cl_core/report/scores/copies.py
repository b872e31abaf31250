"""Counts the pseudo-samples that repeat a training input word for word."""

from cl_core.files import read_jsonl
from cl_core.store.steps import SAMPLES, Ref
from cl_core.store.store import Store
from cl_core.text.data.examples import read_examples
from cl_core.text.steps.kinds import TrainTask


def training_inputs(store: Store, model: Ref[TrainTask] | None, task: str) -> list[str] | None:
    """None if they were forgotten, or were learned in another store."""
    while model and store.is_finished(model):
        parents = store.step(model).parents
        if data := parents.data.get(task):
            return [example.input for example in read_examples(store.folder(data))] if store.is_whole(data) else None
        model = parents.model
    return None


def copied_samples(store: Store, step: str) -> dict[str, tuple[int, int]]:
    """For each task whose training inputs are at hand, its kept samples that equal one, and all its kept samples."""
    record = store.record(step)
    if SAMPLES not in record["bytes"] or SAMPLES in record.get("forgotten", ()):
        return {}
    model: Ref[TrainTask] = Ref(step if record["kind"] == TrainTask.kind else record["parents"]["model"])
    kept, counts = [row for row in read_jsonl(store.file(step, SAMPLES)) if row["status"] == "kept"], {}
    for task in dict.fromkeys(row["task"] for row in kept):
        if real := set(training_inputs(store, model, task) or ()):
            own = [row["input"] for row in kept if row["task"] == task]
            counts[task] = sum(text in real for text in own), len(own)
    return counts
