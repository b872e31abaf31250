"""The kinds of step of a text run. Planning imports this, so it imports no torch."""

from collections.abc import Iterator, Mapping
from dataclasses import field
from pathlib import Path
from typing import Any, Required

from cl_core.config import text
from cl_core.config.buffer import BufferSettings
from cl_core.config.catalog import Download
from cl_core.config.parts import PartSetting
from cl_core.config.schema import Split
from cl_core.data.models import check_unchanged
from cl_core.jobs.downloads import DownloadBackbone, DownloadFile
from cl_core.metrics.labels import Naming
from cl_core.store.steps import (
    MEMORY,
    PROTOTYPES,
    SAMPLES,
    WEIGHTS,
    Context,
    Effort,
    F,
    Facts,
    Find,
    Measurement,
    Parents,
    ProbeFacts,
    Ref,
    Step,
    Value,
    kind_of,
)
from cl_core.text.data.selection import Selection
from cl_core.text.model.backbones import BackboneType, backbone_type
from cl_core.text.model.sentence_folders import SentenceModel

GATHERED_SHARE = 0.25
"""Of a sharded model, what a device holds whole at one time: two blocks and the output layer, with gradients."""


class UserFiles(Value):
    task: dict[str, Any]
    """The keys that the user gave for the task."""
    split: Split
    scored: Split
    limit: int | None


class TextDataContext(Context):
    data: str = ""
    user: UserFiles | None = None
    examples: int = 0
    """Of a user's split, for the estimate of time."""
    downloads: dict[str, Download] = field(default_factory=dict)


class TextDataParents(Parents):
    files: dict[str, Ref[DownloadFile]] = field(default_factory=dict)

    @staticmethod
    def role_of(name: str, entry: str) -> str:
        return entry


class TextDataFacts(Facts, total=False):
    examples: int
    sha256: dict[str, str]
    instruction: str


class PrepareText(Step[TextDataFacts]):
    """A user's split is named by its `content`, and a shipped one by the settings after that."""

    kind = "prepare_text"
    facts = TextDataFacts
    uses_torch = is_learning = False

    parents: TextDataParents = TextDataParents()
    context: TextDataContext = TextDataContext()
    task: str
    content: str | None = None
    converter: PartSetting | None = None
    files: dict[str, list[str]] | None = None
    selection: Selection | None = None
    split: Split | None = None
    limit: int | None = None
    benchmark: Split | None = None
    """For a task that keeps upstream's splits whole, the split that its study scores."""


class UncheckedTask(Value):
    """A task whose examples planning did not try on the tokenizer."""

    metric: str
    allowed: list[str] | None
    """As for `Findings`."""


class ModelContext(Context):
    backbone: str | None = None
    """The folder of a pretrained model."""
    backbone_name: str = ""
    """As it enters the keys."""
    copies: int = 1
    """How many times the backbone's size a checkpoint is."""
    merges: bool = False
    """All copies but one are of the backbone's size, even under LoRA."""
    fitted_numbers: float = 0
    effort: float = 1
    takes_encoder_decoder: bool = True
    unchecked: dict[str, UncheckedTask] = field(default_factory=dict)


class ModelStep(Step[F]):
    """It loads a language model."""

    divides_passes = True

    context: ModelContext = ModelContext()
    seed: int

    @property
    def has_large_layers(self) -> bool:
        return self.context.backbone is not None

    def effort(self, find: Find) -> Effort:
        model: TrainTask = find(self.roles["model"])
        backbone = model.backbone_in(self.context.backbone)
        return Effort((1 + backbone.writes_answers) * backbone.flop_per_example() * self._examples(find))

    def _examples(self, find: Find) -> int:
        data = (find(parent) for parent in self.roles.values() if kind_of(parent) is PrepareText)
        return sum(x.limit or x.context.examples for x in data)

    def check_inputs(self) -> None:
        check_unchanged(self.context.backbone, self.context.backbone_name)

    def noted(self) -> dict[str, Any]:
        return super().noted() | {"backbone_folder": self.context.backbone}

    @classmethod
    def measurements(cls, facts: Any) -> Iterator[Measurement]:
        yield from ((f"{name}_nats", value, None) for name, value in facts.get("latent", {}).items())
        for task, counts in facts.get("replay", {}).items():
            yield from ((f"samples_{name}", count, task) for name, count in counts.items())
        yield from super().measurements(facts)

    @classmethod
    def failed_replay(cls, settings: Mapping[str, Any], facts: Any) -> str | None:
        return facts.get("failure") or _failed_samples(settings, facts)


class ReplayFacts(Facts, total=False):
    replay: dict[str, dict[str, int]]
    """For each old task, the number of samples of each status."""


REJECTIONS = {
    "malformed": "Train the earlier tasks longer (`epochs`), raise `replay_refills`, or lower `temperature`. Under a "
    "VAE method, keep `latent_scale: auto`.",
    "slotless": "Set `drop_slotless: false`, or raise `replay_refills`.",
    "duplicate": "Set `drop_duplicates: false`.",
}
"""Each reason to reject a sample, with its cure."""


def _failed_samples(settings: Mapping[str, Any], facts: ReplayFacts) -> str | None:
    for task, counts in facts.get("replay", {}).items():
        rejected = {reason: counts[reason] for reason in REJECTIONS if counts.get(reason)}
        # Under one generation token, usable samples may all be of other tasks. That is how LAMOL-g works.
        if counts["kept"] or sum(rejected.values()) < counts["requested"] or not settings["replay"]["replay_ratio"]:
            continue
        if not counts["requested"]:
            return f"`replay_ratio` is too low to give {task} even one pseudo-sample. Raise it."
        found = ", ".join(f"{count} {reason}" for reason, count in rejected.items())
        return f"no pseudo-sample of {task} is usable ({found}). {REJECTIONS[max(rejected, key=rejected.__getitem__)]}"
    return None


class ReplayParents(Parents):
    model: "Ref[TrainTask]"
    prototypes: "Ref[UpdatePrototypes] | None" = None
    data: Ref[PrepareText]
    backbone: Ref[DownloadBackbone] | None = None


class GenerateReplay(ModelStep[ReplayFacts]):
    kind = "generate_replay"
    facts = ReplayFacts
    precedes_task = True

    parents: ReplayParents
    replay: text.Replay


class TrainFacts(ReplayFacts, total=False):
    tasks: Required[dict[str, dict[str, int]]]
    """The shape of each task so far."""
    backbone: dict[str, str]
    """The id and commit of a downloaded one."""
    failure: str
    """Why what the method generated for itself is of no use."""
    latent: dict[str, float]
    instructions: dict[str, str]


class TrainParents(Parents):
    model: "Ref[TrainTask] | None" = None
    replay: Ref[GenerateReplay] | None = None
    data: dict[str, Ref[PrepareText]]
    backbone: Ref[DownloadBackbone] | None = None


class TrainTask(ModelStep[TrainFacts]):
    kind = "train_task"
    facts = TrainFacts
    trains = True
    carries = (WEIGHTS, MEMORY)
    prunable = WEIGHTS
    only_shown = (SAMPLES,)
    slow_imports = (
        "torch._dynamo",
        "transformers.models.gpt2.modeling_gpt2",
        "transformers.models.auto.tokenization_auto",
    )

    parents: TrainParents
    learner: PartSetting
    task: list[str]
    backbone: text.Backbone
    training: text.TextTraining
    peft: text.Peft | None = None
    latent: text.Latent | None = None
    frozen: text.Frozen | None = None
    rehearsal: text.Rehearsal | None = None
    distillation: text.Distillation | None = None
    replay: text.Replay | None = None
    buffer: BufferSettings | None = None
    chat_template: str | None = None
    scrubbed: list[str] | None = None
    """The tasks whose texts `forget` had taken out of the memory that it starts from."""
    untrained: bool | None = None
    """It leaves a pretrained backbone as it is."""
    embeds: bool | None = None
    """Its backbone is a frozen sentence encoder."""
    sentence_model: SentenceModel | None = None
    """Without it, an embedding is the mean of the last states, whatever the encoder's folder says."""

    def backbone_in(self, folder: str | Path | None) -> BackboneType:
        return backbone_type(self.backbone, bool(self.embeds))(
            self.backbone, str(folder) if folder else None, self.sentence_model
        )

    @property
    def leaves_backbone_out(self) -> bool:
        return bool(self.peft or self.untrained or self.embeds) or self.backbone.frozen_base != "stored"

    def effort(self, find: Find) -> Effort:
        backbone = self.backbone_in(self.context.backbone)
        if not backbone.writes_answers:
            return Effort(backbone.flop_per_example() * self._examples(find))
        seen = self._examples(find) * self.training.epochs * self.context.effort
        return Effort(3 * backbone.flop_per_example() * seen, seen / self.training.batch_size)

    def device_bytes(self) -> float:
        size, resources = self.backbone_in(self.context.backbone).parameters, self.context.resources
        is_sharded, has_teacher = resources.sharded and self.devices > 1, bool(self.distillation)
        if self.leaves_backbone_out or self.frozen:
            each = 2 if self.backbone.frozen_base == "shared_bf16" else 4
            copies = 1 + (has_teacher and (is_sharded or not self.leaves_backbone_out))
        else:
            # Weights, gradients and Adam's two moments.
            each, copies = 4, 3 + self.context.copies + has_teacher
        return size * each * (copies / self.devices + GATHERED_SHARE if is_sharded else copies)

    def disk_bytes(self) -> float:
        if self.context.fitted_numbers:
            return 4 * self.context.fitted_numbers
        # For GPT-2, each unit of rank adds 0.12% of its weights.
        rank = (self.peft and self.peft.peft_rank) or 8
        adapters = 0.0012 * rank + self.context.merges * (self.context.copies - 1)
        share = adapters if self.leaves_backbone_out else self.context.copies
        return share * self.backbone_in(self.context.backbone).weight_bytes()

    @classmethod
    def tasks_learned(cls, facts: TrainFacts) -> int:
        return len(facts["tasks"])


class PrototypeParents(Parents):
    model: Ref[TrainTask]
    old_model: Ref[TrainTask] | None = None
    prototypes: "Ref[UpdatePrototypes] | None" = None
    data: Ref[PrepareText]
    backbone: Ref[DownloadBackbone] | None = None
    replay: Ref[GenerateReplay] | None = None


class UpdatePrototypes(ModelStep[Facts]):
    kind = "update_prototypes"
    carries = (PROTOTYPES,)

    parents: PrototypeParents
    task: str
    shift: text.Shift | None = None


class EvaluationParents(Parents):
    model: Ref[TrainTask]
    backbone: Ref[DownloadBackbone] | None = None
    data: dict[str, Ref[PrepareText]] = field(default_factory=dict)
    """Of those of the model's tasks that can still be scored."""


class EvaluateText(ModelStep[Facts]):
    kind = "evaluate_text"
    is_learning = False

    parents: EvaluationParents
    answering: dict[str, Any]
    """The method's settings that only evaluation reads."""
    naming: Naming | None = None
    """Only where it matters. Without it, labels that differ in letter case alone are one."""


class HarnessTask(Value):
    """A task of lm-evaluation-harness: one of its own by `name`, or a user's by `content`."""

    name: str | None = None
    content: str | None = None
    version: str
    limit: int | None
    num_fewshot: int | None


class ProbeContext(ModelContext):
    harness_file: str | None = None
    metric: str = ""
    """With the folders of a user's file."""


class ProbeParents(Parents):
    model: Ref[TrainTask] | None = None
    data: Ref[PrepareText] | None = None
    backbone: Ref[DownloadBackbone] | None = None


class ProbeText(ModelStep[ProbeFacts]):
    kind = "probe_text"
    facts = ProbeFacts
    is_learning = False

    parents: ProbeParents
    context: ProbeContext = ProbeContext()
    task: str
    metric: str | None = None
    """None takes the first of the harness's task."""
    metric_code: str | None = None
    prompt: str | None = None
    harness: HarnessTask | None = None
    answering: dict[str, Any] | None = None
    backbone: text.Backbone | None = None
    """Before any task, it takes the place of the parent `model`."""
    chat_template: str | None = None

    def effort(self, find: Find) -> Effort:
        settings = self.backbone or find(self.roles["model"]).backbone
        items = (self.harness.limit or 1000) if self.harness else self._examples(find)
        return Effort(3 * backbone_type(settings, False)(settings, self.context.backbone).flop_per_example() * items)

    def minutes(self) -> float:
        return self.context.resources.runtime
