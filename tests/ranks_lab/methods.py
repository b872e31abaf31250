"""Plug-ins that make several devices hard."""

import os
import signal
import time
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional as F

from cl_core.text.method import TextMethod
from cl_core.vision.objective import Objective


class Contrastive(Objective):
    """Every row meets every other."""

    def loss(self, lesson, images, labels):
        features = F.normalize(self.encoder(images))
        pairs = (features @ features.T).log_softmax(dim=1) * (labels[:, None] == labels)
        return {"loss": F.cross_entropy(self.head(features), labels) - pairs.mean()}


class GradientPenalty(Objective):
    """It differentiates twice, by the images and by the weights."""

    def loss(self, lesson, images, labels):
        images = images.detach().requires_grad_()
        loss = F.cross_entropy(self.head(self.encoder(images)), labels)
        gradients = torch.autograd.grad(loss, [images, *self.encoder.parameters()], create_graph=True)
        return {"loss": loss + 0.1 * sum(x.square().sum() for x in gradients)}


class InnerMaps(Objective):
    """Its own hook couples the rows of an inner layer."""

    def loss(self, lesson, images, labels):
        maps = []
        with self.encoder[3].register_forward_hook(lambda layer, given, made: maps.append(made)):
            loss = F.cross_entropy(self.head(self.encoder(images)), labels)
        return {"loss": loss + maps[0].std(dim=0).mean()}


class Unseeded(Contrastive):
    @torch.no_grad()
    def after_update(self, lesson, step):
        self.head.blocks[-1].weight.mul_(np.random.default_rng().uniform(0.5, 1.5))


class Flat(TextMethod):
    def loss(self, lesson, batch):
        return {"loss": self.lm.mean_loss(batch, "answer") + self.flat_parameters().square().mean()}


class Faulty(TextMethod):
    """Rank 1 does what the variable FAULT says, in the fifth update."""

    def loss(self, lesson, batch):
        return {"loss": self.lm.mean_loss(batch, "answer")}

    def after_update(self, lesson, step):
        if fault := os.environ.get("FAULT"):
            Path(os.environ["PIDS"], str(os.getpid())).touch()
        if not fault or (os.environ.get("RANK"), step.number) != ("1", 4):
            return
        if fault == "raise":
            raise ValueError("my own mistake")
        if fault == "sleep":
            time.sleep(600)
        os.kill(os.getppid() if fault.endswith("job") else os.getpid(), getattr(signal, fault.split()[0]))
        time.sleep(1)
