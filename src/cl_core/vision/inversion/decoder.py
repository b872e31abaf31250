"""PDR's decoder, which turns class prototypes back into images."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor, nn

from cl_core.config.vision import Network
from cl_core.vision.batching.augment import normalise
from cl_core.vision.encoders.convolutions import convolve_doubled


class UpBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, upsample: bool) -> None:
        super().__init__()
        self.resize = nn.Upsample(scale_factor=2) if upsample else nn.Identity()
        self.body = nn.Sequential(
            nn.BatchNorm2d(inputs),
            nn.ReLU(),
            self.resize,
            nn.Conv2d(inputs, outputs, 3, padding=1, bias=False),
            nn.BatchNorm2d(outputs),
            nn.ReLU(),
            nn.Conv2d(outputs, outputs, 3, padding=1),
        )
        self.shortcut = nn.Conv2d(inputs, outputs, 1, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        if x.is_cpu and isinstance(self.resize, nn.Upsample):
            body = self.body[4:](convolve_doubled(self.body[:2](x), self.body.get_parameter("3.weight")))
        else:
            body = self.body(x)
        return body + self.resize(self.shortcut(x))


class ConditionalDecoder(nn.Module):
    """Noise and a class embedding, a seed of side 4 to 8, and at least four residual blocks up to the image's size."""

    def __init__(self, classes: int, width: int, network: Network) -> None:
        super().__init__()
        self.network = network
        doublings = int(math.log2(network.image_size / 4))
        side = math.ceil(network.image_size / 2**doublings)
        depth = max(4, doublings)
        channels = [width, *(width // 2 ** min(block, 3) for block in range(depth))]
        self.embedding = nn.Embedding(classes, width)
        self.layers = nn.Sequential(
            nn.Linear(2 * width, width * side * side),
            nn.Unflatten(1, (width, side, side)),
            *(UpBlock(channels[i], channels[i + 1], upsample=i >= depth - doublings) for i in range(depth)),
            nn.BatchNorm2d(channels[-1]),
            nn.ReLU(),
            nn.Conv2d(channels[-1], 3, 3, padding=1),
            nn.Sigmoid(),
        )

    def forward(self, labels: Tensor) -> Tensor:
        embedded = self.embedding(labels)
        size = self.network.image_size
        images = self.layers(torch.cat([torch.randn_like(embedded), embedded], dim=1))
        return normalise(255 * images[:, :, :size, :size], self.network)

    def draw_labels(self, count: int) -> Tensor:
        return torch.randint(self.embedding.num_embeddings, (count,), device=self.embedding.weight.device)

    def batches(self, labels: Tensor, batch_size: int) -> Iterator[Tensor]:
        self.eval()
        return (self(part) for part in labels.split(batch_size))
