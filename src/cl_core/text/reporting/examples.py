"""What reports work out from a text run's training examples: its labels, and the pseudo-samples that repeat one."""

from cl_core.files import read_jsonl
from cl_core.store.records import kept_files
from cl_core.store.steps import SAMPLES
from cl_core.store.store import Store
from cl_core.text.data.examples import read_examples
from cl_core.text.data.labels import labels_of
from cl_core.text.kinds import TrainParents, TrainTask

LABELS = "labels"


def training_data(store: Store, model: str | None) -> dict[str, str]:
    """By task. One that was learned in another store has none."""
    found: dict[str, str] = {}
    while model and store.is_finished(model):
        parents = TrainParents.gathered(store.record(model)["parents"])
        found, model = parents["data"] | found, parents.get("model")
    return {task: data for task, data in found.items() if store.is_finished(data)}


def training_inputs(store: Store, model: str | None, task: str) -> list[str]:
    """Empty if they are not at hand."""
    return _inputs_in(store, training_data(store, model).get(task))


def _inputs_in(store: Store, data: str | None) -> list[str]:
    return [example.input for example in read_examples(store.folder(data))] if data and store.is_whole(data) else []


def labels_in(store: Store, data: str, declared: str | None = None) -> list[str]:
    """`declared` is the task's `answers`."""
    return store.derived(
        data,
        LABELS,
        lambda: labels_of(read_examples(store.folder(data)), declared=declared) if store.is_whole(data) else [],
    )


def copied_samples(store: Store, step: str) -> dict[str, tuple[int, int]]:
    """For each task whose training inputs are at hand, its kept samples that equal one, and all its kept samples."""
    has_samples = SAMPLES in store.record(step)["bytes"]
    return store.derived(step, "copies", lambda: _count_copies(store, step)) if has_samples else {}


def _count_copies(store: Store, step: str) -> dict[str, tuple[int, int]]:
    if SAMPLES not in kept_files(record := store.record(step)):
        return {}
    model = step if record["kind"] == TrainTask.kind else record["parents"]["model"]
    kept, counts = [row for row in read_jsonl(store.file(step, SAMPLES)) if row["status"] == "kept"], {}
    data = training_data(store, model)
    for task in dict.fromkeys(row["task"] for row in kept):
        if real := set(_inputs_in(store, data.get(task))):
            own = [row["input"] for row in kept if row["task"] == task]
            counts[task] = sum(text in real for text in own), len(own)
    return counts
