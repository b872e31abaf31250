"""The base of every text method: a language model, and hooks into the one training loop."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from torch import Tensor, nn

from cl_core.config.text import Replay
from cl_core.errors import UserError
from cl_core.files import read_json, read_note
from cl_core.jobs.job import Job
from cl_core.store.steps import MEMORY, Ref
from cl_core.store.store import Store
from cl_core.store.tensors import load_weights, share_unstored
from cl_core.text.batch import Batch
from cl_core.text.encoder_decoder import EncoderDecoder
from cl_core.text.generation import generate
from cl_core.text.language_model import LanguageModel
from cl_core.text.low_rank import add_lora
from cl_core.text.sequences import Encoded, Pair
from cl_core.text.steps import ModelStep, TrainTask
from cl_core.train.optimise import Terms

if TYPE_CHECKING:
    from cl_core.text.lesson import Lesson

StepSettings = Mapping[str, Any]
ModelJob = Job[ModelStep[Any], Any]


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


class TextMethod(nn.Module):
    """All that must outlive a task is in `memory`, or is a parameter or buffer made in `__init__` or `add_task`."""

    def __init__(self, lm: LanguageModel, settings: StepSettings) -> None:
        super().__init__()
        self.lm = lm
        self.tasks: dict[str, TaskShape] = {}
        self.memory: dict[str, Any] = {}
        """State that is not a tensor, as JSON. It is restored before `add_task` is called."""
        self.measured: dict[str, dict[str, float]] = {}
        """What `answer` measured on the way, by name and task. It ends up in diagnostics.csv."""

    def add_task(self, task: str) -> None:
        """Make room for the newest of `tasks`. Loading calls this again for each, before it restores the weights."""

    def learn(self, lesson: "Lesson") -> None:
        """Override this to add work before or after the loop, or a second stage."""
        lesson.fit(self.loss)

    def loss(self, lesson: "Lesson", batch: Batch) -> Terms:
        """Of a micro-batch. Scale terms that are not a `batch.mean` by `batch.share`."""
        raise NotImplementedError

    def step_inputs(self, lesson: "Lesson", batch: Batch) -> dict[str, Any]:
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

    def answer(self, task: str, questions: Sequence[Encoded]) -> list[str]:
        continuations = generate(self.lm, [x.tokens for x in questions], self.tasks[task].answer_room)
        return [continuation.text.strip() for continuation in continuations]

    def draw(self, task: str, count: int, settings: Replay, prototypes: Mapping[str, Tensor]) -> list[Draft]:
        """Pseudo-samples of an old task, for a method that uses `replay`."""
        raise NotImplementedError

    def fold_into_backbone(self) -> None:
        """Before an export, move the effect of any attached modules into the backbone's weights, if possible."""

    def index_of(self, task: str) -> int:
        return list(self.tasks).index(task)


def build_method(
    step: TrainTask, backbone: Path | None, answering: Mapping[str, Any] | None = None, with_weights: bool = True
) -> TextMethod:
    """`answering` holds the method's settings that only evaluation reads."""
    is_encoder_decoder = backbone and read_note(backbone / "config.json").get("is_encoder_decoder")
    lm = (EncoderDecoder if is_encoder_decoder else LanguageModel)(step.backbone, backbone, with_weights)
    if is_encoder_decoder and not step.context.takes_encoder_decoder:
        raise UserError(
            f"{backbone} is an encoder-decoder model, and this method needs a decoder-only one. Set `backbone` to "
            "that, or choose among finetune, multi, ewc, inscl, o_lora and zero_shot."
        )
    if step.peft:
        add_lora(lm.model, step.peft)
    elif step.backbone.frozen_base != "stored":
        lm.freeze_for_good()
    learner = step.learner.model_copy(update={"options": {**step.learner.options, **(answering or {})}})
    return learner.build(lm, replace(step, learner=learner).settings)


def new_method(job: ModelJob, step: TrainTask, answering: Mapping[str, Any] | None = None) -> TextMethod:
    folder = job.step.context.backbone
    method = build_method(step, Path(folder) if folder else None, answering)
    method.lm.recording_job = (lambda: job) if job.records and job.are_recordable(step.parts) else None
    if job.resources.activation_checkpointing:
        method.lm.model.activation_checkpointing_enable()
    return method


def restore(method: TextMethod, store: Store, model: Ref[TrainTask]) -> TextMethod:
    """Give a new method the state that `model` stored."""
    facts = store.facts(model)
    if store.step(model).leaves_backbone_out and facts.get("backbone") != method.lm.revision:
        raise UserError(
            f"the adapters in {store.folder(model)} were trained on {facts.get('backbone')}, and the backbone is now "
            f"{method.lm.revision}. Put that commit's files in its folder, or redo the step."
        )
    method.lm.template.instructions = dict(facts.get("instructions", {}))
    method.memory = read_json(store.file(model, MEMORY))
    for task, shape in facts["tasks"].items():
        method.tasks[task] = TaskShape(**shape)
        method.add_task(task)
    load_weights(store.folder(model), method)
    return method


def frozen_method(
    job: ModelJob, model: Ref[TrainTask], answering: Mapping[str, Any] | None = None, twin: TextMethod | None = None
) -> TextMethod:
    """A parent's model, frozen. It shares with `twin` the pretrained weights that neither trains."""
    method = restore(new_method(job, job.store.step(model), answering), job.store, model)
    if twin:
        share_unstored(method, twin)
    return method.to(job.device).eval().requires_grad_(False)
