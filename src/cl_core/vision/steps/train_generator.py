"""Trains a data-free method's generator against the old model."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from cl_core.jobs.job import Job
from cl_core.store.steps import Ref
from cl_core.store.store import Store
from cl_core.store.tensors import load_weights
from cl_core.train.optimise import Terms
from cl_core.train.seeding import seed_stream
from cl_core.vision.encoders.networks import place
from cl_core.vision.inversion.generator import ImageGenerator, RunningStatistics, generator_terms
from cl_core.vision.inversion.probing import Inversion, Probe, invert, probed, save_grid
from cl_core.vision.kinds import GeneratorFacts, TrainGenerator
from cl_core.vision.objective import Objective
from cl_core.vision.steps.loading import frozen_network

CHECKED_IMAGES = 2000
CHECKED_PER_CLASS = 100


def train_generator(job: Job[TrainGenerator, GeneratorFacts]) -> None:
    settings, old = job.step.generator, frozen_network(job.store, job.step, job.device)
    seed_stream(*job.step.stream, "generator weights")
    generator = place(ImageGenerator(settings.generator_width, old.network.image_size), job.device)
    statistics = None
    if settings.generator_match_weight:
        statistics = RunningStatistics(old.get_buffer("class_means"), old.get_buffer("covariance"))

    def loss(probe: Probe) -> Terms:
        return generator_terms(old, generator(settings.generator_batch_size), probe, settings, statistics)

    @torch.no_grad()
    def divergence() -> float:
        seed_stream(*job.step.stream, "generator divergence")
        return probed(old.encoder, generator(settings.generator_batch_size))[1].mean().item()

    untrained = divergence()
    plan = Inversion(
        settings.generator_steps, settings.generator_batch_size, settings.generator_lr, settings.generator_precision
    )
    invert(job, old, generator, plan, loss, *filter(None, [statistics]))
    seed_stream(*job.step.stream, "generator check")
    save_grid(job, old, generator(64), columns=8)
    job.facts["divergence_left"] = divergence() / untrained
    job.facts["covered_class_share"] = covered_class_share(old, generator, settings.generator_batch_size)


@torch.no_grad()
def covered_class_share(old: Objective, generator: Callable[[int], Tensor], batch_size: int) -> float:
    """Of the old classes, those that the old model gives at least a tenth of an even share of the images."""
    batches = range(math.ceil(min(CHECKED_IMAGES, CHECKED_PER_CLASS * sum(old.task_sizes)) / batch_size))
    logits = torch.cat([old.class_logits(old.encoder(generator(batch_size))) for _ in batches])
    counts = logits.argmax(dim=1).bincount(minlength=logits.shape[1])
    return (10 * len(counts) * counts >= len(logits)).float().mean().item()


def load_generator(store: Store, step: Ref[TrainGenerator], image_size: int, device: str) -> ImageGenerator:
    generator = ImageGenerator(store.step(step).generator.generator_width, image_size)
    load_weights(store.folder(step), generator)
    return place(generator, device).requires_grad_(False)
