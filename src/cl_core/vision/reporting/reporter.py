"""What scoring and the report ask of vision studies."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import ClassVar

from cl_core.errors import UserError
from cl_core.files import read_jsonl, write_jsonl
from cl_core.metrics.matrix import final_average
from cl_core.plan.model import Run, StudyPlan
from cl_core.report.family import Confusions, Reporter, Scores, TaskScore
from cl_core.report.scores.results import Row
from cl_core.store.records import Record
from cl_core.store.steps import PREDICTIONS, WEIGHTS
from cl_core.store.store import Store
from cl_core.vision.data.class_names import stored_name
from cl_core.vision.kinds import TrainEncoder
from cl_core.vision.reporting.tallies import accuracy, confusions_in, tallies
from cl_core.vision.reporting.within import anytime_average, scores_within

SCENARIOS = {"task": "each image's task is given, and only its classes compete", "domain": "all tasks share one head"}


class VisionReporter(Reporter):
    label_metrics = ("accuracy",)
    views: ClassVar = {"features": "cl_core.vision.reporting.features.features_figure"}

    def __init__(self, store: Store, study: StudyPlan) -> None:
        super().__init__(store, study)
        self._tally = lru_cache(maxsize=64)(lambda step: tallies(store.file(step, PREDICTIONS))[0])
        self._confusions = lru_cache(maxsize=2)(lambda step: confusions_in(store.file(step, PREDICTIONS)))

    def score(self, evaluation: str, task: str, run: Run) -> TaskScore:
        found, classes = self._tally(evaluation), run.tasks[task]
        counts = [found[name]["count"] for name in classes if name in found]
        chance = 100 * max(counts) / sum(counts) if counts else None
        return TaskScore("accuracy", sum(counts), accuracy(found, classes), chance)

    def confusions(self, evaluation: str, task: str, run: Run) -> Confusions:
        found = self._confusions(evaluation)
        return {name: found[name] for name in run.tasks[task] if name in found}

    def left_out_bytes(self, model: str) -> int:
        facts = self.store.record(model)["facts"]
        if "left_out_bytes" in facts or "frozen_in" not in facts:
            return int(facts.get("left_out_bytes", 0))
        return self.store.record(facts["frozen_in"])["bytes"][WEIGHTS]

    def extra_measures(self, run: Run, scores: Scores) -> tuple[Row, list[Row]]:
        found, stops = Row(), self.study.stops
        if self.study.task_aware:
            tally = self._tally(run.evaluations[-1][1])
            found["a_last_task_aware"] = final_average(
                {0: [accuracy(tally, x, "within_task") for x in run.tasks.values()]}
            )
        within = list(scores_within(self.store, run, stops)) if stops else []
        if stops:
            ends = {number: [x.score for x in own] for number, own in scores.items()}
            found["a_any"] = anytime_average(ends, within, len(run.tasks) * (stops + 1))
        return found, within

    def check(self, run: Run, records: dict[str, Record]) -> None:
        """Planning cannot know how often a plug-in calls `fit`."""
        own = (x for step, x in records.items() if x["kind"] == TrainEncoder.kind and step not in run.saved)
        if self.study.online and any(sum(map(len, x["facts"].get("curves", {}).values())) > 1 for x in own):
            raise UserError(
                f"{run.method} passes over a task more than once, which `online` rules out. Remove the method from "
                "the study."
            )

    def copy_predictions(self, run: Run, source: Path, target: Path) -> None:
        if names := self.study.image_names.get(run.images or ""):
            write_jsonl(target, _with_files(read_jsonl(source), names))
        else:
            super().copy_predictions(run, source, target)

    @staticmethod
    def about_the_scenario(study: StudyPlan) -> Iterator[str]:
        for kind, meaning in SCENARIOS.items():
            orders = list(dict.fromkeys(study.shown(run.order) for run in study.runs if run.scenario == kind))
            if orders:
                where = f" in {', '.join(orders)}" * any(run.scenario != kind for run in study.runs)
                yield f"The scenario{where} is {kind}-incremental: {meaning}."
        if study.online:
            yield "Training is online: it makes one pass over each task."
        if study.stops:
            yield f"A_any is the mean score on the tasks so far, taken {study.stops + 1} times in each task."

    @staticmethod
    def about_the_methods(study: StudyPlan, shows_scores: bool) -> Iterator[str]:
        if study.paper_recipe and any(x.settings.get("decoder_rounds", 1) > 1 for x in study.methods.values()):
            yield (
                "Unlike in the paper, a decoder trains for longer if too few of its images are recognised as their "
                "class."
            )


def _with_files(rows: list[Row], names: dict[str, list[str]]) -> Iterator[Row]:
    """A step knows an image only by its content, so that renaming a file computes nothing."""
    for label, own in groupby(rows, lambda row: row["label"]):
        yield from ({"file": x} | row for x, row in zip(names[stored_name(label, names)], own, strict=True))
