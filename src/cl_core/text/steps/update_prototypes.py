"""Task prototypes, and how old ones shift: by PCGR's estimate (section 3.5), or as their pseudo-samples do."""

from collections.abc import Sequence

import torch
from torch import Tensor

from cl_core.config.text import Shift
from cl_core.jobs.job import Job
from cl_core.store.steps import PROTOTYPES, Facts, Ref
from cl_core.store.tensors import load_tensors, save_tensors
from cl_core.text.batch import Batch
from cl_core.text.data.examples import training_pairs
from cl_core.text.kinds import TrainTask, UpdatePrototypes
from cl_core.text.model.sequences import Encoded
from cl_core.text.parts.latent import LatentReplay
from cl_core.text.steps.generate_replay import stored_samples
from cl_core.text.steps.loading import frozen_method

PrototypeJob = Job[UpdatePrototypes, Facts]
FLOOR = 1e-8
BATCH_SIZE = 32
GPU_BATCH_SIZE = 128


def update_prototypes(job: PrototypeJob) -> None:
    parents, settings = job.step.parents, job.step.shift
    method = _load(job, parents.model)
    examples = method.lm.template.encode(job.step.task, training_pairs(job.store.folder(parents.data)))
    new = representations(method, examples)
    means, stds = new.mean(dim=0, keepdim=True), _spread(new)[None]
    if parents.prototypes and parents.old_model and settings:
        stored = load_tensors(job.store.folder(parents.prototypes) / PROTOTYPES, job.device)
        old_means, old_stds = stored["means"], stored["stds"]
        if parents.replay:
            samples, old_method = stored_samples(job.store, parents.replay, method), _load(job, parents.old_model)
            old_means, old_stds = _follow_samples(
                samples, old_method, method, old_means.clone(), old_stds.clone(), settings
            )
        elif settings.shift_mean or settings.shift_scale:
            old = representations(_load(job, parents.old_model), examples)
            old_means, old_stds = shifted(old_means, old_stds, old, new, settings)
        job.facts["shift"] = (old_means - stored["means"]).norm(dim=1).tolist()
        means, stds = torch.cat([old_means, means]), torch.cat([old_stds, stds])
    save_tensors(job.out / PROTOTYPES, {"means": means, "stds": stds})


def _follow_samples(
    samples: list[Encoded], old_method: LatentReplay, method: LatentReplay, means: Tensor, stds: Tensor, settings: Shift
) -> tuple[Tensor, Tensor]:
    """A task without pseudo-samples stays where it was."""
    for index, task in enumerate(old_method.tasks):
        if own := [item for item in samples if item.task == task]:
            old, new = representations(old_method, own), representations(method, own)
            means[index], stds[index] = reencoded(means[index], stds[index], old, new, settings)
    return means, stds


def reencoded(mean: Tensor, std: Tensor, old: Tensor, new: Tensor, settings: Shift) -> tuple[Tensor, Tensor]:
    """`old` and `new` are the representations of the prototype's own pseudo-samples."""
    if settings.shift_mean:
        mean = mean + (new - old).mean(dim=0)
    if settings.shift_scale:
        # The stored spread counts as one more sample, which keeps the ratio sane when there are few.
        before, after = ((len(x) - 1) * _spread(x).square() + std.square() + FLOOR for x in (old, new))
        std = std * (after / before).sqrt()
    return mean, std


def shifted(means: Tensor, stds: Tensor, old: Tensor, new: Tensor, settings: Shift) -> tuple[Tensor, Tensor]:
    """`old` and `new` are the current task's representations before and after it was learned."""
    if settings.shift_mean:
        means = means + _kernel(means, old, settings.shift_mean_width) @ (new - old)
    if settings.shift_scale:
        # Equation 8 takes the logarithm of a signed difference, so its size is used.
        before, after = ((x - x.mean(dim=0)).abs().clamp(min=FLOOR).log() for x in (old, new))
        weights = _kernel(stds.clamp(min=FLOOR).log(), before, settings.shift_scale_width, settings.shift_scale_floor)
        stds = stds * (weights @ (after - before)).exp()
    return means, stds


def _kernel(centres: Tensor, points: Tensor, width: float, floor: float = 0) -> Tensor:
    # A softmax, since over 768 dimensions the printed exponentials underflow to 0/0.
    exponents = -torch.cdist(centres, points, p=1) / (2 * width**2)
    return (exponents.logaddexp(exponents.new_tensor(floor).log()) if floor else exponents).softmax(dim=1)


def _spread(points: Tensor) -> Tensor:
    return points.std(dim=0, correction=min(1, len(points) - 1))


def _load(job: PrototypeJob, model: Ref[TrainTask]) -> LatentReplay:
    method = frozen_method(job, model)
    assert isinstance(method, LatentReplay)
    return method


def representations(method: LatentReplay, items: Sequence[Encoded]) -> Tensor:
    size = BATCH_SIZE if method.lm.device == "cpu" else GPU_BATCH_SIZE
    batches = (Batch(items[at : at + size], method.lm.device) for at in range(0, len(items), size))
    return torch.cat([method.pool(method.lm.states(batch), batch.members()) for batch in batches])
