"""Saves the state of a training stage, so that an interrupted job goes on from the very step it reached.

Batches, learning rates and random streams all follow from the step's number, so only that number, the weights and
the optimiser's moments need saving.
"""

import json
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn

from cl_core.errors import ReplayRejected, UserError
from cl_core.files import replacing
from cl_core.jobs.job import AnyJob
from cl_core.store.tensors import restore_state, save_tensors, state_of


@dataclass
class Position:
    step: int = 0
    curve: list[dict[str, float]] = field(default_factory=list)
    """The mean of each loss term, for each finished epoch."""
    epoch_terms: dict[str, list[float]] = field(default_factory=dict)
    is_recorded: bool = True
    """So far, in every attempt."""


class Progress:
    def __init__(self, job: AnyJob, stage: str, module: nn.Module, optimiser: torch.optim.Optimizer) -> None:
        self.job, self.module, self.optimiser = job, module, optimiser
        self.stage = stage
        self.parameters = [parameter for group in optimiser.param_groups for parameter in group["params"]]

    def save(self, position: Position, finished: bool = False) -> None:
        tensors = {f"module/{name}": tensor for name, tensor in state_of(self.module).items()}
        for index, parameter in enumerate([] if finished else self.parameters):
            tensors |= {f"{index}/{name}": x for name, x in self.optimiser.state.get(parameter, {}).items()}
        save_work(
            self.job, self.stage, tensors, position=vars(position), checks=self.job.facts.get("replays_checked", 0)
        )

    def load(self) -> Position:
        if not (saved := saved_work(self.job, self.stage)):
            return Position()
        tensors, note = saved
        if note["checks"] > self.job.facts.get("replays_checked", 0):
            self.job.facts["replays_checked"] = note["checks"]
        parts: dict[str, dict[str, Any]] = {}
        for name, tensor in tensors.items():
            owner, _, rest = name.partition("/")
            parts.setdefault(owner, {})[rest] = tensor
        restore_state(self.module, parts.pop("module"))
        state = {
            int(index): {name: _laid_out_like(self.parameters[int(index)], x) for name, x in moments.items()}
            for index, moments in parts.items()
        }
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": state})
        return Position(**note["position"])


def _file(job: AnyJob, stage: str) -> Path:
    return job.store.progress_folder(job.step.id) / f"{stage}.safetensors"


def save_work(job: AnyJob, stage: str, tensors: dict[str, Tensor], **note: Any) -> None:
    with replacing(_file(job, stage)) as temporary:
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
    # Another memory layout would send the update through other kernels, which round differently.
    return (
        torch.empty_like(parameter).copy_(moment) if moment.shape == parameter.shape and moment.ndim else moment.clone()
    )


@contextmanager
def deferring_termination() -> Iterator[threading.Event]:
    """Inside the block SIGTERM only sets the event, which gives training the time to save."""
    asked = threading.Event()
    if threading.current_thread() is not threading.main_thread():
        yield asked
        return
    previous = signal.signal(signal.SIGTERM, lambda number, frame: asked.set())
    try:
        yield asked
    except ReplayRejected as rejection:
        if not asked.is_set():
            raise
        raise UserError(f"stopped without saving, since {rejection}. The same command goes on.") from None
    finally:
        signal.signal(signal.SIGTERM, previous)
