"""What scoring and the report ask of text studies."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache, partial
from typing import ClassVar

from cl_core.metrics.bleu import signature
from cl_core.metrics.identity import is_users_metric
from cl_core.metrics.labels import Naming
from cl_core.metrics.text import READS_INPUTS
from cl_core.plan.model import Run, StudyPlan
from cl_core.report.family import Confusions, Reporter, TaskScore
from cl_core.report.scores.results import Results, Row
from cl_core.store.records import Record
from cl_core.store.steps import PREDICTIONS, WEIGHTS, Measurement, Ref
from cl_core.store.store import Store
from cl_core.text.data.labels import LABEL_METRICS
from cl_core.text.kinds import TrainTask
from cl_core.text.reporting.examples import copied_samples, labels_in, training_data
from cl_core.text.reporting.samples import DISTINCT, diversity_rows, last_samples
from cl_core.text.reporting.scores import can_be_scored, kept_score, rows_by_task, score_text


class TextReporter(Reporter):
    label_metrics = ("accuracy", *LABEL_METRICS, "set_match", "joint_goal_accuracy")
    views: ClassVar = {x: f"cl_core.text.reporting.samples.{x}_table" for x in ("diversity", "samples")}

    def __init__(self, store: Store, study: StudyPlan) -> None:
        super().__init__(store, study)
        self._labels_in, self._scores = cache(partial(labels_in, store)), cache(self._score)
        self._rows = lru_cache(maxsize=1)(lambda step: rows_by_task(store.file(step, PREDICTIONS)))

    def score(self, evaluation: str, task: str, run: Run) -> TaskScore:
        return self._scores(evaluation, task, run.tasks[task])

    def _score(self, step: str, task: str, metric: str) -> TaskScore:
        rows, runs_code = self._rows(step).get(task, []), self.study.runs_packed_code
        lacks_inputs = metric in READS_INPUTS and not all("input" in row for row in rows)
        if can_be_scored(rows) and not lacks_inputs and not (runs_code is False and is_users_metric(metric)):
            return score_text(metric, rows)
        return kept_score(self.store.record(step), task, metric, checks_code=runs_code is None)

    def confusions(self, evaluation: str, task: str, run: Run) -> Confusions:
        rows, labels = self._rows(evaluation), self.labels(run)
        if task not in labels or not can_be_scored(rows.get(task, ())):
            return {}
        # Other answers are not shown, since they can repeat training texts.
        identity = Naming.of({}, run.metrics).identity
        scored = (row["references"][0] for own in labels for row in rows.get(own, ()) if row["references"])
        names = {identity(x, task): x for x in reversed(list(scored))}
        found: Confusions = defaultdict(Counter)
        for row in rows[task]:
            label, given = (names.get(identity(x, task)) for x in (row["references"][0], row["prediction"]))
            is_right = identity(row["prediction"], task) in (identity(x, task) for x in row["references"])
            found[str(label)][label if is_right else given] += 1
        return dict(sorted(found.items()))

    def left_out_bytes(self, model: str) -> int:
        record = self.store.record(model)
        if (
            "left_out_bytes" in (facts := record["facts"])
            or not self.store.step(Ref[TrainTask](model)).leaves_backbone_out
        ):
            return int(facts.get("left_out_bytes", 0))
        # An earlier release's step tells only how many parameters it has in all.
        return max(0, 4 * facts.get("parameters", 0) - record["bytes"][WEIGHTS])

    def old_data_bytes(self, run: Run, records: dict[str, Record]) -> int:
        if not run.final_model or self.study.methods[run.method].carries_all_it_reads:
            return 0
        data = self.store.step(Ref[TrainTask](run.final_model)).parents.data
        return sum(sum(records[step]["bytes"].values()) for step in data.values())

    def diagnostics(self, step: str) -> Iterable[Measurement]:
        return (
            ("samples_copied_share", x / count, task) for task, (x, count) in copied_samples(self.store, step).items()
        )

    def labels(self, run: Run) -> dict[str, list[str]]:
        tasks = (task for task, metric in run.tasks.items() if metric in LABEL_METRICS or task in run.answers)
        data = training_data(self.store, run.final_model)
        found = {x: self._labels_in(data[x], run.answers.get(x)) for x in tasks if x in data}
        known = run.history.get("labels", {}) | {task: labels for task, labels in found.items() if labels}
        return {task: labels for task, labels in known.items() if run.answers.get(task) != "text"}

    def signatures(self, run: Run) -> dict[str, str]:
        tasks = [task for task, metric in run.tasks.items() if metric == "bleu"]
        rows = self._rows(run.evaluations[-1][1]) if tasks else {}
        references = {task: [row["references"] for row in rows.get(task, ()) if row["references"]] for task in tasks}
        return {task: signature(own) for task, own in references.items() if own}

    def samples(self, run: Run) -> list[Row]:
        return last_samples(self.store, run)

    @staticmethod
    def own_rows(results: Results, measures: set[str]) -> list[Row] | None:
        return diversity_rows(results) if measures & DISTINCT.keys() else None

    @staticmethod
    def about_the_methods(study: StudyPlan, shows_scores: bool) -> Iterator[str]:
        methods = study.methods.values()
        if study.paper_recipe and any(x.settings.get("latent_scale") == "auto" for x in methods):
            yield (
                "Unlike their authors' versions, the VAE methods scale the latent vector to the backbone's embeddings."
            )
        blind = dict.fromkeys(study.shown(x.base) for x in methods if x.settings.get("label_choice") == "all")
        if shows_scores and any("{task}" in x.settings["prompt"] for x in methods):
            yield f"The prompt names the task, which gives every{' other' * bool(blind)} method the task's identity."
        if shows_scores and blind:
            yield f"{', '.join(blind)} is not told the task, and uses its own pretrained sentence encoder."
