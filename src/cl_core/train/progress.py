"""Saves the state of a training stage, so that an interrupted job goes on from the very step it reached.

Batches, learning rates and random streams all follow from the step's number, so only that number and the state of
the learner and the optimiser need saving.
"""

import io
import json
import pickle
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn

from cl_core.jobs.job import AnyJob
from cl_core.ranks.group import replacing_once
from cl_core.ranks.shards import is_sharded, sharded_like
from cl_core.store.tensors import restore_state, save_tensors, state_of
from cl_core.train.attributes import Attributes, set_attributes
from cl_core.train.learner import Learner, checked_memory

OF_OPTIMISER, OF_LEARNER = "optimiser", "learner"
"""Entries of the file that hold Python values. A learner's may hold examples."""


@dataclass
class Position:
    step: int = 0
    curve: list[dict[str, float]] = field(default_factory=list)
    """The mean of each loss term, for each finished epoch."""
    trace: list[dict[str, float]] = field(default_factory=list)
    epoch_terms: dict[str, list[float]] = field(default_factory=dict)
    is_recorded: bool = True
    """So far, in every attempt."""
    flop: float = 0
    flop_samples: dict[str, list[float]] = field(default_factory=dict)


class Progress:
    def __init__(
        self, job: AnyJob, stage: str, module: nn.Module, optimiser: torch.optim.Optimizer, learner: Learner | None
    ) -> None:
        self.job, self.stage, self.module, self.optimiser, self.learner = job, stage, module, optimiser, learner
        self.parameters = [parameter for group in optimiser.param_groups for parameter in group["params"]]
        self.attributes = Attributes(module)

    def save(self, position: Position, finished: bool = False) -> None:
        tensors = {f"module/{name}": tensor for name, tensor in state_of(self.module).items()}
        state, values = self.optimiser.state_dict(), dict[int, dict[str, Any]]()
        for index, own in () if finished else state["state"].items():
            tensors |= {f"{index}/{name}": x for name, x in own.items() if isinstance(x, Tensor)}
            values[index] = {name: x for name, x in own.items() if not isinstance(x, Tensor)}
        tensors[OF_OPTIMISER] = _packed(state | {"state": values})
        memory = checked_memory(self.learner) if self.learner else {}
        if any(own := (memory, self.attributes.changed(), self.attributes.new_buffers())):
            tensors[OF_LEARNER] = _packed(own)
        checks = self.job.facts.get("replays_checked", 0)
        save_work(self.job, self.stage, tensors, position=vars(position), checks=checks)

    def load(self) -> Position:
        if not (saved := saved_work(self.job, self.stage)):
            return Position()
        tensors, note = saved
        try:
            state = _unpacked(tensors.pop(OF_OPTIMISER))
            memory, values, buffers = _unpacked(tensors.pop(OF_LEARNER)) if OF_LEARNER in tensors else ({}, {}, [])
        except (pickle.UnpicklingError, EOFError):
            self.job.say(
                "a plug-in's attribute or optimiser holds an object that is not saved, so this stage starts again"
            )
            return Position()
        if note["checks"] > self.job.facts.get("replays_checked", 0):
            self.job.facts["replays_checked"] = note["checks"]
        if self.learner and memory != checked_memory(self.learner):
            self.learner.memory.clear()
            self.learner.memory.update(memory)
        set_attributes(self.module, values, buffers)
        weights = {}
        for name, tensor in tensors.items():
            owner, _, rest = name.partition("/")
            if owner == "module":
                weights[rest] = tensor
            else:
                state["state"][int(owner)][rest] = _laid_out_like(self.parameters[int(owner)], tensor)
        restore_state(self.module, weights)
        self.optimiser.load_state_dict(state)
        return Position(**note["position"])


def _unpacked(packed: Tensor) -> Any:
    """It makes only tensors and plain values, and runs no code."""
    return torch.load(io.BytesIO(packed.numpy().tobytes()), weights_only=True)


def _packed(value: Any) -> Tensor:
    """Empty if it cannot be written."""
    try:
        torch.save(value, written := io.BytesIO())
    except (pickle.PicklingError, AttributeError, TypeError):
        return torch.zeros(0, dtype=torch.uint8)
    return torch.frombuffer(bytearray(written.getvalue()), dtype=torch.uint8)


def _file(job: AnyJob, stage: str) -> Path:
    return job.store.progress_folder(job.step.id) / f"{stage}.safetensors"


def save_work(job: AnyJob, stage: str, tensors: dict[str, Tensor], **note: Any) -> None:
    with replacing_once(_file(job, stage)) as temporary:
        save_tensors(temporary, tensors, json.dumps(note | {"code": job.code, "seconds": job.seconds()}))


def saved_work(job: AnyJob, stage: str) -> tuple[dict[str, Tensor], dict[str, Any]] | None:
    """What an earlier attempt saved, if it can still be used. Its time then counts as this job's."""
    if not (path := _file(job, stage)).exists():
        return None
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata()
            note = json.loads(metadata["note"])
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (SafetensorError, KeyError, ValueError):
        job.say(f"{path} is damaged, so this stage starts again")
        return None
    if note["code"] != job.code:
        job.say("the code has changed since progress was saved, so this stage starts again")
        return None
    job.count_earlier_attempts(note["seconds"])
    return tensors, note


def _laid_out_like(parameter: Tensor, moment: Tensor) -> Tensor:
    if is_sharded(parameter) and moment.shape == parameter.shape:
        return sharded_like(parameter, moment)
    # Another memory layout would send the update through other kernels, which round differently.
    return (
        torch.empty_like(parameter).copy_(moment) if moment.shape == parameter.shape and moment.ndim else moment.clone()
    )
