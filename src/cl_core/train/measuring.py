"""Passes that only measure leave a network as they found it."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import nn

Hook = Callable[[Any], Any]


@contextmanager
def evaluating(module: nn.Module) -> Iterator[None]:
    """In eval mode. Afterwards each of its layers has the mode that it had."""
    training = [x for x in module.modules() if x.training]
    module.eval()
    try:
        yield
    finally:
        for layer in training:
            layer.training = True


def sparing_statistics(hook: Hook, module: nn.Module) -> Hook:
    """The same hook, whose passes without gradients do not move the running statistics of layers that train."""
    tracking = [x for x in module.modules() if getattr(x, "track_running_stats", False)]
    layers = [x for x in tracking if any(weight.requires_grad for weight in x.parameters())]

    def before(layer: Any, inputs: object) -> None:
        layer.track_running_stats = torch.is_grad_enabled() or not layer.training

    def after(layer: Any, inputs: object, output: object) -> None:
        layer.track_running_stats = True

    def guarded(step: Any) -> Any:
        with ExitStack() as hooks:
            for layer in layers:
                hooks.enter_context(layer.register_forward_pre_hook(before))
                hooks.enter_context(layer.register_forward_hook(after))
            return hook(step)

    return guarded
