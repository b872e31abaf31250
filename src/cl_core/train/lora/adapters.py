"""LoRA on peft's layers."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cl_core.errors import UserError
from cl_core.train.lora.layers import is_linear, matrix_of, targets_in

FIRST = "default"
"""peft's name for a model's first adapter."""


class SomeRows(nn.Linear):
    """An adapter's B whose other rows get no gradient. They stay zero, so peft's files and merges remain exact."""

    mask: Tensor

    def forward(self, inputs: Tensor) -> Tensor:
        return F.linear(inputs, self.weight * self.mask)


def count_trained(module: nn.Module) -> int:
    """The numbers that train, without the rows that an adapter leaves alone."""
    confined = (x for x in module.modules() if isinstance(x, SomeRows) and x.weight.requires_grad)
    idle = sum(int((x.mask == 0).sum()) * x.in_features for x in confined)
    return sum(x.numel() for x in module.parameters() if x.requires_grad) - idle


class Lora:
    """Adds and edits the LoRA adapters of a model, using the peft library.

    `model` is `self.lm.model` in a text method, and `self.encoder` in an objective. The adapters' weights become
    parameters of that model, so you can create a `Lora` whenever you need one. All adapters of a model are active
    together, and their outputs add up. Where you give no `name`, a method acts on the adapter that the setting
    `peft_rank` creates.
    """

    def __init__(self, model: Any) -> None:
        self.model = model

    @property
    def layers(self) -> dict[str, Any]:
        """peft's, by name."""
        return {name: layer for name, layer in self.model.named_modules() if hasattr(layer, "lora_A")}

    def add(
        self,
        name: str = FIRST,
        *,
        rank: int,
        scale: float = 1,
        dropout: float = 0,
        layers: str | Sequence[str] = "all",
        where: Callable[[str], bool] = bool,
    ) -> None:
        """Add an adapter, and freeze everything else in the model, including earlier adapters.

        `scale` multiplies the adapter's output, and equals LoRA's alpha divided by the rank. `layers` takes the same
        values as the setting [`peft_layers`](backbones.md#lora). `where` is given each layer's name, and can exclude
        the layer by returning false.
        """
        import peft

        if name in getattr(self.model, "peft_config", ()):
            raise UserError(f"the model already has an adapter named {name!r}. Give each its own name.")
        with self._without_adapters():
            targets = targets_in(self.model, layers, list(filter(where, _linear_layers(self.model))))
        names = list(dict.fromkeys(target.name for target in targets))
        config = peft.LoraConfig(r=rank, lora_alpha=scale * rank, lora_dropout=dropout, target_modules=names)
        # peft warns of GPT-2's transposed matrices, which it handles, and of every adapter after the first.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", message="fan_in_fan_out|Already found a `peft_config`")
            peft.inject_adapter_in_model(config, self.model, name)
        for layer in self.layers.values():
            layer.set_adapter(list(layer.lora_A))
        self.model.requires_grad_(False)
        for path in names:
            layer = self.model.get_submodule(path)
            for factor in (layer.lora_A[name], layer.lora_B[name]):
                # peft gives it the type of the matrix below it.
                factor.float().requires_grad_(True)
            _confine(layer.lora_B[name], [row for target in targets if target.name == path for row in target.rows])

    def factors(self, name: str = FIRST) -> dict[str, tuple[Tensor, Tensor]]:
        """Map each layer's name to the adapter's matrices A (rank by inputs) and B (outputs by rank)."""
        return {path: (x.lora_A[name].weight, x.lora_B[name].weight) for path, x in self._having(name).items()}

    def delta(self, name: str = FIRST) -> dict[str, Tensor]:
        """Map each layer's name to what the adapter adds to the layer's weight matrix (outputs by inputs)."""
        layers = self._having(name)
        return {path: layers[path].scaling[name] * b @ a for path, (a, b) in self.factors(name).items()}

    @torch.no_grad()
    def fold(self, name: str = FIRST) -> None:
        """Merge the adapter into the model's weight matrices, and then reset it. The model's outputs stay the same."""
        for path, delta in self.delta(name).items():
            matrix_of(self.model.get_submodule(path).get_base_layer()).add_(delta)
        self.reset(name)

    def reset(self, name: str = FIRST) -> None:
        """Initialise the adapter again: A gets new random values, and B becomes zero."""
        for layer in self._having(name).values():
            layer.reset_lora_parameters(name, True)

    def remove(self) -> None:
        """Add all adapters to the matrices below them, and leave a model without any."""
        for path, layer in self.layers.items():
            if layer.disable_adapters and layer.merged:
                layer.unmerge()
            elif not (layer.disable_adapters or layer.merged):
                layer.merge()
            self.model.set_submodule(path, layer.get_base_layer())
        vars(self.model).pop("peft_config", None)

    @property
    def is_as_added(self) -> bool:
        """Its one adapter is not merged, switched off or rescaled, of which peft's files could not tell."""
        config = getattr(self.model, "peft_config", {}).get(FIRST)
        usual = config and {FIRST: config.lora_alpha / config.r}
        return bool(usual) and not any(
            x.merged or x.disable_adapters or x.scaling != usual for x in self.layers.values()
        )

    def _having(self, name: str) -> dict[str, Any]:
        if not (found := {path: layer for path, layer in self.layers.items() if name in layer.lora_A}):
            raise UserError(f"the model has no adapter named {name!r}. Call `add` first, or set `peft_rank`.")
        return found

    @contextmanager
    def _without_adapters(self) -> Iterator[None]:
        adapted = self.layers
        for path, layer in adapted.items():
            self.model.set_submodule(path, layer.get_base_layer())
        try:
            yield
        finally:
            for path, layer in adapted.items():
                self.model.set_submodule(path, layer)


def _linear_layers(model: Any) -> list[str]:
    """Without a language model's output layer."""
    head = model.get_output_embeddings() if hasattr(model, "get_output_embeddings") else None
    return [name for name, layer in model.named_modules() if is_linear(layer) and layer is not head]


def _confine(factor: nn.Linear, rows: list[int]) -> None:
    if len(rows) < factor.out_features:
        mask = torch.zeros_like(factor.weight[:, :1])
        mask[rows] = 1
        factor.__class__ = SomeRows
        factor.register_buffer("mask", mask, persistent=False)
