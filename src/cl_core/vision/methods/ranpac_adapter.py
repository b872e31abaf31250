"""RanPAC's first stage (McDonnell et al., 2023): a few parameters of a pretrained encoder learn the first task."""

from pathlib import Path

from cl_core.config.vision import Network
from cl_core.vision.lesson import Lesson
from cl_core.vision.methods.finetune import Finetune
from cl_core.vision.parts.mlp_adapters import add_adapters, bottleneck


class FirstTaskAdapter(Finetune):
    """A transformer gets an adapter beside each MLP. Another encoder trains only its scales and shifts."""

    def __init__(self, network: Network, pretrained: Path | None, *, adapter_width: int) -> None:
        super().__init__(network, pretrained)
        add_adapters(self.encoder, lambda size: bottleneck(size, adapter_width))

    def learn(self, lesson: Lesson) -> None:
        adapters = [x for name, x in self.encoder.named_parameters() if ".adapter." in name]
        self.encoder.requires_grad_(False)
        for parameter in adapters or (x for x in self.encoder.parameters() if x.ndim == 1):
            parameter.requires_grad_(True)
        lesson.fit(self.loss)
