"""RanPAC's first stage (McDonnell et al., 2023): a few parameters of a pretrained encoder learn the first task."""

from pathlib import Path

from torch import Tensor, nn

from cl_core.config.vision import Network
from cl_core.vision.lesson import Lesson
from cl_core.vision.methods.finetune import Finetune

SCALE = 0.1


class Adapted(nn.Module):
    def __init__(self, mlp: nn.Module, size: int, width: int) -> None:
        super().__init__()
        self.mlp, up = mlp, nn.Linear(width, size)
        nn.init.zeros_(up.weight)
        nn.init.zeros_(up.bias)
        self.adapter = nn.Sequential(nn.Linear(size, width), nn.ReLU(), nn.Dropout(0.1), up)

    def forward(self, states: Tensor) -> Tensor:
        return self.mlp(states) + SCALE * self.adapter(states)


class FirstTaskAdapter(Finetune):
    """A transformer gets an adapter beside each MLP. Another encoder trains only its scales and shifts."""

    def __init__(self, network: Network, pretrained: Path | None, *, adapter_width: int) -> None:
        super().__init__(network, pretrained)
        for name, mlp in list(self.encoder.named_modules()):
            linears = [x for x in mlp.modules() if isinstance(x, nn.Linear)] if name.endswith(".mlp") else []
            if linears:
                self.encoder.set_submodule(name, Adapted(mlp, linears[0].in_features, adapter_width))

    def learn(self, lesson: Lesson) -> None:
        adapters = [x for name, x in self.encoder.named_parameters() if ".adapter." in name]
        self.encoder.requires_grad_(False)
        for parameter in adapters or (x for x in self.encoder.parameters() if x.ndim == 1):
            parameter.requires_grad_(True)
        lesson.fit(self.loss)
