"""What merging methods share, for text and images, on whole weights and on LoRA."""

from collections.abc import Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from cl_core.train.learner import Learner
from cl_core.train.lora.adapters import Lora
from cl_core.train.lora.layers import matrix_of
from cl_core.train.updating import flattened


class Merging(Learner):
    """A task vector is what fine-tuning on one task adds to the base weights.

    A step stores the base weights and the running totals of the task vectors. The two meet only when the model is
    used, so no training depends on `merge_scale`.
    """

    totals: ClassVar[tuple[str, ...]]
    """The tensors in which `absorb` sums up the task vectors. Each has an entry for every weight."""
    is_sequential = False
    """A task starts from the weights that the previous one ended with, rather than from the base weights."""
    latest: Tensor
    """For a sequential method on whole weights, the previous task's vector."""

    def __init__(self, *arguments: Any, merge_scale: float = 1) -> None:
        super().__init__(*arguments)
        self.merge_scale = merge_scale
        self._drop_totals()

    def absorb(self, vector: Tensor) -> None:
        raise NotImplementedError

    def merged(self) -> Tensor:
        raise NotImplementedError

    def total(self, name: str, like: Tensor) -> Tensor:
        """It starts at zero."""
        if not len(self.get_buffer(name)):
            self.keep(name, torch.zeros_like(like))
        return self.get_buffer(name)

    def learn(self, lesson: Any) -> None:
        network = self.backbone()
        # Random weights are no base to fine-tune from, so the first task's weights take their place.
        if lesson.is_first and not self.is_pretrained():
            super().learn(lesson)
        elif Lora(network).layers:
            self._learn_adapter(lesson, Lora(network))
        else:
            self._learn_weights(lesson, list(network.parameters()))

    def _learn_adapter(self, lesson: Any, lora: Lora) -> None:
        self.fine_tune(lesson)
        with torch.no_grad():
            # The products are merged, since a sum of factors is not the factor of a sum.
            self.absorb(flattened(lora.delta().values()))
        if not self.is_sequential:
            lesson.seed("next adapter")
            lora.reset()

    def _learn_weights(self, lesson: Any, weights: list[nn.Parameter]) -> None:
        base = [x.detach().to("cpu", copy=True) for x in weights]
        if len(self.latest):
            _add(self.latest, weights)
        self.fine_tune(lesson)
        with torch.no_grad():
            vector = flattened(x - old.to(x.device) for x, old in zip(weights, base, strict=True))
            for weight, old in zip(weights, base, strict=True):
                weight.copy_(old)
        self.absorb(vector)
        if self.is_sequential:
            self.keep("latest", vector)

    def prepare_for_use(self) -> None:
        lora = Lora(network := self.backbone())
        weights = [matrix_of(layer.get_base_layer()) for layer in lora.layers.values()] or list(network.parameters())
        for layer in lora.layers.values():
            layer.enable_adapters(False)
        lora.remove()
        if len(self.get_buffer(self.totals[0])):
            _add(self.merge_scale * self.merged(), weights)
        self._drop_totals()

    def _drop_totals(self) -> None:
        for name in (*self.totals, "latest"):
            self.keep(name, torch.zeros(0))

    def backbone(self) -> nn.Module:
        """The network whose weights are merged."""
        raise NotImplementedError

    def is_pretrained(self) -> bool:
        raise NotImplementedError

    def fine_tune(self, lesson: Any) -> None:
        super().learn(lesson)


@torch.no_grad()
def _add(vector: Tensor, weights: Sequence[Tensor]) -> None:
    for weight, part in zip(weights, vector.split([x.numel() for x in weights]), strict=True):
        weight.add_(part.view(weight.shape))
