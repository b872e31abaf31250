"""How likely a language model finds each of some labels as its whole answer, under one task's prompt or several."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from cl_core.text.batch import Batch, Span
from cl_core.text.language_model import LanguageModel
from cl_core.text.model.sequences import Encoded

BATCH_SIZE = 32
NEGLIGIBLE = math.log(1e-4)


@dataclass(frozen=True)
class Asking:
    """The inputs under one task's prompt."""

    lm: LanguageModel
    questions: Sequence[Encoded]
    readied: Callable[[Sequence[Encoded]], Iterable[list[int]]]
    """The method's hook of that name, for this task."""

    def first_tokens(self, tokens: list[int]) -> Tensor:
        """Questions x `tokens`: the log-probability that the answer starts with each."""
        found, count = torch.empty(len(self.questions), len(tokens)), len(self.questions)
        for places, batch in self._batches(range(count), [[self.lm.template.end]] * count):
            logits = self.lm.logits(self.lm.states(batch)[batch.predicting("answer")])
            found[places] = logits.log_softmax(dim=1)[:, tokens].cpu()
        return found

    def likelihoods(self, rows: Sequence[int], answers: Sequence[list[int]], span: Span) -> Tensor:
        found = torch.empty(len(rows))
        for places, batch in self._batches(rows, answers):
            found[places] = -batch.sums(self.lm.cross_entropy(self.lm.states(batch), batch, span), span).cpu()
        return found

    def _batches(self, rows: Sequence[int], answers: Sequence[list[int]]) -> Iterator[tuple[list[int], Batch]]:
        asked, limit = [self.questions[row] for row in rows], self.lm.template.max_tokens
        for first in range(0, len(asked), BATCH_SIZE):
            for chosen in self.readied(asked[first : first + BATCH_SIZE]):
                places = [first + at for at in chosen]
                items = [replace(asked[at], tokens=[*asked[at].tokens, *answers[at]][:limit]) for at in places]
                yield places, Batch(items, self.lm.device)


@torch.no_grad()
def label_scores(askings: Sequence[Asking], labels: Sequence[list[int]], k: int, models_inputs: bool) -> Tensor:
    """Inputs x labels, as logarithms. Minus infinity marks a label that is negligible, and not among the best `k`.

    A model that `models_inputs` weighs each prompt by how likely the input is after it. In any other, all prompts
    count alike. No label is likelier than its first token, so one pass rules most of them out.
    """
    count, weights = len(askings[0].questions), None
    if models_inputs and len(askings) > 1:
        weights = torch.stack([x.likelihoods(range(count), [[]] * count, "content") for x in askings]).log_softmax(0)

    def combined(by_prompt: list[Tensor], rows: Tensor) -> Tensor:
        stacked = torch.stack(by_prompt)
        return stacked.mean(dim=0) if weights is None else (stacked + weights[:, rows]).logsumexp(dim=0)

    bounds = combined([x.first_tokens([own[0] for own in labels]) for x in askings], torch.arange(count)[:, None])
    found, width = torch.full_like(bounds, -math.inf), 1
    while True:
        best = found.topk(min(k, len(labels))).values
        highest, columns = bounds.topk(min(width, len(labels)))
        rows, places = (highest > torch.minimum(best[:, -1], best[:, 0] + NEGLIGIBLE)[:, None]).nonzero(as_tuple=True)
        if not len(rows):
            return found
        columns = columns[rows, places]
        answers = [labels[at] for at in columns.tolist()]
        found[rows, columns] = combined([x.likelihoods(rows.tolist(), answers, "answer") for x in askings], rows)
        bounds[rows, columns], width = -math.inf, 2 * width
