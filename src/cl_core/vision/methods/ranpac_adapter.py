"""RanPAC's first stage (McDonnell et al., 2023): a few parameters of a pretrained encoder learn the first task."""

from pathlib import Path

from torch import Tensor, nn

from cl_core.config.vision import Network
from cl_core.vision.lesson import Lesson
from cl_core.vision.methods.finetune import Finetune

SCALE = 0.1
NORM_BEFORE_MLP = {
    "timm.models.vision_transformer.Block": "norm2",
    "torchvision.models.vision_transformer.EncoderBlock": "ln_2",
    "transformers.models.vit.modeling_vit.ViTLayer": "layernorm_after",
    "transformers.models.dinov2.modeling_dinov2.Dinov2Layer": "norm2",
    "transformers.models.clip.modeling_clip.CLIPEncoderLayer": "layer_norm2",
}
"""An adapter reads the states before this norm. In other blocks, a norm of the same name may follow the MLP."""


class Adapted(nn.Module):
    def __init__(self, norm: nn.Module, mlp: nn.Module, size: int, width: int) -> None:
        super().__init__()
        self.norm, self.mlp, down, up = norm, mlp, nn.Linear(size, width), nn.Linear(width, size)
        for parameter in (down.bias, up.weight, up.bias):
            nn.init.zeros_(parameter)
        self.adapter = nn.Sequential(down, nn.ReLU(), nn.Dropout(0.1), up)

    def forward(self, states: Tensor) -> Tensor:
        return self.mlp(self.norm(states)) + SCALE * self.adapter(states)


def adapt(block: nn.Module, width: int) -> None:
    mlp, norm = block.get_submodule("mlp"), nn.Identity()
    if linears := [x for x in mlp.modules() if isinstance(x, nn.Linear)]:
        if name := NORM_BEFORE_MLP.get(f"{type(block).__module__}.{type(block).__name__}"):
            norm = getattr(block, name)
            setattr(block, name, nn.Identity())
        block.mlp = Adapted(norm, mlp, linears[0].in_features, width)


class FirstTaskAdapter(Finetune):
    """A transformer gets an adapter beside each MLP. Another encoder trains only its scales and shifts."""

    def __init__(self, network: Network, pretrained: Path | None, *, adapter_width: int) -> None:
        super().__init__(network, pretrained)
        for block in [x for x in self.encoder.modules() if "mlp" in dict(x.named_children())]:
            adapt(block, adapter_width)

    def learn(self, lesson: Lesson) -> None:
        adapters = [x for name, x in self.encoder.named_parameters() if ".adapter." in name]
        self.encoder.requires_grad_(False)
        for parameter in adapters or (x for x in self.encoder.parameters() if x.ndim == 1):
            parameter.requires_grad_(True)
        lesson.fit(self.loss)
