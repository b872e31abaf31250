"""Reaches the very code that a study runs, so that the benchmark times no copy of it."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any
from unittest.mock import patch

import torch

from cl_core.bundle import BUNDLE
from cl_core.config.load import load_project
from cl_core.plan.model import Plan
from cl_core.plan.planner import make_plan
from cl_core.runtime.execute import execute
from cl_core.runtime.job import Job
from cl_core.runtime.steps import Step
from cl_core.runtime.store import Store

TakeStep = Callable[[int, int], object]


@dataclass(frozen=True)
class Bench:
    folder: Path
    data: Path
    device: str
    precision: str
    offline: bool

    def sized(self, cpu: int, gpu: int) -> int:
        return cpu if self.device == "cpu" else gpu

    def config(self, study: dict[str, Any], name: str = "out", **more: Any) -> Path:
        study = study | {"settings": study["settings"] | {"precision": self.precision}}
        config = {"output": str(self.folder / name), "data": str(self.data.absolute()), "run": ["timed"]}
        file = self.folder / f"{name}.yaml"
        file.write_text(json.dumps(config | {"studies": {"timed": study}} | more))
        return file

    def plan(self, study: dict[str, Any], name: str = "out", **more: Any) -> Plan:
        return make_plan(load_project(BUNDLE, [self.config(study, name, **more)]))

    def last_job(self, plan: Plan, kind: str, parents: tuple[str, ...] | None = None) -> Job:
        """The plan's last step of this kind, ready to start. Its `parents`, or all of them, are made first."""
        step = [step for step in plan.steps.values() if step.kind == kind][-1]
        for role in step.parents if parents is None else parents:
            if role in step.parents:
                make(plan, plan.steps[step.parents[role]])
        return Job(step, Store(plan.config.store_folder), self.folder, lambda message: None, device=self.device)


def make(plan: Plan, step: Step) -> None:
    store = Store(plan.config.store_folder)
    if not store.has(step):
        for parent in step.parents.values():
            make(plan, plan.steps[parent])
        execute(step, store, lambda message: None, torch.get_num_threads())


class _Caught(Exception):
    pass


def training_step(module: ModuleType, start: Callable[[], object]) -> TakeStep:
    """Call `start` until `module` enters the training loop, and return the function that the loop would call."""

    def catch(*arguments: Any) -> None:
        raise _Caught(arguments[-1])

    with patch.object(module, "optimise", catch):
        try:
            start()
        except _Caught as caught:
            return caught.args[0]
    raise AssertionError(f"{module.__name__} never trained")
