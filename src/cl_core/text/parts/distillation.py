"""Token losses that mix cross-entropy with distillation from the previous model."""

import math
from functools import partial

import torch
from torch import Tensor

from cl_core.config.text import Distillation
from cl_core.ranks.passes import in_shares
from cl_core.text.batch import Batch, Span
from cl_core.text.language_model import LanguageModel, token_losses
from cl_core.train.cuda_graphs.compiling import compilable


def divergence(student: Tensor, teacher: Tensor, settings: Distillation) -> Tensor:
    """Between two sets of logits, row by row, times the temperature squared."""
    return _divergence(student, teacher.detach(), settings.distill_temperature, settings.distill_divergence)


@compilable(dynamic=True)
def _divergence(student: Tensor, teacher: Tensor, tau: float, kind: str) -> Tensor:
    log_student, log_teacher = (student.float() / tau).log_softmax(dim=1), (teacher.float() / tau).log_softmax(dim=1)
    if kind == "kl":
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
    (lm, states), (old, old_states), positions = student, teacher, batch.predicting(span)
    distils_all = settings.distill_on == "all" or batch.replayed == {True}

    def of_rows(states: Tensor, old_states: Tensor, positions: Tensor) -> Tensor:
        logits, old_logits = lm.relative_logits(states), old.relative_logits(old_states)
        losses = lm.by_rows(partial(divergence, settings=settings), logits, old_logits)
        if settings.distill_weight == 1 and distils_all:
            return losses
        gamma = settings.distill_weight * batch.field("replayed").clamp(min=int(distils_all))[batch.example[positions]]
        return gamma * losses + (1 - gamma) * lm.by_rows(token_losses, logits, batch.tokens.roll(-1)[positions])

    chosen = (x.index_select(0, positions) for x in (states, old_states))
    return batch.spread(in_shares(lm.model, of_rows, *chosen, positions), positions, span)
