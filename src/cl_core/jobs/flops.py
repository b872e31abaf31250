"""Counts the floating-point operations of a job, by the formulas of torch's counter.

Those cover matrix products, convolutions and attention. Counting slows Python down, so a loop counts only some of its
updates and takes the others to cost the same.
"""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any, ClassVar

import torch
from torch.utils import _python_dispatch as dispatch
from torch.utils.flop_counter import flop_registry

aten = torch.ops.aten
FORMULAS: dict[Any, Callable[..., int]] = {
    **flop_registry,
    # The counter lacks these twins of operators that it knows.
    aten.addmm_: flop_registry[aten.addmm],
    aten._scaled_dot_product_flash_attention_for_cpu: flop_registry[aten._scaled_dot_product_flash_attention],
    aten._scaled_dot_product_flash_attention_for_cpu_backward: flop_registry[
        aten._scaled_dot_product_flash_attention_backward
    ],
}


class Flops(dispatch.TorchDispatchMode):
    """torch's own mode also hooks into every module, which `torch.autograd.grad` does not allow."""

    of_job = 0.0
    _known: ClassVar[dict[Hashable, int]] = {}
    """By operator and shapes. A formula can take longer than a small product."""

    def __init__(self) -> None:
        super().__init__()
        self.count = 0

    def __torch_dispatch__(self, operator: Any, types: Any, given: Any = (), named: Any = None) -> Any:
        made = operator(*given, **(named := named or {}))
        if formula := FORMULAS.get(operator.overloadpacket):
            call = operator, *(x.shape if isinstance(x, torch.Tensor) else str(x) for x in (*given, *named.values()))
            if call not in self._known:
                self._known[call] = formula(*given, **named, out_val=made)
            self.count += self._known[call]
        return made


@contextmanager
def counting() -> Iterator[Flops]:
    """What happens inside goes to the job's total, and not to a block around this one."""
    with not_counting(), Flops() as flops:
        yield flops
    Flops.of_job += flops.count


@contextmanager
def not_counting() -> Iterator[None]:
    with (
        dispatch._pop_mode_temporarily() if isinstance(dispatch._get_current_dispatch_mode(), Flops) else nullcontext()
    ):
        yield


class Meter:
    """Counts the first, second, fourth, eighth and so on of each kind of update."""

    def __init__(self) -> None:
        self.samples: dict[str, list[float]] = {}
        """For each kind: how many there were, and the operations and the size of those that were counted."""

    def run(self, kind: str, size: int, work: Callable[[], Any]) -> Any:
        sample = self.samples.setdefault(kind, [0, 0, 0])
        sample[0] = number = int(sample[0]) + 1
        if number & (number - 1):
            Flops.of_job += size * sample[1] / sample[2]
            return work()
        with counting() as flops:
            made = work()
        # The first may do things that only happen once.
        sample[1:] = [sample[1] + flops.count, sample[2] + size] if number > 2 else [flops.count, size]
        return made
