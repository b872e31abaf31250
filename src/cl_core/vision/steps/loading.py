"""Builds a step's objective, and loads the networks that finished steps stored."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from cl_core.files import read_json
from cl_core.jobs.streams import stream_seed
from cl_core.store.steps import BUFFER, MEMORY, WEIGHTS, Ref
from cl_core.store.store import Store
from cl_core.store.tensors import load_tensors, restore_state
from cl_core.train.attributes import restore_attributes
from cl_core.train.seeding import as_first_built
from cl_core.vision.batching.buffer import Buffer
from cl_core.vision.encoders.folding import fold_batch_norms
from cl_core.vision.encoders.networks import place
from cl_core.vision.kinds import EncoderStep, TrainEncoder
from cl_core.vision.objective import Objective
from cl_core.vision.steps.checkpoints import from_store


def new_objective(step: TrainEncoder, pretrained: Path | None) -> Objective:
    network = step.network
    objective: Objective = step.objective.build(network, pretrained)
    if step.buffer:
        objective.buffer = Buffer(step.buffer, network.stored_side, network.channels, network.fixed_outputs)
    return objective


def building_seeds(store: Store, encoder: Ref[TrainEncoder]) -> list[int]:
    """Those of the constructor and of each `add_task`. For a step that did not record them, any fixed ones do."""
    record = store.record(encoder)
    seed, tasks = record["settings"]["seed"], range(len(record["facts"]["task_sizes"]))
    return record["facts"].get("seeds") or [stream_seed(seed, "weights"), *(stream_seed(seed, x) for x in tasks)]


def restore(
    step: TrainEncoder, store: Store, encoder: Ref[TrainEncoder], with_buffer: bool = False, file: str = WEIGHTS
) -> Objective:
    """Build the objective that `step` names, with the state that `encoder` stored."""
    facts, seeds = store.facts(encoder), building_seeds(store, encoder)
    with as_first_built(step.objective, seeds[0]):
        objective = new_objective(step, None)
    if MEMORY in store.record(encoder)["bytes"]:
        objective.memory.update(read_json(store.file(encoder, MEMORY)))
    for size, seed in zip(facts["task_sizes"], seeds[1:], strict=True):
        with as_first_built(step.objective, seed):
            objective.add_task(size)
    tensors, notes = from_store(store, store.folder(encoder) / file), facts.get("attributes", {})
    restore_attributes(objective, notes)
    if step.buffer:
        kept = load_tensors(store.folder(encoder) / BUFFER) if with_buffer else objective.buffer.state_dict()
        tensors |= {f"buffer.{name}": x for name, x in kept.items()}
    restore_state(objective, tensors)
    objective.select_task(len(objective.task_sizes) - 1)
    return objective


def frozen_network(
    store: Store, reader: EncoderStep[Any], device: str, file: str = WEIGHTS, role: str = "encoder"
) -> Objective:
    """The network that a step reads: in eval mode, without gradients, and with outputs only for its own classes."""
    step = store.step(encoder := Ref[TrainEncoder](reader.roles[role]))
    part = step.objective.model_copy(update={"options": step.objective.options | (reader.in_use or {})})
    objective = restore(replace(step, objective=part), store, encoder, file=file)
    objective.prepare_for_use()
    if objective.network.fixed_outputs:
        objective.head.cut_to(sum(objective.task_sizes) * objective.rows_per_class)
    return place(objective, device).eval().requires_grad_(False)


def folded_network(
    store: Store, reader: EncoderStep[Any], device: str, file: str = WEIGHTS, role: str = "encoder"
) -> Objective:
    """The same and faster, for work that does not look at BatchNorm layers."""
    objective = frozen_network(store, reader, device, file, role)
    fold_batch_norms(objective.encoder)
    return place(objective, device)
