"""Notes every update of a run, so that other code can take each one from the same weights."""

from contextlib import contextmanager

import pytest
import torch
from torch.optim.optimizer import register_optimizer_step_post_hook, register_optimizer_step_pre_hook


@contextmanager
def watching(before, after):
    """Around every step of any optimiser. `before` gets it and the losses that were differentiated since the last."""
    losses, backward = [], torch.autograd.backward

    def noting(loss, *given, **named):
        losses.append(loss.item())
        backward(loss, *given, **named)

    def starting(optimiser, *_):
        before(optimiser, list(losses))
        losses.clear()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch.autograd, "backward", noting)
        with register_optimizer_step_pre_hook(starting), register_optimizer_step_post_hook(lambda *_: after()):
            yield


def copies(tensors):
    return {name: x.detach().clone() for name, x in tensors.items()}


def gradients(parameters):
    return copies({name: x.grad for name, x in parameters.items() if x.requires_grad and x.grad is not None})


def gap(ours, theirs):
    """The length of the difference over all tensors, as a share of the length of theirs."""
    assert ours.keys() == theirs.keys()
    own, other = (torch.cat([x[name].flatten() for name in theirs]).double() for x in (ours, theirs))
    return ((own - other).norm() / other.norm()).item()
