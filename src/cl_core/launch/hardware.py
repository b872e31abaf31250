"""Whether the jobs fit the devices, judged before the first one starts."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache

from cl_core.jobs.placing import ALLOW_CPU, cards_here, too_few_cards
from cl_core.store.steps import AnyStep

SMALLEST_CARD = 4e9
"""Asking the cards takes seconds, which a smaller model is spared."""
CARDS_OF_A_NODE = 8
HEADROOM = 0.75
"""Advice leaves the rest of a card to the activations."""


def hardware_fault(steps: Sequence[AnyStep], use_gpu: bool, is_local: bool) -> str | None:
    cards = cache(cards_here)
    needs_gpu = any(step.context.needs_gpu for step in steps)
    if needs_gpu and (cause := "`use_gpu` is off." if not use_gpu else is_local and cards().why_none):
        return f"a study asks for a GPU, but {cause} {ALLOW_CPU}"
    for step in (x for x in steps if use_gpu and is_local and (x.devices > 1 or x.device_bytes() > SMALLEST_CARD)):
        if 0 < len(memories := cards().memories) < step.devices:
            return too_few_cards(step.devices, len(memories))
        if memories and not step.context.resources.gpu_memory_gb and (found := _shortfall(step, max(memories))):
            return found
    return None


def declared_shortfalls(steps: Iterable[AnyStep]) -> list[str]:
    """Against `gpu_memory_gb`. Only that of the largest step is worth saying."""
    limits = ((step, 1e9 * size) for step in steps if (size := step.context.resources.gpu_memory_gb))
    step, limit = max(limits, key=lambda pair: pair[0].device_bytes() / pair[1], default=(None, 0))
    return [found] if step and (found := _shortfall(step, limit)) else []


def _shortfall(step: AnyStep, card: float) -> str | None:
    if step.device_bytes() <= card:
        return None

    def bytes_on(count: int) -> float:
        resources = step.context.resources.model_copy(update={"devices_per_job": count, "sharded": True})
        return replace(step, context=replace(step.context, resources=resources)).device_bytes()

    enough = next((count for count in range(2, CARDS_OF_A_NODE + 1) if bytes_on(count) <= HEADROOM * card), None)
    cure = "Even `devices_per_job: 8` with `sharded: true` is too little, so choose a smaller model or set `peft_rank`."
    if enough:
        cure = f"Set `devices_per_job: {enough}` and `sharded: true`, which needs {bytes_on(enough) / 1e9:,.1f} GB."
    needed = f"{step.device_bytes() / 1e9:,.1f} GB on each device before any activations"
    return f"{step.id} needs {needed}, and a card has {card / 1e9:,.1f} GB. {cure}"


def memory_outlook(steps: Iterable[AnyStep]) -> str | None:
    step = max(steps, key=lambda x: x.device_bytes())
    if step.device_bytes() < 1e8:
        return None
    devices = f"each of {step.devices} devices" if step.devices > 1 else "one device"
    return f"the largest job needs {step.device_bytes() / 1e9:,.1f} GB on {devices}, plus memory for its activations."


def spanning_note(steps: Iterable[AnyStep]) -> list[str]:
    most = max((step.devices for step in steps), default=1)
    note = (
        f"`devices_per_job: {most}` needs one machine with {most} GPUs. A job cannot span nodes, since Snakemake's "
        "Slurm plug-in starts it as one task."
    )
    return [note] * (most > CARDS_OF_A_NODE)
