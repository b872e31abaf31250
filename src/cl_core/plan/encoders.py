"""What planning must know of a library's encoder. Only these make it import torch: nothing else can tell."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from cl_core.config.resolve import Method
from cl_core.config.vision import Network
from cl_core.data.models import BY_CONTENT, folder_digest, hub_folder
from cl_core.errors import UserError
from cl_core.vision import published
from cl_core.vision.steps import RESNET18_PARAMETERS


@dataclass(frozen=True)
class Traits:
    features: int
    parameters: float
    has_batch_norm: bool = True
    has_layer_norm: bool = False
    gives_negative_features: bool = False


@cache
def traits_of(network: Network) -> Traits:
    if network.encoder == "resnet18":
        features = sum(8 * network.width >> stage for stage in range(network.pooled_stages))
        return Traits(features, RESNET18_PARAMETERS * (network.width / 64) ** 2)
    import torch

    from cl_core.vision.layer_moments import norm_layers
    from cl_core.vision.networks import batch_norms, build_encoder, encode, feature_size

    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        encoder = build_encoder(network)
        size = feature_size(encoder, network.image_size)
        outputs = encode(encoder, [torch.randn(2, 3, network.image_size, network.image_size)])
    parameters = sum(x.numel() for x in encoder.parameters())
    return Traits(size, parameters, bool(batch_norms(encoder)), bool(norm_layers(encoder)), bool(outputs.min() < 0))


def own_folder(encoder: str) -> Path | None:
    library, _, name = encoder.partition(":")
    return folder.absolute() if library == "hf" and (folder := Path(name).expanduser()).is_dir() else None


def publication(encoder: str, data_folder: Path) -> published.Publication:
    library, _, name = encoder.partition(":")
    if library == "hf":
        return published.of_transformers(name, own_folder(encoder) or hub_folder(data_folder, name, "main"))
    return published.of_timm(name) if library == "timm" else published.of_torchvision(name)


def as_published(method: Method, data_folder: Path, saved: Mapping[str, Any] | None) -> Method:
    """A pretrained encoder gets the normalisation that it was trained with, unless the user set one.

    The settings of a `saved` state say all that, so going on needs neither the Hub nor the model's folder.
    """
    network = method.get(Network)
    if not network or not (network.pretrained or network.encoder.startswith("hf:")):
        return method
    if network.published:
        raise UserError("planning fills in `published`. Remove it.")
    changes: dict[str, object]
    unset = {"mean", "std"} - method.given
    if saved:
        changes = {key: tuple(saved[key]) for key in unset} | {"published": saved.get("published")}
    else:
        own = publication(network.encoder, data_folder)
        changes = {key: getattr(own, key) for key in unset if network.pretrained}
        changes["published"] = _notes(network, own)
    return replace(method, groups=method.groups | {Network.group: network.model_copy(update=changes)})


def _notes(network: Network, own: published.Publication) -> str | None:
    is_resized = network.preprocessing == "own" or (own.has_one_size and network.image_size != own.resizing["crop"])
    notes = {
        "architecture": own.architecture,
        "resizing": is_resized and _resizing(network, own),
        "reads_bgr": own.reads_bgr,
    }
    notes = {key: value for key, value in notes.items() if value}
    return json.dumps(notes, sort_keys=True) if notes else None


def _resizing(network: Network, own: published.Publication) -> dict[str, Any]:
    """Where images are stored larger, taking their centre has already cut off some of the publisher's margin."""
    crop, side = own.resizing["crop"], network.image_size
    resize = max(crop, round(own.resizing["resize"] * side / (network.stored_size or side)))
    start = (resize - crop) // 2 if own.floors_margin else round((resize - crop) / 2)
    implied = (crop, 0) if side == crop else (own.resizing["resize"], round((own.resizing["resize"] - crop) / 2))
    return own.resizing | ({} if (resize, start) == implied else {"resize": resize, "start": start})


def as_keyed(network: Network) -> Network:
    """A model in the user's own folder enters keys by its content."""
    folder = own_folder(network.encoder)
    return network.model_copy(update={"encoder": f"hf:{BY_CONTENT}{folder_digest(folder)}"} if folder else {})
