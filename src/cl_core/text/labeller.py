"""The base of a text method that writes nothing, and chooses among the labels that it has learned."""

from collections.abc import Collection, Sequence

from torch import Tensor

from cl_core.metrics.labels import Naming
from cl_core.text.embedding_model import EmbeddingModel
from cl_core.text.method import Ask, Judgement, StepSettings, TextMethod
from cl_core.text.model.sequences import Encoded


class Labeller(TextMethod):
    """Its `memory` has the labels of each task. Tasks that name one label share it."""

    lm: EmbeddingModel  # type: ignore[assignment]
    chooses_labels = True
    counts: Tensor
    """Of the examples of each column."""
    label_rows: tuple[str, ...] = ("counts",)
    """The tensors that have a row for each label. Without a label's rows, a model never saw its one example."""

    def __init__(self, lm: EmbeddingModel, settings: StepSettings, label_choice: str) -> None:
        super().__init__(lm, settings)  # type: ignore[arg-type]
        self.label_choice = label_choice

    @property
    def labels(self) -> dict[str, int]:
        """Each with its column in `scores`."""
        return {label: at for at, label in enumerate(dict.fromkeys(x for own in self.memory.values() for x in own))}

    def scores(self, questions: Sequence[Encoded]) -> Tensor:
        raise NotImplementedError

    def use_naming(self, naming: Naming, without: Collection[str] = ()) -> None:
        """Training keeps spellings and former names apart, so this can change. Each of `without` had one example."""
        kept = [at for label, at in self.labels.items() if label not in without]
        self.memory.update({task: [x for x in own if x not in without] for task, own in self.memory.items()})
        for name in self.label_rows:
            setattr(self, name, getattr(self, name)[kept])
        before, counts = self.labels, self.counts.tolist()
        names = naming.names(self.memory, lambda answer: counts[before[answer]])
        self.memory.update({task: list(dict.fromkeys(names[x] for x in own)) for task, own in self.memory.items()})
        if len(after := self.labels) < len(before):
            self.join_columns([after[names[x]] for x in before])

    def join_columns(self, targets: list[int]) -> None:
        """Become what learning each column's examples under its column in `targets` would have given."""
        raise NotImplementedError

    def answer(self, task: str, questions: Sequence[Encoded]) -> list[str]:
        return self.best(task, self.scores(questions))

    def evaluated(self, task: str, questions: Sequence[Encoded], naming: Naming) -> tuple[list[str], Judgement]:
        labels = list(self.labels)
        scores, likenesses = (x.cpu() for x in self.judged(questions, labels))
        return self.best(task, scores), (labels, scores, likenesses)

    def known_answers(self, labels: dict[str, list[str]]) -> dict[str, list[str]]:
        return self.memory

    def label_scores(self, tasks: list[str], ask: Ask, spellings: dict[str, list[str]], best: int) -> Tensor:
        return self.scores(ask(tasks[0]))[:, list(map(self.labels.__getitem__, spellings))].cpu()

    def representations(self, task: str | None, questions: Sequence[Encoded]) -> Tensor:
        return self.lm.embeddings(questions)

    def best(self, task: str, scores: Tensor) -> list[str]:
        labels = self.labels
        among = self.memory[task] if self.label_choice == "task" else list(labels)
        return [among[at] for at in scores[:, [labels[x] for x in among]].argmax(dim=1).tolist()]
