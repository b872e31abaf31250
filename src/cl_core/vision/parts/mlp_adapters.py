"""AdaptFormer's adapters (Chen et al., 2022), which run beside each MLP of a transformer."""

from collections.abc import Callable

from torch import Tensor, nn

SCALE = 0.1
NORM_BEFORE_MLP = {
    "timm.models.vision_transformer.Block": "norm2",
    "torchvision.models.vision_transformer.EncoderBlock": "ln_2",
    "transformers.models.vit.modeling_vit.ViTLayer": "layernorm_after",
    "transformers.models.dinov2.modeling_dinov2.Dinov2Layer": "norm2",
    "transformers.models.clip.modeling_clip.CLIPEncoderLayer": "layer_norm2",
}
"""An adapter reads the states before this norm. In other blocks, a norm of the same name may follow the MLP."""


def bottleneck(size: int, width: int) -> nn.Module:
    """It starts at zero."""
    down, up = nn.Linear(size, width), nn.Linear(width, size)
    for parameter in (down.bias, up.weight, up.bias):
        nn.init.zeros_(parameter)
    return nn.Sequential(down, nn.ReLU(), nn.Dropout(0.1), up)


class Adapted(nn.Module):
    def __init__(self, norm: nn.Module, mlp: nn.Module, adapter: nn.Module) -> None:
        super().__init__()
        self.norm, self.mlp, self.adapter = norm, mlp, adapter

    def forward(self, states: Tensor) -> Tensor:
        return self.mlp(self.norm(states)) + SCALE * self.adapter(states)


def add_adapters(encoder: nn.Module, make: Callable[[int], nn.Module]) -> None:
    """`make` gets the size of a block's states."""
    for block in [x for x in encoder.modules() if "mlp" in dict(x.named_children())]:
        mlp, norm = block.get_submodule("mlp"), nn.Identity()
        if linears := [x for x in mlp.modules() if isinstance(x, nn.Linear)]:
            if name := NORM_BEFORE_MLP.get(f"{type(block).__module__}.{type(block).__name__}"):
                norm = getattr(block, name)
                setattr(block, name, nn.Identity())
            block.mlp = Adapted(norm, mlp, make(linears[0].in_features))
