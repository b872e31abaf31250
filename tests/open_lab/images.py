"""Plug-ins as researchers write them. DIE_AT makes each fail once in the middle of its second task."""

import os

import torch
from torch import nn
from torch.nn import functional as F

from cl_core.train.policies import Policy
from cl_core.vision.objective import Objective


class Plain(Objective):
    def loss(self, lesson, images, labels):
        return {"loss": F.cross_entropy(self.head(self.encoder(images)), labels)}

    def after_update(self, lesson, step):
        if not lesson.is_first and os.environ.get("DIE_AT") == str(step.number):
            raise KeyboardInterrupt


class Doubled(Plain):
    def loss(self, lesson, images, labels):
        return {"loss": 2 * super().loss(lesson, images, labels)["loss"]}


class OwnBackward(Plain):
    def loss(self, lesson, images, labels):
        (loss := super().loss(lesson, images, labels)["loss"]).backward()
        for parameter in self.parameters():
            parameter.grad.data.mul_(2)
        return {"loss": loss.detach()}


class SecondPass(Plain):
    def loss(self, lesson, images, labels):
        super().loss(lesson, images, labels)["loss"].backward()
        return super().loss(lesson, images, labels)


class InPlace(Plain):
    def before_update(self, lesson, step):
        step.gradient.mul_(2)


class Assigned(Plain):
    def before_update(self, lesson, step):
        again = step.gradient_of(self.loss(lesson, step.batch["images"], step.batch["labels"]))
        step.gradient = step.gradient + again


class OwnRate(Plain):
    def optimiser(self, lesson, groups):
        return torch.optim.SGD(groups, lr=2 * lesson.lr)


class RateInAHook(Plain):
    def before_update(self, lesson, step):
        if not step.number:
            step.optimiser.param_groups[0]["lr"] *= 2


class Written(Plain):
    def loss(self, lesson, images, labels):
        terms = super().loss(lesson, images, labels)
        self.head.blocks[0].weight.grad = torch.ones_like(self.head.blocks[0].weight)
        return terms


class WrittenUnseen(Plain):
    def loss(self, lesson, images, labels):
        if (old := self.head.blocks[0].weight.grad) is not None:
            old.data.fill_(1)
        return super().loss(lesson, images, labels)


class Detached(Plain):
    def loss(self, lesson, images, labels):
        return {"loss": super().loss(lesson, images, labels)["loss"].detach()}


class OddHook(Plain):
    def update(self):
        pass


class Listing(Plain):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.subspaces = []

    def learn(self, lesson):
        super().learn(lesson)
        self.subspaces.append(lesson.features().mean(0))


class LateModule(Plain):
    def learn(self, lesson):
        super().learn(lesson)
        self.late = nn.Linear(2, 2)


class TensorInMemory(Plain):
    def learn(self, lesson):
        self.memory["x"] = torch.zeros(1)


class CountingSgd(torch.optim.SGD):
    def step(self):
        super().step()
        for parameter in self.param_groups[0]["params"]:
            self.state[parameter]["count"] = count = self.state[parameter].get("count", 0) + 1
            parameter.data.mul_(1 - 1e-3 * count)


class Stateful(Plain):
    """Every kind of state feeds the loss, so a run that lost any would end with other weights."""

    def __init__(self, network, pretrained, *, style, margin):
        super().__init__(network, pretrained)
        self.register_buffer("basis", torch.zeros(3, 0))
        self.calls = 0

    def optimiser(self, lesson, groups):
        return CountingSgd(groups, lr=lesson.lr)

    def learn(self, lesson):
        self.recent = []
        super().learn(lesson)
        self.basis = torch.cat([self.basis, torch.ones(3, 2)], dim=1)
        found = {"calls": self.calls, "rank": self.basis.shape[1], "steps": len(self.losses), "said": self.memory["n"]}
        lesson.measure("state", found)

    def loss(self, lesson, images, labels):
        self.calls += 1
        weight = 1 + (self.calls + self.memory.get("n", 0) + sum(self.recent) + len(getattr(self, "losses", ()))) / 100
        return {"loss": weight * super().loss(lesson, images, labels)["loss"]}

    def after_update(self, lesson, step):
        self.memory["n"] = self.memory.get("n", 0) + 1
        self.recent.append(step.terms["loss"])
        self.keep("losses", torch.cat([getattr(self, "losses", torch.zeros(0)), step.terms["loss"][None]]))
        if step.number:
            step.terms["moved"] = float(step.change.norm())
        super().after_update(lesson, step)


class Lbfgs(Plain):
    def optimiser(self, lesson, groups):
        return torch.optim.LBFGS(groups[0]["params"], lr=0.1, max_iter=3)


class Sam(Plain):
    def update(self, lesson, step):
        climbs = [0.05 * x.grad / step.gradient.norm() for x in step.parameters]
        for sign in (1, -1):
            for parameter, climb in zip(step.parameters, climbs, strict=True):
                parameter.data.add_(climb, alpha=sign)
            if sign > 0:
                step.terms["sharpness"] = step.recompute() - step.terms["loss"]
        step.optimise()


class FrozenBody(Plain):
    def learn(self, lesson):
        self.encoder.requires_grad_(False)
        super().learn(lesson)


class Ring(Policy):
    def offer(self, positions):
        return (self.seen + positions) % self.capacity


class Latest(Plain):
    policy = Ring


class Told(Plain):
    """It answers with the last class of the task that it is told."""

    def select_task(self, task):
        self.task = task

    def class_logits(self, features):
        logits = torch.zeros(len(features), sum(self.task_sizes))
        logits[:, sum(self.task_sizes[: self.task + 1]) - 1] = 1
        return logits
