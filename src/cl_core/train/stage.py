"""A stage of training is a value. `train` owns the backward pass, clipping, the update and the recording."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from cl_core.errors import UserError
from cl_core.jobs.flops import Meter
from cl_core.jobs.job import AnyJob
from cl_core.ranks.passes import Passes
from cl_core.ranks.replicas import Replicas
from cl_core.ranks.shards import clip_gradients, is_sharded
from cl_core.train.cuda_graphs.check import GRADIENT
from cl_core.train.cuda_graphs.compiling import SECONDS_TO_LOAD, Compiler
from cl_core.train.cuda_graphs.runner import GraphRunner
from cl_core.train.cuda_graphs.trace import Tensors
from cl_core.train.learner import Learner, own_hook
from cl_core.train.lora.adapters import count_trained
from cl_core.train.measuring import Hook, sparing_statistics
from cl_core.train.optimise import Terms, optimise
from cl_core.train.own_gradients import OwnGradients
from cl_core.train.updating import Step

STEPS_WORTH_TUNING = 500


@dataclass(frozen=True)
class StepPosition:
    epoch: int
    index: int
    uses_graphs: bool


@dataclass(frozen=True)
class Update:
    """What one step of the optimiser learns from."""

    tensors: Tensors = field(default_factory=dict)
    """All that changes from step to step. The loss gets them on the job's device."""
    variant: Hashable = None
    """The Python values that the loss may branch on. Each gets a graph of its own."""
    on_host: Any = None
    """What only an eager loss may read."""
    term: str = ""
    """For a further update of the same step: the name under which its loss is added to the first one's."""
    idle: Sequence[Tensor] = ()
    """Parameters whose gradient is zero only because a graph cannot leave them out. The optimiser skips them."""
    is_rare: bool = False
    """Its shape comes too seldom to repay a compilation."""
    size: int = 1
    """What its cost grows with, where the shapes of `tensors` do not tell."""


@dataclass(frozen=True)
class LrSchedule:
    epochs: int
    steps_per_epoch: int
    rate: Callable[[int, int], float] | None = None
    """The learning rate at an epoch and an index. Without it, the optimiser keeps its own."""
    peak: float | None = None
    """The rate that the settings name. An optimiser that was given another keeps that proportion."""

    @property
    def steps(self) -> int:
        return self.epochs * self.steps_per_epoch


@dataclass(frozen=True)
class Stage:
    name: str
    module: nn.Module
    """Holds all that a step changes, apart from the optimiser."""
    draw: Callable[[StepPosition], Iterable[Update]]
    """Runs on the host, before every step."""
    loss: Callable[[Update], Iterable[Terms]]
    """Yields the terms of each micro-batch. It runs only a few times if the stage is recorded."""
    optimiser: torch.optim.Optimizer
    schedule: LrSchedule
    max_grad_norm: float | None = None
    starts_clean: bool = False
    """The loss starts without gradients. Otherwise it still sees those of the step before."""
    learner: Learner | None = None
    lesson: Any = None
    """The learner's hooks are called with it."""
    after_step: Callable[[StepPosition], None] | None = None
    compiling_saves: float = 0.0
    """Seconds per step on a large GPU, roughly."""
    obstacle: str = ""
    """Why it cannot be recorded, if that is known beforehand."""
    keeps_curve: bool = True
    bf16: bool = False
    """Its passes round more, so its graphs are allowed to."""


def train(job: AnyJob, stage: Stage) -> None:
    trainer, schedule, divided = Trainer(job, stage), stage.schedule, Passes.divided
    with trainer.tuned(), closing(trainer), trainer.replicas.training():
        optimise(
            job,
            stage.name,
            stage.module,
            stage.optimiser,
            schedule.epochs,
            schedule.steps_per_epoch,
            trainer.take_step,
            trainer.runner,
            stage.learner,
            trainer.meter,
        )
    if stage.learner:
        job.facts["trained_parameters"] = max(job.facts.get("trained_parameters", 0), count_trained(stage.module))
    if job.step.devices > 1 and stage.learner and trainer.has_stepped and Passes.divided == divided:
        job.warn(
            f"every device computed all of the stage {stage.name!r}, so more devices made it no faster. Its batches "
            "have fewer rows than there are devices, or a plug-in has its own layers or hooks within the network."
        )
    if not stage.keeps_curve:
        del job.facts["curves"][stage.name]
        job.facts.get("traces", {}).pop(stage.name, None)


def backward(losses: Iterable[Terms], differentiate: Callable[[Tensor], None] = Tensor.backward) -> dict[str, Tensor]:
    """Add up the gradients and the terms of micro-batches. A loss that has run its own pass comes detached."""
    totals: dict[str, Tensor] = {}
    for terms in losses:
        if terms["loss"].requires_grad:
            differentiate(terms["loss"])
        own = {name: torch.as_tensor(x).detach() for name, x in terms.items()}
        totals |= {name: totals[name] + x if name in totals else x for name, x in own.items()}
    return totals


class Trainer:
    """Only the forward and backward passes are recorded. The update is a few large kernels, and needs no graph."""

    def __init__(self, job: AnyJob, stage: Stage) -> None:
        self.job, self.stage = job, stage
        self.parameters = {name: x for name, x in stage.module.named_parameters() if x.requires_grad}
        self.runner: GraphRunner | None = None
        self.compiler: Compiler | None = None
        self._listed: list[Tensor] = list(self.parameters.values())
        self._has_plugins = any(part.code for part in job.step.parts)
        self.replicas, self.meter, self.has_stepped = Replicas(self._listed), Meter(), False
        is_watched = self._has_plugins and stage.learner and not any(map(is_sharded, self._listed))
        self._own_gradients = OwnGradients(self._listed) if is_watched else None
        self._before, self._update, self._after = map(self._hook, ("before_update", "update", "after_update"))
        for group in stage.optimiser.param_groups if stage.schedule.peak else ():
            group["lr_share"] = group.get("lr_share", 1) * (group["lr"] / stage.schedule.peak)
        what = f"the stage {stage.name!r}"
        if job.uses_graphs and stage.obstacle:
            job.warn(f"{what} runs eagerly (without CUDA graphs), which is slower on a GPU, because {stage.obstacle}.")
        elif job.uses_graphs:
            self.runner = GraphRunner(job, what, lambda: dict(stage.module.named_buffers()), stage.bf16)
            if torch.device(job.device).type == "cuda" and self._repays_compiling():
                self.compiler = Compiler(job.store.root / ".compiled", job.warn)

    def _hook(self, name: str) -> Hook | None:
        hook = own_hook(self.stage.learner, name, self.stage.lesson) if self.stage.learner else None
        return sparing_statistics(hook, self.stage.module) if hook and self._has_plugins else hook

    def close(self) -> None:
        if self.runner:
            self.runner.close()
        if self._own_gradients:
            self._own_gradients.close()

    @property
    def uses_graphs(self) -> bool:
        return self.runner is not None and self.runner.is_on

    @contextmanager
    def tuned(self) -> Iterator[None]:
        """Let cuDNN time its algorithms, which takes seconds for each new shape."""
        torch.backends.cudnn.benchmark = self.stage.schedule.steps >= STEPS_WORTH_TUNING
        try:
            yield
        finally:
            torch.backends.cudnn.benchmark = False

    def take_step(self, epoch: int, index: int) -> Terms:
        stage, terms, position = self.stage, dict[str, Tensor](), StepPosition(epoch, index, self.uses_graphs)
        self.has_stepped = True
        if stage.schedule.rate:
            set_learning_rate(stage.optimiser, stage.schedule.rate(epoch, index))
        for update in stage.draw(position):
            work = partial(self._updated, update, epoch * stage.schedule.steps_per_epoch + index)
            kind = f"{update.term}{[tuple(x.shape) for x in update.tensors.values()]}"
            own = self.meter.run(kind, update.size, work)
            terms |= {update.term: own["loss"], "loss": terms["loss"] + own["loss"]} if update.term else own
        if stage.after_step:
            stage.after_step(position)
        return terms

    def _updated(self, update: Update, number: int) -> Terms:
        def recompute() -> Tensor:
            loss = self._gradients(update)["loss"]
            self._clip()
            return loss

        step = Step(number, self.stage.optimiser, self._listed, update.tensors, {**self._gradients(update)}, recompute)
        if self._before:
            self._before(step)
        self._clip()
        if self._after:
            step.note_weights()
        (self._update or Step.optimise)(step)
        if self._after:
            self._after(step)
        return {name: torch.as_tensor(x) for name, x in step.terms.items()}

    def _gradients(self, update: Update) -> Terms:
        terms = self._recorded(update) if self.uses_graphs else self._eager(update)
        for parameter in update.idle:
            parameter.grad = None
        return terms

    def _clip(self) -> None:
        if self.stage.max_grad_norm:
            clip_gradients(self._listed, self.stage.max_grad_norm)

    def _eager(self, update: Update) -> Terms:
        if self.job.device != "cpu":
            update = replace(update, tensors={name: x.to(self.job.device) for name, x in update.tensors.items()})
        return self._backward(update)

    def _backward(self, update: Update) -> dict[str, Tensor]:
        for parameter in self._listed if self.stage.starts_clean or not self._own_gradients else ():
            parameter.grad = None
        losses = self._watched(update) if self._own_gradients else self.stage.loss(update)
        terms = backward(losses, self.replicas.backward)
        self.replicas.average()
        return terms

    def _watched(self, update: Update) -> Iterator[Terms]:
        watch = self._own_gradients
        assert watch
        watch.before_loss(is_first=True, is_eager=not self.uses_graphs)
        for terms in self.stage.loss(update):
            watch.after_loss(terms["loss"])
            is_idle = not terms["loss"].requires_grad and all(x.grad is None for x in self._listed)
            if is_idle and not (self.stage.starts_clean or self._before or self._update):
                raise UserError(
                    "the loss has no gradient, and did not write any parameter's `.grad`. Return it as it is, "
                    "without `detach`."
                )
            yield terms
            watch.before_loss(is_first=False, is_eager=not self.uses_graphs)

    def _with_gradients(self, update: Update, tensors: Tensors) -> Tensors:
        terms = self._backward(replace(update, tensors=tensors))
        return terms | {GRADIENT + name: x.grad for name, x in self.parameters.items() if x.grad is not None}

    def _recorded(self, update: Update) -> Terms:
        assert self.runner
        compiler = None if update.is_rare else self.compiler
        outputs = self.runner.run(partial(self._with_gradients, update), update.tensors, update.variant, compiler)
        for name, parameter in self.parameters.items():
            parameter.grad = outputs.get(GRADIENT + name)
        return {name: x.clone() for name, x in outputs.items() if not name.startswith(GRADIENT)}

    def _repays_compiling(self) -> bool:
        if self.job.resources.compilation != "auto":
            return self.job.resources.compilation == "always"
        # Compiled code cannot be differentiated twice, which a plug-in may need.
        return not self._has_plugins and self.stage.compiling_saves * self.stage.schedule.steps >= SECONDS_TO_LOAD


def set_learning_rate(optimiser: torch.optim.Optimizer, lr: float) -> None:
    for group in optimiser.param_groups:
        # A hook has changed it, and the schedule goes on from there.
        if (last := group.get("scheduled")) is not None and group["lr"] != last:
            group["lr_share"] = group["lr"] / group["rate"]
        group["lr"] = group["scheduled"] = lr * group.get("lr_share", 1)
        group["rate"] = lr
