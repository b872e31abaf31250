"""The vision cases. Their images are made up, since the time does not depend on what an image shows."""

import importlib.util
import subprocess
import sys
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import torch

from cl_core.bundle import SNAKEFILE
from cl_core.config.vision import Network
from cl_core.jobs.job import Job
from cl_core.plan.model import Plan
from cl_core.store.steps import PROTOTYPES
from cl_core.store.tensors import load_tensors
from cl_core.vision import lesson
from cl_core.vision.batching import feed
from cl_core.vision.inversion import probing as inversion
from cl_core.vision.inversion.decoder import ConditionalDecoder
from cl_core.vision.objective import Objective
from cl_core.vision.steps.loading import restore
from cl_core.vision.steps.reencode_prototypes import reencode_prototypes
from cl_core.vision.steps.train_decoder import train_decoder
from cl_core.vision.steps.train_encoder import train_encoder
from speed import plain_vision as plain
from speed.bench import Bench, make, stepping, trainer_of
from speed.timing import Case

VIEWS = 3
METHODS = ["lwf", "ncm", "sdc", "adc", "ldc", "pdr"]
ONE_EPOCH = {"first_epochs": 1, "epochs": 1, "first_lr": 0.01}


def _images(bench: Bench, counts: list[int]) -> dict[str, Any]:
    """The config of a data set with so many training images in each class, and a fifth as many to test."""
    stream, files = np.random.RandomState(0), {}
    colours = stream.randint(0, 150, (len(counts), 1, 1, 3))
    for split, share in (("train", 1), ("test", 0.2)):
        labels = np.repeat(np.arange(len(counts)), [max(1, round(share * count)) for count in counts])
        images = (colours[labels] + stream.randint(0, 100, (len(labels), 32, 32, 3))).astype(np.uint8)
        files[split] = str(bench.folder / f"{split}.npz")
        np.savez(files[split], images=images, labels=labels)
    return {"datasets": {"made_up": files}}


def _study(recipe: str, methods: list[str], tasks: list[range], settings: dict[str, Any]) -> dict[str, Any]:
    order = [list(task) for task in tasks]
    return {"recipe": recipe, "dataset": "made_up", "methods": methods, "orders": {"o": order}, "settings": settings}


def _second_task(bench: Bench, method: str, per_class: int, compilation: str = "always", **settings: Any) -> Plan:
    """Four classes after four others, under the CIFAR recipe. The first task is only there to have been learned."""
    study = _study(
        "resnet18_cifar", [method], [range(4), range(4, 8)], ONE_EPOCH | {"compilation": compilation} | settings
    )
    return bench.plan(study, **_images(bench, [4] * 4 + [per_class] * 4))


def _plain_model(job: Job, role: str) -> Objective:
    encoder = getattr(job.step.parents, role)
    return restore(job.store.step(encoder), job.store, encoder).to(job.device).eval().requires_grad_(False)


def encoder_step(bench: Bench) -> Case:
    # On a GPU a round of ours is one block of augmented images, so that its cost is counted.
    steps, block = bench.sized(2, 40), bench.sized(2, feed.batches_per_block(128, Network()))
    job, eager_job = (
        x.last_job(_second_task(x, "lwf", 32 * steps, epochs=1000, lr=0.01), "train_encoder")
        for x in (bench, bench.as_in_0_2())
    )
    ours = trainer_of(lesson, lambda: train_encoder(job))
    with patch.object(feed, "works_in_blocks", return_value=False):
        eager = trainer_of(lesson, lambda: train_encoder(eager_job))
    teacher, model = _plain_model(job, "encoder"), _plain_model(job, "encoder").requires_grad_()
    model.add_task(4)
    optimiser = torch.optim.SGD(model.to(bench.device).parameters(), 0.05, momentum=0.9, weight_decay=2e-4)
    batches = plain.loader(bench.folder / "train.npz", range(4, 8), 128, True)

    def plainly(number: int) -> int:
        plain.epoch(model, teacher, batches, optimiser)
        return steps

    return Case(
        "an LwF step of 128 images",
        plainly,
        stepping(ours, lambda number: range(number * block, (number + 1) * block)),
        rounds=3,
        eager=stepping(eager, lambda number: range(number * steps, (number + 1) * steps)),
        warm_ups=2 if job.uses_graphs else 1,
        goal_s=0.0035,
    )


def decoder_step(bench: Bench) -> Case:
    size, steps = bench.sized(32, 400), bench.sized(1, 20)
    job, eager_job = (
        x.last_job(_second_task(x, "pdr", 4, decoder_batch_size=size, decoder_steps=1000), "train_decoder")
        for x in (bench, bench.as_in_0_2())
    )
    ours, eager = (trainer_of(inversion, partial(train_decoder, x)) for x in (job, eager_job))
    old, prototypes = (
        _plain_model(job, "encoder"),
        load_tensors(job.store.folder(job.step.parents.prototypes) / PROTOTYPES, bench.device),
    )
    decoder = ConditionalDecoder(4, 512, old.network).to(bench.device)
    optimiser = torch.optim.Adam(decoder.parameters(), 2e-3)

    def plainly(number: int) -> int:
        for _ in range(steps):
            plain.decoder_step(old, decoder, prototypes["means"], optimiser, job.step.settings["decoder"])
        return steps

    return Case(
        f"a step of {size} images",
        plainly,
        stepping(ours, lambda number: range(steps)),
        rounds=3,
        eager=stepping(eager, lambda number: range(steps)),
        warm_ups=3 if job.uses_graphs else 1,
        goal_s=0.009,
    )


def prototype_update(bench: Bench) -> Case:
    per_class = bench.sized(16, 1250)
    job = bench.last_job(_second_task(bench, "ldc", per_class, "auto", adapter_views=VIEWS), "reencode_prototypes")
    file = bench.folder / "train.npz"

    def plainly(number: int) -> None:
        old, new = _plain_model(job, "old_encoder"), _plain_model(job, "encoder")
        prototypes = load_tensors(job.store.folder(job.step.parents.prototypes) / PROTOTYPES, bench.device)["means"]
        plain.adapt(old, new, prototypes, [plain.loader(file, range(4, 8), 128, True)], 1e-3)
        plain.class_means(new, plain.loader(file, range(4, 8), 128, False))

    work = f"20 epochs on {4 * per_class} images, from {VIEWS} cached views"
    return Case(work, plainly, lambda number: reencode_prototypes(job), rounds=2)


def vision_study(bench: Bench) -> Case:
    tasks, per_class = [range(first, first + 5) for first in (0, 5, 10)], bench.sized(100, 500)
    settings = {"autoaugment": True, "brightness": 63 / 255, "adapter_views": VIEWS, "adapter_epochs": 20}
    settings |= {"epochs": bench.sized(6, 20), "decoder_steps": bench.sized(50, 200)}
    settings |= {} if bench.device == "cpu" else {"jobs_per_gpu": 4}
    study = _study("resnet_tiny" if bench.device == "cpu" else "resnet18_cifar", METHODS, tasks, settings)
    data = _images(bench, [per_class] * 15)
    resolved = bench.plan(study, **data).studies["timed"].methods["pdr"].settings
    has_snakemake = importlib.util.find_spec("snakemake") is not None

    def plainly(number: int) -> None:
        for method in METHODS:
            plain.run(method, bench.folder / "train.npz", bench.folder / "test.npz", tasks, resolved, bench.device)

    def ours(number: int) -> None:
        if has_snakemake:
            _snakemake(bench.config(study, f"round{number}", **data))
        else:
            plan = bench.plan(study, f"round{number}", **data)
            for step in plan.steps.values():
                make(plan, step)

    work = f"{study['recipe']}, 3 tasks of {5 * per_class} images, {settings['epochs']} epochs"
    return Case(
        work + ("" if has_snakemake else ", in one process without Snakemake"), plainly, ours, bench.sized(1, 2)
    )


def _snakemake(config: Path) -> None:
    command = [sys.executable, "-m", "snakemake", "all_tables", "--snakefile", SNAKEFILE, "--configfile", config]
    command += ["--cores", str(torch.get_num_threads()), "--resources", "gpu=4"]
    done = subprocess.run(command, cwd=config.parent, capture_output=True, text=True, check=False)
    if done.returncode:
        raise SystemExit(done.stderr[-4000:])
