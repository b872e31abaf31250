"""Replay through a conditional VAE whose decoder is the task model: what PCGR, PCLL and DCL share."""

from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.distributions import Distribution, Independent, Normal, kl_divergence
from torch.nn import functional as F

from cl_core.config.text import Latent, Replay
from cl_core.text.batch import Batch, Span
from cl_core.text.decoding.generation import generate_examples
from cl_core.text.language_model import LanguageModel
from cl_core.text.lesson import Lesson
from cl_core.text.method import Draft, StepSettings, TextMethod
from cl_core.text.model.vocabulary import weights_prepared_once
from cl_core.text.parts.distillation import distilled_losses
from cl_core.text.parts.scale_free import Projection, Standardiser, rate_of
from cl_core.train.optimise import Terms
from cl_core.train.seeding import own_stream

CHECKED_EXAMPLES = 256
COLLAPSED_NATS = 0.1


@dataclass(frozen=True)
class Passes:
    plain: Tensor
    """States without z. They serve the QA and LM terms."""
    conditioned: Tensor
    """States of the reconstruction, with z."""
    kl: Tensor
    z: Tensor


class LatentReplay(TextMethod):
    models_inputs = True

    latent_layers: tuple[str, ...] = ("attention", "projection", "bag_of_words")
    """Those that learn at `latent_lr`."""

    def __init__(self, lm: LanguageModel, settings: StepSettings) -> None:
        super().__init__(lm, settings)
        self.latent = Latent(**settings["latent"])
        self.attention = nn.Parameter(0.02 * torch.randn(lm.width))
        size, is_scale_free = self.latent.latent_size, self.latent.is_scale_free
        self.projection = Projection(size, lm) if is_scale_free else nn.Linear(size, lm.width, bias=False)
        self.standardiser = Standardiser(lm.width) if is_scale_free else None
        if self.latent.bag_of_words_weight:
            self.bag_of_words = nn.Linear(size, lm.model.get_output_embeddings().out_features)

    def distributions(self, batch: Batch, plain: Tensor) -> tuple[Distribution, Distribution]:
        """The posterior and the prior of each example."""
        raise NotImplementedError

    def prior(self, task: str, count: int, prototypes: Mapping[str, Tensor]) -> Distribution:
        """What z is drawn from, for each of `count` pseudo-samples."""
        raise NotImplementedError

    def reconstructed(self, batch: Batch) -> Batch:
        return batch

    def pool(self, states: Tensor, members: Tensor) -> Tensor:
        """An attention-weighted mean of each example's own states."""
        keys = F.layer_norm(states, states.shape[1:]) if self.latent.is_scale_free else states
        scores = F.gelu(keys @ self.attention)
        return torch.where(members, scores, -torch.inf).softmax(dim=1) @ states

    def standardised(self, representations: Tensor, observe: bool = False) -> Tensor:
        """As the prior and recognition networks read them. With `observe`, they count toward the statistics first."""
        if self.standardiser is None:
            return representations
        if observe:
            self.standardiser.observe(representations)
        return self.standardiser(representations)

    def shift(self, z: Tensor) -> Tensor:
        scale = self.latent.latent_scale
        return self.projection(z) if scale == "auto" else scale * self.projection(z)

    def own_rates(self) -> dict[Tensor, float]:
        if not self.latent.is_scale_free:
            return {}
        usual = self.latent.latent_lr
        new = {name: x for name, x in self.named_parameters() if name.partition(".")[0] in self.latent_layers}
        return {x: usual if name.endswith("bias") else rate_of(x, usual) for name, x in new.items()}

    def noise(self, count: int) -> Tensor:
        return torch.randn(count, self.latent.latent_size)

    def reparameterised(self, posterior: Distribution, noise: Tensor) -> Tensor:
        return posterior.mean + noise * posterior.base_dist.scale  # type: ignore[attr-defined]

    def passes(self, batch: Batch, plain: Tensor, target: Batch, noise: int | Tensor) -> Passes:
        """Student and teacher share `noise`, so that distillation compares the models and not two draws.

        It is a seed, or what `self.noise` drew from one, since a recorded step cannot seed.
        """
        posterior, prior = self.distributions(batch, plain)
        if isinstance(noise, Tensor):
            z = self.reparameterised(posterior, noise)
        else:
            with own_stream(self.lm.device, noise):
                z = posterior.rsample()
        return Passes(plain, self.lm.states(target, shift=self.shift(z)), kl_divergence(posterior, prior), z)

    def step_inputs(self, lesson: Lesson, batch: Batch) -> dict[str, Any]:
        kl_weight = self.latent.kl_weight * kl_beta(lesson.progress, self.latent.kl_cycles)
        if self.latent.kl_per_token:
            kl_weight *= batch.whole_size / int(self.reconstructed(batch).count("content"))
        seed = int(torch.randint(2**31, ()))
        if not lesson.uses_graphs:
            return {"kl_weight": kl_weight, "noise": seed}
        with own_stream(self.lm.device, seed):
            return {"kl_weight": kl_weight, "noise": self.noise(len(batch))}

    def loss(self, lesson: Lesson, batch: Batch) -> Terms:
        with weights_prepared_once() if self.lm.device == "cpu" else nullcontext():
            return self._terms(lesson, batch.fixed())

    def _terms(self, lesson: Lesson, batch: Batch) -> Terms:
        settings, target, given = self.latent, self.reconstructed(batch), lesson.step_inputs(batch)
        own = self.passes(batch, self.lm.states(batch), target, given["noise"])
        distillation = lesson.step.distillation
        adds_term = distillation is not None and distillation.distill_on == "all"
        replaces_terms = distillation is not None and not adds_term and True in batch.replayed

        def distilled(states: Tensor, taught: Tensor, items: Batch, span: Span) -> Tensor:
            assert distillation is not None
            return distilled_losses((self.lm, states), (lesson.teacher.lm, taught), items, span, distillation)

        if replaces_terms:
            assert isinstance(lesson.teacher, LatentReplay)
            taught = lesson.teacher.passes(batch, lesson.teacher_states(batch), target, given["noise"])
            plain = distilled(own.plain, taught.plain, batch, "all")
            conditioned = distilled(own.conditioned, taught.conditioned, target, "content")
        else:
            plain = self.lm.cross_entropy(own.plain, batch, "all")
            conditioned = self.lm.cross_entropy(own.conditioned, target, "content")

        terms = {
            "reconstruction": target.mean(conditioned, "content"),
            "kl": own.kl.mean() * batch.share,
            "answer": batch.mean(plain, "answer"),
            "lm": batch.mean(plain, "all"),
        }
        kl = terms["kl"].clamp(min=settings.kl_free_nats * batch.share).lerp(terms["kl"], settings.kl_free_leak)
        loss = terms["reconstruction"] + given["kl_weight"] * kl
        loss = loss + settings.answer_weight * terms["answer"] + settings.lm_weight * terms["lm"]
        if settings.bag_of_words_weight:
            guesses = self.bag_of_words(own.z).log_softmax(dim=1)
            terms["bag_of_words"] = target.mean(-guesses[target.example, target.tokens.roll(-1)], "content")
            loss = loss + settings.bag_of_words_weight * terms["bag_of_words"]
        if adds_term:
            loss = loss + batch.mean(distilled(own.plain, lesson.teacher_states(batch), batch, "all"), "all")
        return terms | {"loss": loss}

    def learn(self, lesson: Lesson) -> None:
        lesson.fit(self.loss)
        use = lesson.facts["latent"] = self.latent_use(lesson)
        gain = use["reconstruction_shuffled"] - use["reconstruction"]
        if min(use["kl"], gain) < COLLAPSED_NATS:
            lesson.warn(
                f"the latent has collapsed on {lesson.task}: its KL is {use['kl']:.3f} nats, and shuffling "
                f"z costs {gain:.3f} nats per example. So z, and any prototype, hardly affects the pseudo-samples. "
                "Raise `kl_free_nats` and `bag_of_words_weight`, or train longer."
            )

    @torch.no_grad()
    def latent_use(self, lesson: Lesson) -> dict[str, float]:
        """In nats per example: the KL, and the reconstruction loss with each example's own z and with another's."""
        lesson.seed("latent check")
        examples, size = lesson.examples[:CHECKED_EXAMPLES], max(2, lesson.settings.batch_size)
        measured: dict[str, list[Tensor]] = {"kl": [], "reconstruction": [], "reconstruction_shuffled": []}
        for first in range(0, len(examples), size):
            batch = Batch(examples[first : first + size], self.lm.device)
            posterior, prior = self.distributions(batch, self.lm.states(batch))
            measured["kl"].append(kl_divergence(posterior, prior))
            z, target = posterior.sample(), self.reconstructed(batch)
            for name, given in (("reconstruction", z), ("reconstruction_shuffled", z.roll(1, dims=0))):
                losses = self.lm.cross_entropy(self.lm.states(target, shift=self.shift(given)), target, "content")
                measured[name].append(target.sums(losses, "content"))
        return {name: torch.cat(values).mean().item() for name, values in measured.items()}

    def draw(self, task: str, count: int, settings: Replay, prototypes: Mapping[str, Tensor]) -> list[Draft]:
        template = self.lm.template
        shift = self.shift(self.prior(task, count, prototypes).sample())
        written = generate_examples(self.lm, [template.prompt(task)] * count, self.tasks[task].content, settings, shift)
        return [
            Draft(x.text, template.parse(x.text) if x.ended or settings.keep_unended else None, task) for x in written
        ]


def kl_beta(progress: float, cycles: int) -> float:
    return min(1.0, (progress * cycles % 1) / 0.9) if cycles else 1.0


def gaussian(mean: Tensor, log_variance: Tensor) -> Distribution:
    # The bound only keeps exp finite. Validation is off so that a NaN reaches the loss check, which names the step.
    scale = (log_variance.clamp(-30, 30) / 2).exp()
    return Independent(Normal(mean, scale, validate_args=False), 1, validate_args=False)
