"""What PASS and SSRE share: sharpened logits, and a loss on stored prototypes beside one on feature drift."""

from pathlib import Path

from torch import Tensor
from torch.nn import functional as F

from cl_core.config.vision import Network
from cl_core.vision.objective import Objective


class PrototypeRehearsal(Objective):
    def __init__(
        self,
        network: Network,
        pretrained: Path | None,
        *,
        logit_temperature: float,
        prototype_weight: float = 0,
        feature_weight: float = 0,
    ) -> None:
        super().__init__(network, pretrained)
        self.temperature = logit_temperature
        self.prototype_weight, self.feature_weight = prototype_weight, feature_weight

    def errors(self, features: Tensor, rows: Tensor, reduction: str = "mean") -> Tensor:
        return F.cross_entropy(self.head(features) / self.temperature, rows, reduction=reduction)
