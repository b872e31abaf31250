"""Compares what a launch did with what the step's Python does from the same state."""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from cl_core.train.cuda_graphs.trace import Tensors

GRADIENT, STATE, RANDOM = "the gradient of ", "the buffer ", "the random generator of "
"""How an outcome's names start. Any other name is a loss term's, or that of the logits."""
TERM_TOLERANCE = {False: 1e-5, True: 1e-3}
TENSOR_TOLERANCE = {False: 1e-4, True: 2e-2}
"""Relative L2 distances, in fp32 and in bf16."""
NEGLIGIBLE = 1e-3
"""Of the largest of its kind. Below that a value may be all rounding, as the gradient of an attention key's bias is."""
TIMES_THE_NOISE = 10


class Snapshot:
    """All that a step may change in place: the tensors of `state`, and both random generators."""

    def __init__(self, state: Callable[[], Tensors], device: str) -> None:
        self._device, self._now = device, state
        self._tensors = dict(state())
        self.values = self.taken_now()

    def taken_now(self) -> dict[str, Tensor]:
        values = {STATE + name: x.detach().clone() for name, x in self._now().items()}
        values[RANDOM + "cpu"] = torch.get_rng_state()
        if self._device != "cpu":
            values[RANDOM + self._device] = torch.get_device_module(self._device).get_rng_state(self._device)
        return values

    def restore(self) -> None:
        for name, tensor in self._tensors.items():
            tensor.data.copy_(self.values[STATE + name])
        torch.set_rng_state(self.values[RANDOM + "cpu"])
        if self._device != "cpu":
            torch.get_device_module(self._device).set_rng_state(self.values[RANDOM + self._device], self._device)


def mismatch(launched: Tensors, expected: Tensors, bf16: bool, once_more: Callable[[], Tensors]) -> str:
    """Empty if they agree. `once_more` runs the Python again, to learn how far a GPU's own order of sums moves it."""
    for name in (*expected, *launched):
        if name not in launched or name not in expected:
            return f"only {'the CUDA graph' if name in launched else 'the eager run'} gives {name}"
        if (launched[name].shape, launched[name].dtype) != (expected[name].shape, expected[name].dtype):
            return f"{name} has another shape or type"
    gaps, sizes = _distances(launched, expected), _lengths(expected)
    largest = {kind: max(x for name, x in sizes.items() if _kind(name) == kind) for kind in set(map(_kind, sizes))}
    noise = None
    for name, gap in gaps.items():
        size = max(sizes[name], NEGLIGIBLE * largest[_kind(name)])
        tolerance = (TENSOR_TOLERANCE if expected[name].ndim else TERM_TOLERANCE)[bf16]
        if gap <= tolerance * size:
            continue
        if gap == math.inf:
            return f"{name} differs"
        noise = noise or _distances(once_more(), expected)
        # A step that draws from Python's own generators is noisy too, and must not pass for that.
        most_noise = tolerance * (largest[GRADIENT] if _kind(name) == GRADIENT else size)
        if gap > TIMES_THE_NOISE * min(noise.get(name, 0), most_noise):
            return f"{name} is off by {gap:.2g} from the eager result, where its norm is {sizes[name]:.2g}"
    return ""


def _kind(name: str) -> str:
    return next((kind for kind in (GRADIENT, STATE, RANDOM) if name.startswith(kind)), "")


def _norms(tensors: Sequence[Tensor]) -> list[float]:
    """One read for each device. A constant term of the loss may lie on the host."""
    found: dict[int, float] = {}
    for device in {x.device for x in tensors}:
        own = [at for at, x in enumerate(tensors) if x.device == device]
        norms = torch._foreach_norm([tensors[at] for at in own])
        found |= zip(own, torch.stack([x.float() for x in norms]).tolist(), strict=True)
    return [found[at] for at in range(len(tensors))]


def _lengths(tensors: Tensors) -> dict[str, float]:
    """Of their finite entries, and zero for whole numbers. A GPU does them all in a few launches."""
    reals = {name: x.float() for name, x in tensors.items() if x.is_floating_point()}
    norms = _norms(list(reals.values()))
    return dict.fromkeys(tensors, 0.0) | {
        name: norm if math.isfinite(norm) else float(x.nan_to_num(0, 0, 0).double().norm())
        for (name, x), norm in zip(reals.items(), norms, strict=True)
    }


def _distances(outcome: Tensors, expected: Tensors) -> dict[str, float]:
    """Infinite where whole numbers differ, or where the two are not finite in the same places."""
    shared = [name for name in expected if name in outcome]
    reals = [name for name in shared if expected[name].is_floating_point()]
    gaps = {name: 0 if outcome[name].equal(expected[name]) else math.inf for name in shared if name not in reals}
    differences = torch._foreach_sub([outcome[x] for x in reals], [expected[x] for x in reals])
    for name, difference, norm in zip(reals, differences, _norms(differences), strict=True):
        if math.isfinite(norm):
            gaps[name] = norm
        else:
            is_alike = outcome[name].isfinite().equal(expected[name].isfinite())
            gaps[name] = _lengths({name: difference})[name] if is_alike else math.inf
    return {name: gaps[name] for name in shared}
