"""The types of encoder. Each says what it is without importing torch."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from cl_core.config.vision import Network

if TYPE_CHECKING:
    from torch import nn

RESNET18_PARAMETERS = 11.2e6
RESNET18_FLOP = 1.11e9
"""For an image of side 32."""
FLOP_PER_PARAMETER = 350
"""For an image of side 224. ResNets and ViT-B/16 are both near it."""
BATCH_SIZE = 64
GPU_PIXELS_PER_PASS = 1 << 20


@dataclass(frozen=True)
class Traits:
    features: int
    parameters: float
    has_batch_norm: bool = True
    has_layer_norm: bool = False
    gives_negative_features: bool = False
    is_transformer: bool = False


@dataclass(frozen=True)
class EncoderType:
    network: Network

    unread: ClassVar[frozenset[str]] = frozenset()
    """The settings that only other types read."""
    has_short_steps: ClassVar[bool] = False
    """Even on a CPU, making each batch by itself would take a fifth of the time."""

    def build(self, pretrained: Path | None) -> "nn.Module":
        raise NotImplementedError

    def traits(self) -> Traits | None:
        """None if only building it can tell."""
        return None

    def flop_per_image(self, parameters: float) -> float:
        raise NotImplementedError

    def relative_pixels(self) -> float:
        """The side squared of an image that would cost the papers' CIFAR network as much, roughly."""
        raise NotImplementedError

    def pass_size(self, device: str) -> int:
        """Images per pass, where no gradient is needed."""
        is_small = device == "cpu" and not self.has_short_steps
        return BATCH_SIZE if is_small else max(BATCH_SIZE, GPU_PIXELS_PER_PASS // self.network.encoded_size**2)


class ResNet18(EncoderType):
    unread = frozenset({"input_size"})

    def build(self, pretrained: Path | None) -> "nn.Module":
        from cl_core.vision.encoders.built_in import resnet18

        return resnet18(self.network.width, self.network.stem_pool, self.network.pooled_stages)

    def traits(self) -> Traits:
        features = sum(8 * self.network.width >> stage for stage in range(self.network.pooled_stages))
        return Traits(features, RESNET18_PARAMETERS * (self.network.width / 64) ** 2)

    def flop_per_image(self, parameters: float) -> float:
        return RESNET18_FLOP * self.relative_pixels() / 32**2 * self.network.width / 64

    def relative_pixels(self) -> float:
        return self.network.image_size**2 * self.network.width / 64 / (4 if self.network.stem_pool else 1)


class Mlp(EncoderType):
    unread = frozenset({"stem_pool", "pooled_stages", "input_size"})
    has_short_steps = True

    def build(self, pretrained: Path | None) -> "nn.Module":
        from cl_core.vision.encoders.built_in import mlp

        return mlp(self.network.channels * self.network.image_size**2, self.network.width)

    def traits(self) -> Traits:
        inputs, width = self.network.channels * self.network.image_size**2, self.network.width
        return Traits(width, (inputs + width + 2) * width, has_batch_norm=False)

    def flop_per_image(self, parameters: float) -> float:
        return 2 * parameters

    def relative_pixels(self) -> float:
        return 0


class Library(EncoderType):
    """A model of torchvision, timm or transformers."""

    unread = frozenset({"width", "stem_pool", "pooled_stages"})

    def build(self, pretrained: Path | None) -> "nn.Module":
        from cl_core.vision.encoders import libraries

        (library, _, name), published = self.network.encoder.partition(":"), self.network.published
        if library == "hf":
            return libraries.TransformersEncoder(published.architecture or {}, pretrained, published.reads_bgr)
        if library == "timm":
            return libraries.timm_encoder(name, pretrained, self.network.input_size)
        return libraries.torchvision_encoder(name, pretrained)

    def flop_per_image(self, parameters: float) -> float:
        return FLOP_PER_PARAMETER * parameters * (self.network.encoded_size / 224) ** 2

    def relative_pixels(self) -> float:
        return self.network.encoded_size**2 / 4


def encoder_type(network: Network) -> EncoderType:
    return {"resnet18": ResNet18, "mlp": Mlp}.get(network.encoder, Library)(network)
