"""A model that keeps a mean for each label holds an example's own features where the label has only that one."""

from collections import Counter
from collections.abc import Collection
from functools import cached_property
from pathlib import Path

from cl_core.files import read_json, write_json
from cl_core.store.steps import MEMORY, WEIGHTS
from cl_core.store.store import Store
from cl_core.text.data.examples import normalised
from cl_core.text.privacy.corpus import Corpus


class LabelRows:
    """Of one finished step of a `Labeller`, and of the labels that `tasks` brought."""

    def __init__(self, corpus: Corpus, step: str, tasks: Collection[str]) -> None:
        self.corpus, self.step, store = corpus, step, corpus.store
        self.memory: dict[str, list[str]] = read_json(store.file(step, MEMORY))
        self.rows = list(dict.fromkeys(label for own in self.memory.values() for label in own))
        self._tasks = [task for task in self.memory if task in tasks]
        self._labels = {label for task in self._tasks for label in self.memory[task]}
        self._has_weights = not store.lost_files(step, [WEIGHTS])

    @cached_property
    def lone(self) -> set[str]:
        """Those that stand for one example."""
        return {label for label in self._labels if self.corpus.is_lone(label)} | self._lone_by_count()

    @cached_property
    def one_shot(self) -> set[str]:
        """Those with one training example that are labels all the same, since they are scored or declared."""
        known = self.corpus.training_examples_per_answer
        return {
            x
            for x in self._labels - self.lone
            if 0 < self._counts[x] <= 1 or known[normalised(x)] == 1 == len(self._bringing(x))
        }

    @property
    def about_one_shot(self) -> str:
        return (
            f"{len(self.one_shot)} labels have one training example each, and stay since they are scored or declared. "
            "What the model keeps of such a label is that example's features."
        )

    def remove_lone(self, store: Store) -> None:
        """The model becomes the one that never saw them. `store` may hold a copy of the step."""
        record = store.record(self.step)
        tasks = {task for label in self.lone for task in self._bringing(label)}
        changes = {"scrubbed": sorted({*record.get("scrubbed", ()), *tasks}), "cut_together": [MEMORY, WEIGHTS]}
        store.redact(self.step, MEMORY, self._write, **changes)

    def note_one_shot(self, store: Store) -> None:
        """Once their examples are gone, only this tells them from lone answers."""
        store.amend(
            self.step, one_shot_labels=sorted({*store.record(self.step).get("one_shot_labels", ()), *self.one_shot})
        )

    def _bringing(self, label: str) -> list[str]:
        return [task for task, own in self.memory.items() if label in own]

    def _lone_by_count(self) -> set[str]:
        """For examples that went before their answers were counted. A task of nothing but such labels is one-shot."""
        tasks = [task for task in self._tasks if task in self.corpus.gone_tasks and task not in self.corpus.declared]
        noted = {label for record in self.corpus.models.values() for label in record.get("one_shot_labels", ())}
        counts = Counter(self.corpus.examples_per_answer)
        for label in self.rows:
            counts[normalised(label)] += self._counts[label]
        by_task = {
            task: {x for x in self.memory[task] if self._counts[x] == counts[normalised(x)] == 1} for task in tasks
        }
        return {x for task, own in by_task.items() if len(own) < len(self.memory[task]) for x in own} - noted

    @cached_property
    def _counts(self) -> Counter[str]:
        """Empty if the weights were pruned."""
        from safetensors import safe_open

        if not self._has_weights:
            return Counter()
        with safe_open(self.corpus.store.file(self.step, WEIGHTS), "numpy") as file:
            return Counter(dict(zip(self.rows, map(int, file.get_tensor("counts")), strict=True)))

    def _write(self, memory: Path) -> None:
        from cl_core.store.tensors import load_tensors, save_tensors

        write_json(memory, {task: [x for x in own if x not in self.lone] for task, own in self.memory.items()})
        if self._has_weights:
            store, kept = self.corpus.store, [at for at, label in enumerate(self.rows) if label not in self.lone]
            by_label = self.corpus.label_rows(self.step)
            tensors = load_tensors(store.file(self.step, WEIGHTS))
            save_tensors(memory.with_name(WEIGHTS), tensors | {name: tensors[name][kept] for name in by_label})
