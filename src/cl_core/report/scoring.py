"""Scores one run from its stored predictions, and gathers what its steps measured."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from statistics import fmean

import numpy as np
from safetensors.numpy import load_file

from cl_core.errors import UserError
from cl_core.plan.model import Run, StudyPlan
from cl_core.report import metrics
from cl_core.report.results import Row
from cl_core.report.text_metrics import score
from cl_core.runtime.files import read_jsonl
from cl_core.runtime.store import PREDICTIONS, PROTOTYPES, WEIGHTS, Store

LABELLED = ("accuracy", "exact_match", "joint_goal_accuracy")
MODEL_FILES = (WEIGHTS, PROTOTYPES, "memory.json")
ANALYSIS_KINDS = ("evaluate_text", "evaluate_vision", "prepare_text", "prepare_images")


@dataclass(frozen=True)
class TaskScore:
    metric: str
    n_items: int
    score: float
    chance: float


@dataclass
class ScoredRun:
    scores: list[Row]
    metrics: Row
    diagnostics: list[Row]
    warnings: list[str]
    records: dict[str, Row]
    """Of the steps that made the run, parents first."""


class Scorer:
    def __init__(self, store: Store, study: StudyPlan) -> None:
        self.store, self.study = store, study
        self.record = cache(store.record)
        self._task_score = cache(self._score_task)

    def score_run(self, run: Run) -> ScoredRun:
        names = list(run.tasks)
        table = self._table(run, run.evaluations)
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
        first = next(iter(table.values()))[0]
        if first.chance < 100 and first.score <= first.chance + 0.1 * (100 - first.chance) and first.metric in LABELLED:
            warnings.append(
                f"the first task scores {first.score:.1f}, near chance ({first.chance:.1f}). Train it longer."
            )
        elif first.score < 1:
            warnings.append(f"the first task scores {first.score:.1f}, near chance (0). Train it longer.")
        values = self._metrics(run, table) | self._costs(run, records)
        return ScoredRun(rows, values, list(self._diagnostics(run, records)), warnings, records)

    def validation_metrics(self, run: Run) -> Row:
        return self._metrics(replace(run, single_task={}), self._table(run, run.selection))

    def _table(self, run: Run, evaluations: list[tuple[int, str]]) -> dict[int, list[TaskScore]]:
        return {
            number: [self.task_score(step, x, run) for x in list(run.tasks)[:number]] for number, step in evaluations
        }

    def task_score(self, step: str, task: str, run: Run) -> TaskScore:
        detail = run.tasks[task]
        return self._task_score(step, task, detail if isinstance(detail, str) else frozenset(detail))

    def _score_task(self, step: str, task: str, detail: str | frozenset[str]) -> TaskScore:
        """`detail` is a text task's metric, or a vision task's classes."""
        rows = read_jsonl(self.store.folder(step) / PREDICTIONS)
        if isinstance(detail, str):
            rows = [row for row in rows if row["task"] == task]
            value = score(detail, [row["prediction"] for row in rows], [row["references"] for row in rows])
            labels = [row["references"][0] for row in rows]
        else:
            rows = [row for row in rows if row["label"] in detail]
            value = 100 * sum(row["label"] == row["prediction"] for row in rows) / len(rows)
            labels = [row["label"] for row in rows]
        majority = 100 * max(Counter(labels).values()) / len(rows)
        return TaskScore(detail if isinstance(detail, str) else "accuracy", len(rows), value, majority)

    def _metrics(self, run: Run, table: dict[int, list[TaskScore]]) -> Row:
        matrix = {number: [x.score for x in scores] for number, scores in table.items()}
        by_item = metrics.item_average(matrix, [x.n_items for x in table[max(table)]])
        if self.study.family == "vision":
            return {
                "a_last": metrics.final_average(matrix),
                "a_inc": metrics.incremental_average(matrix),
                "forgetting": metrics.forgetting(matrix),
                "a_last_by_item": by_item,
            }
        alone = [self.task_score(step, task, run).score for task, step in run.single_task.items()]
        return {
            "ap": metrics.final_average(matrix),
            "fwt": metrics.forward_transfer(matrix, alone),
            "bwt": metrics.backward_transfer(matrix),
            "forgetting": metrics.forgetting(matrix),
            "ap_by_item": by_item,
        }

    def _costs(self, run: Run, records: dict[str, Row]) -> Row:
        """A shared step counts in full for each run. Stored bytes are what the method carries to a further task."""
        last = {record["kind"]: record for record in records.values()}
        carried = ("train_task", "update_prototypes", "train_encoder", "reencode_prototypes", "fit_classifier")
        stored = sum(
            size
            for kind in carried
            if kind in last
            for name, size in last[kind]["bytes"].items()
            if name in MODEL_FILES
        )
        if "train_task" in last and self.study.methods[run.method].reads_old_data:
            data = [parent for role, parent in last["train_task"]["parents"].items() if role.startswith("data ")]
            for step in (step for step in data if step not in records):
                raise UserError(
                    f"{self.store.folder(step)} was deleted, and its size counts here. Redo what rests on it."
                )
            stored += sum(sum(records[step]["bytes"].values()) for step in data)
        work = {step: record for step, record in records.items() if record["kind"] not in ANALYSIS_KINDS}
        modes = {x["facts"].get("step_mode", "eager") for x in work.values() if "curves" in x["facts"]}
        ends: dict[str, float] = {}
        for step, record in work.items():
            ends[step] = record["seconds"] + max((ends.get(x, 0.0) for x in record["parents"].values()), default=0.0)
        return {
            "stored_bytes": stored,
            "train_seconds": round(sum(record["seconds"] for record in work.values()), 2),
            "critical_path_seconds": round(max(ends.values()), 2),
            "devices": "; ".join(sorted({record["device"] for record in work.values()})),
            "shared_card": any(record["shared_card"] for record in work.values()),
            "step_mode": "recorded" if modes == {"recorded"} else "eager",
        }

    def lineage(self, run: Run) -> dict[str, Row]:
        records: dict[str, Row] = {}

        def visit(step: str) -> None:
            if step not in records and self.store.is_finished(step):
                for parent in self.record(step)["parents"].values():
                    visit(parent)
                records[step] = self.record(step)

        for leaf in [*(step for _, step in run.evaluations), *filter(None, [run.final_prototypes])]:
            visit(leaf)
        return records

    def tasks_learned(self, step: str) -> int:
        """The task that a step belongs to, from 1."""
        record = self.record(step)
        if record["kind"] in ("train_task", "train_encoder"):
            return len(record["facts"].get("tasks") or record["facts"]["task_sizes"])
        before = self.tasks_learned(record["parents"].get("model") or record["parents"]["encoder"])
        return before + (record["kind"] in ("generate_replay", "train_decoder", "train_generator"))

    def _diagnostics(self, run: Run, records: dict[str, Row]) -> Iterator[Row]:
        def row(step: int, name: str, value: float, task: str | None = None) -> Row:
            return {"step": step, "task": task or list(run.tasks)[step - 1], "name": name, "value": value}

        for step, record in records.items():
            facts = record["facts"]
            for name, value in facts.get("latent", {}).items():
                yield row(self.tasks_learned(step), f"{name}_nats", value)
            for task, counts in facts.get("replay", {}).items():
                yield from (row(self.tasks_learned(step), f"samples_{name}", n, task) for name, n in counts.items())
            for name, by_task in facts.get("by_task", {}).items():
                yield from (row(self.tasks_learned(step), name, value, task) for task, value in by_task.items())
            if "intended_class_share" in facts:
                yield row(self.tasks_learned(step), "intended_class_share", facts["intended_class_share"])
            if "shift" in facts:
                yield row(self.tasks_learned(step), "prototype_shift", fmean(facts["shift"]))
        sizes = [1 if isinstance(detail, str) else len(detail) for detail in run.tasks.values()]
        for number, steps in run.prototype_checks:
            stored, *true = (load_file(self.store.folder(step) / PROTOTYPES)["means"] for step in steps)
            distances = np.linalg.norm(stored - np.concatenate(true), axis=1)
            scopes = {"first": 1, "first_task": sizes[0], "old": sum(sizes[: number - 1])}
            for scope, count in scopes.items() if len(run.evaluations) > 1 else ():
                yield row(number, f"prototype_error_{scope}", float(distances[: count or None].mean()))
