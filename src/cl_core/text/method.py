"""The base of every text method: a language model, and hooks into the one training loop."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from cl_core.config.text import Replay
from cl_core.errors import UserError
from cl_core.metrics.labels import Naming
from cl_core.store.frozen import changed_weights
from cl_core.text.batch import Batch
from cl_core.text.batching.buffer import Buffer
from cl_core.text.decoding.generation import BATCH_SIZE, generate
from cl_core.text.decoding.ranking import Asking, label_scores
from cl_core.text.exporting import export_language_model
from cl_core.text.language_model import LanguageModel
from cl_core.text.lesson import Lesson
from cl_core.text.model.compact import widen
from cl_core.text.model.sequences import Encoded, Pair
from cl_core.train.learner import Learner
from cl_core.train.optimise import Terms
from cl_core.use.predictor import Ranking

StepSettings = Mapping[str, Any]
Ask = Callable[[str], list[Encoded]]
"""From a task to the inputs as its questions."""


@dataclass(frozen=True)
class TaskShape:
    """The longest of a task's training examples, in tokens. It bounds what is generated for the task."""

    content: int
    input: int
    answer: int

    @classmethod
    def of(cls, examples: Sequence[Encoded]) -> "TaskShape":
        content = max(len(x.tokens) - x.prompt_end for x in examples)
        longest_input = max(x.input_end - x.prompt_end for x in examples) + 1
        return cls(content, longest_input, max(len(x.tokens) - x.answer_start for x in examples))

    @property
    def answer_room(self) -> int:
        return self.answer + self.answer // 4 + 8


@dataclass(frozen=True)
class Draft:
    """Generated text, and the example in it unless it is malformed."""

    text: str
    pair: Pair | None
    task: str


class TextMethod(Learner):
    """What must outlive a task is in `memory`, is kept, or is a parameter made in `__init__` or `add_task`."""

    buffer: Buffer
    """For a method that `uses` it."""
    chooses_labels = False
    """It scores all labels at once, so it needs no task, and its scores need a temperature."""
    models_inputs = False
    """Its loss covers the inputs too, so their likelihood tells which task one is from."""

    def __init__(self, lm: LanguageModel, settings: StepSettings) -> None:
        super().__init__()
        self.lm = lm
        self.tasks: dict[str, TaskShape] = {}
        self.measured: dict[str, dict[str, float]] = {}
        """What `answer` measured on the way, by name and task. It ends up in diagnostics.csv."""

    def add_task(self, task: str) -> None:
        """Make room for the newest of `tasks`. Loading calls this again for each, before it restores the weights."""

    def learn(self, lesson: Lesson) -> None:
        """Override this to add work before or after the loop, or a second stage."""
        lesson.fit(self.loss)

    def loss(self, lesson: Lesson, batch: Batch) -> Terms:
        """Of a micro-batch. Scale terms that are not a `batch.mean` by `batch.share`."""
        raise NotImplementedError

    def step_inputs(self, lesson: Lesson, batch: Batch) -> dict[str, Any]:
        """What the loss needs from the host, which it gets from `lesson.step_inputs(batch)`.

        A recorded step is fed each tensor and float anew. Every other value must be hashable, and has its own graph.
        """
        return {}

    def idle_parameters(self, items: Sequence[Encoded]) -> list[Tensor]:
        """Those that an eager step on `items` would not touch, and a recorded one gives a gradient of zero."""
        return []

    def own_rates(self) -> dict[Tensor, float]:
        """Parameters with a peak learning rate of their own."""
        return {}

    def readied(self, task: str, questions: Sequence[Encoded]) -> Iterator[list[int]]:
        """Set the model up for some of the questions, and yield their places, until each has had its turn."""
        yield list(range(len(questions)))

    def readied_for_any(self, questions: Sequence[Encoded]) -> Iterator[list[int]]:
        """The same for a probe's questions, which belong to no task."""
        return self.readied(next(reversed(self.tasks), ""), questions)

    def answer(self, task: str, questions: Sequence[Encoded]) -> list[str]:
        return self.greedy_answers(questions, self.readied(task, questions), self.tasks[task].answer_room)

    def greedy_answers(self, questions: Sequence[Encoded], turns: Iterator[list[int]], room: int) -> list[str]:
        """`turns` are as `readied` yields them."""
        answers: dict[int, str] = {}
        for chosen in turns:
            written = generate(self.lm, [questions[at].tokens for at in chosen], room)
            answers |= {at: continuation.text.strip() for at, continuation in zip(chosen, written, strict=True)}
        return [answers[at] for at in range(len(questions))]

    def use_naming(self, naming: Naming, without: Collection[str] = ()) -> None:
        """Before it is asked. A method that lists its labels makes one of all their spellings, and drops some."""

    def evaluated(self, task: str, questions: Sequence[Encoded], naming: Naming) -> tuple[list[str], Ranking | None]:
        """Its answers, and the scores behind them if those need a temperature to become probabilities."""
        return [naming.renamed(answer, task) for answer in self.answer(task, questions)], None

    def known_answers(self, labels: dict[str, list[str]]) -> dict[str, list[str]]:
        """By task, those that it can rank. `labels` are what the tasks' data had."""
        # What a plug-in's own `answer` does cannot be weighed label by label.
        return labels if type(self).answer is TextMethod.answer else {}

    def label_scores(self, tasks: list[str], ask: Ask, spellings: dict[str, list[str]], best: int) -> Tensor:
        """For inputs of any of `tasks`, each label's log-probability. Beyond the `best` it may be minus infinity."""
        askings = [Asking(self.lm, ask(task), partial(self.readied, task)) for task in tasks]
        # A label is as likely as all the ways in which the model has learned to write it.
        answers = [answer for own in spellings.values() for answer in own]
        tokens = self.lm.template.answer_tokens(answers)
        scores = label_scores(askings, tokens, best + len(answers) - len(spellings), self.models_inputs)
        return torch.stack([x.logsumexp(dim=1) for x in scores.split(list(map(len, spellings.values())), dim=1)], dim=1)

    def representations(self, task: str | None, questions: Sequence[Encoded]) -> Tensor:
        """The mean last state over each input's tokens. Without `task`, only the start token comes before them."""
        template, found = self.lm.template, torch.empty(len(questions), self.lm.width, device=self.lm.device)
        if task is None:
            texts = ([template.tokenizer.start, *x.tokens[x.prompt_end : x.input_end], template.end] for x in questions)
            questions = [Encoded("", x, 1, len(x) - 1, len(x)) for x in texts]
        for first in range(0, len(questions), BATCH_SIZE):
            own = questions[first : first + BATCH_SIZE]
            for chosen in self.readied_for_any(own) if task is None else self.readied(task, own):
                batch = Batch([own[at] for at in chosen], self.lm.device)
                for at, states in zip(chosen, self.lm.states(batch).split(batch.lengths.tolist()), strict=True):
                    found[first + at] = states[own[at].prompt_end : own[at].input_end].mean(dim=0)
        return found

    def write_export(
        self, folder: Path, backbone: Path | None, rename: dict[str, str], inverse_temperature: float
    ) -> None:
        """It may change the method."""
        source = None if changed_weights(self.lm) else self.lm.revision or {"id": str(backbone)}
        widen(self.lm.model)
        self.fold_into_backbone()
        is_usual = type(self).answer is TextMethod.answer and type(self).readied is TextMethod.readied
        if not is_usual or any(module._forward_hooks for module in self.lm.modules()):
            raise UserError(
                f"{type(self).__name__} chooses among modules for each input, which neither transformers nor peft can "
                "do. Use `predict`, or the Python API."
            )
        export_language_model(self.lm, {task: x.answer_room for task, x in self.tasks.items()}, source, rename, folder)

    def draw(self, task: str, count: int, settings: Replay, prototypes: Mapping[str, Tensor]) -> list[Draft]:
        """Pseudo-samples of an old task, for a method that uses `replay`."""
        raise NotImplementedError

    def fold_into_backbone(self) -> None:
        """Before an export, move the effect of any attached modules into the backbone's weights, if possible."""

    def index_of(self, task: str) -> int:
        return list(self.tasks).index(task)
