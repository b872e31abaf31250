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
    """How many of each class's images are used."""

    group = "sample"

    train_per_class: PositiveInt | None = None
    """The number of training images per class, drawn with a fixed seed. Null means all of them."""
    eval_per_class: PositiveInt | None = None
    """The number of scored images per class. Null means all of them."""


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
    """The settings of the encoder, its input and its head. An objective's constructor gets them as attributes, such as
    `network.image_size`. The [config reference](config.md#network) lists them."""

    group = "network"

    encoder: Annotated[
        str, Field(pattern=r"^(resnet18|mlp|(torchvision|timm|hf):.+)$"), AfterValidator(with_variables)
    ] = "resnet18"
    """The encoder. `resnet18` is the ResNet-18 of the PDR and LDC papers, and `mlp` is a perceptron with two hidden
    layers. `torchvision:NAME` and `timm:NAME` take a model from those libraries. `hf:ID` takes a transformers model by
    its Hugging Face id or its folder. See [Backbones](backbones.md)."""
    pretrained: bool = False
    """Start an encoder from torchvision, timm or transformers with its published weights."""
    # With fewer than 8 channels, the CPU's channels-last gradient of a strided 1x1 convolution corrupts the heap.
    width: Annotated[int, Field(ge=8)] = 64
    """For `resnet18`, the number of channels in the first stage. The last stage has eight times as many. For `mlp`, the
    number of units in each hidden layer."""
    channels: Annotated[int, Field(ge=1, le=3)] = 3
    """The number of input channels. 1 converts images to grey, works only with `mlp`, and uses the first value of
    `mean` and of `std`."""
    stem_pool: bool = False
    """Add max-pooling after the first 3x3 convolution of `resnet18`, which suits large images."""
    pooled_stages: Annotated[int, Field(ge=1, le=4)] = 1
    """The features are the average-pooled outputs of this many of `resnet18`'s last stages, concatenated. Earlier
    stages depend less on the task."""
    peft_rank: PositiveInt | None = None
    """Freeze a transformer encoder, and train [LoRA adapters](backbones.md#lora) of this rank. Null trains all
    weights."""
    peft_layers: PeftLayers = "all"
    """The layers that get an adapter. `all` means every linear layer in the transformer blocks, and `query_value` means
    the query and value projections. You can also list layer names, such as `fc1`."""
    peft_scale: PositiveFloat = 1.0
    """The factor on an adapter's output. It equals peft's `lora_alpha` divided by the rank."""
    head: Literal["cosine", "linear", "bias_free"] = "cosine"
    """The kind of head. `cosine` multiplies the cosine between the features and each class's weights by a learned
    scale, which carries over from task to task. `linear` is a linear layer, and `bias_free` is one without a bias."""
    head_scale: PositiveFloat = 1.0
    """The initial value of a cosine head's scale."""
    head_outputs: Annotated[Literal["growing", "all"] | PositiveInt, Field(union_mode="left_to_right")] = "growing"
    """`growing` adds a task's outputs to the head when that task begins. With `all` or a number, the head has that many
    outputs from the start, and a cross-entropy over all classes then includes future classes."""
    head_start: Literal["usual", "xavier", "zeros"] = "usual"
    """How the head's weights are initialised: `usual` as in torch's linear layer, `xavier` by Xavier's uniform rule, or
    `zeros`."""
    image_size: Annotated[int, Field(ge=8, le=1024)] = 32
    """The side of the square images that the encoder is given, in pixels."""
    stored_size: Annotated[int, Field(ge=8, le=1024)] | None = None
    """The side at which images are stored, if it is larger than `image_size`. Scoring then uses a central crop of
    `image_size` pixels."""
    mean: tuple[float, float, float] = (0.5071, 0.4865, 0.4409)
    """The mean of each colour channel, on a scale of 0 to 1, for normalising images. Unless you set it, a pretrained
    encoder uses its published values."""
    std: tuple[PositiveFloat, PositiveFloat, PositiveFloat] = (0.2673, 0.2564, 0.2762)
    """The standard deviation of each colour channel, for normalising images. Unless you set it, a pretrained encoder
    uses its published values."""
    preprocessing: Literal["recipe", "own", "uncropped"] = "recipe"
    """How images are resized for a pretrained encoder. They are always stored and augmented at `image_size`, and
    `recipe` passes them on at that size. `own` then resizes and crops them as the encoder's publisher does, which also
    happens if the encoder cannot read `image_size`. `uncropped` resizes the whole image to the encoder's size without
    cropping."""
    input_size: Annotated[int, Field(ge=8, le=1024)] | None = None
    """The image side at which an encoder from a library runs, in place of the one it was published for. A ViT's
    position embeddings are interpolated to fit. Halving the side takes about a quarter of the time."""
    published: Published = Published()
    """Planning fills this in."""

    @classmethod
    def settable(cls) -> dict[str, FieldInfo]:
        return {name: info for name, info in cls.model_fields.items() if name != "published"}

    @property
    def stored_side(self) -> int:
        return self.stored_size or self.image_size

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
    """The augmentations of training images. They are applied in this order, with separate random choices for each
    image."""

    group = "augmentation"

    crop: Literal["padded", "resized", "photo"] = "padded"
    """The kind of random crop. `padded` shifts the image within a black border. `resized` is the random resized crop
    that is usual for ImageNet, taken from the image's central square. `photo` takes that crop from the whole image,
    which doubles the disk space for training images."""
    crop_padding: NonNegativeInt = 4
    """The width of the border for a `padded` crop, in pixels."""
    flip: bool = True
    """Flip each image horizontally with a probability of one half."""
    brightness: Share = 63 / 255
    """Raise or lower the brightness by a random fraction of up to this value."""
    autoaugment: bool = True
    """Apply an AutoAugment policy."""
    autoaugment_policy: Literal["cifar10", "imagenet"] = "cifar10"
    """The AutoAugment policy: `cifar10` or `imagenet`."""
    autoaugment_fill: Annotated[int, Field(ge=0, le=255)] = 0
    """The grey level, from 0 to 255, for the areas that AutoAugment's rotations, shifts and shears leave empty."""
    autoaugment_shear: Literal["nearest", "bicubic"] = "nearest"
    """The interpolation for AutoAugment's shears: `nearest` or `bicubic`."""

    def without_effect(self) -> set[str]:
        return {*self.settable().keys() - self.in_effect().keys(), *["crop_padding"] * (self.crop != "padded")}

    def in_effect(self, exclude_defaults: bool = False) -> dict[str, Any]:
        values = super().in_effect(exclude_defaults)
        return {name: x for name, x in values.items() if self.autoaugment or "autoaugment_" not in name}


class Optimiser(Settings):
    """The optimiser of the encoder and the head. Each task starts with a new one."""

    group = "optimiser"

    optimiser: Literal["sgd", "adam"] = "sgd"
    """The optimiser: `sgd` or `adam`."""
    momentum: Share = 0.9
    """The momentum of SGD."""
    batch_size: PositiveInt = 128
    """The number of images in each update. BatchNorm needs at least two, unless it is frozen."""
    micro_batches: PositiveInt = 1
    """Split each batch into this many parts and average their gradients, which saves memory. BatchNorm computes its
    statistics on one part at a time."""
    encoder_lr_share: PositiveFloat = 1.0
    """The encoder's learning rate as a fraction of the head's. A pretrained encoder usually needs less than 1. Weights
    that a method adds to the encoder, such as adapters and prompts, learn at the head's rate."""
    frozen_batch_norm: bool = False
    """Keep BatchNorm in eval mode during training. Otherwise a task with few classes skews the running statistics of a
    pretrained encoder."""
    lr_decay: Literal["steps", "cosine", "quarter_cosine"] = "steps"
    """The learning-rate schedule. `steps` multiplies the rate by `lr_drop` at each milestone. `cosine` is cosine
    annealing. `quarter_cosine` is the schedule of CODA-Prompt and InfLoRA, which stays high for longer than
    `cosine`."""
    lr_drop: Share = 0.1
    """The factor by which `steps` multiplies the learning rate at each milestone."""
    max_grad_norm: PositiveFloat | None = None
    """Gradients are clipped to this norm. Null turns clipping off."""
    precision: Precision = "fp32"
    """`fp32`, or `bf16` for mixed-precision training on a device that supports it."""

    def without_effect(self) -> set[str]:
        of_steps = ["lr_drop", "milestones", "first_milestones"]
        return {*["momentum"] * (self.optimiser != "sgd"), *of_steps * (self.lr_decay != "steps")}


class FirstSchedule(Settings):
    """The training schedule of the first task. The method `joint` uses it for its single stage of training."""

    group = "first_schedule"

    first_epochs: PositiveInt | None = None
    """The number of epochs. Null means `epochs` times `first_epochs_factor`."""
    first_epochs_factor: PositiveFloat = 2.0
    """The number of epochs as a multiple of `epochs`, if `first_epochs` is null."""
    first_batch_size: PositiveInt | None = None
    """The number of images in each update. Null means `batch_size`."""
    first_lr: PositiveFloat | None = 0.1
    """The initial learning rate. Null means `lr`."""
    first_milestones: tuple[Share, ...] = (0.3, 0.6, 0.8)
    """When `lr_decay: steps` lowers the learning rate, as fractions of the epochs. With 200 epochs, the default means
    epochs 60, 120 and 160."""
    first_weight_decay: NonNegativeFloat = 5e-4
    """The weight decay on the first task."""

    def without_effect(self) -> set[str]:
        return {"first_epochs_factor"} if self.first_epochs else set()

    def epochs(self, of_later_tasks: int) -> int:
        return self.first_epochs or max(1, round(of_later_tasks * self.first_epochs_factor))


class Schedule(Settings):
    """The training schedule of every task after the first."""

    group = "schedule"

    epochs: PositiveInt = 100
    """The number of passes over each task's training images."""
    lr: PositiveFloat = 0.05
    """The initial learning rate of each task."""
    milestones: tuple[Share, ...] = (0.45, 0.9)
    """When `lr_decay: steps` lowers the learning rate, as fractions of the epochs. With 100 epochs, the default means
    epochs 45 and 90."""
    weight_decay: NonNegativeFloat = 2e-4
    """The weight decay on these tasks."""
    cross_entropy_over: Literal["new_classes", "all_classes"] = "new_classes"
    """Whether the cross-entropy of LwF, EWC, ABD and similar methods covers the logits of the `new_classes` or of
    `all_classes`. Tasks with a single class need `all_classes`."""


class Adapter(Settings):
    """The linear map from old features to new ones, with which LDC and PDR correct their prototypes. It is trained with
    Adam on pairs of features that the old and the new encoder give for the same image."""

    group = "adapter"

    adapter_epochs: PositiveInt = 20
    """The number of passes over the pairs."""
    adapter_lr: PositiveFloat = 1e-3
    """The adapter's learning rate."""
    adapter_start: Literal["random", "identity"] = "random"
    """How the adapter is initialised. `random` follows LDC, and `identity` suits an encoder that changes little. Unless
    you set this, a task with very few images uses `identity`."""
    adapter_batch_size: PositiveInt = 128
    """The number of pairs in each update."""
    adapter_views: PositiveInt | None = None
    """The number of augmented versions of each image that are encoded. The epochs cycle through them, which saves time.
    Null encodes a new version for every epoch."""


class Decoder(Settings):
    """The decoder of [PDR](../explanation/pdr.md), which generates images of a given old class from noise. It is
    trained against the old encoder with two losses. The BatchNorm loss matches the encoder's running statistics, and
    the prototype loss pulls an image's features toward its class's prototype."""

    group = "decoder"

    alpha: NonNegativeFloat = 0.05
    """The weight of the prototype loss. The BatchNorm loss has a weight of 1."""
    decoder_loss: Literal["prototype", "classifier"] = "prototype"
    """What ties a decoded image to its class. `prototype` uses the cosines between its features and the prototypes.
    `classifier` uses the old head's logits instead, which is the control in the paper's Figure 2."""
    decoder_temperature: PositiveFloat = 1.0
    """The temperature that divides the cosines in the prototype loss. The paper uses none, which is the same as 1."""
    decoder_width: Annotated[int, Field(ge=8, multiple_of=8)] = 512
    """The size of the noise vector and of the class embedding, and the number of channels in the decoder's first
    feature map."""
    decoder_epochs: PositiveInt = 20
    """The number of epochs. In one epoch, the decoder generates as many images as the old classes had for training."""
    decoder_steps: PositiveInt | None = None
    """A fixed number of updates, in place of `decoder_epochs`."""
    decoder_rounds: PositiveInt = 1
    """The largest number of rounds of training. If too few decoded images are [recognised as their
    class](../explanation/baselines.md#when-replay-fails) after a round, the decoder trains for another one with four
    times the `alpha`."""
    decoder_batch_size: Annotated[int, Field(ge=2)] = 400
    """The number of images in each update."""
    decoder_lr: PositiveFloat = 2e-3
    """The decoder's learning rate, with Adam."""
    decoder_precision: InversionPrecision = "fp32"
    """The precision in which the decoder is trained: `fp32`, `bf16`, or `encoder` for the value of `precision`."""

    def without_effect(self) -> set[str]:
        return {"decoder_epochs"} if self.decoder_steps else set()


class Generator(Settings):
    """The generator with which ABD, R-DFCIL and CCIL make images of old classes. It is not told a class, and is trained
    with Adam by inverting the teacher."""

    group = "generator"

    generator_steps: PositiveInt = 5000
    """The number of updates for each task."""
    generator_batch_size: Annotated[int, Field(ge=2)] = 128
    """The number of images in each update."""
    generator_lr: PositiveFloat = 1e-3
    """The generator's learning rate."""
    generator_width: Annotated[int, Field(ge=2, multiple_of=2)] = 128
    """The number of channels in the generator's first feature map."""
    generator_temperature: PositiveFloat = 1000.0
    """The temperature that divides the teacher's logits in the loss that rewards confident predictions."""
    generator_bn_weight: NonNegativeFloat = 50.0
    """The weight of the loss that matches the teacher's BatchNorm statistics, averaged over layers."""
    generator_blur_weight: NonNegativeFloat = 1e-3
    """The weight of the smoothness loss, which is the distance between an image and a blurred copy of it."""
    generator_match_weight: NonNegativeFloat = 0.0
    """The weight of CCIL's loss that matches the generated images' features to the stored class means and their shared
    covariance."""
    generator_precision: InversionPrecision = "fp32"
    """The precision in which the generator is trained: `fp32`, `bf16`, or `encoder` for the value of `precision`."""


class Exemplars(BufferSettings):
    """The buffer in which a replay method stores real images of old tasks. It takes all the settings of a [text
    buffer](#buffer), and one more."""

    buffer_per_class: PositiveInt | None = None
    """The number of images to store for each class, in place of a fixed `buffer_size`."""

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
