"""How much better PCGR's prototypes could be, and whether its sampler would notice.

.venv/bin/python benchmarks/prototype_room.py PCGR_RUN BACKBONE_FOLDER

It reads the last model of the run.
Each row gives that model other prototypes for the old tasks, and is a mean over those tasks.
"""

import sys
from pathlib import Path

import torch
from torch import Tensor
from torch.distributions import kl_divergence

from cl_core.jobs.cpu_products import fastest_products
from cl_core.store.steps import PROTOTYPES
from cl_core.store.tensors import load_tensors
from cl_core.text.batch import Batch
from cl_core.text.data.examples import training_pairs
from cl_core.text.model.sequences import Encoded
from cl_core.text.parts.latent import LatentReplay
from cl_core.text.steps.loading import build_method, restore
from cl_core.text.steps.update_prototypes import representations
from cl_core.use.finished import FinishedRun

SCORED_EXAMPLES = 128
BATCH_SIZE = 16


def loss_per_example(method: LatentReplay, items: list[Encoded], z: Tensor) -> Tensor:
    sums = []
    for first in range(0, len(items), BATCH_SIZE):
        batch, shift = Batch(items[first : first + BATCH_SIZE], "cpu"), method.shift(z[first : first + BATCH_SIZE])
        losses = method.lm.cross_entropy(method.lm.states(batch, shift=shift), batch, "content")
        sums.append(batch.sums(losses, "content"))
    return torch.cat(sums).mean()


def main(run: Path, backbone: Path) -> None:
    finished = FinishedRun(run, None)
    store = finished.store
    model = store.step(finished.evaluation).parents.model
    method = restore(build_method(store.step(model), backbone), store, model).eval().requires_grad_(False)
    assert isinstance(method, LatentReplay)
    updates = {store.step(x).task: x for x in finished.view["steps"] if x.startswith("update_prototypes/")}
    stored = {task: load_tensors(store.folder(step) / PROTOTYPES, "cpu") for task, step in updates.items()}
    *old_tasks, last = method.tasks
    rows: dict[str, list[list[float]]] = {}
    for number, task in enumerate(old_tasks):
        items = method.lm.template.encode(task, training_pairs(store.folder(store.step(updates[task]).parents.data)))
        points = representations(method, items)
        choices = {
            "encoded afresh": (points.mean(dim=0), points.std(dim=0)),
            "moved by the run's estimate": (stored[last]["means"][number], stored[last]["stds"][number]),
            "stale": (stored[task]["means"][number], stored[task]["stds"][number]),
            "of the newest task": (stored[last]["means"][-1], stored[last]["stds"][-1]),
        }
        fresh = None
        for name, (mean, std) in choices.items():
            torch.manual_seed(0)
            given = {"means": mean.expand(len(method.tasks), -1), "stds": std.expand(len(method.tasks), -1)}
            prior = method.prior(task, SCORED_EXAMPLES, given)
            fresh = fresh or prior
            loss = loss_per_example(method, items[:SCORED_EXAMPLES], prior.sample())
            measured = (mean - points.mean(dim=0)).norm(), kl_divergence(fresh, prior).mean(), loss
            rows.setdefault(name, []).append([float(x) for x in measured])
    for name, values in rows.items():
        distance, divergence, loss = torch.tensor(values).mean(dim=0)
        print(f"{name}: distance {distance:.1f}, KL of the prior {divergence:.2f}, loss on old examples {loss:.2f}")


if __name__ == "__main__":
    torch.set_num_threads(1)
    with fastest_products():
        main(Path(sys.argv[1]), Path(sys.argv[2]))
