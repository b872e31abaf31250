"""What planning must know of a library's encoder. Only these make it import torch: nothing else can tell."""

from dataclasses import replace
from functools import cache
from pathlib import Path

from cl_core.config.resolve import Method
from cl_core.config.vision import Network, Published
from cl_core.data.models import BY_CONTENT, folder_digest, hub_folder
from cl_core.vision.encoders import published
from cl_core.vision.encoders.encoder_types import Traits, encoder_type

OF_THE_HEAD = ("head", "head_scale", "head_outputs", "head_start")


@cache
def traits_of(network: Network) -> Traits:
    if known := encoder_type(network).traits():
        return known
    # Methods often differ only in their heads, and building a ViT-B takes seconds.
    return _measured_traits(network.model_copy(update={name: getattr(Network(), name) for name in OF_THE_HEAD}))


@cache
def _measured_traits(network: Network) -> Traits:
    import torch

    from cl_core.vision.encoders.networks import batch_norms, build_encoder, encode, feature_size
    from cl_core.vision.encoders.tuning import add_lora, blocks_of
    from cl_core.vision.inversion.layer_moments import norm_layers

    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        encoder = build_encoder(network)
        size = feature_size(encoder, network.image_size)
        outputs = encode(encoder, [torch.randn(2, 3, network.image_size, network.image_size)])
    parameters = sum(x.numel() for x in encoder.parameters())
    found = batch_norms(encoder), norm_layers(encoder), outputs.min() < 0, blocks_of(encoder)
    if network.peft_rank and network.peft_layers != "all" and blocks_of(encoder):
        # So that a layer which it lacks stops planning.
        add_lora(encoder, network.peft_rank, layers=network.peft_layers)
    return Traits(size, parameters, *map(bool, found))


def own_folder(encoder: str) -> Path | None:
    library, _, name = encoder.partition(":")
    return folder.absolute() if library == "hf" and (folder := Path(name).expanduser()).is_dir() else None


def publication(encoder: str, data_folder: Path) -> published.Publication:
    library, _, name = encoder.partition(":")
    if library == "hf":
        return published.of_transformers(name, own_folder(encoder) or hub_folder(data_folder, name, "main"))
    return published.of_timm(name) if library == "timm" else published.of_torchvision(name)


def as_published(method: Method, data_folder: Path, saved: Network | None) -> Method:
    """A pretrained encoder gets the normalisation that it was trained with, unless the user set one.

    The network of a `saved` state says all that, so going on needs neither the Hub nor the model's folder.
    """
    network = method[Network]
    if not (network.pretrained or network.encoder.startswith("hf:") or (network.input_size and ":" in network.encoder)):
        return method
    unset = {"mean", "std"} - method.given
    if saved:
        changes = {key: getattr(saved, key) for key in (*unset, "published")}
    else:
        own = publication(network.encoder, data_folder)
        if side := network.input_size:
            own = replace(own, resize=round(own.resize * side / own.crop), crop=side, has_one_size=True)
        changes = {key: getattr(own, key) for key in unset if network.pretrained}
        is_resized = network.preprocessing != "recipe" or (own.has_one_size and network.image_size != own.crop)
        resizing = own.resizing(network) if is_resized else None
        changes["published"] = Published(architecture=own.architecture, resizing=resizing, reads_bgr=own.reads_bgr)
    return method.having(network.model_copy(update=changes))


def as_keyed(network: Network) -> Network:
    """A model in the user's own folder enters keys by its content."""
    folder = own_folder(network.encoder)
    return network.model_copy(update={"encoder": f"hf:{BY_CONTENT}{folder_digest(folder)}"} if folder else {})
