"""Token losses that mix cross-entropy with distillation from the previous model."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from cl_core.config.text import Distillation
from cl_core.text.batch import Batch, Span
from cl_core.text.language_model import LanguageModel


def divergence(student: Tensor, teacher: Tensor, settings: Distillation) -> Tensor:
    """Between two sets of logits, row by row, times the temperature squared."""
    tau = settings.distill_temperature
    log_student, log_teacher = (student / tau).log_softmax(dim=1), (teacher.detach() / tau).log_softmax(dim=1)
    if settings.distill_divergence == "kl":
        return tau**2 * _kl(log_teacher, log_student)
    log_middle = torch.logaddexp(log_student, log_teacher) - math.log(2)
    return tau**2 * (_kl(log_student, log_middle) + _kl(log_teacher, log_middle)) / 2


def _kl(log_p: Tensor, log_q: Tensor) -> Tensor:
    return torch.linalg.vecdot(log_p.exp(), log_p - log_q)


def distilled_losses(
    student: tuple[LanguageModel, Tensor],
    teacher: tuple[LanguageModel, Tensor],
    batch: Batch,
    span: Span,
    settings: Distillation,
) -> Tensor:
    """Per position, from each model's states: equation 11 for the examples that are distilled, else cross-entropy."""
    positions = batch.predicting(span)
    logits, teacher_logits = (lm.logits(states.index_select(0, positions)) for lm, states in (student, teacher))
    losses = divergence(logits, teacher_logits, settings)
    gammas = [settings.distill_weight * (item.replayed or settings.distill_on == "all") for item in batch.items]
    if min(gammas) < 1:
        gamma = batch.put(np.array(gammas, dtype=np.float32))[batch.example[positions]]
        losses = gamma * losses + (1 - gamma) * F.cross_entropy(logits, batch.tokens[positions + 1], reduction="none")
    return losses.new_zeros(len(batch.tokens)).index_copy(0, positions, losses)
