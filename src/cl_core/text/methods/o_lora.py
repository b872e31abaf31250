"""O-LoRA (Wang et al., 2023): one LoRA per task, its input subspace kept orthogonal to the earlier ones."""

import torch
from torch import Tensor

from cl_core.text.batch import Batch
from cl_core.text.language_model import LanguageModel
from cl_core.text.lesson import Lesson
from cl_core.text.method import StepSettings, TextMethod
from cl_core.text.parts.adapters import train_only
from cl_core.train.lora.mixture import LoraMixture
from cl_core.train.optimise import Terms


class OLora(TextMethod):
    def __init__(
        self,
        lm: LanguageModel,
        settings: StepSettings,
        *,
        lora_rank: int,
        lora_alpha: float,
        lora_dropout: float,
        orthogonality_weight: float,
        lora_norm_weight: float,
    ) -> None:
        super().__init__(lm, settings)
        self.loras = LoraMixture(lm.model, lora_rank, lora_alpha, lora_dropout)
        self.orthogonality_weight, self.norm_weight = orthogonality_weight, lora_norm_weight

    def add_task(self, task: str) -> None:
        self.loras.add_set()

    def learn(self, lesson: Lesson) -> None:
        train_only(self, lesson, self.loras.sets[-1])
        lesson.fit(self.loss)

    def fold_into_backbone(self) -> None:
        self.loras.merge()

    def overlap(self) -> Tensor:
        """The sum of absolute entries, as in the authors' code."""
        total = torch.zeros((), device=self.lm.device)
        for *earlier, new in map(self.loras.pairs, self.loras.projections()):
            total = total + sum((old.a @ new.a.T).abs().sum() for old in earlier)
        return total

    def loss(self, lesson: Lesson, batch: Batch) -> Terms:
        answer, overlap = self.lm.mean_loss(batch, "answer"), self.overlap() * batch.share
        norms = sum(matrix.norm() for matrix in self.loras.sets[-1].parameters()) * batch.share
        loss = answer + self.orthogonality_weight * overlap + self.norm_weight * norms
        return {"loss": loss, "answer": answer, "overlap": overlap}
