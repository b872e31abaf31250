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

StepSettings = Mapping[str, Any]
"""The type of the `settings` that a `TextMethod`'s constructor gets. It maps the name of each group of settings, such
as `training`, to that group's values, and `seed` to the run's seed. Pass it on to the base class."""
Ask = Callable[[str], list[Encoded]]
"""From a task to the inputs as its questions."""
Judgement = tuple[list[str], Tensor, Tensor]
"""The labels that a method chooses among, and then the scores and the likenesses that `judged` gives."""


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
    """A pseudo-sample as `TextMethod.draw` returns it, before cl-core has filtered it.

    `Draft(text, pair, task)` holds the generated text, the input and the answer that were parsed from it, and the task.
    `pair` is `None` if the text is malformed.
    """

    text: str
    pair: Pair | None
    task: str


class TextMethod(Learner):
    """The base class of every text method. It is a `Learner`, and a subclass must define `loss`.

    The constructor also gets each setting that the method declares, as a keyword argument. Create parameters in
    `__init__` or `add_task`. Put any other [state](plug-ins.md#state) that later tasks need into `memory`, or give it
    to `keep`.
    """

    buffer: Buffer
    """For a method that `uses` it."""
    chooses_labels = False
    """It scores all labels at once, so it needs no task, and its scores need a temperature."""
    models_inputs = False
    """Set this class attribute to true if the loss also covers the input's tokens. When no task is given, a predictor
    then weighs each task by how likely the input is after that task's prompt."""

    def __init__(self, lm: LanguageModel, settings: StepSettings) -> None:
        super().__init__()
        self.lm = lm
        """The `LanguageModel` that the method trains."""
        self.tasks: dict[str, TaskShape] = {}
        """A dict whose keys are the names of the tasks so far, in order. The current task is the last."""
        self.measured: dict[str, dict[str, float]] = {}
        """What `answer` measured on the way, by name and task. It ends up in diagnostics.csv."""

    def add_task(self, task: str) -> None:
        """Create the parameters for a new task, which is already the last entry of `tasks`.

        When a stored method is loaded, this is called again for each learned task before the weights are restored.
        """

    def learn(self, lesson: Lesson) -> None:
        """Learn one task. By default this calls `lesson.fit(self.loss)`.

        Override it to add work before or after training, or to train in several stages.
        """
        lesson.fit(self.loss)

    def loss(self, lesson: Lesson, batch: Batch) -> Terms:
        """Return the terms of the loss for one batch.

        The batch may be a micro-batch, whose gradients are added to those of the others. `lm.mean_loss` and
        `batch.mean` allow for that. Multiply any other term by `batch.share`.
        """
        raise NotImplementedError

    def step_inputs(self, lesson: Lesson, batch: Batch) -> dict[str, Any]:
        """Return values that the loss needs and that change from batch to batch, for use in a CUDA graph.

        A [CUDA graph](plug-ins.md#cuda-graphs) does not run the loss's Python again, but this hook runs before every
        update. The loss reads the result with `lesson.step_inputs(batch)`. Tensors and floats are copied into the graph
        each time. Any other value must be hashable, and each distinct value gets a graph of its own.
        """
        return {}

    def idle_parameters(self, items: Sequence[Encoded]) -> list[Tensor]:
        """Those that an eager step on `items` would not touch, and a recorded one gives a gradient of zero."""
        return []

    def own_rates(self) -> dict[Tensor, float]:
        """Parameters with a peak learning rate of their own."""
        return {}

    def readied(self, task: str, questions: Sequence[Encoded]) -> Iterator[list[int]]:
        """Set the model up for each group of test inputs, for a method that chooses modules by input.

        Write it as a generator. Activate the modules for some of the `questions`, yield their indices, and repeat until
        every question has been yielded. If you override this and not `answer`, a predictor can still [rank
        labels](../explanation/predictions.md#labels-and-probabilities).
        """
        yield list(range(len(questions)))

    def readied_for_any(self, questions: Sequence[Encoded]) -> Iterator[list[int]]:
        """The same for a probe's questions, which belong to no task."""
        return self.readied(next(reversed(self.tasks), ""), questions)

    def answer(self, task: str, questions: Sequence[Encoded]) -> list[str]:
        """Return an answer for each of a task's tokenised test inputs. By default this decodes greedily.

        A method that overrides this cannot rank labels, and cannot be exported.
        """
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

    def judged(self, questions: Sequence[Encoded], labels: list[str]) -> tuple[Tensor, Tensor]:
        """If it `chooses_labels`: the scores of `labels`, and how much each input is like its best label of all."""
        raise NotImplementedError

    def evaluated(self, task: str, questions: Sequence[Encoded], naming: Naming) -> tuple[list[str], Judgement | None]:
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
        """Generate `count` pseudo-samples of an old task. A method that lists `replay` under `uses` defines this.

        `settings` holds the sampling settings, such as `top_k` and `temperature`.
        """
        raise NotImplementedError

    def fold_into_backbone(self) -> None:
        """Before an export, move the effect of any attached modules into the backbone's weights, if possible."""

    def index_of(self, task: str) -> int:
        return list(self.tasks).index(task)
