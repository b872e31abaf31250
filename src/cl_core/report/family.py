"""What scoring and the report ask of a family."""

import shutil
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from cl_core.config.code import import_object
from cl_core.config.families import families
from cl_core.plan.model import Run, StudyPlan
from cl_core.report.scores.results import Results, Row
from cl_core.store.records import Record
from cl_core.store.steps import Measurement
from cl_core.store.store import Store


@dataclass(frozen=True)
class TaskScore:
    metric: str
    n_items: int
    score: float | None
    """None if the task's data was no longer there."""
    chance: float | None = None


Scores = dict[int, list[TaskScore]]
"""By the number of tasks learned, the score on each of them."""
Confusions = dict[str, Counter[str | None]]
"""For each label, how often its items got each label. None stands for an answer that is no label."""


class Reporter:
    label_metrics: tuple[str, ...] = ()
    """Under these, always giving the commonest answer scores the `chance`."""
    views: ClassVar[dict[str, str]] = {}
    """For each kind of table or figure that only this family has, the dotted name of the function that makes it."""

    def __init__(self, store: Store, study: StudyPlan) -> None:
        self.store, self.study = store, study

    def score(self, evaluation: str, task: str, run: Run) -> TaskScore:
        """From the predictions that the step stored."""
        raise NotImplementedError

    def extra_measures(self, run: Run, scores: Scores) -> tuple[Row, list[Row]]:
        """Those that the score matrix does not define, and the scores within tasks."""
        return {}, []

    def check(self, run: Run, records: dict[str, Record]) -> None:
        """Raise a UserError if a finished run has broken a rule that planning could not check."""

    def old_data_bytes(self, run: Run, records: dict[str, Record]) -> int:
        """Of the old tasks' data that the method reads again, and does not store itself."""
        return 0

    def left_out_bytes(self, model: str) -> int:
        """Of the network that this step trained, the frozen weights that its own files lack."""
        return 0

    def confusions(self, evaluation: str, task: str, run: Run) -> Confusions:
        """Empty if the task's answers are no labels, or its predictions are gone."""
        return {}

    def diagnostics(self, step: str) -> Iterable[Measurement]:
        """Beyond those in the step's record."""
        return ()

    def labels(self, run: Run) -> dict[str, list[str]]:
        """Of the tasks whose labels only their data tells."""
        return {}

    def signatures(self, run: Run) -> dict[str, str]:
        """sacrebleu's, for each task that it scored."""
        return {}

    def samples(self, run: Run) -> list[Row]:
        """The pseudo-samples that the run's last task was trained with."""
        return []

    def copy_predictions(self, run: Run, source: Path, target: Path) -> None:
        """Into the run's folder."""
        shutil.copyfile(source, target)

    @staticmethod
    def own_rows(results: Results, measures: set[str]) -> list[Row] | None:
        """For a paper's table of measures that are no scores: their values for each order, method and seed."""
        return None

    @staticmethod
    def about_the_scenario(study: StudyPlan) -> Iterable[str]:
        """For captions, as the next is."""
        return ()

    @staticmethod
    def about_the_methods(study: StudyPlan, shows_scores: bool) -> Iterable[str]:
        return ()


def reporter_of(study: StudyPlan) -> type[Reporter]:
    reporter: type[Reporter] = import_object(families()[study.family].reporter)
    return reporter
