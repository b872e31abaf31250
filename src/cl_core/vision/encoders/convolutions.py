"""Two 3x3 convolutions in forms that give the same values with 4/9 of the multiplications, for a CPU."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

FEWEST_CHANNELS = 256
FEWEST_IMAGES = 16
"""With fewer channels or images, laying the kernel out as a matrix costs more than it saves."""


def skip_padding(network: nn.Module) -> None:
    """On maps of side 2, where ResNet-18 ends for small images, most of a kernel meets only padding."""
    for layer in network.modules():
        if type(layer) is nn.Conv2d and layer.in_channels >= FEWEST_CHANNELS and _keeps_size(layer):
            layer._conv_forward = _convolve  # type: ignore[method-assign, assignment]


def _keeps_size(layer: nn.Conv2d) -> bool:
    form = layer.kernel_size, layer.stride, layer.padding, layer.dilation, layer.groups, layer.padding_mode
    return form == ((3, 3), (1, 1), (1, 1), (1, 1), 1, "zeros")


def _convolve(maps: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    if torch.compiler.is_compiling() or not maps.is_cpu or maps.shape[2:] != (2, 2) or len(maps) < FEWEST_IMAGES:
        return F.conv2d(maps, weight, bias, padding=1)
    kernel = weight.permute(0, 2, 3, 1).to(maps.dtype)
    # Each of the four outputs sees all four inputs, through its own corner of the kernel.
    matrix = torch.cat([kernel[:, 1 - y : 3 - y, 1 - x : 3 - x] for y in (0, 1) for x in (0, 1)]).flatten(1)
    outputs = F.linear(maps.permute(0, 2, 3, 1).flatten(1), matrix, None if bias is None else bias.repeat(4))
    return outputs.unflatten(1, (2, 2, -1)).permute(0, 3, 1, 2)


def convolve_doubled(maps: Tensor, weight: Tensor) -> Tensor:
    """A padded convolution of `maps` at twice their size. Taps that would meet the same pixel are added first."""
    kernel = F.avg_pool2d(F.pad(weight, [1] * 4), 2, stride=1, divisor_override=1).flip(2, 3).transpose(0, 1)
    return F.conv_transpose2d(maps, kernel.contiguous(memory_format=torch.channels_last), stride=2, padding=1)
