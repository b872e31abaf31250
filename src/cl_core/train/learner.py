"""The base under every text method and every objective: its hooks into the update, and its state."""

import inspect
import json
from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from cl_core.errors import UserError
from cl_core.train.policies import Policy
from cl_core.train.updating import Step, flattened

Groups = list[dict[str, Any]]
"""As torch's optimisers take them."""


class Learner(nn.Module):
    """A hook's `lesson` is that of the learner's family. Hooks run outside a recorded step, and may be any Python."""

    policy: ClassVar[type[Policy]]
    """A subclass may set one for its buffer, in place of the setting `buffer_policy`."""

    def __init__(self) -> None:
        super().__init__()
        self.memory: dict[str, Any] = {}
        """State that is not a tensor, as JSON. It is restored before `add_task` is called."""

    def learn(self, lesson: Any) -> None:
        raise NotImplementedError

    def optimiser(self, lesson: Any, groups: Groups) -> torch.optim.Optimizer:
        """Each stage gets a new one. The schedule scales whatever learning rate it has, such as `lesson.lr`."""
        optimiser: torch.optim.Optimizer = lesson.usual_optimiser(groups)
        return optimiser

    def before_update(self, lesson: Any, step: Step) -> None:
        """The gradients are ready, and may be changed."""

    def update(self, lesson: Any, step: Step) -> None:
        step.optimise()

    def after_update(self, lesson: Any, step: Step) -> None:
        """The weights have moved by `step.change`."""

    def prepare_for_use(self) -> None:
        """A stored model has been loaded to be scored or to predict. It will not train again."""

    def keep(self, name: str, tensor: Tensor) -> None:
        """Make it the attribute `name`, which outlives a task and a kill at whatever shape it then has."""
        vars(self).pop(name, None)
        self.register_buffer(name, tensor.detach().clone())

    def flat_parameters(self) -> Tensor:
        """Those that train, in the order of `step.gradient`."""
        return flattened(trained_parameters(self))


def trained_parameters(module: nn.Module) -> list[nn.Parameter]:
    return [parameter for parameter in module.parameters() if parameter.requires_grad]


def own_hook(learner: Learner, name: str, lesson: Any) -> Callable[[Any], Any] | None:
    """None unless the learner's class overrides it."""
    function, usual = getattr(type(learner), name), getattr(Learner, name)
    if function is usual:
        return None
    try:
        inspect.signature(function).bind(learner, lesson, None)
    except TypeError:
        wanted = ", ".join(inspect.signature(usual).parameters)
        raise UserError(
            f"{type(learner).__name__}.{name} is a hook, so it takes ({wanted}). If it is meant as none, rename it."
        ) from None
    return partial(function, learner, lesson)


def optimiser_of(learner: Learner, lesson: Any, groups: Groups) -> torch.optim.Optimizer:
    optimiser: torch.optim.Optimizer = (own_hook(learner, "optimiser", lesson) or lesson.usual_optimiser)(groups)
    return optimiser


def checked_memory(learner: Learner) -> dict[str, Any]:
    def check_keys(value: Any) -> None:
        if isinstance(value, dict) and not all(isinstance(key, str) for key in value):
            raise TypeError("a key is no string")
        for item in value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else ():
            check_keys(item)

    try:
        check_keys(learner.memory)
        memory: dict[str, Any] = json.loads(json.dumps(learner.memory))
    except TypeError as error:
        raise UserError(
            f"the `memory` of {type(learner).__name__} cannot be stored as JSON ({error}). Use plain numbers, texts, "
            "lists and mappings with texts for keys, and `self.keep(name, tensor)` for a tensor."
        ) from None
    return memory
