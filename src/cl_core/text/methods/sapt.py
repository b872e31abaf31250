"""SAPT (Zhao et al., 2024): one LoRA per task, mixed by a shared attention that pseudo inputs keep from drifting."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cl_core.config.text import Replay
from cl_core.text.batch import Batch
from cl_core.text.decoding.generation import BATCH_SIZE, generate
from cl_core.text.language_model import LanguageModel
from cl_core.text.lesson import Lesson
from cl_core.text.method import StepSettings, TextMethod
from cl_core.text.model.sequences import Encoded
from cl_core.text.parts.adapters import train_only
from cl_core.train.lora.mixture import LoraMixture
from cl_core.train.optimise import Terms

QUERY_HIDDEN = 100
INPUT_SAMPLING = Replay(top_k=20, top_p=1, temperature=1)


class Sapt(TextMethod):
    def __init__(
        self,
        lm: LanguageModel,
        settings: StepSettings,
        *,
        lora_rank: int,
        lora_alpha: float,
        lora_dropout: float,
        reflection_weight: float,
        pseudo_input_ratio: float,
        writer_lr: float,
    ) -> None:
        super().__init__(lm, settings)
        self.reflection_weight = reflection_weight
        self.pseudo_input_ratio = pseudo_input_ratio
        self.writer_lr = writer_lr
        self.loras = LoraMixture(lm.model, lora_rank, lora_alpha, lora_dropout)
        self._attention = torch.empty(0)
        self._remembered: dict[str, tuple[Tensor, Tensor]] = {}
        self.loras.mixture = lambda: self._attention[self.lm.owners]
        self.writer = LoraMixture(lm.model, lora_rank, lora_alpha, lora_dropout)
        self.keys = nn.ParameterList()
        down, up = nn.Linear(lm.width, QUERY_HIDDEN, bias=False), nn.Linear(QUERY_HIDDEN, lm.width, bias=False)
        self.query = nn.Sequential(down, up, nn.SiLU(), nn.LayerNorm(lm.width))

    def add_task(self, task: str) -> None:
        self.loras.add_set()
        self.keys.append(nn.Parameter(2 * torch.rand(self.lm.width) - 1))

    def pooled(self, items: Sequence[Encoded]) -> Tensor:
        parts = (items[first : first + BATCH_SIZE] for first in range(0, len(items), BATCH_SIZE))
        return torch.cat([self.pooled_batch(Batch(part, self.lm.device)) for part in parts])

    @torch.no_grad()
    def pooled_batch(self, batch: Batch) -> Tensor:
        """The maximum over the token embeddings of each question, which leaves out the answer."""
        is_answer = batch.position >= batch.field("answer_start")[batch.example]
        embedded = self.lm.embed(batch.tokens).masked_fill(is_answer[:, None], -torch.inf)
        lowest = embedded.new_full((len(batch), self.lm.width), -torch.inf)
        return lowest.scatter_reduce(0, batch.example[:, None].expand_as(embedded), embedded, "amax")

    def remembered(self, task: str) -> tuple[Tensor, Tensor]:
        """An old task's pooled pseudo inputs and its mean attention. The embeddings no longer train by then."""
        if task not in self._remembered:
            memory = self.memory[task]
            target = F.pad(torch.tensor(memory["attention"]), (0, len(self.keys) - len(memory["attention"])))
            pooled = self.pooled(self.lm.template.questions(task, memory["inputs"], 0))
            self._remembered[task] = pooled, target.to(pooled)
        return self._remembered[task]

    def log_attention(self, pooled: Tensor) -> Tensor:
        return (self.query(pooled) @ torch.stack(list(self.keys)).T / self.lm.width**0.5).log_softmax(dim=1)

    def reflection(self, lesson: Lesson) -> Tensor:
        """KL from each old task's stored mean attention to today's attention on a batch of its pseudo inputs."""
        total = torch.zeros((), device=self.lm.device)
        for task in (task for task, memory in self.memory.items() if memory["inputs"]):
            pooled, target = self.remembered(task)
            # On a GPU, sorting random numbers is the permutation that is sure to record.
            count, device = len(pooled), pooled.device
            order = torch.randperm(count) if pooled.is_cpu else torch.rand(count, device=device).argsort()
            now = self.log_attention(pooled[order[: lesson.settings.batch_size]])
            total = total + F.kl_div(now, target.expand_as(now), reduction="batchmean")
        return total

    def loss(self, lesson: Lesson, batch: Batch) -> Terms:
        self._attention = self.log_attention(self.pooled_batch(batch.fixed())).exp()
        answer, reflection = self.lm.mean_loss(batch, "answer"), self.reflection(lesson) * batch.share
        return {"loss": answer + self.reflection_weight * reflection, "answer": answer, "reflection": reflection}

    def learn(self, lesson: Lesson) -> None:
        train_only(self, lesson, self.loras.sets[-1], self.keys[-1], self.query)
        lesson.fit(self.loss)
        attention = self.log_attention(self.pooled(lesson.examples)).exp().mean(dim=0).tolist()
        self.memory[lesson.task] = {"attention": attention, "inputs": self.write_inputs(lesson)}

    def write_inputs(self, lesson: Lesson) -> list[str]:
        """Train a LoRA of its own to write the task's inputs. Its samples are kept, and it is not."""
        template = self.lm.template
        lesson.seed("writer weights")
        self.requires_grad_(False)
        self.writer.add_set()
        self.writer.to(lesson.device)
        self.loras.is_on = False
        lesson.fit(
            lambda _, x: {"loss": self.lm.mean_loss(x.fixed().inputs_only(template.end), "content")},
            "writer",
            lr=self.writer_lr,
        )
        lesson.seed("sampling")
        count = max(1, round(self.pseudo_input_ratio * len(lesson.examples)))
        written = generate(
            self.lm, [template.prompt(lesson.task)] * count, self.tasks[lesson.task].input, INPUT_SAMPLING
        )
        del self.writer.sets[0]
        self.loras.is_on = True
        texts = [item.text.strip() for item in written]
        rows = [{"task": lesson.task, "status": "kept" if text else "malformed", "input": text} for text in texts]
        lesson.keep_samples(rows)
        if not any(texts):
            lesson.facts["failure"] = f"no generated input of {lesson.task} is usable. Raise `epochs` or `writer_lr`."
        return list(filter(None, texts))

    def readied(self, task: str, questions: Sequence[Encoded]) -> Iterator[list[int]]:
        self._attention = self.log_attention(self.pooled(questions)).exp()
        self.measured.setdefault("attention_on_own_lora", {})[task] = (
            self._attention[:, self.index_of(task)].mean().item()
        )
        return super().readied(task, questions)
