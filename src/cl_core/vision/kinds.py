"""The kinds of step of a vision run. Planning imports this, so it imports no torch."""

from collections.abc import Iterator, Mapping
from dataclasses import field
from functools import cached_property
from math import ceil
from pathlib import Path
from typing import Any, NotRequired, TypedDict

from cl_core.config import vision
from cl_core.config.catalog import Download
from cl_core.config.parts import PartSetting
from cl_core.data.findings import Findings
from cl_core.data.models import check_unchanged
from cl_core.jobs.downloads import DownloadBackbone, DownloadFile
from cl_core.metrics.labels import renamer
from cl_core.store.steps import (
    BUFFER,
    MEMORY,
    PROTOTYPES,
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
)
from cl_core.vision.data.class_names import ClassName
from cl_core.vision.data.prepare import Choice, select
from cl_core.vision.data.scanning import Scan, scan
from cl_core.vision.data.sources import Source
from cl_core.vision.encoders.encoder_types import RESNET18_PARAMETERS

DECODER_FLOP = 0.83e9
"""At width 512 and side 32."""


class ImageOrigin(Value):
    source: Source
    choice: Choice
    scans: str
    """The folder of cached scans."""
    images: int
    """How many will be chosen, roughly."""
    downloads: dict[str, Download] = field(default_factory=dict)
    """By their places."""


class ImageContext(Context):
    origin: ImageOrigin | None = None


class ImageParents(Parents):
    file: Ref[DownloadFile] | None = None
    labels: Ref[DownloadFile] | None = None


class ClassFile(TypedDict):
    file: str
    count: int
    whole: NotRequired[str]
    """The whole photos, squeezed into squares."""
    aspects: NotRequired[str]
    """Their widths over their heights."""


class ImageFacts(Facts):
    classes: dict[str, ClassFile]


class PrepareImages(Step[ImageFacts]):
    """A user's images are named by their `content`, and upstream's by their `reader` and `selection`."""

    kind = "prepare_images"
    facts = ImageFacts
    uses_torch = is_learning = is_reported = False

    parents: ImageParents = ImageParents()
    context: ImageContext = ImageContext()
    size: int
    content: str | None = None
    reader: str | None = None
    selection: Choice | None = None
    whole: bool | None = None
    fit: str | None = None
    """How images become square, if some are not and the centre is not cut out."""
    grey: bool | None = None

    @property
    def origin(self) -> ImageOrigin:
        assert self.context.origin, "only a planned step has one"
        return self.context.origin

    @cached_property
    def chosen(self) -> dict[str, Scan]:
        """Each class's images, as the source holds them now."""
        found = scan(self.origin.source, Path(self.origin.scans), Findings())
        selection = select(found, self.origin.choice, self.origin.source.copies)
        return {name: [found[at] for at in own] for name, own in selection.items()}

    def disk_bytes(self) -> float:
        return (1 + bool(self.whole)) * (1 if self.grey else 3) * self.size**2 * self.origin.images

    def minutes(self) -> float:
        return 15 + self.origin.images / 1000


class EncoderContext(Context):
    pretrained: str | None = None
    """Where the encoder's published weights lie."""
    copies: int = 1
    """How many times the encoder's size a checkpoint is."""
    parameters: float = RESNET18_PARAMETERS
    flop_per_image: float = 0
    features: int = 0
    classes: int = 0
    """So far. Like `features`, it serves the estimate of disk space."""
    images_per_class: float = 0
    fitted_numbers: float = 0
    effort: float = 1


class EncoderStep(Step[F]):
    """It runs an encoder."""

    divides_passes = True

    context: EncoderContext = EncoderContext()
    seed: int
    content: str | None = None
    """Of a user's images, the digest of the classes that it reads. It stands in the key for the whole set's step."""
    in_use: dict[str, Any] | None = None
    """The settings that its objective reads only once it is trained."""

    @property
    def has_large_layers(self) -> bool:
        return self.context.parameters > 2e6

    def effort(self, find: Find) -> Effort:
        return self._passes(self.context.classes / 5)

    def _passes(self, classes: float) -> Effort:
        """Over the images of so many classes, unless their features are stored."""
        is_stored = bool(getattr(self.parents, "features", None))
        return Effort(0 if is_stored else self.context.flop_per_image * self.context.images_per_class * classes)

    def keyed_roles(self) -> dict[str, str]:
        return {role: step for role, step in self.roles.items() if role != "images" or not self.content}


class EncoderFacts(Facts):
    task_sizes: list[int]
    backbone: NotRequired[dict[str, str]]
    """In the first step, the id and commit of an encoder from the Hub."""
    seeds: NotRequired[list[int]]
    """Those under which a plug-in's constructor and each `add_task` ran."""
    buffered: NotRequired[dict[str, int]]
    """For each class so far, the images that the buffer holds. Under a shared head, for each of its outputs."""
    may_be_buffered: NotRequired[list[str]]
    """Under a shared head, all classes so far."""
    frozen_in: NotRequired[str]
    """The earlier step whose file has the frozen weights, which this one's leaves out."""


class SharedHead(Value):
    """The one head of all domains."""

    answers: list[str]
    """What its outputs stand for."""
    rows: list[int]
    """The output of each of the step's classes."""


class EncoderParents(Parents):
    weights: Ref[DownloadFile | DownloadBackbone] | None = None
    encoder: "Ref[TrainEncoder] | None" = None
    prototypes: "Ref[ReencodePrototypes] | None" = None
    generator: "Ref[TrainGenerator] | None" = None
    images: Ref[PrepareImages]


class TrainEncoder(EncoderStep[EncoderFacts]):
    kind = "train_encoder"
    facts = EncoderFacts
    trains = True
    carries = (WEIGHTS, BUFFER, MEMORY)
    slow_imports = ("torch._dynamo",)

    parents: EncoderParents
    objective: PartSetting
    task: list[str]
    network: vision.Network
    augmentation: vision.Augmentation
    optimiser: vision.Optimiser
    first_schedule: vision.FirstSchedule | None = None
    schedule: vision.Schedule | None = None
    replayed: list[str] | None = None
    """The old classes, for an objective that is handed their images too."""
    buffer: vision.Exemplars | None = None
    shared: SharedHead | None = None
    stops: int | None = None
    """How often it also stores its weights within the task, to be scored."""
    has_fast_adapters: bool | None = None
    """`encoder_lr_share` slows its encoder, and not the weights that it has added to that."""

    @property
    def has_large_layers(self) -> bool:
        """Even a small MLP's products are large when it replays a hundred images with each batch."""
        rows = self.optimiser.batch_size + ((self.buffer and self.buffer.replay_batch_size) or 0)
        return super().has_large_layers or rows * self.context.parameters > 1e7

    def effort(self, find: Find) -> Effort:
        epochs = self.schedule.epochs if self.schedule else (self.first_schedule and self.first_schedule.first_epochs)
        images = self.context.images_per_class * len([*self.task, *(self.replayed or ())]) * (epochs or 0)
        return Effort(
            3 * self.context.flop_per_image * images * self.context.effort, images / self.optimiser.batch_size
        )

    def disk_bytes(self) -> float:
        side = self.network.stored_side
        kept = self.network.channels * side**2 * self.buffer.capacity(self.context.classes) if self.buffer else 0
        return 4 * self.context.parameters * self.context.copies * (1 + (self.stops or 0)) + kept

    def device_bytes(self) -> float:
        return 4 * self.context.parameters * self.context.copies

    def check_inputs(self) -> None:
        check_unchanged(self.context.pretrained, self.network.encoder.removeprefix("hf:"))

    @classmethod
    def tasks_learned(cls, facts: EncoderFacts) -> int:
        return len(facts["task_sizes"])


class EncodingParents(Parents):
    encoder: Ref[TrainEncoder]
    images: Ref[PrepareImages]


class EncodeImages(EncoderStep[ImageFacts]):
    """The features of a frozen encoder, in a file for each class."""

    kind = "encode_images"
    facts = ImageFacts

    parents: EncodingParents
    task: list[str]
    precision: str

    def effort(self, find: Find) -> Effort:
        return self._passes(len(self.task))

    def disk_bytes(self) -> float:
        return 4 * self.context.features * self.context.images_per_class * len(self.task)

    def minutes(self) -> float:
        return self.context.resources.runtime


Encodings = dict[str, Ref[EncodeImages]]
"""By the first class of each."""


class DecoderFacts(Facts):
    intended_class_share: float
    classes: int
    old_images: int
    rounds: NotRequired[int]


def needed_share(classes: int) -> float:
    """Of decoded images that pass for their class: half-way from chance to all."""
    return (1 + 1 / classes) / 2


class DecoderParents(Parents):
    encoder: Ref[TrainEncoder]
    prototypes: "Ref[ReencodePrototypes]"


class TrainDecoder(EncoderStep[DecoderFacts]):
    kind = "train_decoder"
    facts = DecoderFacts
    trains = precedes_task = True

    parents: DecoderParents
    task: int
    decoder: vision.Decoder

    def effort(self, find: Find) -> Effort:
        own, size, context = self.decoder, self.decoder.decoder_batch_size, self.context
        updates = own.decoder_steps or own.decoder_epochs * ceil(context.images_per_class * context.classes / size)
        decoding = DECODER_FLOP * (own.decoder_width / 512 * find(self.parents.encoder).network.image_size / 32) ** 2
        return Effort(updates * size * 3 * (context.flop_per_image + decoding), 3 * updates)

    def disk_bytes(self) -> float:
        return 4 * 60 * self.decoder.decoder_width**2

    @classmethod
    def measurements(cls, facts: DecoderFacts) -> Iterator[Measurement]:
        yield "intended_class_share", facts["intended_class_share"], None
        if facts.get("rounds", 1) > 1:
            yield "decoder_rounds", facts["rounds"], None

    @classmethod
    def failed_replay(cls, settings: Mapping[str, Any], facts: DecoderFacts) -> str | None:
        share, needed = facts["intended_class_share"], needed_share(facts["classes"])
        # `classifier` is the paper's control, which does not aim at the prototypes.
        if share >= needed or settings["decoder"]["decoder_loss"] == "classifier":
            return None
        return (
            f"the old encoder assigns only {share:.0%} of the decoded images of {facts['classes']} classes to their "
            f"intended class, where {needed:.0%} are needed. Raise `decoder_rounds`, `decoder_steps` or `alpha`, or "
            "train the encoder longer."
        )


class GeneratorFacts(Facts, total=False):
    covered_class_share: float
    divergence_left: float
    """Its BatchNorm loss, as a share of the untrained generator's."""


class GeneratorParents(Parents):
    encoder: Ref[TrainEncoder]


class TrainGenerator(EncoderStep[GeneratorFacts]):
    kind = "train_generator"
    facts = GeneratorFacts
    trains = precedes_task = True

    parents: GeneratorParents
    task: int
    generator: vision.Generator

    def effort(self, find: Find) -> Effort:
        updates = self.generator.generator_steps
        return Effort(updates * self.generator.generator_batch_size * 4 * self.context.flop_per_image, 3 * updates)

    def disk_bytes(self) -> float:
        return 4 * 65_000 * self.generator.generator_width

    @classmethod
    def measurements(cls, facts: GeneratorFacts) -> Iterator[Measurement]:
        if "covered_class_share" in facts:
            yield "covered_class_share", facts["covered_class_share"], None
            yield "divergence_left", facts["divergence_left"], None

    @classmethod
    def failed_replay(cls, settings: Mapping[str, Any], facts: GeneratorFacts) -> str | None:
        cure = "Raise `generator_steps` or `generator_lr`, or train the encoder longer."
        # Noise can be spread over all classes, so coverage alone proves nothing.
        if (left := facts.get("divergence_left", 0)) > 0.5:
            return (
                f"the generated images are still much like noise: their BatchNorm loss is {left:.0%} of that of "
                f"noise. {cure}"
            )
        if (share := facts.get("covered_class_share", 1)) <= 0.5:
            return f"the old model finds only {share:.0%} of its classes among the generated images. {cure}"
        return None


class PrototypeParents(Parents):
    images: Ref[PrepareImages]
    encoder: Ref[TrainEncoder]
    old_encoder: Ref[TrainEncoder] | None = None
    prototypes: "Ref[ReencodePrototypes] | None" = None
    decoder: Ref[TrainDecoder] | None = None
    features: Encodings = field(default_factory=dict)


class ReencodePrototypes(EncoderStep[Facts]):
    kind = "reencode_prototypes"
    carries = (PROTOTYPES,)

    parents: PrototypeParents
    task: list[str]
    drift: PartSetting | None = None
    covariances: float | None = None
    """The power that features are raised to first."""
    adapter: vision.Adapter | None = None
    augmentation: vision.Augmentation | None = None
    layer_moments: bool | None = None
    """For the decoder of an encoder that has no BatchNorm."""
    is_small: bool | None = None
    """The task has too few images to say how every direction of the features has moved."""

    def effort(self, find: Find) -> Effort:
        views = (self.adapter.adapter_views or self.adapter.adapter_epochs) if self.adapter else 1
        return self._passes(2 * views * len(self.task))

    def disk_bytes(self) -> float:
        return 4 * self.context.classes * self.context.features**2 if self.covariances else super().disk_bytes()


class FeatureParents(Parents):
    images: Ref[PrepareImages]
    encoder: Ref[TrainEncoder]
    decoder: Ref[TrainDecoder]


class SampleFeatures(EncoderStep[Facts]):
    kind = "sample_features"

    parents: FeatureParents
    task: list[str]


class ClassifierParents(Parents):
    encoder: Ref[TrainEncoder]
    prototypes: Ref[ReencodePrototypes] | None = None
    classifier: "Ref[FitClassifier] | None" = None
    images: Ref[PrepareImages]
    features: Encodings = field(default_factory=dict)


class FitClassifier(EncoderStep[Facts]):
    kind = "fit_classifier"
    divides_passes = False
    carries = (WEIGHTS,)

    parents: ClassifierParents
    classifier: PartSetting
    task: list[str]
    is_small: bool | None = None
    """The task has too few images for the classifier to choose a setting on them."""

    def disk_bytes(self) -> float:
        return super().disk_bytes() + 4 * self.context.fitted_numbers


class EvaluationParents(Parents):
    encoder: Ref[TrainEncoder]
    prototypes: Ref[ReencodePrototypes] | None = None
    classifier: Ref[FitClassifier] | None = None
    images: Ref[PrepareImages]
    features: Encodings = field(default_factory=dict)


class EvaluateVision(EncoderStep[Facts]):
    kind = "evaluate_vision"
    is_learning = False

    parents: EvaluationParents
    classifier: PartSetting
    classes: list[str]
    scored: list[str] | None = None
    """The classes whose images are there to be scored, unless that is all of them."""
    tasks: list[list[str]] | None = None
    """If given, it also predicts among the classes of each image's own task."""
    domains: bool | None = None
    """Its classes are named `domain/class`, and a prediction need not get the domain right."""
    shared: SharedHead | None = None
    gives_task: bool | None = None
    """The network is told each image's task, and only that task's classes compete."""
    counted: bool | None = None
    """Equal predictions share a row, which has their `count`. Distorted domains would fill gigabytes."""
    rename: dict[str, str] | None = None

    @property
    def answers(self) -> list[str]:
        """What each of the classifier's scores stands for. Several may stand for one answer."""
        if self.shared and not self.parents.prototypes:
            return list(map(renamer(self.rename or {}), self.shared.answers))
        return list(self.answer_of.values())

    @cached_property
    def answer_of(self) -> dict[str, str]:
        """For each class."""
        if self.shared:
            names = [self.shared.answers[row] for row in self.shared.rows]
        else:
            names = [ClassName.read(name, bool(self.domains)).plain for name in self.classes]
        return dict(zip(self.classes, map(renamer(self.rename or {}), names), strict=True))


class ProbeParents(Parents):
    encoder: Ref[TrainEncoder] | None = None
    weights: Ref[DownloadFile | DownloadBackbone] | None = None
    images: Ref[PrepareImages]
    """Those that give the class means."""
    scored: Ref[PrepareImages]


class ProbeImages(EncoderStep[ProbeFacts]):
    kind = "probe_images"
    facts = ProbeFacts
    is_learning = False

    parents: ProbeParents
    probe: str
    classes: list[str]
    network: vision.Network | None = None
    """Before any task, it takes the place of the parent `encoder`."""

    def effort(self, find: Find) -> Effort:
        return self._passes(len(self.classes))

    def check_inputs(self) -> None:
        if self.network:
            check_unchanged(self.context.pretrained, self.network.encoder.removeprefix("hf:"))
