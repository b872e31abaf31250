"""Checks a whole store."""

from collections.abc import Iterator

from cl_core.store.records import RECORD, Lost
from cl_core.store.steps import Ref, known_kinds
from cl_core.store.store import Store


def faults(store: Store) -> Iterator[Lost]:
    """Every damaged record or file, and every missing one that was not pruned."""
    for step in store.folders():
        try:
            record = store.record(step)
            if kind := known_kinds().get(record["kind"]):
                store.step(Ref(step))
        except Lost as lost:
            yield lost
            continue
        for name in record["bytes"]:
            try:
                store.file(step, name)
            except Lost as lost:
                if lost.file.exists() or name not in (kind and kind.prunable, *record.get("forgotten", ())):
                    yield lost
        for parent in () if record.get("saved") else record["parents"].values():
            parents_kind = known_kinds().get(parent.partition("/")[0])
            if parents_kind and parents_kind.is_reported and not store.own_files(parent):
                yield Lost(store.folder(parent) / RECORD, "is missing, and other steps depend on it")
