"""The settings of vision studies. The defaults are those of PDR and LDC on CIFAR-100."""

from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)
from pydantic.fields import FieldInfo

from cl_core.config.base import InversionPrecision, Model, PeftLayers, Precision, Resources, Settings, Share
from cl_core.config.buffer import BufferSettings
from cl_core.config.schema import with_variables


class ImageSample(Settings):
    """How much of each class is used."""

    group = "sample"

    train_per_class: PositiveInt | None = None
    """Training images per class, drawn with a fixed seed. Null takes all."""
    eval_per_class: PositiveInt | None = None
    """Scored images per class. Null takes all."""


class Resizing(Model):
    resize: int
    crop: int
    start: int
    interpolation: str


class Published(Model):
    """What a library's encoder needs beyond its name."""

    architecture: dict[str, Any] | None = None
    resizing: Resizing | None = None
    reads_bgr: bool = False


class Network(Settings):
    """The encoder, its input and its head."""

    group = "network"

    encoder: Annotated[
        str, Field(pattern=r"^(resnet18|mlp|(torchvision|timm|hf):.+)$"), AfterValidator(with_variables)
    ] = "resnet18"
    """`resnet18` is the papers' network, and `mlp` has two hidden layers. `torchvision:NAME` and `timm:NAME` take a
    model of those libraries, and `hf:ID` one of transformers, by its Hugging Face id or its folder."""
    pretrained: bool = False
    """Start a library's encoder from its published weights."""
    # With fewer than 8 channels, the CPU's channels-last gradient of a strided 1x1 convolution corrupts the heap.
    width: Annotated[int, Field(ge=8)] = 64
    """Channels of `resnet18`'s first stage. Features have eight times as many. For `mlp`, a layer's units."""
    channels: Annotated[int, Field(ge=1, le=3)] = 3
    """1 turns images grey, for `mlp`. It takes the first `mean` and `std`."""
    stem_pool: bool = False
    """Follow the 3x3 stem with a max-pool, for large images."""
    pooled_stages: Annotated[int, Field(ge=1, le=4)] = 1
    """Features join the mean maps of this many of `resnet18`'s last stages. Earlier ones depend less on the task."""
    peft_rank: PositiveInt | None = None
    """Freeze a transformer encoder, and train LoRA adapters of this rank."""
    peft_layers: PeftLayers = "all"
    """`all` linear layers of the blocks, only their `query_value` projections, or a list of names such as `fc1`."""
    peft_scale: PositiveFloat = 1.0
    """Multiplies the adapters' output."""
    head: Literal["cosine", "linear", "bias_free"] = "cosine"
    """A cosine head has a learned scale that carries over from task to task. `bias_free` is linear too."""
    head_scale: PositiveFloat = 1.0
    """Where a cosine head's scale starts."""
    head_outputs: Annotated[Literal["growing", "all"] | PositiveInt, Field(union_mode="left_to_right")] = "growing"
    """`growing` adds each task's outputs as it comes. `all`, or a number, has them from the start, and the
    cross-entropy over all classes includes those still to come."""
    head_start: Literal["usual", "xavier", "zeros"] = "usual"
    """How the head's weights start: as torch starts a linear layer, by Xavier's uniform rule, or at zero."""
    image_size: Annotated[int, Field(ge=8, le=1024)] = 32
    """The side of the square images that the encoder sees."""
    stored_size: Annotated[int, Field(ge=8, le=1024)] | None = None
    """The side at which images are stored, if larger. Scoring takes the central `image_size` pixels."""
    mean: tuple[float, float, float] = (0.5071, 0.4865, 0.4409)
    """Channel means, on a scale of 0 to 1. A pretrained encoder has its own, unless you set them."""
    std: tuple[PositiveFloat, PositiveFloat, PositiveFloat] = (0.2673, 0.2564, 0.2762)
    """Channel standard deviations. The same holds for them."""
    preprocessing: Literal["recipe", "own", "uncropped"] = "recipe"
    """`own` resizes and crops each image as a pretrained encoder's publisher does, just before the encoder. Images are
    stored and augmented at `image_size` all the same. An encoder that reads only one size does this at any other.
    `uncropped` scales the whole image to that size."""
    input_size: Annotated[int, Field(ge=8, le=1024)] | None = None
    """The side at which a library's encoder reads images, in place of the one it was published for. A ViT's position
    embeddings are interpolated. Half the side takes a quarter of the time."""
    published: Published = Published()
    """Planning fills this in."""

    @classmethod
    def settable(cls) -> dict[str, FieldInfo]:
        return {name: info for name, info in cls.model_fields.items() if name != "published"}

    @property
    def encoded_size(self) -> int:
        return self.published.resizing.crop if self.published.resizing else self.image_size

    @property
    def fixed_outputs(self) -> int:
        """0 for a growing head. Planning has turned `all` into a number."""
        return self.head_outputs if isinstance(self.head_outputs, int) else 0

    def without_effect(self) -> set[str]:
        return {*["peft_layers", "peft_scale"] * (not self.peft_rank), *["head_scale"] * (self.head != "cosine")}

    def __hash__(self) -> int:
        return hash(self.model_dump_json())

    @model_validator(mode="after")
    def _consistent(self) -> "Network":
        if self.stored_size is not None and self.stored_size < self.image_size:
            raise ValueError(f"stored_size ({self.stored_size}) must be at least image_size ({self.image_size}).")
        if self.channels != 3 and (self.channels, self.encoder) != (1, "mlp"):
            raise ValueError("`channels` must be 3, or 1 under `encoder: mlp`.")
        if self.head == "cosine" and self.head_start == "zeros":
            raise ValueError("a cosine head cannot start at zero. Set `head: linear`.")
        if self.pretrained and ":" not in self.encoder:
            raise ValueError("a built-in encoder has no pretrained weights. Set `encoder: timm:resnet18.a1_in1k`.")
        if self.preprocessing != "recipe" and not self.pretrained:
            raise ValueError("only a pretrained encoder has its own `preprocessing`. Set it to `recipe`.")
        return self


class Augmentation(Settings):
    """Applied in this order. Each image has its own draw."""

    group = "augmentation"

    crop: Literal["padded", "resized", "photo"] = "padded"
    """`padded` shifts the image within a black border. `resized` is ImageNet's random resized crop, from the central
    square. `photo` takes it from the whole photo, which doubles the stored training images."""
    crop_padding: NonNegativeInt = 4
    """The border of a `padded` crop, in pixels."""
    flip: bool = True
    """Mirror half of the images."""
    brightness: Share = 63 / 255
    """Scale brightness by up to this share."""
    autoaugment: bool = True
    """Apply an AutoAugment policy."""
    autoaugment_policy: Literal["cifar10", "imagenet"] = "cifar10"
    """Which one."""
    autoaugment_fill: Annotated[int, Field(ge=0, le=255)] = 0
    """The grey of the corners that its turns, shifts and shears leave empty."""
    autoaugment_shear: Literal["nearest", "bicubic"] = "nearest"
    """How its shears resample."""

    def without_effect(self) -> set[str]:
        return {*self.settable().keys() - self.in_effect().keys(), *["crop_padding"] * (self.crop != "padded")}

    def in_effect(self, exclude_defaults: bool = False) -> dict[str, Any]:
        values = super().in_effect(exclude_defaults)
        return {name: x for name, x in values.items() if self.autoaugment or "autoaugment_" not in name}


class Optimiser(Settings):
    """The encoder's optimiser. Each task starts a new one."""

    group = "optimiser"

    optimiser: Literal["sgd", "adam"] = "sgd"
    """SGD or Adam."""
    momentum: Share = 0.9
    """SGD's."""
    batch_size: PositiveInt = 128
    """Images per step. BatchNorm needs two or more, unless it is frozen."""
    micro_batches: PositiveInt = 1
    """Pass a batch in this many parts, and average their gradients. BatchNorm sees one part at a time."""
    encoder_lr_share: PositiveFloat = 1.0
    """The encoder's learning rate, as a share of the head's. A pretrained one wants less than 1. Weights that a
    method adds to it, such as adapters and prompts, learn at the head's rate."""
    frozen_batch_norm: bool = False
    """BatchNorm keeps its running statistics in training. A task's few classes would skew a pretrained encoder's."""
    lr_decay: Literal["steps", "cosine", "quarter_cosine"] = "steps"
    """`steps` multiplies the learning rate by `lr_drop` at each milestone. `quarter_cosine` is the schedule of
    CODA-Prompt and InfLoRA, which stays high for longer than `cosine`."""
    lr_drop: Share = 0.1
    """That factor."""
    max_grad_norm: PositiveFloat | None = None
    """Scale a longer gradient down to this length."""
    precision: Precision = "fp32"
    """`bf16` runs the encoders' training passes under autocast, where the device has that arithmetic."""

    def without_effect(self) -> set[str]:
        of_steps = ["lr_drop", "milestones", "first_milestones"]
        return {*["momentum"] * (self.optimiser != "sgd"), *of_steps * (self.lr_decay != "steps")}


class FirstSchedule(Settings):
    """The first task, and `joint`."""

    group = "first_schedule"

    first_epochs: PositiveInt | None = None
    """Null takes `epochs` times `first_epochs_factor`."""
    first_epochs_factor: PositiveFloat = 2.0
    """How much longer the first task trains than the later ones."""
    first_batch_size: PositiveInt | None = None
    """Null takes `batch_size`."""
    first_lr: PositiveFloat | None = 0.1
    """Learning rate. Null takes `lr`."""
    first_milestones: tuple[Share, ...] = (0.3, 0.6, 0.8)
    """As shares of the epochs: 60, 120 and 160 of 200."""
    first_weight_decay: NonNegativeFloat = 5e-4
    """Weight decay."""

    def without_effect(self) -> set[str]:
        return {"first_epochs_factor"} if self.first_epochs else set()

    def epochs(self, of_later_tasks: int) -> int:
        return self.first_epochs or max(1, round(of_later_tasks * self.first_epochs_factor))


class Schedule(Settings):
    """Every later task."""

    group = "schedule"

    epochs: PositiveInt = 100
    """Passes over each task."""
    lr: PositiveFloat = 0.05
    """Learning rate."""
    milestones: tuple[Share, ...] = (0.45, 0.9)
    """As shares of the epochs: 45 and 90 of 100."""
    weight_decay: NonNegativeFloat = 2e-4
    """Weight decay."""
    cross_entropy_over: Literal["new_classes", "all_classes"] = "new_classes"
    """The logits in the cross-entropy of LwF, EWC, ABD and their kin. Tasks of one class need `all_classes`."""


class Adapter(Settings):
    """The linear map from old features to new ones, of LDC and PDR."""

    group = "adapter"

    adapter_epochs: PositiveInt = 20
    """Passes over the feature pairs, with Adam."""
    adapter_lr: PositiveFloat = 1e-3
    """Learning rate."""
    adapter_start: Literal["random", "identity"] = "random"
    """LDC starts at random. `identity` suits an encoder that hardly moves. Unless this is set, a small task takes
    `identity`."""
    adapter_batch_size: PositiveInt = 128
    """Pairs per step."""
    adapter_views: PositiveInt | None = None
    """Encode this many augmented views, and cycle through them. Null encodes a new view for every epoch."""


class Decoder(Settings):
    """PDR's class-conditional decoder."""

    group = "decoder"

    alpha: NonNegativeFloat = 0.05
    """Weight of the prototype loss beside the BatchNorm loss."""
    decoder_loss: Literal["prototype", "classifier"] = "prototype"
    """`classifier` takes the old head's logits for the cosines: the control of the paper's Figure 2."""
    decoder_temperature: PositiveFloat = 1.0
    """Divides the cosines in the prototype loss. The paper has none, which is 1."""
    decoder_width: Annotated[int, Field(ge=8, multiple_of=8)] = 512
    """Size of the noise, of the class embedding and of the seed's channels."""
    decoder_epochs: PositiveInt = 20
    """An epoch is as many draws as the old classes had training images."""
    decoder_steps: PositiveInt | None = None
    """A fixed number of steps, in place of `decoder_epochs`."""
    decoder_rounds: PositiveInt = 1
    """While too few of its images pass for their class, the decoder trains that long again with four times the
    `alpha`, up to this many rounds in all."""
    decoder_batch_size: Annotated[int, Field(ge=2)] = 400
    """Images per step."""
    decoder_lr: PositiveFloat = 2e-3
    """Adam's learning rate."""
    decoder_precision: InversionPrecision = "fp32"
    """The precision of its training passes. `encoder` takes the value of `precision`."""

    def without_effect(self) -> set[str]:
        return {"decoder_epochs"} if self.decoder_steps else set()


class Generator(Settings):
    """The unconditional generator of ABD, R-DFCIL and CCIL, trained with Adam against the old model."""

    group = "generator"

    generator_steps: PositiveInt = 5000
    """Steps per task."""
    generator_batch_size: Annotated[int, Field(ge=2)] = 128
    """Images per step."""
    generator_lr: PositiveFloat = 1e-3
    """Learning rate."""
    generator_width: Annotated[int, Field(ge=2, multiple_of=2)] = 128
    """Channels of the seed."""
    generator_temperature: PositiveFloat = 1000.0
    """Divides the logits in the loss that asks for confident predictions."""
    generator_bn_weight: NonNegativeFloat = 50.0
    """Weight of the BatchNorm loss, a mean over layers."""
    generator_blur_weight: NonNegativeFloat = 1e-3
    """Weight of the distance between an image and its blur."""
    generator_match_weight: NonNegativeFloat = 0.0
    """CCIL: weight of the distance from the stored class means and pooled covariance."""
    generator_precision: InversionPrecision = "fp32"
    """The precision of its training passes. `encoder` takes the value of `precision`."""


class Exemplars(BufferSettings):
    """The buffer of real images that a replay method keeps. It also has the settings of a [text buffer](#buffer)."""

    buffer_per_class: PositiveInt | None = None
    """Images for each class, in place of `buffer_size`."""

    @property
    def shown(self) -> str:
        return f"{self.buffer_per_class}/class" if self.buffer_per_class else super().shown

    def capacity(self, classes: int) -> int:
        return self.buffer_per_class * classes if self.buffer_per_class else self.buffer_size

    @model_validator(mode="after")
    def _one_rule(self) -> "Exemplars":
        if self.buffer_per_class and self.buffer_policy != "reservoir":
            raise ValueError("`buffer_per_class` keeps a reservoir for each class. Set `buffer_policy: reservoir`.")
        return self


ALWAYS_READ: tuple[type[Settings], ...] = (
    ImageSample,
    Network,
    Augmentation,
    Optimiser,
    FirstSchedule,
    Schedule,
    Resources,
)
OPTIONAL: tuple[type[Settings], ...] = (Adapter, Decoder, Generator, Exemplars)
