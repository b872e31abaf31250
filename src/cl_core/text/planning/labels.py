"""The labels of a text study across its tasks: which are one, and what would make their scores misleading."""

from collections import Counter
from collections.abc import Iterator
from functools import cache

from cl_core.config.schema import Study
from cl_core.data.findings import Findings
from cl_core.errors import ConfigError, UserError, unknown
from cl_core.metrics.labels import CASED, ID, READINGS, USUAL, Naming, lookalikes, renamer, with_later
from cl_core.metrics.text import confused_labels
from cl_core.store.saved import History, SavedState
from cl_core.store.steps import Ref
from cl_core.text.kinds import EvaluateText
from cl_core.text.planning.tasks import Sources, TextTasks


class StudyLabels:
    def __init__(self, data: TextTasks, study: Study, saved: SavedState | None) -> None:
        self._data, self._scored = data, study.held_out
        self._history = saved.state.history if saved else History()
        self._before = (saved and saved.store.step(Ref[EvaluateText](saved.state.evaluation)).naming) or Naming()
        self.rename = with_later(self._before.rename, study.rename)
        self.namings = cache(self._namings)
        self._answers = cache(lambda task: {*data.answers(task, self._scored), *self._learned(task)})

    def _learned(self, task: str) -> list[str]:
        return self._data.labels(task, self._scored) or self._history.labels.get(task, [])

    def check_rename(self, tasks: list[str]) -> None:
        for reading in set(self._naming(tasks).readings.values()):
            renamer(self.rename, reading)

    def check_known(self, tasks: list[str], is_whole: bool) -> None:
        """A name that no task has is a slip. `is_whole` says that these are all of the study's tasks."""
        if not self.rename:
            return
        readings = self._naming(tasks).readings
        if not is_whole or not all(self._learned(x) or self._data.is_read(x, self._scored) for x in tasks):
            return
        for old in sorted(self.rename.keys() - {*self.rename.values(), *self._before.rename}):
            alone = Naming(rename={old: f"{old} x"}, readings=readings)
            if all(alone.renamed(x, task) == x for task in tasks for x in self._answers(task)):
                raise UserError(unknown("label", old, {x for task in tasks for x in self._learned(task)}))

    def _naming(self, tasks: list[str]) -> Naming:
        earlier = {x: metric or self._before.readings.get(x, USUAL) for x, metric in self._history.tasks.items()}
        return Naming.of(self.rename, {task: self._data.metric(task) or earlier[task] for task in tasks})

    def _namings(self, tasks: tuple[str, ...], chooses_labels: bool) -> list[Naming | None]:
        """What an evaluation's key may hold. A finished one with any of them is right. A new one takes the last."""
        naming = self._naming(list(tasks))
        if self.rename or not chooses_labels:
            return [naming if self.rename else None]
        answers = {task: self._answers(task) for task in tasks}
        if naming.joins_any(answers) or Naming().joins_any(answers):
            return [naming]
        if all(self._data.is_read(task, self._scored) for task in tasks):
            return [None]
        return [None, naming] if CASED in naming.readings.values() else [naming, None]

    def findings(self, tasks: list[str], choices: set[str]) -> Iterator[Findings]:
        """`choices` has the `label_choice` of each method that chooses among labels."""
        learned = {task: self._learned(task) for task in tasks}
        self._check_joined(learned, naming := self._naming(tasks))
        name_of = naming.names(learned)
        labels = {task: {name_of[x] for x in own} for task, own in learned.items()}
        found = {"ids": self._shared_ids(labels), "lookalikes": self._lookalikes(labels)}
        found |= {choice: self._without_rivals(labels, choice) for choice in sorted(choices)}
        return (self._data.lasting(x, tasks, self._scored, dict(own)) for x, own in found.items())

    def _check_joined(self, learned: dict[str, list[str]], naming: Naming) -> None:
        """As within one task, punctuation may be all that tells two labels apart."""
        tasks = [task for task in learned if naming.reading(task) == "label_match"]
        own = next(filter(self._data.is_own, reversed(tasks)), None)
        if own and (
            confused := confused_labels("label_match", {naming.renamed(x, t) for t in tasks for x in learned[t]})
        ):
            raise ConfigError(
                ("tasks", own),
                f"label_match cannot tell the answers {' and '.join(map(repr, confused[:3]))} of different tasks "
                "apart. Set `metric: exact_match`, or join them under the study's `rename` if they mean the same.",
            )

    def _shared_ids(self, labels: dict[str, set[str]]) -> Iterator[tuple[Sources, Findings]]:
        ids = {task: set(filter(ID.fullmatch, own)) for task, own in labels.items()}
        counts = Counter(label for own in ids.values() for label in own)
        tasks = [task for task, own in ids.items() if any(counts[label] > 1 for label in own)]
        if any(map(self._data.is_own, tasks)):
            (findings := Findings(", ".join(sorted(tasks)))).caution(
                "these tasks share labels that are bare numbers, which count as the same in all of them unless "
                "`label_prefix` keeps a task's labels apart"
            )
            yield tuple((task, "train") for task in tasks), findings

    def _lookalikes(self, labels: dict[str, set[str]]) -> Iterator[tuple[Sources, Findings]]:
        def is_meant(group: list[str]) -> bool:
            """Only `cased_match` leaves these apart within one task."""
            return len(set(map(READINGS[USUAL], group))) == 1 and any(own.issuperset(group) for own in labels.values())

        groups = [x for x in lookalikes(label for own in labels.values() for label in own) if not is_meant(x)]
        tasks = [task for task, own in labels.items() if any(not own.isdisjoint(group) for group in groups)]
        if any(map(self._data.is_own, tasks)):
            findings, (first, second, *_) = Findings(", ".join(sorted(tasks))), groups[0]
            findings.caution(
                f"{sum(map(len, groups))} labels are spelt almost like another label, but count as different"
            )
            findings.warn(f"If {first!r:.60} and {second!r:.60} are one label, join them under the study's `rename`.")
            yield tuple((task, "train") for task in tasks), findings

    def _without_rivals(self, labels: dict[str, set[str]], choice: str) -> Iterator[tuple[Sources, Findings]]:
        so_far: set[str] = set()
        for task, own in labels.items():
            # Labels that are not known here may be any number.
            so_far |= own or {"", "?"}
            if len(own if choice == "task" else so_far) == 1:
                when = f"under `label_choice: {choice}`" if choice == "task" else "until another is learned"
                (findings := Findings(task)).caution(
                    f"this task has one label, so a method that chooses among labels cannot answer it wrongly {when}"
                )
                yield ((task, "train"),), findings
