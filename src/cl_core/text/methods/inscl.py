"""InsCL (Wang et al., 2024): replay real examples, more of them from tasks whose instructions differ more."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from cl_core.text.batch import Batch
from cl_core.text.language_model import LanguageModel
from cl_core.text.lesson import Lesson
from cl_core.text.method import StepSettings
from cl_core.text.methods.finetune import Finetune


class Inscl(Finetune):
    def __init__(
        self, lm: LanguageModel, settings: StepSettings, *, examples_per_old_task: int, replay_limit: int
    ) -> None:
        super().__init__(lm, settings)
        self.examples_per_old_task, self.replay_limit = examples_per_old_task, replay_limit

    def learn(self, lesson: Lesson) -> None:
        old_tasks = list(self.tasks)[:-1]
        pools = [lesson.old_examples(task) for task in old_tasks]
        embeddings = self.instruction_embeddings(lesson)
        # With one instruction per task, the Wasserstein distance is the cosine distance of the two.
        distances = (1 - F.cosine_similarity(embeddings[:-1], embeddings[-1:])).clamp(min=0).tolist()
        budget = self.examples_per_old_task * len(old_tasks)
        quotas = allocate(min(budget, self.replay_limit or budget), distances, [len(pool) for pool in pools])
        for task, pool, quota in zip(old_tasks, pools, quotas, strict=True):
            order = lesson.stream("real replay", task).permutation(len(pool))
            lesson.replayed += [pool[index] for index in order[:quota]]
        lesson.measure("instruction_distance", dict(zip(old_tasks, distances, strict=True)))
        lesson.measure("examples_replayed", dict(zip(old_tasks, quotas, strict=True)))
        lesson.fit(self.loss)

    @torch.no_grad()
    def instruction_embeddings(self, lesson: Lesson) -> Tensor:
        """Mean states of each task's prompt in the pretrained backbone, or from scratch in the model so far."""
        lm = lesson.untrained().lm if self.lm.is_pretrained else self.lm
        lm.eval()
        states = [lm.states(Batch([lm.template.bare_prompt(task)], lm.device)) for task in self.tasks]
        return torch.stack([prompt.mean(dim=0) for prompt in states])


def allocate(budget: int, distances: Sequence[float], available: Sequence[int]) -> list[int]:
    """In proportion to distance, by Sainte-Lague's rule. What a small task cannot supply goes to the others."""
    quotas = [0] * len(distances)
    for _ in range(min(budget, sum(available))):
        open_tasks = [task for task, quota in enumerate(quotas) if quota < available[task]]
        quotas[max(open_tasks, key=lambda task: (distances[task] / (2 * quotas[task] + 1), -quotas[task]))] += 1
    return quotas
