"""One update of the weights, as a learner's hooks see it."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache

import torch
from torch import Tensor

from cl_core.errors import NEEDS_WHOLE_WEIGHTS, UserError
from cl_core.ranks.shards import is_sharded, mixing


def flattened(tensors: Iterable[Tensor]) -> Tensor:
    return torch.cat([x.reshape(-1) for x in _unsharded(tensors)])


def _unsharded(tensors: Iterable[Tensor]) -> list[Tensor]:
    if any(map(is_sharded, listed := list(tensors))):
        raise UserError(f"the method {NEEDS_WHOLE_WEIGHTS}")
    return listed


@dataclass
class Step:
    """One update of the weights, as the hooks of a `Learner` see it."""

    number: int
    """The number of updates that came before this one in the current stage of training."""
    optimiser: torch.optim.Optimizer
    """The optimiser of the current stage."""
    parameters: list[Tensor]
    """The trainable parameters. The vectors `gradient` and `change` follow their order."""
    batch: Mapping[str, Tensor]
    """For an image objective, the tensors that its loss was given: `images`, `labels` and any further keywords."""
    terms: dict[str, Tensor | float]
    """The terms that the loss returned. A hook may add numbers of its own, and each gets a curve in the report."""
    recompute: Callable[[], Tensor]
    """Call this to run the loss and its backward pass again on the same batch. The new gradients replace the old ones
    and are clipped. It returns the loss."""
    _before: Tensor | None = None
    _flat: Tensor | None = None
    _views: list[Tensor] = field(default_factory=list)
    _unreached: list[Tensor] = field(default_factory=list)

    @property
    def gradient(self) -> Tensor:
        """As one vector. Change it in place, or assign another."""
        if self._flat is None or any(x.grad is not view for x, view in zip(self.parameters, self._views, strict=True)):
            self.gradient = self._joined([x.grad for x in self.parameters])
        assert self._flat is not None
        return self._flat

    @gradient.setter
    def gradient(self, flat: Tensor) -> None:
        """The gradient of all trainable parameters as one vector. You may change it in place, or assign to it."""
        if flat is self._flat:
            return
        self._flat, self._unreached = flat.detach(), [*self._unreached, *(x for x in self.parameters if x.grad is None)]
        parts = self._flat.split([x.numel() for x in self.parameters])
        self._views = [part.view(x.shape) for x, part in zip(self.parameters, parts, strict=True)]
        for parameter, view in zip(self.parameters, self._views, strict=True):
            parameter.grad = view

    def gradient_of(self, loss: Tensor | Mapping[str, Tensor]) -> Tensor:
        """Return the gradient of another loss as one vector, and leave `gradient` unchanged.

        `loss` is a scalar tensor, or a mapping of terms with the key `loss`.
        """
        value = loss["loss"] if isinstance(loss, Mapping) else loss
        return self._joined(torch.autograd.grad(value, _unsharded(self.parameters), allow_unused=True))

    def avoid_raising(self, loss: Tensor | Mapping[str, Tensor]) -> None:
        """A-GEM (Chaudhry et al., 2019): take out of the gradient the part that would raise another loss."""
        reference = self.gradient_of(loss)
        agreement = self.gradient @ reference
        self.gradient -= torch.where(agreement < 0, agreement / (reference @ reference), 0) * reference
        self.terms["projected"] = (agreement < 0).float()

    @property
    def change(self) -> Tensor:
        """What this update added to the parameters, as one vector. It is available only in `after_update`."""
        now = self._values()
        if self._before is None:
            raise UserError("`step.change` is known only in `after_update`. Read it there.")
        return now - self._before

    def optimise(self) -> None:
        """Call the optimiser's own `step`. An optimiser that needs a closure, such as LBFGS, gets `recompute`."""
        # Reading the vector gave them zeros, on which weight decay and momentum would move them.
        for parameter in (x for x in self._unreached if x.grad is not None and not x.grad.any()):
            parameter.grad = None
        with mixing(self.parameters):
            if _needs_closure(type(self.optimiser)):  # type: ignore[arg-type]
                self.optimiser.step(self._closure)  # type: ignore[arg-type]
            else:
                self.optimiser.step()

    def _closure(self) -> Tensor:
        loss = self.recompute()
        # LBFGS views each gradient as a vector, which fails on a convolution's channels-last one.
        for parameter in self.parameters:
            parameter.grad = None if parameter.grad is None else parameter.grad.contiguous()
        return loss

    def note_weights(self) -> None:
        self._before = None if any(map(is_sharded, self.parameters)) else self._values()

    def _values(self) -> Tensor:
        return flattened(x.detach() for x in self.parameters)

    def _joined(self, gradients: Iterable[Tensor | None]) -> Tensor:
        pairs = zip(self.parameters, gradients, strict=True)
        return flattened(torch.zeros_like(parameter) if x is None else x for parameter, x in pairs)


@cache
def _needs_closure(kind: type[torch.optim.Optimizer]) -> bool:
    closure = inspect.signature(kind.step).parameters.get("closure")
    return closure is not None and closure.default is inspect.Parameter.empty
