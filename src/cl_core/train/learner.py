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
    """The base class of `TextMethod` and `Objective`. It holds a method's state, and its hooks into each update.

    An update computes the loss and its gradients, calls `before_update`, clips the gradients, calls `update`, and then
    calls `after_update`. Each hook is given the `lesson`, which is the text lesson or the image lesson of the current
    task. Hooks run outside any [CUDA graph](plug-ins.md#cuda-graphs), so they may contain any Python. In a hook, a
    forward pass under `torch.no_grad()` leaves BatchNorm's running statistics unchanged.
    """

    policy: ClassVar[type[Policy]]
    """A subclass of `Policy` that decides what the [buffer](plug-ins.md#buffers) stores. Set this class attribute to
    use a rule of your own in place of the setting `buffer_policy`."""

    def __init__(self) -> None:
        super().__init__()
        self.memory: dict[str, Any] = {}
        """A dict for [state](plug-ins.md#state) that is not a tensor. It is stored as JSON with every checkpoint and
        all saved progress. When a method is loaded, `memory` is restored before `add_task` is called."""

    def learn(self, lesson: Any) -> None:
        raise NotImplementedError

    def optimiser(self, lesson: Any, groups: Groups) -> torch.optim.Optimizer:
        """Return the optimiser for one stage of training, which is one call of `lesson.fit`.

        Override this to use another optimiser than the settings choose. `groups` are torch's parameter groups. Give the
        optimiser a peak learning rate, such as `lesson.lr`. The schedule scales that rate, and also any rate that a
        hook sets later. An optimiser that needs a closure, such as LBFGS, is given one.
        """
        optimiser: torch.optim.Optimizer = lesson.usual_optimiser(groups)
        return optimiser

    def before_update(self, lesson: Any, step: Step) -> None:
        """Called when the gradients have been computed. Override it to change them, as A-GEM does.

        Gradient clipping comes after this hook.
        """

    def update(self, lesson: Any, step: Step) -> None:
        """Change the weights. By default this calls `step.optimise()`.

        Override it to replace the optimiser's step. For example, sharpness-aware minimisation (SAM) moves the weights,
        calls `step.recompute()`, moves them back, and then calls `step.optimise()`.
        """
        step.optimise()

    def after_update(self, lesson: Any, step: Step) -> None:
        """Called when the weights have changed. `step.change` holds the change, which SI uses for its importances."""

    def prepare_for_use(self) -> None:
        """Called after a stored model has been loaded to be scored, to predict or to serve as the teacher.

        This copy of the model will not train again. The merging methods add their task vectors to the weights here.
        """

    def keep(self, name: str, tensor: Tensor) -> None:
        """Store a copy of `tensor` as the attribute `name`.

        The attribute becomes part of the method's [state](plug-ins.md#state), so it is still there in the next task and
        after an interrupted job resumes. Its shape may change from one call to the next.
        """
        vars(self).pop(name, None)
        self.register_buffer(name, tensor.detach().clone())

    def flat_parameters(self) -> Tensor:
        """Return all trainable parameters as one vector, in the same order as `step.gradient`."""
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
            f"{type(learner).__name__}.{name} is a hook, so it takes ({wanted}). "
            "Rename it if you did not mean it as a hook."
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
            f"the `memory` of {type(learner).__name__} cannot be stored as JSON ({error}). Use only numbers, strings, "
            "lists and dicts with string keys. Call `self.keep(name, tensor)` for a tensor."
        ) from None
    return memory
