"""Trains PDR's decoder against the old encoder."""

import math
from dataclasses import replace
from functools import partial

import torch
from torch.nn import functional as F

from cl_core.config.vision import Network
from cl_core.jobs.job import Job
from cl_core.store.steps import PROTOTYPES, Facts
from cl_core.store.tensors import load_tensors, load_weights
from cl_core.train.optimise import Terms
from cl_core.train.seeding import seed_stream
from cl_core.vision.encoders.networks import cosines, encode, place
from cl_core.vision.inversion import layer_moments
from cl_core.vision.inversion.decoder import ConditionalDecoder
from cl_core.vision.inversion.probing import Inversion, Probe, invert, save_grid
from cl_core.vision.kinds import DecoderFacts, ReencodePrototypes, SampleFeatures, TrainDecoder, needed_share
from cl_core.vision.steps.loading import frozen_network

CHECKED_IMAGES = 500
ALPHA_PER_ROUND = 4


def train_decoder(job: Job[TrainDecoder, DecoderFacts]) -> None:
    settings, parents = job.step.decoder, job.step.parents
    old = frozen_network(job.store, job.step, job.device)
    stored = load_tensors(job.store.folder(parents.prototypes) / PROTOTYPES, job.device)
    prototypes, old_images = stored["means"], int(stored["counts"].sum())
    seed_stream(*job.step.stream, "decoder weights")
    decoder = place(ConditionalDecoder(len(prototypes), settings.decoder_width, old.network), job.device)

    def loss(alpha: float, probe: Probe) -> Terms:
        labels = decoder.draw_labels(settings.decoder_batch_size)
        features, divergences = probe(decoder(labels))
        logits = cosines(features, prototypes) if settings.decoder_loss == "prototype" else old.class_logits(features)
        prototype = F.cross_entropy(logits / settings.decoder_temperature, labels)
        batch_norm = divergences.sum()
        return {"loss": batch_norm + alpha * prototype, "batch_norm": batch_norm, "prototype": prototype}

    steps = settings.decoder_steps or settings.decoder_epochs * math.ceil(old_images / settings.decoder_batch_size)
    plan = Inversion(
        steps,
        settings.decoder_batch_size,
        settings.decoder_lr,
        settings.decoder_precision,
        stored.get(layer_moments.NAME),
    )
    classes = torch.arange(len(prototypes), device=job.device)
    labels = classes.repeat(math.ceil(CHECKED_IMAGES / len(classes)))
    for done in range(settings.decoder_rounds):
        stage = f"{plan.stage}_{done + 1}" if done else plan.stage
        weighted = partial(loss, settings.alpha * ALPHA_PER_ROUND**done)
        invert(job, old, decoder.train().requires_grad_(), replace(plan, stage=stage), weighted)
        seed_stream(*job.step.stream, "decoder check")
        features = encode(old.encoder, decoder.requires_grad_(False).batches(labels, settings.decoder_batch_size))
        share = (cosines(features, prototypes).argmax(dim=1) == labels).float().mean().item()
        job.facts |= {"intended_class_share": share, "rounds": done + 1}
        if share >= needed_share(len(classes)):
            break
    job.facts |= {"classes": len(classes), "old_images": old_images}
    save_grid(job, old, decoder(classes[:20].repeat_interleave(8)), columns=8)


def load_decoder(job: Job[ReencodePrototypes | SampleFeatures, Facts], network: Network) -> ConditionalDecoder:
    store, step = job.store, job.step.parents.decoder
    assert step, "the part's config entry needs `decoder` in `uses`"
    decoder = ConditionalDecoder(store.facts(step)["classes"], store.step(step).decoder.decoder_width, network)
    load_weights(store.folder(step), decoder)
    return place(decoder, job.device).requires_grad_(False)
