"""Builds a step's objective, and loads the networks that finished steps stored."""

from pathlib import Path

from torch import Tensor

from cl_core.store.steps import BUFFER, WEIGHTS, Ref
from cl_core.store.store import Store
from cl_core.store.tensors import load_tensors, restore_state, state_of
from cl_core.vision.batching.buffer import Buffer
from cl_core.vision.encoders.folding import fold_batch_norms
from cl_core.vision.encoders.networks import place
from cl_core.vision.objective import Objective
from cl_core.vision.steps.kinds import TrainEncoder


def new_objective(step: TrainEncoder, pretrained: Path | None) -> Objective:
    objective: Objective = step.objective.build(step.network, pretrained)
    if step.buffer:
        objective.buffer = Buffer(step.buffer, step.network.stored_size or step.network.image_size)
    return objective


def weights_of(objective: Objective) -> dict[str, Tensor]:
    """Without the buffer's images."""
    is_kept = isinstance(getattr(objective, "buffer", None), Buffer)
    return {name: x for name, x in state_of(objective).items() if not (is_kept and name.startswith("buffer."))}


def restore(step: TrainEncoder, store: Store, encoder: Ref[TrainEncoder], with_buffer: bool = False) -> Objective:
    """Build the objective that `step` names, with the weights that `encoder` stored."""
    objective = new_objective(step, None)
    for size in store.facts(encoder)["task_sizes"]:
        objective.add_task(size)
    tensors = load_tensors(store.folder(encoder) / WEIGHTS)
    if step.buffer:
        kept = load_tensors(store.folder(encoder) / BUFFER) if with_buffer else objective.buffer.state_dict()
        tensors |= {f"buffer.{name}": x for name, x in kept.items()}
    restore_state(objective, tensors)
    return objective


def frozen_network(store: Store, encoder: Ref[TrainEncoder], device: str) -> Objective:
    """A finished step's network, in eval mode and without gradients."""
    return place(restore(store.step(encoder), store, encoder), device).eval().requires_grad_(False)


def folded_network(store: Store, encoder: Ref[TrainEncoder], device: str) -> Objective:
    """The same and faster, for work that does not look at BatchNorm layers."""
    objective = frozen_network(store, encoder, device)
    fold_batch_norms(objective.encoder)
    return place(objective, device)
