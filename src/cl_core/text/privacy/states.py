"""Keeps a text run's examples out of its saved state."""

from collections.abc import Iterator
from functools import partial

from cl_core.deleting import delete_scratch
from cl_core.files import read_json, write_json
from cl_core.store.saved import SavedRun
from cl_core.store.steps import MEMORY
from cl_core.store.store import Store
from cl_core.text.privacy.corpus import Corpus
from cl_core.text.privacy.label_rows import LabelRows
from cl_core.text.privacy.memories import Scrubber

KEEP = "To keep them, pass --allow-old-data."


def scrub_state(corpus: Corpus, state: SavedRun, saved: Store) -> Iterator[str]:
    """Changes `state` and the copies in `saved`, and yields what the user should know."""
    history = state.history
    lone = {label for own in history.labels.values() for label in own if corpus.is_lone(label)}
    if corpus.label_rows(state.model):
        lone |= LabelRows(corpus, state.model, history.tasks).lone
    labels = {task: [x for x in own if x not in lone] for task, own in history.labels.items()}
    state.history = history.model_copy(update={"labels": labels})
    if lone:
        yield f"{len(lone)} answers occur in only one training example each, so they were left out. {KEEP}"
    yield from _scrub_model(corpus, state.model, saved)
    for scratch in saved.root.glob(".*/"):
        delete_scratch(scratch)


def _scrub_model(corpus: Corpus, model: str, saved: Store) -> Iterator[str]:
    tasks = list(corpus.records[model]["facts"]["tasks"])
    if corpus.label_rows(model):
        rows = LabelRows(corpus, model, tasks)
        if rows.lone:
            rows.remove_lone(saved)
        if rows.one_shot:
            rows.note_one_shot(saved)
            yield rows.about_one_shot
        return
    memory = read_json(saved.file(model, MEMORY))
    if memory and (kept := Scrubber(corpus.secrets(corpus.trained), corpus.names).scrubbed(memory)) != memory:
        saved.redact(model, MEMORY, partial(write_json, value=kept), scrubbed=sorted(tasks))
        yield f"the texts in the method's memory that repeat a training example were left out. {KEEP}"
