"""Writes a study's steps into a pack: their records, and the predictions that repeat no training data."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from cl_core.files import file_digest, read_jsonl, write_json, write_jsonl
from cl_core.metrics.identity import is_users_metric
from cl_core.plan.model import StudyPlan
from cl_core.report.scores.results import Row
from cl_core.store.records import RECORD, checksums, kept_files
from cl_core.store.scratch import ScratchStore
from cl_core.store.steps import PREDICTIONS
from cl_core.store.store import Store
from cl_core.text.privacy.corpus import Corpus
from cl_core.text.privacy.predictions import without_quotes
from cl_core.text.privacy.records import RecordFilter
from cl_core.text.reporting.scores import PACKED_SCORES, can_be_scored, rows_by_task, scores_to_keep
from cl_core.use.sharing import contents
from cl_core.use.sharing.redaction import Redaction

T = TypeVar("T")


class NotingStore(ScratchStore):
    """Notes what a report works out from files that will stay behind."""

    def __init__(self, real: Store) -> None:
        super().__init__(real.root, real)
        self.noted: dict[str, dict[str, Any]] = {}

    def derived(self, step_id: str, name: str, work_out: Callable[[], T]) -> T:
        value = self.noted.setdefault(step_id, {})[name] = super().derived(step_id, name, work_out)
        return value


class PackedSteps:
    def __init__(self, store: NotingStore, study: StudyPlan, corpus: Corpus, redaction: Redaction) -> None:
        self.store, self.corpus, self.redaction = store, corpus, redaction
        private, is_complete = users_training_data(corpus), not corpus.gone_tasks
        self.filter = RecordFilter(corpus, private, is_complete)
        self._quotes = corpus.quotes(private, is_complete=is_complete)
        self._trained_on = corpus.inputs(private)
        self.withheld = 0
        """How many predictions were left out."""
        self._metrics: dict[str, dict[str, str]] = {}
        for run in study.runs if study.family == "text" else ():
            for step in (*dict(run.evaluations).values(), *dict(run.selection).values(), *run.single_task.values()):
                self._metrics.setdefault(step, {}).update(run.tasks)

    def write(self, root: Path) -> None:
        for step in self.corpus.records:
            self._write(step, root / step)

    def _write(self, step: str, folder: Path) -> None:
        record, noted = self.corpus.records[step], self.store.noted.get(step, {})
        derived = {name: x for name, x in noted.items() if name.split()[0] in contents.DERIVED}
        files = sorted(kept_files(record).intersection(contents.STEP_FILES))
        for name in files:
            if name == PREDICTIONS and step in self._metrics:
                rows, derived[PACKED_SCORES] = self._answers(step)
            else:
                rows = read_jsonl(self.store.file(step, name))
            write_jsonl(folder / name, ({key: x for key, x in row.items() if key in contents.COLUMNS} for row in rows))
        own: dict[str, Any] = {
            "keep": record["keep"],
            "bytes": record["bytes"] | {name: (folder / name).stat().st_size for name in files},
            "sha256": checksums(record) | {name: file_digest(folder / name) for name in files},
            "packed": record.get("packed", checksums(record)),
            "forgotten": sorted(record["bytes"].keys() - files),
            "derived": derived,
        }
        own |= {name: x for name, x in record.items() if name in ("remade_differently", "kept_scores")}
        write_json(folder / RECORD, self.redaction.of_value(self.filter.shared(step) | own))

    def _answers(self, step: str) -> tuple[list[Row], dict[str, Any]]:
        """With the scores that a reviewer cannot work out from them, or only by running the pack's code."""
        scores, found = dict(self.corpus.records[step].get("derived", {}).get(PACKED_SCORES, {})), []
        for task, rows in rows_by_task(self.store.file(step, PREDICTIONS)).items():
            packed, metric = (
                without_quotes(list(map(self._unless_trained_on, rows)), self._quotes),
                self._metrics[step].get(task),
            )
            if metric and can_be_scored(rows) and (packed != rows or is_users_metric(metric)):
                scores[task] = scores_to_keep([metric], rows)
            found += packed
            self.withheld += sum(row["prediction"] is None for row in packed)
        return found, scores

    def _unless_trained_on(self, row: Row) -> Row:
        """The answers of a scored example are training data if any run has learned it."""
        is_private = row.get("input") in self._trained_on and not self._quotes.private.isdisjoint(row["references"])
        return row | {"references": [], "prediction": None} if is_private else row


def users_training_data(corpus: Corpus) -> set[str]:
    """Shipped tasks are public."""
    return {step for step in corpus.trained if corpus.records[step]["settings"].get("content")}
