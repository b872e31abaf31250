"""PCLL (Zhao et al., 2022): a VAE conditioned on the task's prompt writes old inputs, and the model labels them."""

import copy
from collections.abc import Mapping

from torch import Tensor, nn
from torch.distributions import Distribution
from torch.nn import functional as F

from cl_core.config.text import Replay
from cl_core.text.batch import Batch
from cl_core.text.decoding.generation import generate
from cl_core.text.language_model import LanguageModel
from cl_core.text.method import Draft, StepSettings
from cl_core.text.parts.latent import LatentReplay, gaussian


class Pcll(LatentReplay):
    latent_layers = (*LatentReplay.latent_layers, "posterior_head", "prior_head")
    outputs_per_dimension = 2

    def __init__(self, lm: LanguageModel, settings: StepSettings) -> None:
        super().__init__(lm, settings)
        self.encoder = copy.deepcopy(lm.model.base_model)
        self.posterior_head = nn.Linear(lm.width, self.outputs_per_dimension * self.latent.latent_size)
        self.prior_head = nn.Linear(lm.width, self.outputs_per_dimension * self.latent.latent_size)

    def distribution(self, outputs: Tensor) -> Distribution:
        return gaussian(*outputs.chunk(2, dim=1))

    def reconstructed(self, batch: Batch) -> Batch:
        return batch.inputs_only(self.lm.template.end)

    def distributions(self, batch: Batch, plain: Tensor) -> tuple[Distribution, Distribution]:
        inputs = self.reconstructed(batch)
        states = self.lm.states(inputs, body=self.encoder)
        # The encoder is causal, so the same pass holds the states of the prompt alone.
        prompts = self.pool(states, inputs.members(inputs.field("prompt_end")))
        representations = self.standardised(self.pool(states, inputs.members()), observe=True)
        return self.distribution(self.posterior_head(representations)), self._prior_after(prompts)

    def prior(self, task: str, count: int, prototypes: Mapping[str, Tensor]) -> Distribution:
        prompt = Batch([self.lm.template.bare_prompt(task)], self.lm.device)
        pooled = self.pool(self.lm.states(prompt, body=self.encoder), prompt.members())
        return self._prior_after(pooled, count)

    def _prior_after(self, prompts: Tensor, count: int = -1) -> Distribution:
        # A task's prompts are all alike, so they have no spread to be standardised by.
        prompts = F.normalize(prompts) if self.latent.is_scale_free else prompts
        return self.distribution(self.prior_head(prompts).expand(count, -1))

    def draw(self, task: str, count: int, settings: Replay, prototypes: Mapping[str, Tensor]) -> list[Draft]:
        template, shape = self.lm.template, self.tasks[task]
        shift = self.shift(self.prior(task, count, prototypes).sample())
        written = generate(self.lm, [template.prompt(task)] * count, shape.input, settings, shift)
        inputs = [item.text.strip() for item in written]
        answers = generate(
            self.lm, [x.tokens for x in template.questions(task, inputs, shape.answer_room)], shape.answer_room
        )
        texts = [f"{text}{template.separator}{answer.text}" for text, answer in zip(inputs, answers, strict=True)]
        return [
            Draft(text, template.parse(text) if first.ended and second.ended else None, task)
            for text, first, second in zip(texts, written, answers, strict=True)
        ]
