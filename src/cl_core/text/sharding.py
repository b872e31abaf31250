"""Shards a method's language models over the ranks, by FSDP2. Adapters and other small additions stay whole."""

from typing import Any

from torch import nn

from cl_core.ranks.group import Group
from cl_core.ranks.shards import own_shard
from cl_core.text.language_model import LanguageModel


def shard(method: nn.Module, lm: LanguageModel) -> None:
    """Only the rank's own part reaches its device."""
    from torch.distributed.device_mesh import DeviceMesh
    from torch.distributed.fsdp import fully_shard

    mesh, model = DeviceMesh(Group.device.partition(":")[0], list(range(Group.size))), lm.model
    stacks = [model.get_encoder(), model.get_decoder()] if lm.is_encoder_decoder else [model.base_model]
    # A method may have made a copy of the network.
    bodies: list[Any] = [x for x in method.modules() if type(x) in map(type, stacks)]
    tables = {model.get_output_embeddings(), *(x.get_input_embeddings() for x in (model, *bodies))}
    adapters = {x for name, x in method.named_parameters() if ".lora_" in name}
    left_out = _shard_tables(method, {x for table in tables for x in table.parameters()} - adapters, mesh) | adapters
    for body in bodies:
        blocks = [x for x in body.modules() if type(x).__name__ in (body._no_split_modules or ())]
        for part in (*blocks, body):
            fully_shard(part, mesh=mesh, reshard_after_forward=True, ignored_params=left_out)
    lm.is_sharded = True


def _shard_tables(method: nn.Module, weights: set[nn.Parameter], mesh: Any) -> set[nn.Parameter]:
    """The embeddings and the output layer run outside the body, and may be tied, so each gathers its own weights."""
    shards = {x: nn.Parameter(own_shard(x, mesh), x.requires_grad) for x in weights}
    for layer in method.modules():
        if own := {name: shards[x] for name, x in layer.named_parameters(recurse=False) if x in shards}:
            layer._parameters.update(own)
            layer.register_forward_pre_hook(_gather)
            layer.register_forward_hook(_release, always_call=True)
    return set(shards.values())


def _gather(layer: Any, inputs: object) -> None:
    from torch.distributed.tensor import Partial

    for name, weight in layer.named_parameters(recurse=False):
        vars(layer)[name] = weight.full_tensor(grad_placements=[Partial("avg")])


def _release(layer: nn.Module, inputs: object, output: object) -> None:
    for name, _ in layer.named_parameters(recurse=False):
        vars(layer).pop(name, None)
