"""Compares each scored split of an order with all its tasks' training data, and test data with validation data."""

from collections.abc import Iterator
from functools import cache

from cl_core.config.schema import Split, Study
from cl_core.data.findings import Findings
from cl_core.data.overlap import Item, Used
from cl_core.text.data.overlap import ACROSS_FILES, items_of
from cl_core.text.planning.tasks import Sources, TextTasks, blamed_on_task


class Overlaps:
    """Shipped tasks keep their published splits, so they are compared only with the user's own."""

    def __init__(self, data: TextTasks, study: Study) -> None:
        self._data, self._study = data, study
        self._items = cache(self._read)

    def of_order(self, tasks: list[str]) -> Iterator[Findings]:
        study = self._study
        if not any(map(self._data.is_own, tasks)):
            return
        splits: set[Split] = {study.held_out, "test"} if len(tasks) > 1 else set()
        pairs: list[tuple[Split, Split]] = [(split, "train") for split in sorted(splits)]
        if study.pick or study.split == "validation":
            pairs.append(("test", "validation"))
        for scored, used in pairs:
            found = dict(self._compared(tasks, scored, used))
            yield self._data.lasting(("overlap", scored, used), tasks, study.held_out, found)

    def _compared(self, tasks: list[str], scored: Split, used: Split) -> Iterator[tuple[Sources, Findings]]:
        @cache
        def rivals(with_shipped: bool) -> Used:
            chosen = (x for x in tasks if with_shipped or self._data.is_own(x))
            return Used(used, {x: self._items(x, used) for x in chosen}, ACROSS_FILES)

        for task in tasks:
            seen, items = rivals(self._data.is_own(task)), self._items(task, scored)
            holders = seen.holders(items)
            # Reading the task has compared it with its own training data.
            if holders and (used, holders) != ("train", [task]):
                # Validation data spoils the test data only where it picks something.
                findings = self._data.new_findings(task) if used == "train" or self._study.pick else Findings(task)
                with blamed_on_task(task):
                    seen.check(items, scored, findings)
                yield ((task, scored), *((x, used) for x in holders)), findings

    def _read(self, task: str, split: Split) -> list[Item]:
        with blamed_on_task(task):
            items = items_of(self._data.examples(task, split, self._study.held_out))
        # Columns of different names need not number the same things.
        column = self._data.group_column(task).lower()
        return [x._replace(group=x.group and f"{column}\n{x.group}") for x in items]
