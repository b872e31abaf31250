"""Scores one run from its stored predictions, and gathers what its steps measured."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial

import numpy as np
from safetensors.numpy import load_file

from cl_core.errors import UserError
from cl_core.metrics import matrix as metrics
from cl_core.metrics.bleu import signature
from cl_core.metrics.identity import is_users_metric
from cl_core.plan.model import Run, StudyPlan, errors_name
from cl_core.report.scores.results import Row
from cl_core.store.records import Record, failed_replay
from cl_core.store.steps import KINDS, PREDICTIONS, PROTOTYPES, WEIGHTS
from cl_core.store.store import Store
from cl_core.text.data.labels import LABEL_METRICS
from cl_core.text.reporting.examples import copied_samples, labels_in, training_data
from cl_core.text.reporting.scores import TaskScore, can_be_scored, kept_score, rows_by_task, score_text
from cl_core.vision.kinds import TrainEncoder
from cl_core.vision.reporting.tallies import accuracy, tallies
from cl_core.vision.reporting.within import anytime_average, scores_within

LABELLED = ("accuracy", *LABEL_METRICS, "set_match", "joint_goal_accuracy")
CHECKS = ("replays_checked", "replays_rejected")


def _near_chance(first: TaskScore, has_epochs: bool) -> list[str]:
    cure = "Train it longer." if has_epochs else "Check its labels, or choose another encoder."
    if first.score is None or first.chance is None:
        return []
    if first.chance < 100 and first.score <= first.chance + 0.1 * (100 - first.chance) and first.metric in LABELLED:
        return [f"the first task scores {first.score:.1f}, near chance ({first.chance:.1f}). {cure}"]
    return [f"the first task scores {first.score:.1f}, near chance (0). {cure}"] * (first.score < 1)


@dataclass
class ScoredRun:
    scores: list[Row]
    within: list[Row]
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
        self._labels_in = cache(partial(labels_in, store))
        self._task_score = cache(self._score_task)
        self._tallies = lru_cache(maxsize=64)(lambda step, name: tallies(store.file(step, name)))
        self._rows = lru_cache(maxsize=1)(lambda step: rows_by_task(store.file(step, PREDICTIONS)))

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
            warnings += _near_chance(next(iter(table.values()))[0], "epochs" in method.settings)
        values = self._metrics(run, table) | self._costs(run, records)
        values |= {"unscored_tasks": "; ".join(run.unscored)}
        failures = list(filter(None, map(failed_replay, records.values())))
        warnings = [*(f"replay failed: {failure}" for failure in failures), *warnings]
        values |= _sizes(records) | self._task_aware(run)
        values["replay_failed"] = int(bool(failures)) or run.history.get("replay_failed", 0)
        within, anytime = self._within(run, table)
        values |= anytime
        self._check_one_pass(run, records)
        return ScoredRun(rows, within, values, list(self._diagnostics(run, records)), warnings, records)

    def validation_metrics(self, run: Run) -> Row:
        run = replace(run, single_task={}, history={}, evaluations=run.selection)
        table = self._table(run, run.selection)
        return self._metrics(run, table) | self._task_aware(run) | self._within(run, table)[1]

    def _task_aware(self, run: Run) -> Row:
        if not self.study.task_aware:
            return {}
        found = self._tallies(run.evaluations[-1][1], PREDICTIONS)[0]
        scores = [accuracy(found, classes, "within_task") for classes in run.tasks.values()]
        return {"a_last_task_aware": metrics.final_average({0: scores})}

    def _within(self, run: Run, table: dict[int, list[TaskScore]]) -> tuple[list[Row], Row]:
        if not (stops := self.study.stops):
            return [], {}
        rows, ends = (
            list(scores_within(self.store, run, stops)),
            {n: [x.score for x in own] for n, own in table.items()},
        )
        return rows, {"a_any": anytime_average(ends, rows, len(run.tasks) * (stops + 1))}

    def _check_one_pass(self, run: Run, records: dict[str, Record]) -> None:
        """Planning cannot know how often a plug-in calls `fit`."""
        own = (x for step, x in records.items() if x["kind"] == TrainEncoder.kind and step not in run.saved)
        if self.study.online and any(sum(map(len, x["facts"].get("curves", {}).values())) > 1 for x in own):
            raise UserError(f"{run.method} passes over a task more than once, which `online` rules out. Take it out.")

    def _table(self, run: Run, evaluations: list[tuple[int, str]]) -> dict[int, list[TaskScore]]:
        return {
            number: [self.task_score(step, x, run) for x in list(run.tasks)[:number]] for number, step in evaluations
        }

    def task_score(self, step: str, task: str, run: Run) -> TaskScore:
        detail = run.tasks[task]
        return self._task_score(step, task, detail if isinstance(detail, str) else frozenset(detail))

    def _score_task(self, step: str, task: str, detail: str | frozenset[str]) -> TaskScore:
        """`detail` is a text task's metric, or a vision task's classes."""
        if not isinstance(detail, str):
            found = self._tallies(step, PREDICTIONS)[0]
            counts = [found[name]["count"] for name in detail if name in found]
            chance = 100 * max(counts) / sum(counts) if counts else None
            return TaskScore("accuracy", sum(counts), accuracy(found, detail), chance)
        rows, runs_code = self._rows(step).get(task, []), self.study.runs_packed_code
        if can_be_scored(rows) and not (runs_code is False and is_users_metric(detail)):
            return score_text(detail, rows)
        return kept_score(self.record(step), task, detail, checks_code=runs_code is None)

    def single_task_scores(self, run: Run) -> dict[str, float | None]:
        own = {task: self.task_score(step, task, run).score for task, step in run.single_task.items()}
        return (run.history.get("single_task", {}) if own else {}) | own

    def _metrics(self, run: Run, table: dict[int, list[TaskScore]]) -> Row:
        matrix = {number: [x.score for x in scores] for number, scores in table.items()}
        by_item = metrics.final_average(matrix, [x.n_items for x in table[max(table)]])
        if self.study.family == "vision":
            return {
                "a_last": metrics.final_average(matrix),
                "a_inc": metrics.incremental_average(matrix),
                "forgetting": metrics.forgetting(matrix),
                "a_last_by_item": by_item,
            }
        alone = list(map(self.single_task_scores(run).get, run.tasks))
        return {
            "ap": metrics.final_average(matrix),
            "fwt": metrics.forward_transfer(matrix, alone),
            "bwt": metrics.backward_transfer(matrix),
            "forgetting": metrics.forgetting(matrix),
            "ap_by_item": by_item,
        }

    def signatures(self, run: Run) -> dict[str, str]:
        """sacrebleu's, for each task that BLEU scored."""
        tasks = [task for task, metric in run.tasks.items() if metric == "bleu"]
        rows = self._rows(run.evaluations[-1][1]) if tasks else {}
        references = {task: [row["references"] for row in rows.get(task, ()) if row["references"]] for task in tasks}
        return {task: signature(own) for task, own in references.items() if own}

    def labels(self, run: Run) -> dict[str, list[str]]:
        """Of the text tasks whose answers are labels."""
        tasks = (task for task, metric in run.tasks.items() if metric in LABEL_METRICS or task in run.answers)
        data = training_data(self.store, run.final_model)
        found = {x: self._labels_in(data[x], run.answers.get(x)) for x in tasks if x in data}
        known = run.history.get("labels", {}) | {task: labels for task, labels in found.items() if labels}
        return {task: labels for task, labels in known.items() if run.answers.get(task) != "text"}

    def _costs(self, run: Run, records: dict[str, Record]) -> Row:
        """A shared step counts in full for each run. Stored bytes are what the method carries to a further task."""
        last = {record["kind"]: record for record in records.values()}
        stored = sum(record["bytes"].get(name, 0) for kind, record in last.items() for name in KINDS[kind].carries)
        if TrainEncoder.kind in last and (base := last[TrainEncoder.kind]["facts"].get("frozen_in")):
            stored += self.record(base)["bytes"][WEIGHTS]
        if run.final_model and not self.study.methods[run.method].carries_all_it_reads:
            stored += sum(
                sum(records[step]["bytes"].values()) for step in self.store.step(run.final_model).parents.data.values()
            )
        for_scoring = {
            x
            for _, step in run.evaluations
            for role, x in records[step]["parents"].items()
            if role.startswith("features")
        }
        work = {
            step: record
            for step, record in records.items()
            if KINDS[record["kind"]].is_learning and step not in run.saved and step not in for_scoring
        }
        modes = {
            x["facts"].get("step_mode", "eager") for x in work.values() if {"curves", "step_mode"} & x["facts"].keys()
        }
        ends: dict[str, float] = {}
        for step, record in work.items():
            ends[step] = record["seconds"] + max((ends.get(x, 0.0) for x in record["parents"].values()), default=0.0)
        return {
            "stored_bytes": stored,
            "train_seconds": round(run.history.get("train_seconds", 0) + sum(x["seconds"] for x in work.values()), 2),
            "critical_path_seconds": round(run.history.get("critical_path_seconds", 0) + max(ends.values()), 2),
            "devices": "; ".join(sorted({record["device"] for record in work.values()})),
            "shared_card": any(record["shared_card"] for record in work.values()),
            "step_mode": "recorded" if modes == {"recorded"} else "eager",
        } | {name: sum(x["facts"].get(name, 0) for x in records.values()) for name in CHECKS}

    def lineage(self, run: Run) -> dict[str, Record]:
        return self.store.lineage(
            [*(step for _, step in run.evaluations), *filter(None, [run.final_prototypes])], run.saved
        )

    def _count_tasks(self, step: str) -> int:
        """The task that a step belongs to, from 1. Data belongs to none."""
        kind = KINDS[step.partition("/")[0]]
        if not kind.is_reported or not self.store.is_finished(step):
            return 0
        record = self.record(step)
        before = (self.tasks_learned(parent) for parent in record["parents"].values())
        return kind.tasks_learned(record["facts"]) or max(before, default=0) + kind.precedes_task

    def _diagnostics(self, run: Run, records: dict[str, Record]) -> Iterator[Row]:
        def row(step: int, name: str, value: float, task: str | None = None) -> Row:
            return {"step": step, "task": task or list(run.tasks)[step - 1], "name": name, "value": value}

        for step, record in ((step, record) for step, record in records.items() if step not in run.saved):
            yield from (row(self.tasks_learned(step), *x) for x in KINDS[record["kind"]].measurements(record["facts"]))
            for task, (copied, count) in copied_samples(self.store, step).items():
                yield row(self.tasks_learned(step), "samples_copied_share", copied / count, task)
        sizes = [1 if isinstance(detail, str) else len(detail) for detail in run.tasks.values()]
        for number, steps in run.prototype_checks:
            distances = np.array(self.store.derived(steps[0], errors_name(steps), partial(self._distances, steps)))
            scopes = {"first": 1, "first_task": sizes[0], "old": sum(sizes[: number - 1])}
            for scope, count in scopes.items() if len(run.evaluations) > 1 else ():
                yield row(number, f"prototype_error_{scope}", float(distances[: count or None].mean()))

    def _distances(self, steps: list[str]) -> list[float]:
        stored, *true = (load_file(self.store.file(step, PROTOTYPES))["means"] for step in steps)
        return list(map(float, np.linalg.norm(stored - np.concatenate(true), axis=1)))


def _sizes(records: dict[str, Record]) -> Row:
    """Empty where a step is older than these measurements."""
    work = [x for x in records.values() if KINDS[x["kind"]].is_learning]
    peaks = [x["peak_bytes"] for x in work if "peak_bytes" in x]
    models = [x for x in work if KINDS[x["kind"]].tasks_learned(x["facts"])]
    return {
        "peak_memory_bytes": max(peaks) if len(peaks) == len(work) else None,
        "parameters": models[-1]["facts"].get("parameters"),
        "buffered_images": sum(models[-1]["facts"].get("buffered", {}).values()),
    }


def _earlier_table(run: Run) -> dict[int, list[TaskScore]]:
    """The scores from before a saved state."""
    found = {
        (x["step"], x["task"]): TaskScore(x["metric"], x["n_items"], x["score"]) for x in run.history.get("scores", ())
    }
    tasks = list(run.history.get("tasks", ()))
    return {n: [found.get((n, task), TaskScore("", 0, None)) for task in tasks[:n]] for n in range(1, len(tasks) + 1)}
