"""Task prototypes, and PCGR's estimate of how old ones shift (section 3.5)."""

import torch
from torch import Tensor

from cl_core.config.text import Shift
from cl_core.runtime.job import Job
from cl_core.runtime.store import PROTOTYPES
from cl_core.runtime.tensors import load_tensors, save_tensors
from cl_core.text.batch import Batch
from cl_core.text.data.examples import training_pairs
from cl_core.text.latent import LatentReplay
from cl_core.text.method import load_method

FLOOR = 1e-8
BATCH_SIZE = 32


def update_prototypes(job: Job) -> None:
    new = _representations(job, "model")
    means, stds = new.mean(dim=0, keepdim=True), new.std(dim=0, keepdim=True, correction=min(1, len(new) - 1))
    if job.has_parent("prototypes"):
        stored = load_tensors(job.parent("prototypes") / PROTOTYPES, job.device)
        old_means, old_stds = stored["means"], stored["stds"]
        settings = job.read(Shift)
        if settings.shift_mean or settings.shift_scale:
            old_means, old_stds = shifted(old_means, old_stds, _representations(job, "old_model"), new, settings)
        job.facts["shift"] = (old_means - stored["means"]).norm(dim=1).tolist()
        means, stds = torch.cat([old_means, means]), torch.cat([old_stds, stds])
    save_tensors(job.out / PROTOTYPES, {"means": means, "stds": stds})


def shifted(means: Tensor, stds: Tensor, old: Tensor, new: Tensor, settings: Shift) -> tuple[Tensor, Tensor]:
    """`old` and `new` are the current task's representations before and after it was learned."""
    if settings.shift_mean:
        means = means + _kernel(means, old, settings.shift_mean_width) @ (new - old)
    if settings.shift_scale:
        # Equation 8 takes the logarithm of a signed difference, so its size is used.
        before, after = ((x - x.mean(dim=0)).abs().clamp(min=FLOOR).log() for x in (old, new))
        weights = _kernel(stds.clamp(min=FLOOR).log(), before, settings.shift_scale_width)
        stds = stds * (weights @ (after - before)).exp()
    return means, stds


def _kernel(centres: Tensor, points: Tensor, width: float) -> Tensor:
    # A softmax, since over 768 dimensions the printed exponentials underflow to 0/0.
    return (-torch.cdist(centres, points, p=1) / (2 * width**2)).softmax(dim=1)


def _representations(job: Job, role: str) -> Tensor:
    method = load_method(job, role)
    assert isinstance(method, LatentReplay)
    items = method.lm.template.encode(job["task"], training_pairs(job.parent("data")))
    batches = (Batch(items[first : first + BATCH_SIZE], job.device) for first in range(0, len(items), BATCH_SIZE))
    return torch.cat([method.pool(method.lm.states(batch), batch.members()) for batch in batches])
