"""The unconditional generator of ABD, R-DFCIL and CCIL, and its loss."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.transforms.v2.functional import gaussian_blur

from cl_core.config.vision import Generator
from cl_core.train.optimise import Terms
from cl_core.vision.inversion.probing import Probe
from cl_core.vision.objective import Objective

NOISE_SIZE = 1000
STATISTICS_MOMENTUM = 0.9


class ImageGenerator(nn.Module):
    """A seed of side 8 or less, doubled at least twice. It always normalises by the batch, as its sources do."""

    def __init__(self, width: int, image_size: int) -> None:
        super().__init__()
        self.image_size = image_size
        doublings = max(2, math.ceil(math.log2(image_size / 8)))
        side = math.ceil(image_size / 2**doublings)
        channels = [width] * doublings + [width // 2]
        layers: list[nn.Module] = [nn.Linear(NOISE_SIZE, width * side**2), nn.Unflatten(1, (width, side, side))]
        layers.append(nn.BatchNorm2d(width, track_running_stats=False))
        for inputs, outputs in pairwise(channels):
            layers += [nn.Upsample(scale_factor=2), nn.Conv2d(inputs, outputs, 3, padding=1)]
            layers += [nn.BatchNorm2d(outputs, track_running_stats=False), nn.LeakyReLU(0.2)]
        layers += [nn.Conv2d(channels[-1], 3, 3, padding=1), nn.Tanh()]
        self.layers = nn.Sequential(*layers, nn.BatchNorm2d(3, affine=False, track_running_stats=False))

    def forward(self, count: int) -> Tensor:
        images = self.layers(torch.randn(count, NOISE_SIZE, device=next(self.parameters()).device))
        return images[:, :, : self.image_size, : self.image_size].contiguous(memory_format=torch.channels_last)


class RunningStatistics(nn.Module):
    """CCIL's running class means and pooled covariance of generated features. Only the newest batch has a gradient."""

    means: Tensor
    covariance: Tensor

    def __init__(self, means: Tensor, covariance: Tensor) -> None:
        super().__init__()
        self.wanted_means, self.wanted_covariance = means, covariance
        self.register_buffer("means", means.clone())
        self.register_buffer("covariance", covariance.clone())

    def distance(self, features: Tensor, labels: Tensor) -> Tensor:
        members = F.one_hot(labels, len(self.means)).to(features)
        counts = members.sum(dim=0)[:, None]
        batch_means = members.T @ features / counts.clamp(min=1)
        means = torch.where(counts > 0, batch_means.lerp(self.means, STATISTICS_MOMENTUM), self.means)
        centred = features - means[labels]
        covariance = (centred.T @ centred / len(features)).lerp(self.covariance, STATISTICS_MOMENTUM)
        self.means.copy_(means.detach())
        self.covariance.copy_(covariance.detach())
        return (means - self.wanted_means).norm() + (covariance - self.wanted_covariance).norm()


def generator_terms(
    old: Objective, images: Tensor, probe: Probe, settings: Generator, statistics: RunningStatistics | None
) -> Terms:
    features, divergences = probe(images)
    logits = old.class_logits(features)
    labels, usage = logits.argmax(dim=1), logits.softmax(dim=1).mean(dim=0)
    terms = {
        "confidence": F.cross_entropy(logits / settings.generator_temperature, labels),
        "imbalance": 1 + (usage * usage.clamp(min=1e-12).log()).sum() / math.log(max(2, len(usage))),
        "batch_norm": divergences.mean(),
    }
    loss = terms["confidence"] + terms["imbalance"] + settings.generator_bn_weight * terms["batch_norm"]
    if settings.generator_blur_weight:
        loss = loss + settings.generator_blur_weight * F.mse_loss(images, gaussian_blur(images, [5, 5], [1.0, 1.0]))
    if statistics:
        terms["statistics"] = statistics.distance(features, labels)
        loss = loss + settings.generator_match_weight * terms["statistics"]
    return terms | {"loss": loss}
