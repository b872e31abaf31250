"""The nearest mean of a sentence encoder's random features, by the cosine after whitening.

Means and scatter are merged exactly, so any order of tasks ends as one pass over all their examples would.
"""

from collections.abc import Sequence
from functools import cached_property
from importlib.resources import files
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional as F

from cl_core.files import write_json, write_text
from cl_core.store.tensors import save_tensors
from cl_core.text.embedding_model import EmbeddingModel
from cl_core.text.labeller import Labeller
from cl_core.text.lesson import Lesson
from cl_core.text.method import StepSettings
from cl_core.text.model.sequences import Encoded
from cl_core.use.predictor import EXPORT_FORMAT

CHUNK = 4096


class NearestEmbedding(Labeller):
    projection: Tensor
    means: Tensor
    scatter: Tensor
    label_rows = ("counts", "means")

    def __init__(
        self,
        lm: EmbeddingModel,
        settings: StepSettings,
        *,
        embedding_features: int,
        embedding_shrink: float = 0.2,
        label_choice: str = "all",
    ) -> None:
        super().__init__(lm, settings, label_choice)
        size, self.shrink = embedding_features, embedding_shrink
        # At this scale the features have about unit length, like the embeddings.
        drawn = torch.randn(lm.width, size, generator=torch.Generator().manual_seed(settings["seed"]))
        self.keep("projection", drawn * (2 / size) ** 0.5)
        for name, shape in (("counts", (0,)), ("means", (0, size)), ("scatter", (size, size))):
            self.keep(name, torch.zeros(shape))

    def features(self, items: Sequence[Encoded]) -> Tensor:
        return (self.lm.embeddings(items) @ self.projection).relu()

    def learn(self, lesson: Lesson) -> None:
        if prefix := self.lm.unused_prefix:
            lesson.warn(
                f'the encoder\'s model card asks for "{prefix}" before each text, and no prompt is used. '
                f'Set `sentence_prompt: "{prefix}"`.'
            )
        answers = [answer for _, answer in lesson.pairs()]
        self.memory[lesson.task] = sorted(set(answers))
        labels = self.labels
        new = len(labels) - len(self.counts)
        self.counts, self.means = F.pad(self.counts, (0, new)), F.pad(self.means, (0, 0, 0, new))
        for first in range(0, len(answers), CHUNK):
            lesson.report("example", first, len(answers))
            columns = torch.tensor([labels[x] for x in answers[first : first + CHUNK]], device=lesson.device)
            self._merge(self.features(lesson.examples[first : first + CHUNK]), columns)

    def _merge(self, features: Tensor, columns: Tensor) -> None:
        """By Chan's update, which subtracts no large sums."""
        members = F.one_hot(columns, len(self.counts)).float()
        counts = members.sum(dim=0)
        means = members.T @ features / counts.clamp(min=1)[:, None]
        share, gaps = (counts / (self.counts + counts).clamp(min=1))[:, None], means - self.means
        spread = torch.cat([features - means[columns], gaps * (self.counts[:, None] * share).sqrt()])
        self.scatter.addmm_(spread.T, spread)
        self.counts, self.means = self.counts + counts, self.means + share * gaps

    def join_columns(self, targets: list[int]) -> None:
        columns = torch.tensor(targets, device=self.counts.device)
        members = F.one_hot(columns).T * self.counts
        counts = members.sum(dim=1)
        means = (members / counts[:, None]) @ self.means
        spread = (self.means - means[columns]) * self.counts[:, None].sqrt()
        self.scatter.addmm_(spread.T, spread)
        self.counts, self.means = counts, means

    @cached_property
    def scatter_root(self) -> Tensor:
        scatter = self.scatter.double()
        scatter.diagonal().add_(self.shrink)
        return torch.linalg.cholesky(scatter)

    @cached_property
    def layer(self) -> tuple[Tensor, Tensor]:
        """The weight and the bias of the scores. No label's count is in them, so a rare one is not slighted."""
        means = self.means - (centre := self.means.double().mean(dim=0))
        weight = torch.cholesky_solve(means.T, self.scatter_root).T
        weight /= (weight * means).sum(dim=1, keepdim=True).clamp(min=1e-12).sqrt()
        return weight.float(), (-weight @ centre).float()

    def scores(self, questions: Sequence[Encoded]) -> Tensor:
        parts = (questions[first : first + CHUNK] for first in range(0, len(questions), CHUNK))
        return torch.cat([F.linear(self.features(part), *self.layer) for part in parts])

    def judged(self, questions: Sequence[Encoded], labels: list[str]) -> tuple[Tensor, Tensor]:
        """A score lacks the input's own length, which does not change its label. The likeness is the whole cosine."""
        scores, lengths, root = [], [], self.scatter_root.float()
        for first in range(0, len(questions), CHUNK):
            features = self.features(questions[first : first + CHUNK])
            scores.append(F.linear(features, *self.layer))
            whitened = torch.linalg.solve_triangular(root, (features - self.means.mean(dim=0)).T, upper=False)
            lengths.append(whitened.norm(dim=0).clamp(min=1e-12))
        joined, columns = torch.cat(scores), self.labels
        return joined[:, [columns[x] for x in labels]], joined.amax(dim=1) / torch.cat(lengths)

    def write_export(
        self, folder: Path, backbone: Path | None, rename: dict[str, str], inverse_temperature: float
    ) -> None:
        template, (weight, bias) = self.lm.template, self.layer
        encoding = self.lm.save(folder)
        tensors = {
            "projection": self.projection,
            "weight": inverse_temperature * weight,
            "bias": inverse_temperature * bias,
        }
        save_tensors(folder / "classifier.safetensors", tensors)
        limits = {"max_input_words": template.settings.max_input_words, "max_tokens": template.max_tokens}
        write_json(folder / "labels.json", {"format": EXPORT_FORMAT, "labels": list(self.labels)} | limits | encoding)
        write_text(folder / "README.md", files("cl_core.text").joinpath("label_export.md").read_text(encoding="utf-8"))
