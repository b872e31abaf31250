"""A frozen backbone at half its size. Only its blocks' matrices are bf16, so the states between them stay fp32."""

from typing import Any

import torch
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D


def keep_only_matrices_in_bf16(model: Any) -> None:
    """`model` was loaded in bf16."""
    head = model.get_output_embeddings()
    for module in model.modules():
        if isinstance(module, nn.Linear | Conv1D) and module is not head:
            module.register_forward_pre_hook(_to_own_type)
            module.register_forward_hook(_to_fp32)
            continue
        for tensor in (*module.parameters(recurse=False), *module.buffers(recurse=False)):
            tensor.data = tensor.data.float() if tensor.is_floating_point() else tensor.data


def widen(model: nn.Module) -> None:
    """Back to a plain fp32 model."""
    for module in model.float().modules():
        for hooks in (module._forward_pre_hooks, module._forward_hooks):
            for key in [key for key, hook in hooks.items() if hook in (_to_own_type, _to_fp32)]:
                del hooks[key]


def _to_own_type(module: Any, inputs: tuple[Tensor, ...]) -> Tensor:
    return inputs[0].to(module.weight.dtype)


def _to_fp32(module: nn.Module, inputs: Any, output: Tensor) -> Tensor:
    return output if torch.is_autocast_enabled(output.device.type) else output.float()
