"""Folds BatchNorm into the convolution before it, which speeds up a network that no longer trains."""

from collections.abc import Iterator
from itertools import pairwise

from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_weights
from torchvision.models.resnet import BasicBlock, Bottleneck, ResNet


def fold_batch_norms(encoder: nn.Module) -> None:
    """In place, and for eval mode only. Layers whose wiring is not known stay as they are."""
    for parent in list(encoder.modules()):
        for first, second in _neighbours(parent):
            convolution, norm = getattr(parent, first, None), getattr(parent, second, None)
            # Subclasses, such as timm's, may standardise weights or apply an activation too.
            if type(convolution) is nn.Conv2d and type(norm) is nn.BatchNorm2d:
                assert norm.running_mean is not None and norm.running_var is not None
                convolution.weight, convolution.bias = fuse_conv_bn_weights(
                    convolution.weight,
                    convolution.bias,
                    norm.running_mean,
                    norm.running_var,
                    norm.eps,
                    norm.weight,
                    norm.bias,
                )
                convolution.requires_grad_(False)
                setattr(parent, second, nn.Identity())


def _neighbours(parent: nn.Module) -> Iterator[tuple[str, str]]:
    """Names of children of which the second reads only the first's output."""
    if type(parent).forward is nn.Sequential.forward:
        yield from pairwise(list(parent._modules))
    elif type(parent) in (BasicBlock, Bottleneck, ResNet):
        yield from ((f"conv{number}", f"bn{number}") for number in (1, 2, 3))
