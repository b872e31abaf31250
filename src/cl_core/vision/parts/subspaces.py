"""The directions that old tasks' inputs to a layer take up, as GPM and InfLoRA track them."""

import torch
from torch import Tensor


def extended(basis: Tensor | None, inputs: Tensor, threshold: float, at_least: int = 0) -> Tensor:
    """The basis, and further directions until it holds `threshold` of the inputs' energy."""
    rest = inputs if basis is None else inputs - basis @ (basis.T @ inputs)
    directions, lengths, _ = torch.linalg.svd(rest, full_matrices=False)
    shares = lengths.double().square() / inputs.double().square().sum()
    reached = 1 - shares.sum() + shares.cumsum(dim=0)
    # The authors' first basis stops just short of the threshold, and their later ones just past it.
    if basis is None:
        return directions[:, : max(at_least, int((reached < threshold).sum()))]
    return torch.cat([basis, directions[:, : int((reached - shares < threshold).sum())]], dim=1)[:, : len(basis)]
