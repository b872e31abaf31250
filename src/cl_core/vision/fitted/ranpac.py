"""RanPAC's classifier (McDonnell et al., 2023): ridge regression on wide random features, from running sums."""

import torch
from torch import Tensor
from torch.nn import functional as F

from cl_core.errors import UserError
from cl_core.vision.classifiers import Classifier, Fitting, State
from cl_core.vision.objective import Objective

PENALTIES = [10.0**power for power in range(-8, 9)]
FITTED_SHARE = 0.8
GUESSED_SHARE = 0.1
"""Of the mean eigenvalue: the penalty while every task so far has been too small to choose one."""


class RandomProjection(Classifier):
    def __init__(self, *, ranpac_features: int, ranpac_penalty: float) -> None:
        self.size, self.penalty = ranpac_features, ranpac_penalty

    def learn(self, fitting: Fitting) -> State:
        before, features, labels = fitting.previous, fitting.features, fitting.labels
        # From the seed alone, and on the host, so that all orders and devices have the same one.
        fitting.seed_for_all_tasks("projection")
        projection = before["projection"] if before else torch.randn(features.shape[1], self.size).to(features.device)
        if len(projection) != features.shape[1]:
            raise UserError(
                f"the features have grown from {len(projection)} dimensions to {features.shape[1]}, and the sums of "
                "`random_projection` cannot follow. Choose another `classifier`."
            )
        hidden, targets = (features @ projection).relu(), F.one_hot(labels, fitting.classes).float()
        gram, sums = (hidden.T @ hidden).double(), (hidden.T @ targets).double()
        if before:
            gram += before["gram"]
            sums[:, : before["sums"].shape[1]] += before["sums"]
        # With few images no penalty at all may fit best, but one below the sums' rounding gives random weights.
        floor = torch.finfo(hidden.dtype).eps * gram.trace().item()
        if 0 < self.penalty < floor:
            fitting.warn(f"`ranpac_penalty` is small enough for rounding to matter. Set it to {floor:.1e} or more.")
        state = {"projection": projection, "gram": gram.float(), "sums": sums.float()}
        if self.penalty:
            penalty = self.penalty
        elif not fitting.step.is_small:
            order = torch.from_numpy(fitting.stream("penalty").permutation(len(labels)))
            penalty = max(floor, best_penalty(hidden[order].double(), targets[order].double()))
        elif before and "is_guessed" not in before and before["penalty"] < PENALTIES[-1]:
            penalty = max(floor, before["penalty"].item())
        else:
            penalty, state["is_guessed"] = max(floor, GUESSED_SHARE * gram.diagonal().mean().item()), torch.tensor(True)
        gram.diagonal().add_(penalty)
        return state | {"weight": torch.linalg.solve(gram, sums).float(), "penalty": torch.tensor(penalty)}

    def prepare(self, state: State) -> State:
        return {name: state[name] for name in ("projection", "weight")}

    def scores(self, objective: Objective, state: State, features: Tensor) -> Tensor:
        return (features @ state["projection"]).relu() @ state["weight"]


def best_penalty(hidden: Tensor, targets: Tensor) -> float:
    """By the squared error on a fifth of the task. One decomposition serves every penalty."""
    cut = max(1, int(FITTED_SHARE * len(hidden)))
    fitted, held = hidden[:cut], hidden[cut:]
    if cut < hidden.shape[1]:
        values, vectors = torch.linalg.eigh(fitted @ fitted.T)
        left, right = held @ fitted.T @ vectors, vectors.T @ targets[:cut]
    else:
        values, vectors = torch.linalg.eigh(fitted.T @ fitted)
        left, right = held @ vectors, vectors.T @ (fitted.T @ targets[:cut])
    errors = [(left / (values.clamp(min=0) + x) @ right - targets[cut:]).square().sum() for x in PENALTIES]
    return PENALTIES[int(torch.stack(errors).argmin())]
