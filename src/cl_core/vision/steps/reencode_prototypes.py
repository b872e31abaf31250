"""Moves old prototypes into the new encoder's space, and adds the new classes' means."""

import torch

from cl_core.errors import UserError
from cl_core.jobs.job import Job
from cl_core.store.steps import PROTOTYPES, Facts
from cl_core.store.tensors import load_tensors, save_tensors
from cl_core.vision.batching.augment import plain_view
from cl_core.vision.encoders.encoder_types import encoder_type
from cl_core.vision.inversion.layer_moments import measure_layers
from cl_core.vision.kinds import ReencodePrototypes
from cl_core.vision.objective import Objective
from cl_core.vision.prototypes import DriftEstimator, EncoderChange, Statistics, class_covariances, class_means
from cl_core.vision.steps.encode_images import features_of
from cl_core.vision.steps.loading import folded_network
from cl_core.vision.steps.train_decoder import load_decoder


def reencode_prototypes(job: Job[ReencodePrototypes, Facts]) -> None:
    change = new_change(job)
    features, counts = change.new_features, _ = features_of(job, job.step.parents, job.step.task, change.new)
    statistics = {"means": class_means(features, counts), "counts": torch.tensor(counts, device=job.device)}
    if power := job.step.covariances:
        statistics["covariances"] = class_covariances(features, counts, power)
    if job.step.parents.prototypes and job.step.drift:
        stored = load_tensors(job.store.folder(job.step.parents.prototypes) / PROTOTYPES, job.device)
        estimator: DriftEstimator = job.step.drift.build()
        before = stored["means"].clone()
        moved = estimator.carry(change, stored)
        _check_widths(job.step.drift.id, moved, statistics)
        if moved["means"].shape == before.shape:
            job.facts["shift"] = (moved["means"] - before).norm(dim=1).tolist()
        statistics = {name: torch.cat([moved[name], new]) for name, new in statistics.items()}
    if job.step.layer_moments:
        batches = change.images.in_order(encoder_type(change.new.network).pass_size(job.device))
        statistics |= measure_layers(change.new.encoder, (plain_view(x, change.new.network) for x in batches))
    save_tensors(job.out / PROTOTYPES, statistics)


def _check_widths(estimator: str, moved: Statistics, new: Statistics) -> None:
    for name in (name for name in new if moved[name].shape[1:] != new[name].shape[1:]):
        raise UserError(
            f"the features now have {new[name].shape[-1]} dimensions, and {estimator} leaves the old classes' {name} "
            f"at {moved[name].shape[-1]}. Set `drift` to an estimator whose `{'move' if name == 'means' else 'carry'}` "
            "returns them at the new width."
        )


def new_change(job: Job[ReencodePrototypes, Facts]) -> EncoderChange:
    def old() -> Objective:
        assert job.step.parents.old_encoder, "nothing drifts on the first task"
        return folded_network(job.store, job.step, job.device, role="old_encoder")

    new = folded_network(job.store, job.step, job.device)
    return EncoderChange(job, new, old, lambda: load_decoder(job, new.network))
