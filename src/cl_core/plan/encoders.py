"""What planning must know of a library's encoder. Only these make it import torch: nothing else can tell."""

from dataclasses import dataclass, replace
from functools import cache

from cl_core.config.resolve import Method
from cl_core.config.vision import Network


@dataclass(frozen=True)
class Traits:
    has_batch_norm: bool
    gives_negative_features: bool


@cache
def traits_of(network: Network) -> Traits:
    if network.encoder == "resnet18":
        return Traits(has_batch_norm=True, gives_negative_features=False)
    import torch

    from cl_core.vision.networks import batch_norms, build_encoder, encode, feature_size

    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        encoder = build_encoder(network)
        feature_size(encoder, network.image_size)
        features = encode(encoder, [torch.randn(2, 3, network.image_size, network.image_size)])
    return Traits(bool(batch_norms(encoder)), bool(features.min() < 0))


@cache
def published(encoder: str) -> tuple[str, dict[str, tuple[float, ...]]]:
    from cl_core.vision.networks import published_weights

    return published_weights(encoder)


def with_own_normalisation(method: Method) -> Method:
    """A pretrained encoder gets the normalisation that it was trained with, unless the user set one."""
    network = method.get(Network)
    if not network or not network.pretrained:
        return method
    given = {key for layer in method.layers if not layer.shipped for key in layer.values}
    own = {key: value for key, value in published(network.encoder)[1].items() if key not in given}
    return replace(method, groups=method.groups | {Network.group: network.model_copy(update=own)})
