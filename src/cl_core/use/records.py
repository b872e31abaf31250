"""What of a step may leave the machine. A family whose records can quote data filters them further."""

from collections.abc import Iterable
from typing import Any

from cl_core.files import read_jsonl
from cl_core.report.scores.results import Row
from cl_core.store.records import Record
from cl_core.store.steps import PREDICTIONS, AnyStep, Ref, kind_of
from cl_core.store.store import Store

SHARED_FIELDS = (
    *("format", "kind", "key", "version", "settings", "parents", "code", "made_as", "saved"),
    *("finished", "seconds", "device", "shared_card", "threads", "versions", "peak_bytes", "devices"),
    *("scrubbed", "cut_together", "one_shot_labels"),
)
"""They hold neither an example nor a place."""
WARNINGS_LEFT_OUT = "the warnings of a plug-in's step are left out, since they can quote data."


class RecordFilter:
    def __init__(self, store: Store) -> None:
        self.store = store

    def shared(self, step: str) -> dict[str, Any]:
        record = self.store.record(step)
        kept = {name: value for name, value in record.items() if name in SHARED_FIELDS}
        return kept | {"facts": self.facts(record), "warnings": self.warnings(step)}

    def warnings(self, step: str) -> list[str]:
        """cl-core's own quote no data."""
        said = self.store.record(step)["warnings"]
        return (
            [WARNINGS_LEFT_OUT]
            if said and any(part.code for part in self.store.step(Ref[AnyStep](step)).parts)
            else said
        )

    def facts(self, record: Record) -> dict[str, Any]:
        """Those that its kind of step declares."""
        return {name: x for name, x in record["facts"].items() if name in kind_of(record["kind"]).facts.__annotations__}

    def predictions(self, step: str) -> tuple[list[Row], dict[str, Any]]:
        """With None for a prediction that must stay behind, and with the values to keep in place of those."""
        return read_jsonl(self.store.file(step, PREDICTIONS)), {}

    def phrases_in(self, text: str) -> Iterable[str]:
        """The training texts that it holds."""
        return ()
