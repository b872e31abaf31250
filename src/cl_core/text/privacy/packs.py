"""Keeps a user's training texts out of a pack."""

from collections.abc import Iterable
from typing import Any

from cl_core.metrics.identity import is_users_metric
from cl_core.metrics.text import READS_INPUTS
from cl_core.plan.model import StudyPlan
from cl_core.report.scores.kept import PACKED_SCORES
from cl_core.report.scores.results import Row
from cl_core.store.steps import PREDICTIONS
from cl_core.store.store import Store
from cl_core.text.privacy.corpus import Corpus
from cl_core.text.privacy.records import TextFilter
from cl_core.text.reporting.reporter import TextReporter
from cl_core.text.reporting.scores import can_be_scored, rows_by_task, scores_to_keep


class PackFilter(TextFilter):
    def __init__(self, store: Store, study: StudyPlan) -> None:
        reporter = TextReporter(store, study)
        labels = {task: own for run in study.runs for task, own in reporter.labels(run).items()}
        answers = {task: x for run in study.runs for task, x in (run.history.get("answers", {}) | run.answers).items()}
        corpus = Corpus(store, study.records(store), labels, answers)
        # Shipped tasks are public.
        private = {step for step in corpus.trained if corpus.records[step]["settings"].get("content")}
        is_complete = not corpus.gone_tasks
        super().__init__(corpus, private, is_complete)
        self._quotes, self._secrets = corpus.quotes(private, is_complete=is_complete), corpus.secrets(private)
        self._trained_on = corpus.inputs(private)
        self._metrics: dict[str, dict[str, str]] = {}
        for run in study.runs:
            for step in (*dict(run.evaluations).values(), *dict(run.selection).values(), *run.single_task.values()):
                self._metrics.setdefault(step, {}).update(run.tasks)

    def phrases_in(self, text: str) -> Iterable[str]:
        return self._secrets.phrases_in(text)

    def predictions(self, step: str) -> tuple[list[Row], dict[str, Any]]:
        """With the scores that a reviewer cannot work out from them, or only by running the pack's code."""
        scores, found = dict(self.corpus.records[step].get("derived", {}).get(PACKED_SCORES, {})), []
        for task, rows in rows_by_task(self.store.file(step, PREDICTIONS)).items():
            packed = self._quotes.withheld_from(list(map(self._unless_trained_on, rows)))
            metric = self._metrics.get(step, {}).get(task)
            if metric and can_be_scored(rows) and (packed != rows or is_users_metric(metric) or metric in READS_INPUTS):
                scores[task] = scores_to_keep([metric], rows)
            found += packed
        return found, {PACKED_SCORES: scores}

    def _unless_trained_on(self, row: Row) -> Row:
        """The answers of a scored example are training data if any run has learned it."""
        is_private = row.get("input") in self._trained_on and not self._quotes.private.isdisjoint(row["references"])
        return row | {"references": [], "prediction": None} if is_private else row
