"""How long a step takes, from its size and shipped rates. It is good to a factor of two or three."""

from dataclasses import dataclass
from math import ceil
from typing import Any

from cl_core.config.vision import Network
from cl_core.plan.model import Plan
from cl_core.store.steps import AnyStep, Ref
from cl_core.text import kinds as text
from cl_core.vision import kinds as vision

RESNET18_FLOP = 1.11e9
"""For an image of side 32."""
FLOP_PER_PARAMETER = 350
"""For an image of side 224. ResNets and ViT-B/16 are both near it."""
DECODER_FLOP = 0.83e9
"""At width 512 and side 32."""
TOKENS_PER_EXAMPLE = 45
EMBEDDING_FLOP = 2.5e8
"""For a dozen tokens in all-MiniLM-L6-v2."""


@dataclass(frozen=True)
class Effort:
    flop: float = 0
    updates: float = 0


@dataclass(frozen=True)
class Rate:
    name: str
    flop_per_second: float
    seconds_per_update: float
    seconds_per_job: float

    def seconds(self, effort: Effort) -> float:
        return self.seconds_per_job + effort.flop / self.flop_per_second + effort.updates * self.seconds_per_update


CPU = Rate("one CPU core", 5e10, 4e-3, 0.3)
GPU = Rate("one H100", 2e14, 1e-3, 3)
"""docs/performance.md says where both come from."""


def effort_of(plan: Plan, step: AnyStep) -> Effort:
    if isinstance(step, vision.EncoderStep):
        return _vision_effort(plan, step)
    return _text_effort(plan, step) if isinstance(step, text.ModelStep) else Effort()


def _vision_effort(plan: Plan, step: vision.EncoderStep[Any]) -> Effort:
    encoder = step if isinstance(step, vision.TrainEncoder) else _step(plan, step.roles["encoder"])
    assert isinstance(encoder, vision.TrainEncoder)
    forward, context = _encoder_flop(encoder.network, step.context.parameters), step.context
    per_class = context.images_per_class
    if isinstance(step, vision.EncodeImages):
        return Effort(forward * per_class * len(step.task))
    if getattr(step.parents, "features", None):
        return Effort()
    if isinstance(step, vision.TrainEncoder):
        epochs = step.schedule.epochs if step.schedule else (step.first_schedule and step.first_schedule.first_epochs)
        images = per_class * len([*step.task, *(step.replayed or ())]) * (epochs or 0)
        return Effort(3 * forward * images * context.effort, images / step.optimiser.batch_size)
    if isinstance(step, vision.TrainDecoder):
        own, size = step.decoder, step.decoder.decoder_batch_size
        updates = own.decoder_steps or own.decoder_epochs * ceil(per_class * context.classes / size)
        decoding = DECODER_FLOP * (own.decoder_width / 512 * encoder.network.image_size / 32) ** 2
        return Effort(updates * size * 3 * (forward + decoding), 3 * updates)
    if isinstance(step, vision.TrainGenerator):
        updates = step.generator.generator_steps
        return Effort(updates * step.generator.generator_batch_size * 4 * forward, 3 * updates)
    if isinstance(step, vision.ReencodePrototypes):
        views = (step.adapter.adapter_views or step.adapter.adapter_epochs) if step.adapter else 1
        return Effort(2 * views * forward * per_class * len(step.task))
    return Effort(forward * per_class * context.classes / 5)


def _encoder_flop(network: Network, parameters: float) -> float:
    if network.encoder == "mlp":
        return 2 * parameters
    if network.encoder != "resnet18":
        return FLOP_PER_PARAMETER * parameters * (network.encoded_size / 224) ** 2
    return RESNET18_FLOP * (network.image_size / 32 * network.width / 64) ** 2 / (4 if network.stem_pool else 1)


def _text_effort(plan: Plan, step: AnyStep) -> Effort:
    model = step if isinstance(step, text.TrainTask) else _step(plan, step.roles["model"])
    assert isinstance(model, text.TrainTask)
    data = (plan.steps.get(parent) for parent in step.roles.values())
    examples = sum(x.limit or x.context.examples for x in data if isinstance(x, text.PrepareText))
    forward = TOKENS_PER_EXAMPLE * model.backbone_bytes() / 2
    if model.embeds:
        return Effort(EMBEDDING_FLOP * examples)
    if not isinstance(step, text.TrainTask):
        return Effort(2 * forward * examples)
    seen = examples * step.training.epochs * step.context.effort
    return Effort(3 * forward * seen, seen / step.training.batch_size)


def _step(plan: Plan, step: str) -> AnyStep:
    """A step that is not planned came from a saved state."""
    if step in plan.steps:
        return plan.steps[step]
    return next(saved.store for saved in plan.saved.values() if step in saved.steps).step(Ref(step))
