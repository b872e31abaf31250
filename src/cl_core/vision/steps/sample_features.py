"""The step behind PDR's Figure 2: real features of the first task, and the stand-ins that are made for them."""

import torch

from cl_core.jobs.job import Job
from cl_core.store.steps import FEATURES, Facts
from cl_core.store.tensors import save_tensors
from cl_core.train.seeding import seed_stream
from cl_core.vision.batching.images import Images
from cl_core.vision.encoders.encoder_types import BATCH_SIZE
from cl_core.vision.encoders.networks import encode
from cl_core.vision.kinds import SampleFeatures
from cl_core.vision.prototypes import class_means, class_radius, plain_features
from cl_core.vision.steps.loading import frozen_network
from cl_core.vision.steps.train_decoder import load_decoder

POINTS_PER_CLASS = 60
MOST_CLASSES = 10


def sample_features(job: Job[SampleFeatures, Facts]) -> None:
    store, parents = job.store, job.step.parents
    objective = frozen_network(store, job.step, job.device)
    images = Images(store.folder(parents.images), job.step.task, 0, job.device)
    features = plain_features(objective, images)
    prototypes = class_means(features, images.counts)[:MOST_CLASSES]
    count = min(POINTS_PER_CLASS, *images.counts)
    labels = torch.arange(len(prototypes), device=job.device).repeat_interleave(count)
    seed_stream(*job.step.stream, "features")
    noise = class_radius(features, images.counts) * torch.randn_like(prototypes[labels])
    decoder = load_decoder(job, objective.network)
    decoded = encode(objective.encoder, decoder.batches(labels, BATCH_SIZE))
    real = torch.cat([part[:count] for part in features.split(images.counts)[:MOST_CLASSES]])
    points = {"real": real, "gaussian": prototypes[labels] + noise, "decoded": decoded}
    save_tensors(job.out / FEATURES, points | {"labels": labels, "prototypes": prototypes})
