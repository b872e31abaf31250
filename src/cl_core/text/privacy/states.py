"""Keeps a text run's examples out of its saved state."""

from collections.abc import Iterator
from functools import partial

from cl_core.files import read_json, write_json
from cl_core.store.saved import History
from cl_core.store.steps import MEMORY
from cl_core.store.store import Store
from cl_core.text.privacy.corpus import Corpus
from cl_core.text.privacy.label_rows import LabelRows
from cl_core.text.privacy.memories import Scrubber

KEEP = "To keep them, pass --allow-old-data."


def without_lone_answers(history: History, corpus: Corpus, model: str) -> tuple[History, int]:
    """Its labels, and how many went."""
    lone = {label for own in history.labels.values() for label in own if corpus.is_lone(label)}
    if corpus.label_rows(model):
        lone |= LabelRows(corpus, model, history.tasks).lone
    labels = {task: [x for x in own if x not in lone] for task, own in history.labels.items()}
    return history.model_copy(update={"labels": labels}), len(lone)


def scrub_model(corpus: Corpus, model: str, saved: Store) -> Iterator[str]:
    """Changes the copy in `saved`, and yields what the user should know."""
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
