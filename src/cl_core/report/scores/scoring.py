"""Scores one run from its stored predictions, and gathers what its steps measured."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
from safetensors.numpy import load_file

from cl_core.config.families import families
from cl_core.config.views import OF_EVERY_MATRIX
from cl_core.metrics import matrix as metrics
from cl_core.plan.model import Run, StudyPlan, errors_name
from cl_core.report.family import Scores, TaskScore, reporter_of
from cl_core.report.scores.costs import costs, operations, sizes
from cl_core.report.scores.probes import probe_changes, probe_rows
from cl_core.report.scores.results import Row
from cl_core.store.records import Record, failed_replay
from cl_core.store.steps import PROTOTYPES, kind_of
from cl_core.store.store import Store


def _near_chance(first: TaskScore, has_labels: bool, has_epochs: bool) -> list[str]:
    cure = "Train it longer." if has_epochs else "Check its labels, or choose another encoder."
    if first.score is None or first.chance is None:
        return []
    if first.chance < 100 and first.score <= first.chance + 0.1 * (100 - first.chance) and has_labels:
        return [f"the first task scores {first.score:.1f}, near chance ({first.chance:.1f}). {cure}"]
    return [f"the first task scores {first.score:.1f}, near chance (0). {cure}"] * (first.score < 1)


@dataclass
class ScoredRun:
    scores: list[Row]
    within: list[Row]
    probes: list[Row]
    metrics: Row
    diagnostics: list[Row]
    warnings: list[str]
    records: dict[str, Record]
    """Of the steps that made the run, parents first."""


class Scorer:
    def __init__(self, store: Store, study: StudyPlan) -> None:
        self.store, self.study = store, study
        self.record = cache(store.record)
        self.tasks_learned = cache(self._count_tasks)
        self.reporter = reporter_of(study)(store, study)

    def score_run(self, run: Run) -> ScoredRun:
        names = list(run.tasks)
        table = _earlier_table(run) | self._table(run, run.evaluations)
        rows = [
            {
                "step": number,
                "task": task,
                "split": self.study.split,
                "metric": x.metric,
                "n_items": x.n_items,
                "score": x.score,
            }
            for number, scores in table.items()
            for task, x in zip(names, scores, strict=False)
        ]
        records = self.lineage(run)
        warnings = list(dict.fromkeys(warning for record in records.values() for warning in record["warnings"]))
        if (method := self.study.methods[run.method]).learns:
            first = next(iter(table.values()))[0]
            warnings += _near_chance(first, first.metric in self.reporter.label_metrics, "epochs" in method.settings)
        shown, others = self._measures(run, table)
        values = shown | costs(self.reporter, run, records)
        values |= {"unscored_tasks": "; ".join(run.unscored)}
        failures = list(filter(None, map(failed_replay, records.values())))
        warnings = [*(f"replay failed: {failure}" for failure in failures), *warnings]
        extra, within = self.reporter.extra_measures(run, table)
        values |= sizes(records)
        values["replay_failed"] = int(bool(failures)) or run.history.get("replay_failed", 0)
        probes = probe_rows(self.store, run)
        values |= extra | others | probe_changes(self.study, run, probes) | operations(run, records)
        warnings += dict.fromkeys(x for *_, step in run.probes for x in self.record(step)["warnings"])
        self.reporter.check(run, records)
        return ScoredRun(rows, within, probes, values, list(self._diagnostics(run, records)), warnings, records)

    def validation_metrics(self, run: Run) -> Row:
        run = replace(run, single_task={}, history={}, evaluations=run.selection)
        table = self._table(run, run.selection)
        shown, others = self._measures(run, table)
        return shown | others | self.reporter.extra_measures(run, table)[0]

    def _table(self, run: Run, evaluations: list[tuple[int, str]]) -> Scores:
        return {
            number: [self.reporter.score(step, x, run) for x in list(run.tasks)[:number]]
            for number, step in evaluations
        }

    def single_task_scores(self, run: Run) -> dict[str, float | None]:
        own = {task: self.reporter.score(step, task, run).score for task, step in run.single_task.items()}
        return (run.history.get("single_task", {}) if own else {}) | own

    def _measures(self, run: Run, table: Scores) -> tuple[Row, Row]:
        """The family's usual ones, and the others that the matrix defines."""
        matrix = {number: [x.score for x in scores] for number, scores in table.items()}
        final, *_ = usual = families()[self.study.family].measures
        found = {
            final: metrics.final_average(matrix),
            "a_inc": metrics.incremental_average(matrix),
            "fwt": metrics.forward_transfer(matrix, list(map(self.single_task_scores(run).get, run.tasks))),
            "bwt": metrics.backward_transfer(matrix),
            "forgetting": metrics.forgetting(matrix),
        }
        by_item = {f"{final}_by_item": metrics.final_average(matrix, [x.n_items for x in table[max(table)]])}
        return {x: found[x] for x in usual} | by_item, {x: found[x] for x in OF_EVERY_MATRIX if x not in usual}

    def lineage(self, run: Run) -> dict[str, Record]:
        return self.store.lineage(
            [*(step for _, step in run.evaluations), *filter(None, [run.final_prototypes])], run.saved
        )

    def _count_tasks(self, step: str) -> int:
        """The task that a step belongs to, from 1. Data belongs to none."""
        kind = kind_of(step)
        if not kind.is_reported or not self.store.is_finished(step):
            return 0
        record = self.record(step)
        before = (self.tasks_learned(parent) for parent in record["parents"].values())
        return kind.tasks_learned(record["facts"]) or max(before, default=0) + kind.precedes_task

    def _diagnostics(self, run: Run, records: dict[str, Record]) -> Iterator[Row]:
        def row(step: int, name: str, value: float, task: str | None = None) -> Row:
            return {"step": step, "task": task or list(run.tasks)[step - 1], "name": name, "value": value}

        for step, record in ((step, record) for step, record in records.items() if step not in run.saved):
            yield from (
                row(self.tasks_learned(step), *x) for x in kind_of(record["kind"]).measurements(record["facts"])
            )
            yield from (row(self.tasks_learned(step), *x) for x in self.reporter.diagnostics(step))
        counts = [1 if task in run.metrics else len(classes) for task, classes in run.tasks.items()]
        for number, steps in run.prototype_checks:
            distances = np.array(self.store.derived(steps[0], errors_name(steps), partial(self._distances, steps)))
            scopes = {"first": 1, "first_task": counts[0], "old": sum(counts[: number - 1])}
            for scope, count in scopes.items() if len(run.evaluations) > 1 else ():
                yield row(number, f"prototype_error_{scope}", float(distances[: count or None].mean()))

    def _distances(self, steps: list[str]) -> list[float]:
        stored, *true = (load_file(self.store.file(step, PROTOTYPES))["means"] for step in steps)
        return list(map(float, np.linalg.norm(stored - np.concatenate(true), axis=1)))


def _earlier_table(run: Run) -> Scores:
    """The scores from before a saved state."""
    found = {
        (x["step"], x["task"]): TaskScore(x["metric"], x["n_items"], x["score"]) for x in run.history.get("scores", ())
    }
    tasks = list(run.history.get("tasks", ()))
    return {n: [found.get((n, task), TaskScore("", 0, None)) for task in tasks[:n]] for n in range(1, len(tasks) + 1)}
