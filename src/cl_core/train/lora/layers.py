"""Finds the layers of a transformer that LoRA adapts."""

from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from torch import Tensor, nn

from cl_core.errors import UserError, unknown

SEPARATE = (("q_proj", "k_proj", "v_proj"), ("q", "k", "v"), ("query", "key", "value"))
"""What architectures call their projections."""
ROLES = ("query", "key", "value")


class Target(NamedTuple):
    name: str
    rows: range
    """The layer's outputs that are adapted. One layer may compute queries, keys and values together."""


def is_linear(layer: nn.Module | None) -> bool:
    return isinstance(layer, nn.Linear) or type(layer).__name__ == "Conv1D"


def matrix_of(layer: Any) -> Tensor:
    """As outputs x inputs. GPT-2's Conv1D stores it transposed."""
    return layer.weight if isinstance(layer, nn.Linear) else layer.weight.T


def projections(model: nn.Module, roles: Collection[str] = ("query", "value")) -> list[Target]:
    """Of each attention layer, those that compute some of ROLES."""
    found = []
    for path, attention in model.named_modules():
        layers = {name: layer for name, layer in attention.named_children() if is_linear(layer)}
        for names in (names for names in SEPARATE if layers.keys() >= set(names)):
            own = (name for role, name in zip(ROLES, names, strict=True) if role in roles)
            found += [Target(f"{path}.{name}", range(len(matrix_of(layers[name])))) for name in own]
        if fused := _fused(layers):
            outputs = len(matrix_of(layers[fused]))
            # Under grouped attention there are fewer keys and values than queries.
            queries = matrix_of(layers["o_proj"]).shape[1] if "o_proj" in layers else outputs // 3
            parts = zip(ROLES, pairwise([0, queries, (outputs + queries) // 2, outputs]), strict=True)
            found += [Target(f"{path}.{fused}", range(*ends)) for role, ends in parts if role in roles]
    if not found:
        raise UserError(
            f"the queries and values of {type(model).__name__} cannot be adapted apart from its keys. Choose a model "
            "that is laid out like GPT-2, Llama, T5 or timm's ViT, or a method that takes `peft_layers: all`."
        )
    return found


def _fused(layers: dict[str, nn.Module]) -> str | None:
    """The one that gives all queries, then all keys, then all values. Other models interleave them by head."""
    if "c_attn" in layers and not isinstance(layers["c_attn"], nn.Linear):
        return "c_attn"
    return "qkv" if "qkv" in layers else "qkv_proj" if layers.keys() >= {"qkv_proj", "o_proj"} else None


def targets_in(model: nn.Module, layers: str | Sequence[str], among: Collection[str]) -> list[Target]:
    """`among` are the names of the linear layers in question.

    `layers` is a value of the setting `peft_layers`, or any of ROLES joined by underscores, such as `key_value`.
    """
    if isinstance(layers, str) and set(roles := layers.split("_")) <= set(ROLES):
        return [target for target in projections(model, roles) if target.name in among]
    if layers != "all":
        if wrong := next((x for x in layers if not any(f".{name}".endswith(f".{x}") for name in among)), None):
            raise UserError(f"`peft_layers`: {unknown('layer', wrong, {name.rpartition('.')[2] for name in among})}")
        among = [name for name in among if any(f".{name}".endswith(f".{x}") for x in layers)]
    return [Target(name, range(len(matrix_of(model.get_submodule(name))))) for name in among]
