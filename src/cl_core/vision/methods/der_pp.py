"""DER++ (Buzzega et al., 2020): DER, and a second draw of images that are held to their labels."""

from pathlib import Path

from torch import Tensor
from torch.nn import functional as F

from cl_core.config.vision import Network
from cl_core.vision.methods.der import Der


class DerPp(Der):
    draws = 2

    def __init__(self, network: Network, pretrained: Path | None, *, der_alpha: float, der_beta: float) -> None:
        super().__init__(network, pretrained, der_alpha=der_alpha)
        self.beta = der_beta

    def with_replay(self, loss: Tensor, logits: list[Tensor], drawn: dict[str, Tensor]) -> dict[str, Tensor]:
        terms = super().with_replay(loss, logits, drawn)
        replayed = F.cross_entropy(logits[1], drawn["old_labels"][:, 1])
        return terms | {"loss": terms["loss"] + self.beta * replayed, "replayed": replayed}
