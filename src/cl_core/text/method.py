"""The base of every text method: a language model, and hooks into the one training loop."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from cl_core.config.text import Replay
from cl_core.text.batch import Batch
from cl_core.text.batching.buffer import Buffer
from cl_core.text.decoding.generation import generate
from cl_core.text.language_model import LanguageModel
from cl_core.text.lesson import Lesson
from cl_core.text.model.sequences import Encoded, Pair
from cl_core.train.learner import Learner
from cl_core.train.optimise import Terms

StepSettings = Mapping[str, Any]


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

        A recorded step is fed each tensor and float anew. Every other value must be hashable, and has its own record.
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

    def answer(self, task: str, questions: Sequence[Encoded]) -> list[str]:
        answers: dict[int, str] = {}
        for chosen in self.readied(task, questions):
            written = generate(self.lm, [questions[at].tokens for at in chosen], self.tasks[task].answer_room)
            answers |= {at: continuation.text.strip() for at, continuation in zip(chosen, written, strict=True)}
        return [answers[at] for at in range(len(questions))]

    def draw(self, task: str, count: int, settings: Replay, prototypes: Mapping[str, Tensor]) -> list[Draft]:
        """Pseudo-samples of an old task, for a method that uses `replay`."""
        raise NotImplementedError

    def fold_into_backbone(self) -> None:
        """Before an export, move the effect of any attached modules into the backbone's weights, if possible."""

    def index_of(self, task: str) -> int:
        return list(self.tasks).index(task)
