"""Stored tensors. They are safetensors files, never pickles."""

from collections.abc import Mapping
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from cl_core.errors import UserError
from cl_core.runtime.store import FORMAT

WEIGHTS = "weights.safetensors"
PROTOTYPES = "prototypes.safetensors"


def save_tensors(path: Path, tensors: Mapping[str, Tensor]) -> None:
    save_file({name: x.detach().cpu().contiguous() for name, x in tensors.items()}, path, {"cl_core": str(FORMAT)})


def load_tensors(path: Path, device: str = "cpu") -> dict[str, Tensor]:
    try:
        return load_file(path, device=device)
    except (SafetensorError, FileNotFoundError) as error:
        raise UserError(f"cannot read {path} ({error}). Run `cl-core redo {path.parent.name}`.") from None


def save_weights(folder: Path, module: nn.Module) -> None:
    aliases = _aliases(module)
    save_tensors(folder / WEIGHTS, {name: x for name, x in module.state_dict().items() if name not in aliases})


def load_weights(folder: Path, module: nn.Module) -> None:
    tensors = load_tensors(folder / WEIGHTS)
    module.load_state_dict(tensors | {alias: tensors[name] for alias, name in _aliases(module).items()})


def _aliases(module: nn.Module) -> dict[str, str]:
    """The further names of tied parameters, which are stored once, each with its first name."""
    first = {id(parameter): name for name, parameter in module.named_parameters()}
    named = module.named_parameters(remove_duplicate=False)
    return {name: first[id(parameter)] for name, parameter in named if name != first[id(parameter)]}
