"""What reports work out from a text run's training examples: its labels, and the pseudo-samples that repeat one."""

from cl_core.files import read_jsonl
from cl_core.store.records import kept_files
from cl_core.store.steps import SAMPLES, Ref
from cl_core.store.store import Store
from cl_core.text.data.examples import read_examples
from cl_core.text.data.labels import labels_of
from cl_core.text.steps.kinds import TrainTask

LABELS = "labels"


def training_data(store: Store, model: Ref[TrainTask] | None, task: str) -> str | None:
    """None if the task was learned in another store."""
    while model and store.is_finished(model):
        parents = store.step(model).parents
        if data := parents.data.get(task):
            return data if store.is_finished(data) else None
        model = parents.model
    return None


def training_inputs(store: Store, model: Ref[TrainTask] | None, task: str) -> list[str]:
    """Empty if they are not at hand."""
    data = training_data(store, model, task)
    return [example.input for example in read_examples(store.folder(data))] if data and store.is_whole(data) else []


def labels_in(store: Store, data: str) -> list[str]:
    return store.derived(
        data, LABELS, lambda: labels_of(read_examples(store.folder(data))) if store.is_whole(data) else []
    )


def copied_samples(store: Store, step: str) -> dict[str, tuple[int, int]]:
    """For each task whose training inputs are at hand, its kept samples that equal one, and all its kept samples."""
    has_samples = SAMPLES in store.record(step)["bytes"]
    return store.derived(step, "copies", lambda: _count_copies(store, step)) if has_samples else {}


def _count_copies(store: Store, step: str) -> dict[str, tuple[int, int]]:
    if SAMPLES not in kept_files(record := store.record(step)):
        return {}
    model: Ref[TrainTask] = Ref(step if record["kind"] == TrainTask.kind else record["parents"]["model"])
    kept, counts = [row for row in read_jsonl(store.file(step, SAMPLES)) if row["status"] == "kept"], {}
    for task in dict.fromkeys(row["task"] for row in kept):
        if real := set(training_inputs(store, model, task)):
            own = [row["input"] for row in kept if row["task"] == task]
            counts[task] = sum(text in real for text in own), len(own)
    return counts
