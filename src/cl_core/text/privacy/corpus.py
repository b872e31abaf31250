"""The examples behind some text steps, and which of their answers are labels that may stay."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache, cached_property

from cl_core.config.code import code_words, import_object, make_importable, source_of, sources_in
from cl_core.errors import UserError
from cl_core.files import read_json
from cl_core.store.records import Lost, Record
from cl_core.store.steps import MEMORY, Ref
from cl_core.store.store import Store
from cl_core.text.data.examples import Example, normalised, read_examples
from cl_core.text.kinds import PrepareText, TrainTask
from cl_core.text.privacy.quotes import Quotes
from cl_core.use.finished import FinishedRun


class Corpus:
    def __init__(
        self,
        store: Store,
        records: Mapping[str, Record],
        labels: Mapping[str, Collection[str]],
        answers: Mapping[str, str | None],
    ) -> None:
        """`labels` and the config's `answers` are by task."""
        self.store, self.records, self._labels = store, records, labels
        self.declared = {task for task, kind in answers.items() if kind == "labels"}
        """These tasks say that even an answer which occurs once is a label."""
        self.models = {step: x for step, x in records.items() if x["kind"] == TrainTask.kind}
        self.examples: dict[str, list[Example]] = {}
        for step in (step for step, record in records.items() if record["kind"] == PrepareText.kind):
            with suppress(Lost):
                self.examples[step] = read_examples(store.folder(step))
        self.trained = {x for model in self.models.values() for x in model["parents"].values()} & self.examples.keys()
        self.tasks = {task for model in self.models.values() for task in model["facts"]["tasks"]}
        self.gone_tasks = self.tasks - set(map(self.task_of, self.trained))
        """Their training examples were forgotten, or lie in another store."""

    def task_of(self, data: str) -> str:
        return str(self.records[data]["settings"]["task"])

    def label_rows(self, model: str) -> tuple[str, ...]:
        """The names of its tensors that have a row for each label in its memory, if it is a `Labeller`."""
        if not self.records[model]["settings"].get("embeds"):
            return ()
        make_importable(*self.records[model].get("import_paths", ()))
        learner = self.store.step(Ref[TrainTask](model)).learner
        if not source_of(learner.where().rpartition(".")[0]):
            raise UserError(f"{model} needs {learner.where()}. Install its package, or put it on PYTHONPATH.")
        return getattr(import_object(learner.where()), "label_rows", ())

    def steps_of(self, tasks: Collection[str]) -> set[str]:
        return {step for step in self.examples if self.task_of(step) in tasks}

    @cached_property
    def examples_per_answer(self) -> Counter[str]:
        """By the normalised answer. A row that is repeated, or that several splits hold, is one example."""
        return self._counted(self.examples)

    @cached_property
    def training_examples_per_answer(self) -> Counter[str]:
        return self._counted(self.trained)

    def is_lone(self, answer: str) -> bool:
        """An answer that stands for one example is an example, and no label."""
        return self.examples_per_answer[key := normalised(answer)] == 1 and key not in self._known_labels

    def _public_labels(self) -> list[str]:
        return [label for own in self._labels.values() for label in own if not self.is_lone(label)]

    def quotes(self, private: Collection[str], public: Iterable[str] = (), is_complete: bool = True) -> Quotes:
        """Of the examples of the steps `private`. All other examples are public, and so are labels."""
        inputs = self.inputs(self.trained.intersection(private))
        # A validation split may be drawn from examples that another run trained on.
        unseen = (x for x in self._examples_of(self.examples.keys() - set(private)) if x.input not in inputs)
        others = (text for x in unseen for text in (x.input, *x.targets))
        return Quotes(self.texts(private), [*public, *self._public_labels(), *others], is_complete)

    def secrets(self, private: Collection[str]) -> Quotes:
        """Their inputs and their answers other than labels, even if other examples have them too."""
        return Quotes(self.texts(private), [*self._public_labels(), *self.tasks])

    @cached_property
    def plugins(self) -> set[str]:
        """The packages of those that were handed any text."""
        learners = (record["settings"]["learner"] for record in self.models.values())
        return {x["class"].partition(".")[0] for x in learners if x.get("code")}

    @cached_property
    def names(self) -> set[str]:
        """Those of its tasks, and those that the methods' code spells out."""
        return self.tasks | code_words(self.plugins) | _shipped_names()

    def inputs(self, steps: Iterable[str]) -> set[str]:
        return {example.input for example in self._examples_of(steps)}

    def texts(self, steps: Iterable[str]) -> Iterator[str]:
        return (text for x in self._examples_of(steps) for text in (x.input, *x.targets))

    def _examples_of(self, steps: Iterable[str]) -> Iterator[Example]:
        return (example for step in steps for example in self.examples[step])

    def _counted(self, steps: Iterable[str]) -> Counter[str]:
        pairs = {(normalised(answer), normalised(x.input)) for x in self._examples_of(steps) for answer in x.targets}
        return Counter(answer for answer, _ in pairs)

    @cached_property
    def _known_labels(self) -> set[str]:
        """Those that the user declared, and those of examples that can no longer be counted."""
        found = [x for task in self.gone_tasks for x in self._labels.get(task, ())]
        found += [x for example in self._examples_of(self.steps_of(self.declared)) for x in example.targets]
        for step in filter(self.label_rows, self.models) if self.gone_tasks else ():
            if not self.store.lost_files(step, [MEMORY]):
                memory = read_json(self.store.file(step, MEMORY))
                found += [label for task in self.gone_tasks for label in memory.get(task, ())]
        return set(map(normalised, found))


@cache
def _shipped_names() -> set[str]:
    """Those that shipped methods give to things."""
    sources = sources_in(["cl_core.text", "cl_core.train"])
    return {"".join(x) for source in sources for x in re.findall(r'"([a-z_ ]{1,40})"|self\.(\w+)', source)}


def corpus_of(run: FinishedRun) -> Corpus:
    return Corpus(run.store, run.store.lineage([run.evaluation]), run.history.labels, run.history.answers)
