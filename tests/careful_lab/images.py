"""Objectives that draw, measure and grow."""

import copy
import random

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F

from cl_core.vision.objective import Objective
from cl_core.vision.prototypes import DriftEstimator


def draws():
    return {"torch": torch.rand(()).item(), "numpy": np.random.rand(), "python": random.random()}


class Plain(Objective):
    def loss(self, lesson, images, labels):
        return {"loss": F.cross_entropy(self.head(self.encoder(images)), labels)}


class Measuring(Plain):
    """It only looks, at every place and in every way."""

    def look(self, lesson, images, way):
        with torch.no_grad():
            if way == "pass":
                self.encoder(images)
            elif way == "features":
                lesson.features()
            elif way == "eval":
                was_training = self.training
                self.eval().encoder(images)
                self.train(was_training)
            else:
                draws()

    def look_somehow(self, lesson, images, *place):
        for way in lesson.stream("ways", *place).permutation(["pass", "features", "eval", "draws"]):
            self.look(lesson, images, way)

    def learn(self, lesson):
        self.look_somehow(lesson, lesson.plain_sample(4), "before")
        super().learn(lesson)
        for images, _ in lesson.one_epoch("look"):
            self.look_somehow(lesson, images, "after")

    def before_update(self, lesson, step):
        self.look(lesson, step.batch["images"], "pass")

    def after_update(self, lesson, step):
        self.look_somehow(lesson, step.batch["images"], step.number)


class Drawing(Plain):
    def __init__(self, network, pretrained):
        super().__init__(network, pretrained)
        self.drawn = [draws()]

    def add_task(self, classes):
        super().add_task(classes)
        self.drawn.append(draws())

    def learn(self, lesson):
        lesson.measure("learn", draws())
        super().learn(lesson)
        for number, own in enumerate(self.drawn):
            lesson.measure(f"built {number}", own)

    def loss(self, lesson, images, labels):
        lesson.measure("loss", draws())
        return super().loss(lesson, images, labels)


class DrawingDrift(DriftEstimator):
    def move(self, change, prototypes):
        change.measure("move", draws())
        return prototypes


class Subspaces(nn.Module):
    def __init__(self, body):
        super().__init__()
        self.body, self.twin, self.adapters = body, copy.deepcopy(body), nn.ModuleList()

    def forward(self, images):
        plain = self.body(images) + self.twin(images)
        return torch.cat([plain + adapter(plain) for adapter in self.adapters], dim=1)


class Growing(Objective):
    """One more block of features for each task, as in EASE."""

    def __init__(self, network, pretrained):
        super().__init__(network, pretrained)
        self.encoder = Subspaces(self.encoder)

    def add_task(self, classes):
        super().add_task(classes)
        self.encoder.adapters.append(nn.Linear(self.head.feature_size, self.head.feature_size))

    def loss(self, lesson, images, labels):
        newest = self.encoder(images)[:, -self.head.feature_size :]
        return {"loss": self.local_cross_entropy(self.head(newest), labels)}

    def after_update(self, lesson, step):
        rates = {x: group["lr"] / lesson.lr for group in step.optimiser.param_groups for x in group["params"]}
        if not step.number:
            lesson.measure("rates", {name: rates[x] for name, x in self.named_parameters() if x in rates})


class Repeating(DriftEstimator):
    def move(self, change, prototypes):
        return torch.cat([prototypes, prototypes[:, -change.new.head.feature_size :]], dim=1)
