"""A short run under `mlp_mnist`, with all that another implementation needs in order to repeat it step by step.

The buffer holds every image and a draw takes all of it, so no chance is left but the order of the batches.
"""

from dataclasses import dataclass

import numpy as np
import torch
from safetensors.torch import load_file
from support import compute, steps_of

from cl_core.train.seeding import numpy_stream, seed_stream
from cl_core.vision.batching.images import Images
from cl_core.vision.steps.loading import new_objective

LAYERS = [f"{layer}.{kind}" for layer in ("encoder.1", "encoder.3", "head.blocks.0") for kind in ("weight", "bias")]
SETTINGS = {
    "finetune": {},
    "er": {},
    "der": {"der_alpha": 0.4},
    "der_pp": {"der_alpha": 0.4, "der_beta": 0.7},
    "a_gem": {},
    "si": {"si_weight": 2, "si_damping": 0.1},
    "online_ewc": {"ewc_lambda": 3, "ewc_gamma": 0.8},
}
LR = 0.1


@dataclass
class Run:
    start: list
    """The weights and biases of the three layers."""
    tasks: list
    """Each one's batches of images and labels."""
    stored: list
    """The tensors after each task."""
    losses: list
    """Each step's."""

    def assert_equals(self, task, parameters):
        for name, own in zip(LAYERS, parameters, strict=True):
            torch.testing.assert_close(self.stored[task][name], own.detach(), rtol=1e-4, atol=2e-6)


def mlp_run(folder, method, order=None, **settings):
    stream = np.random.RandomState(0)
    labels = np.arange(180) % 10
    pixels = (stream.rand(10, 28, 28)[labels] * 155 + stream.rand(180, 28, 28) * 100) * (stream.rand(180, 28, 28) < 0.3)
    pixels = pixels.astype(np.uint8)
    np.savez(folder / "set.npz", x_train=pixels[:150], y_train=labels[:150], x_test=pixels[150:], y_test=labels[150:])
    settings = {"lr": LR, "buffer_size": 150, "replay_batch_size": 150} | SETTINGS.get(method, {}) | settings
    study = {"recipe": "mlp_mnist", "dataset": "set", "methods": [method], "settings": settings, "stop_after": 3}
    config = {"output": str(folder / "out"), "use_gpu": False, "datasets": {"set": {"path": str(folder / "set.npz")}}}
    agenda = compute(config | {"run": ["s"], "studies": {"s": study | {"orders": {"o": order or "split5"}}}})
    steps, run = steps_of(agenda.plan, "train_encoder"), Run([], [], [], [])
    seed_stream(0, "weights")
    objective = new_objective(steps[0], None)
    seed_stream(*steps[0].stream, "weights")
    objective.add_task(2)
    run.start = [x for name, x in objective.state_dict().items() if name in LAYERS]
    for number, step in enumerate(steps):
        rows = step.shared.rows if step.shared else 2 * number
        images = Images(agenda.store.folder(step.parents.images), step.task, rows, "cpu")
        batches = torch.from_numpy(numpy_stream(*step.stream, "batches", "train", 0).permutation(len(images))).split(10)
        run.tasks.append([(images[x] / 255, images.labels[x]) for x in batches])
        run.stored.append(load_file(agenda.store.file(step.id, "weights.safetensors")))
        run.losses += [point["loss"] for point in agenda.store.facts(step.id)["traces"]["train"]]
    return run
