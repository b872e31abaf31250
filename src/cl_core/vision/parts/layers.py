"""What single layers see in a pass, and the gradients of single images."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager

import torch
from torch import Tensor, nn

from cl_core.ranks import passes
from cl_core.train.learner import trained_parameters
from cl_core.train.updating import flattened

Calls = dict[nn.Module, list[tuple[Tensor, Tensor]]]
"""For each layer, its input and its output in each call."""


@contextmanager
def watching(layers: Iterable[nn.Module]) -> Iterator[Calls]:
    """Record the inputs and outputs of `layers` within a `with` block.

    It yields a dict from each layer to a list, which gains a pair of input and output whenever the layer is called.
    """
    calls: Calls = {layer: [] for layer in layers}
    # Its user may need the rows of the whole batch.
    with ExitStack() as hooks, passes.setting(is_dividing=False):
        for layer in calls:
            hooks.enter_context(
                layer.register_forward_hook(lambda own, given, made: calls[own].append((given[0], made)))
            )
        yield calls


def squared_gradients(
    network: nn.Module, errors: Callable[[Tensor, Tensor], Tensor], images: Tensor, labels: Tensor
) -> Tensor:
    """Return the sum over `images` of each image's squared gradient, from which a diagonal Fisher matrix is estimated.

    `errors(images, labels)` must return one loss for each image. The result is one vector, in the order of
    `flat_parameters`.
    """
    parameters = trained_parameters(network)
    layers = [x for x in network.modules() if type(x) is nn.Linear and x.weight.requires_grad]
    if {x for layer in layers for x in layer.parameters()} == set(parameters):
        with watching(layers) as calls:
            total = errors(images, labels).sum()
        if all(len(own) == 1 and own[0][0].ndim == 2 and not own[0][1]._version for own in calls.values()):
            return _of_linear_layers(total, calls)
    sums = [torch.zeros_like(x) for x in parameters]
    for image, label in zip(images.split(1), labels.split(1), strict=True):
        gradients = torch.autograd.grad(errors(image, label).sum(), parameters, materialize_grads=True)
        torch._foreach_addcmul_(sums, gradients, gradients)
    return flattened(sums)


def _of_linear_layers(total: Tensor, calls: Calls) -> Tensor:
    """One image's gradient is an outer product, so the sum of their squares is one product of matrices."""
    of_outputs = torch.autograd.grad(total, [x[0][1] for x in calls.values()])
    parts = []
    for (layer, [(inputs, _)]), own in zip(calls.items(), of_outputs, strict=True):
        parts += [own.square().T @ inputs.detach().square(), *[own.square().sum(dim=0)] * (layer.bias is not None)]
    return flattened(parts)
