"""A stage of training is a value. `train` owns the backward pass, clipping, the update and the recording."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from cl_core.jobs.job import AnyJob
from cl_core.train.optimise import Terms, optimise, set_learning_rate
from cl_core.train.recording.check import GRADIENT
from cl_core.train.recording.compiling import SECONDS_TO_LOAD, Compiler
from cl_core.train.recording.recorder import Recorder
from cl_core.train.recording.trace import Tensors

STEPS_WORTH_TUNING = 500


@dataclass(frozen=True)
class Moment:
    epoch: int
    index: int
    is_recorded: bool


@dataclass(frozen=True)
class Update:
    """What one step of the optimiser learns from."""

    tensors: Tensors = field(default_factory=dict)
    """All that changes from step to step. The loss gets them on the job's device."""
    variant: Hashable = None
    """The Python values that the loss may branch on. Each gets a record of its own."""
    on_host: Any = None
    """What only an eager loss may read."""
    term: str = ""
    """For a further update of the same step: the name under which its loss is added to the first one's."""
    idle: Sequence[Tensor] = ()
    """Parameters whose gradient is zero only because a record cannot leave them out. The optimiser skips them."""
    is_rare: bool = False
    """Its shape comes too seldom to repay a compilation."""


@dataclass(frozen=True)
class Pace:
    epochs: int
    steps_per_epoch: int
    rate: Callable[[int, int], float] | None = None
    """The learning rate at an epoch and an index. Without it, the optimiser keeps its own."""

    @property
    def steps(self) -> int:
        return self.epochs * self.steps_per_epoch


@dataclass(frozen=True)
class Stage:
    name: str
    module: nn.Module
    """Holds all that a step changes, apart from the optimiser."""
    draw: Callable[[Moment], Iterable[Update]]
    """Runs on the host, before every step."""
    loss: Callable[[Update], Iterable[Terms]]
    """Yields the terms of each micro-batch. It runs only a few times if the stage is recorded."""
    optimiser: torch.optim.Optimizer
    pace: Pace
    max_grad_norm: float | None = None
    loss_may_backward: bool = False
    """The loss starts without gradients, and may add its own. Otherwise it still sees those of the step before."""
    compiling_saves: float = 0.0
    """Seconds per step on a large GPU, roughly."""
    obstacle: str = ""
    """Why it cannot be recorded, if that is known beforehand."""
    keeps_curve: bool = True
    bf16: bool = False
    """Its passes round more, so its replays are allowed to."""


def train(job: AnyJob, stage: Stage) -> None:
    trainer, pace = Trainer(job, stage), stage.pace
    with trainer.tuned(), closing(trainer):
        steps = pace.epochs, pace.steps_per_epoch
        optimise(job, stage.name, stage.module, stage.optimiser, *steps, trainer.take_step, trainer.recorder)
    if not stage.keeps_curve:
        del job.facts["curves"][stage.name]


def backward(losses: Iterable[Terms], before_first: Callable[[], None] | None = None) -> dict[str, Tensor]:
    """Add up the gradients and the terms of micro-batches. Without `before_first`, a loss may come detached."""
    totals: dict[str, Tensor] = {}
    for terms in losses:
        if before_first and not totals:
            before_first()
        if before_first or terms["loss"].requires_grad:
            terms["loss"].backward()
        totals |= {name: totals[name] + x.detach() if name in totals else x.detach() for name, x in terms.items()}
    return totals


class Trainer:
    """Only the forward and backward passes are recorded. The update is a few large kernels, and needs no record."""

    def __init__(self, job: AnyJob, stage: Stage) -> None:
        self.job, self.stage = job, stage
        self.parameters = {name: x for name, x in stage.module.named_parameters() if x.requires_grad}
        self.recorder: Recorder | None = None
        self.compiler: Compiler | None = None
        what = f"the stage {stage.name!r}"
        if job.records and stage.obstacle:
            job.warn(f"{what} runs eagerly, which is slower on a GPU, because {stage.obstacle}.")
        elif job.records:
            self.recorder = Recorder(job, what, lambda: dict(stage.module.named_buffers()), stage.bf16)
            if torch.device(job.device).type == "cuda" and self._repays_compiling():
                self.compiler = Compiler(job.store.root / ".compiled", job.warn)

    def close(self) -> None:
        if self.recorder:
            self.recorder.close()

    @property
    def is_recording(self) -> bool:
        return self.recorder is not None and self.recorder.is_on

    @contextmanager
    def tuned(self) -> Iterator[None]:
        """Let cuDNN time its algorithms, which takes seconds for each new shape."""
        torch.backends.cudnn.benchmark = self.stage.pace.steps >= STEPS_WORTH_TUNING
        try:
            yield
        finally:
            torch.backends.cudnn.benchmark = False

    def take_step(self, epoch: int, index: int) -> Terms:
        stage, terms = self.stage, dict[str, Tensor]()
        if stage.pace.rate:
            set_learning_rate(stage.optimiser, stage.pace.rate(epoch, index))
        for update in stage.draw(Moment(epoch, index, self.is_recording)):
            own = self._recorded(update) if self.is_recording else self._eager(update)
            for parameter in update.idle:
                parameter.grad = None
            if stage.max_grad_norm:
                nn.utils.clip_grad_norm_(self.parameters.values(), stage.max_grad_norm, foreach=True)
            stage.optimiser.step()
            terms |= {update.term: own["loss"], "loss": terms["loss"] + own["loss"]} if update.term else own
        return terms

    def _eager(self, update: Update) -> Terms:
        return self._backward(update, {name: x.to(self.job.device) for name, x in update.tensors.items()})

    def _backward(self, update: Update, tensors: Tensors) -> dict[str, Tensor]:
        if self.stage.loss_may_backward:
            self.stage.optimiser.zero_grad()
        clear = None if self.stage.loss_may_backward else self.stage.optimiser.zero_grad
        return backward(self.stage.loss(replace(update, tensors=tensors)), clear)

    def _with_gradients(self, update: Update, tensors: Tensors) -> Tensors:
        terms = self._backward(update, tensors)
        return terms | {GRADIENT + name: x.grad for name, x in self.parameters.items() if x.grad is not None}

    def _recorded(self, update: Update) -> Terms:
        assert self.recorder
        compiler = None if update.is_rare else self.compiler
        outputs = self.recorder.run(partial(self._with_gradients, update), update.tensors, update.variant, compiler)
        for name, parameter in self.parameters.items():
            parameter.grad = outputs.get(GRADIENT + name)
        return {name: x.clone() for name, x in outputs.items() if not name.startswith(GRADIENT)}

    def _repays_compiling(self) -> bool:
        if self.job.resources.compilation != "auto":
            return self.job.resources.compilation == "always"
        # Compiled code cannot be differentiated twice, which a plug-in may need.
        has_plugins = any(part.code for part in self.job.step.parts)
        return not has_plugins and self.stage.compiling_saves * self.stage.pace.steps >= SECONDS_TO_LOAD
