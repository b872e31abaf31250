"""DCL (Zeng et al., 2024): PCLL with a Dirichlet latent. Its config entry adds Jensen-Shannon distillation."""

from torch import Tensor
from torch.distributions import Dirichlet, Distribution
from torch.nn import functional as F

from cl_core.text.methods.pcll import Pcll


class Dcl(Pcll):
    outputs_per_dimension = 1

    def distribution(self, outputs: Tensor) -> Distribution:
        return Dirichlet(F.softplus(outputs) + 1e-4, validate_args=False)
