"""SLCA's classifier alignment: a copy of the head learns all classes from draws of their Gaussians."""

from collections.abc import Iterator
from functools import lru_cache

import torch
from torch import Tensor
from torch.nn import functional as F

from cl_core.config.vision import Schedule
from cl_core.train.stage import LrSchedule, Stage, StepPosition, Update
from cl_core.vision.classifiers import Fitting, State
from cl_core.vision.fitted.plain import Linear
from cl_core.vision.lesson import learning_rate

DRAWS_PER_CLASS = 256
JITTER = 1e-4


class AlignedHead(Linear):
    def __init__(self, *, align_epochs: int, align_lr: float, align_temperature: float) -> None:
        self.schedule, self.temperature = Schedule(epochs=align_epochs, lr=align_lr), align_temperature

    def learn(self, fitting: Fitting) -> State:
        head, sizes = fitting.objective.head, fitting.objective.task_sizes
        layer = torch.nn.Linear(head.feature_size, sum(sizes), device=fitting.device)
        rows = slice(None, None, fitting.objective.rows_per_class)
        layer.weight.data = head.weight[rows].clone()
        layer.bias.data = head(torch.zeros_like(layer.weight[:1]))[0, rows].detach().clone()
        if len(sizes) > 1:
            self._align(fitting, layer, sizes)
        return {"weight": layer.weight, "bias": layer.bias}

    def _align(self, fitting: Fitting, layer: torch.nn.Linear, sizes: list[int]) -> None:
        means, covariances = fitting.statistics["means"], fitting.statistics["covariances"].double()
        ages = means.new_tensor([(task + 1) / len(sizes) for task, size in enumerate(sizes) for _ in range(size)])
        # Rounding can leave a large covariance short of positive by more than the authors' constant.
        floor = JITTER + 1e-6 * covariances.diagonal(dim1=1, dim2=2).amax(dim=1, keepdim=True)
        covariances.diagonal(dim1=1, dim2=2).add_(floor)
        roots = torch.linalg.cholesky(covariances).float()

        @lru_cache(maxsize=1)
        def drawn(epoch: int) -> tuple[Tensor, Tensor]:
            fitting.seed("draws", epoch)
            noise = torch.randn(len(means), DRAWS_PER_CLASS, means.shape[1], device=means.device)
            points = ((0.9 + 0.1 * ages[:, None]) * means)[:, None] + noise @ roots.mT
            return points.flatten(0, 1), torch.randperm(noise.shape[:2].numel(), device=means.device)

        def draw(position: StepPosition) -> Iterator[Update]:
            points, order = drawn(position.epoch)
            rows = order.split(DRAWS_PER_CLASS)[position.index]
            yield Update({"points": points[rows], "labels": rows // DRAWS_PER_CLASS})

        def loss(update: Update) -> list[dict[str, Tensor]]:
            return [{"loss": self.loss(layer(update.tensors["points"]), update.tensors["labels"], sizes)}]

        optimiser = torch.optim.SGD(layer.parameters(), momentum=0.9, weight_decay=5e-4)
        schedule = LrSchedule(
            self.schedule.epochs, len(means), lambda epoch, _: learning_rate(self.schedule, "cosine", epoch)
        )
        fitting.train(Stage("align", layer, draw, loss, optimiser, schedule))

    def loss(self, logits: Tensor, labels: Tensor, sizes: list[int]) -> Tensor:
        norms = torch.stack([part.norm(dim=1) + 1e-7 for part in logits.split(sizes, dim=1)]).mean(dim=0)
        return F.cross_entropy(logits / norms[:, None] / self.temperature, labels)

    def prepare(self, state: State) -> State:
        return {name: state[name] for name in ("weight", "bias")}
