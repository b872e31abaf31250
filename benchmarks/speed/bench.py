"""Reaches the very code that a study runs, so that the benchmark times no copy of it."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from types import ModuleType
from typing import Any
from unittest.mock import patch

import torch

from cl_core.bundle import BUNDLE
from cl_core.config.load import load_project
from cl_core.errors import UserError
from cl_core.jobs.execute import execute
from cl_core.jobs.job import Job
from cl_core.plan.model import Plan
from cl_core.plan.planner import make_plan
from cl_core.store.steps import AnyStep
from cl_core.store.store import Store
from cl_core.train.stage import Trainer


@dataclass(frozen=True)
class Bench:
    folder: Path
    data: Path
    device: str
    precision: str
    offline: bool
    step_mode: str = "auto"

    def as_in_0_2(self) -> "Bench":
        """Eager and in fp32, which is the step of release 0.2.0."""
        return replace(self, precision="fp32", step_mode="eager")

    def sized(self, cpu: int, gpu: int) -> int:
        return cpu if self.device == "cpu" else gpu

    def config(self, study: dict[str, Any], name: str = "out", **more: Any) -> Path:
        study = study | {"settings": study["settings"] | {"precision": self.precision, "step_mode": self.step_mode}}
        config = {"output": str(self.folder / name), "data": str(self.data.absolute()), "run": ["timed"]}
        # Only the time counts, so nothing trains for long enough to work.
        config |= {"allow_failed_replay": True}
        file = self.folder / f"{name}.yaml"
        file.write_text(json.dumps(config | {"studies": {"timed": study}} | more))
        return file

    def plan(self, study: dict[str, Any], name: str = "out", **more: Any) -> Plan:
        return make_plan(load_project(BUNDLE, [self.config(study, name, **more)]))

    def last_job(self, plan: Plan, kind: str, parents: tuple[str, ...] | None = None) -> Job:
        """The plan's last step of this kind, ready to start. Its `parents`, or all of them, are made first."""
        step = [step for step in plan.steps.values() if step.kind == kind][-1]
        for role in step.roles if parents is None else parents:
            if role in step.roles:
                make(plan, plan.steps[step.roles[role]])
        return Job(step, Store(plan.config.store_folder), self.folder, lambda message: None, device=self.device)


def make(plan: Plan, step: AnyStep) -> None:
    store = Store(plan.config.store_folder)
    if not store.has(step):
        for parent in step.roles.values():
            make(plan, plan.steps[parent])
        execute(step, store, lambda message: None, torch.get_num_threads())


class _Caught(Exception):
    pass


def trainer_of(module: ModuleType, start: Callable[[], object]) -> Trainer:
    """Call `start` until `module` hands over a stage, and return what would take its steps."""

    def catch(*arguments: Any) -> None:
        raise _Caught(Trainer(*arguments))

    with patch.object(module, "train", catch):
        try:
            start()
        except _Caught as caught:
            return caught.args[0]
    raise AssertionError(f"{module.__name__} never trained")


def stepping(trainer: Trainer, steps: Callable[[int], range]) -> Callable[[int], int]:
    """A round takes the steps that `steps` gives for its number."""

    def take(number: int) -> int:
        was_recording = trainer.uses_graphs
        with trainer.tuned():
            for step in steps(number):
                trainer.take_step(*divmod(step, trainer.stage.schedule.steps_per_epoch))
        if was_recording and trainer.job.warnings:
            raise UserError(trainer.job.warnings[0])
        return len(steps(number))

    return take
