"""The encoders that need no library of models."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.models.resnet import BasicBlock


class GlobalMean(nn.Module):
    """Unlike AdaptiveAvgPool2d's, its gradient is channels-last, and every shortcut below inherits that layout."""

    def forward(self, maps: Tensor) -> Tensor:
        return F.avg_pool2d(maps, maps.shape[2:]).flatten(1)


class StageMeans(nn.Module):
    """Joins the mean maps of the last stages of a ResNet-18, each of which has two blocks."""

    def __init__(self, layers: list[nn.Module], stages: int) -> None:
        super().__init__()
        first = len(layers) - 2 * stages
        self.trunk, self.mean = nn.Sequential(*layers[:first]), GlobalMean()
        self.stages = nn.ModuleList(nn.Sequential(*layers[at : at + 2]) for at in range(first, len(layers), 2))

    def forward(self, images: Tensor) -> Tensor:
        maps, means = self.trunk(images), []
        for stage in self.stages:
            means.append(self.mean(maps := stage(maps)))
        return torch.cat(means, dim=1)


def resnet18(width: int, stem_pool: bool, pooled_stages: int) -> nn.Module:
    """ResNet-18 with the 3x3 stem that the field uses for small images."""
    layers: list[nn.Module] = [nn.Conv2d(3, width, 3, padding=1, bias=False), nn.BatchNorm2d(width)]
    if stem_pool:
        # Before the ReLU it gives the same values, and leaves that a quarter of the work.
        layers.append(nn.MaxPool2d(3, stride=2, padding=1))
    layers += [nn.ReLU(True), BasicBlock(width, width), BasicBlock(width, width)]
    for channels in (2 * width, 4 * width, 8 * width):
        shortcut = nn.Sequential(nn.Conv2d(channels // 2, channels, 1, 2, bias=False), nn.BatchNorm2d(channels))
        layers += [BasicBlock(channels // 2, channels, 2, shortcut), BasicBlock(channels, channels)]
    encoder = nn.Sequential(*layers, GlobalMean()) if pooled_stages == 1 else StageMeans(layers, pooled_stages)
    for module in encoder.modules():
        if isinstance(module, nn.Conv2d):
            nn.init.kaiming_normal_(module.weight, mode="fan_out", nonlinearity="relu")
    return encoder


def mlp(inputs: int, width: int) -> nn.Module:
    first, second = (started(nn.Linear(size, width), "xavier") for size in (inputs, width))
    return nn.Sequential(nn.Flatten(), first, nn.ReLU(), second, nn.ReLU())


def started(layer: nn.Linear, start: str) -> nn.Linear:
    if start != "usual":
        (nn.init.xavier_uniform_ if start == "xavier" else nn.init.zeros_)(layer.weight)
        if layer.bias is not None:
            nn.init.zeros_(layer.bias)
    return layer
