"""PyCIL's own learners take every step of three tasks from our weights, on our batches.

`AUTHORS_CODE` names a folder with `PyCIL` (G-U-N, at 87cc411).
"""

import json
import os
import sys
from collections import defaultdict
from importlib import import_module
from pathlib import Path
from types import ModuleType, SimpleNamespace

import numpy as np
import pytest
import torch
from lockstep import copies, gap, gradients, watching
from PIL import Image
from safetensors.torch import load_file
from sklearn.metrics import pairwise_distances_argmin
from support import compute, image_folders, steps_of, vision_config
from torch import nn
from torch.utils.data import DataLoader

from cl_core.config.vision import Network
from cl_core.vision.batching.augment import plain_view
from cl_core.vision.batching.images import Images
from cl_core.vision.encoders.built_in import resnet18
from cl_core.vision.encoders.networks import build_encoder, place
from cl_core.vision.lesson import Lesson
from cl_core.vision.methods.ssre import branched_convolutions

CHECKOUTS = os.environ.get("AUTHORS_CODE")
pytestmark = pytest.mark.skipif(not CHECKOUTS, reason="AUTHORS_CODE names no folder with the authors' repositories")
WIDTH, BATCH, EPOCHS, LR = 8, 8, 2, 0.01
# PyCIL's PASS takes no other side.
SETTINGS = {"width": WIDTH, "image_size": 32, "stem_pool": True, "head": "linear", "batch_size": BATCH}
SETTINGS |= {"epochs": EPOCHS, "first_epochs": EPOCHS, "milestones": [0.5], "first_milestones": [0.5]}
SETTINGS |= {"lr": LR, "first_lr": LR}
CONSTANTS = {"epochs": EPOCHS, "init_epoch": EPOCHS, "milestones": [1], "init_milestones": [1]}
CONSTANTS |= {"lrate": LR, "init_lr": LR}
ARGUMENTS = {"epochs": EPOCHS, "init_epochs": EPOCHS, "step_size": 1, "lr": LR, "init_lr": LR, "batch_size": BATCH}
ARGUMENTS |= {"device": ["cpu"]}


@pytest.fixture
def pycil(monkeypatch):
    """Imports its modules, whose packages have the names of other repositories' too."""
    packages = ("models", "utils", "convs")

    def loaded():
        return [name for name in sys.modules if name.partition(".")[0] in packages]

    for name in loaded():
        monkeypatch.delitem(sys.modules, name)
    for package in packages:
        sys.modules[package] = ModuleType(package)
        sys.modules[package].__path__ = [str(Path(CHECKOUTS, "PyCIL", package))]
    yield import_module
    for name in loaded():
        del sys.modules[name]


def with_one_head(tensors):
    """Ours has a block for each task, and theirs is one layer."""
    joined = {name.removeprefix("encoder."): x for name, x in tensors.items() if name.startswith("encoder.")}
    for kind in ("weight", "bias"):
        joined[f"fc.{kind}"] = torch.cat([x for name, x in tensors.items() if "head." in name and kind in name])
    return joined


def our_run(folder, method, **settings):
    """For each task, its images and all that happened in each step."""
    image_folders(folder / "images")
    stream = np.random.RandomState(0)
    # Noise keeps the losses from falling to zero, where a gradient is all rounding.
    for file in sorted(folder.glob("images/*/*/*.png")):
        Image.fromarray(np.array(Image.open(file)) // 4 + stream.randint(0, 190, (8, 8, 3), np.uint8)).save(file)
    tasks, fit, one_epoch, now = [], Lesson.fit, Lesson.one_epoch, SimpleNamespace()

    def noting(name, draw):
        def noted(*given, **named):
            now.draws[name] = drawn = draw(*given, **named)
            return drawn

        return noted

    def noting_fit(lesson, loss, helpers=None, **options):
        objective = lesson.objective
        paths = {module: name for name, module in objective.named_modules()}
        names = [f"{paths[x]}.adapter.weight" for x in branched_convolutions(objective.encoder)]
        now.tensors = objective.state_dict(keep_vars=True) | (dict(zip(names, helpers, strict=True)) if helpers else {})
        plain = torch.cat(list(lesson.plain_batches()))
        tasks.append(SimpleNamespace(steps=[], measured=[], plain=plain, labels=lesson.images.labels))

        def noting_loss(lesson, images, labels):
            if not lesson.is_first:
                # Building it draws numbers too.
                assert lesson.teacher
            now.batch, now.draws = (None, images.contiguous(), labels), {}
            with pytest.MonkeyPatch.context() as patch:
                for name in ("randint", "randn_like"):
                    patch.setattr(torch, name, noting(name, getattr(torch, name)))
                now.weights = with_one_head(copies(now.tensors))
                return loss(lesson, images, labels)

        with watching(before, after):
            fit(lesson, noting_loss, helpers=helpers, **options)

    def before(optimiser, losses):
        found = {"loss": sum(losses), "gradients": with_one_head(gradients(now.tensors))}
        tasks[-1].steps.append(SimpleNamespace(batch=now.batch, draws=now.draws, weights=now.weights, **found))

    def after():
        tasks[-1].steps[-1].after = with_one_head(copies(now.tensors))

    def noting_epoch(lesson, stage):
        tasks[-1].measured = list(one_epoch(lesson, stage))
        return tasks[-1].measured

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Lesson, "fit", noting_fit)
        patch.setattr(Lesson, "one_epoch", noting_epoch)
        agenda = compute(vision_config(folder, [method], settings=SETTINGS | settings, orders={"o": {"tasks": 3}}))

    def stored(kind, file="weights.safetensors"):
        made = (step.id for step in steps_of(agenda.plan, kind) if step.id in agenda.pending)
        return [load_file(agenda.store.file(step, file)) for step in made]

    return SimpleNamespace(tasks=tasks, stored=stored, agenda=agenda)


class Convnet(nn.Module):
    """Our narrow encoder, since theirs have one width. The first test compares the two at that width."""

    out_dim = 8 * WIDTH

    def __init__(self):
        super().__init__()
        self.body = place(resnet18(WIDTH, True, 1), "cpu")

    def forward(self, images):
        # In another layout, rounding would now and then put a ReLU on its other side.
        return {"features": self.body(images.contiguous(memory_format=torch.channels_last))}


class Follower:
    """Stands for PyCIL's data manager and its loader. It sets our weights before each batch, and compares after it."""

    def __init__(self, run, learner):
        self.run, self.learner, self.gaps, self.step = run, learner, defaultdict(list), None
        self.plain, self.labels = (torch.cat([getattr(x, name) for x in run.tasks]) for name in ("plain", "labels"))

    def get_task_size(self, task):
        return 2

    def get_dataset(self, classes, source, mode, ret_data=False, appendent=None):
        if mode == "train":
            return self
        chosen = torch.isin(self.labels, torch.tensor(classes))
        batches = [(None, self.plain[chosen], self.labels[chosen])]
        return (None, None, batches) if ret_data else batches

    def tensors(self):
        tensors = self.learner._network.state_dict(keep_vars=True)
        return {name.removeprefix("convnet.body.").replace(".conv.", "."): x for name, x in tensors.items()}

    def load(self, weights):
        tensors = self.tensors()
        for name, value in weights.items():
            tensors[name].data.copy_(value)

    def __len__(self):
        return len(self.task.steps) // EPOCHS

    def __iter__(self):
        if not self.left:
            # We take the Fisher in eval mode.
            self.learner._network.eval()
            yield from ((None, *batch) for batch in self.task.measured)
            return
        for _ in range(len(self)):
            self.step = self.left.pop(0)
            self.load(self.step.weights)
            yield self.step.batch
            self.load(self.step.after)
        self.step = None

    def before(self, optimiser, losses):
        if step := self.step:
            self.gaps["loss"].append(abs(step.loss - losses[-1]) / max(1, losses[-1]))
            self.gaps["gradient"].append(gap(step.gradients, gradients(self.tensors())))

    def after(self):
        if step := self.step:
            moves = ({x: new[x] - step.weights[x] for x in step.gradients} for new in (step.after, self.tensors()))
            self.gaps["update"].append(gap(*moves))

    def tasks(self):
        """Yields the number of each task once it is learned, and checks the gaps at the end."""
        for number in range(3):
            if number < len(self.run.tasks):
                self.task = self.run.tasks[number]
                self.left = list(self.task.steps)
            with watching(self.before, self.after):
                self.learner.incremental_train(self)
            self.learner.after_task()
            yield number
        worst = {name: max(values) for name, values in self.gaps.items()}
        assert len(self.gaps["loss"]) == sum(len(task.steps) for task in self.run.tasks) > 0
        assert worst["loss"] < 1e-5 and worst["gradient"] < 1e-4 and worst["update"] < 2e-3, worst


@pytest.fixture
def following(pycil, monkeypatch):
    def follow(run, module, name, settings, convnet=Convnet, **constants):
        module = pycil(f"models.{module}")
        # Their AutoAugment needs an older NumPy, and our batches come augmented.
        vars(module).update(CONSTANTS | constants, CIFAR10Policy=list)
        module.DataLoader = lambda data, **_: data if isinstance(data, Follower | list) else DataLoader(data, BATCH)
        pycil("utils.inc_net").get_convnet = lambda *_: convnet()
        arguments = json.loads(Path(CHECKOUTS, "PyCIL", "exps", f"{settings}.json").read_text()) | ARGUMENTS
        follower = Follower(run, getattr(module, name)(arguments))
        follower.learner.save_checkpoint = lambda name: None
        # Both rehearse our draws. That sets their number too, which in PyCIL's PASS grows with the old classes.
        draws = {"choice": lambda *_, **__: follower.step.draws["randint"].numpy()}
        draws["normal"] = lambda *_: follower.step.draws["randn_like"].numpy()
        for function, draw in draws.items():
            monkeypatch.setattr(np.random, function, draw)
        return follower

    return follow


def assert_same_prototypes(run, theirs):
    ours = run.stored("reencode_prototypes", "prototypes.safetensors")[-1]["means"]
    torch.testing.assert_close(ours, torch.tensor(np.array(theirs[: len(ours)])), rtol=1e-4, atol=1e-5)


def test_resnet18_is_theirs(pycil):
    torch.manual_seed(0)
    theirs = pycil("convs.resnet").resnet18(args={"dataset": "cifar100", "model_name": "ewc"})
    ours, images = build_encoder(Network()), torch.randn(4, 3, 16, 16)
    ours.load_state_dict(dict(zip(ours.state_dict(), theirs.state_dict().values(), strict=True)))
    torch.testing.assert_close(ours(images), theirs(images)["features"], rtol=1e-4, atol=1e-4)


def test_finetune(tmp_path, following):
    follower = following(our_run(tmp_path, "finetune"), "finetune", "Finetune", "finetune")
    learner, update = follower.learner, follower.learner._update_representation

    def over_all_classes(*given):
        # Ours takes the cross-entropy over all classes, as theirs does when it knows none.
        learner._known_classes = 0
        update(*given)

    learner._update_representation = over_all_classes
    assert list(follower.tasks()) == [0, 1, 2]


def test_lwf(tmp_path, following):
    # Our default weight is LDC's.
    follower = following(our_run(tmp_path, "lwf", lwf_weight=3), "lwf", "LwF", "lwf")
    assert list(follower.tasks()) == [0, 1, 2]


@pytest.mark.parametrize("cap", [1e-4, 1e-2])
def test_ewc(tmp_path, following, cap):
    """The higher cap leaves more importances as they are, and makes the penalty a larger part of the loss."""
    run = our_run(tmp_path, "ewc", fisher_cap=cap)
    follower = following(run, "ewc", "EWC", "ewc", fishermax=cap)
    for number, stored in zip(follower.tasks(), run.stored("train_encoder"), strict=True):
        theirs = {name.removeprefix("convnet.body."): x for name, x in follower.learner.fisher.items()}
        names = [f"encoder.{name}" for name in theirs if not name.startswith("fc.")]
        names += [f"head.{block}.{kind}" for block in range(number + 1) for kind in ("weight", "bias")]
        ours = with_one_head({name: stored[f"anchor.{at}"] for at, name in enumerate(names)})
        assert max(gap({name: ours[name]}, {name: x}) for name, x in theirs.items()) < 1e-4


def test_pass(tmp_path, following):
    run = our_run(tmp_path, "pass", prototype_weight=10, feature_weight=10)
    follower = following(run, "pa2s", "PASS", "pass")
    learner = follower.learner
    for number in follower.tasks():
        # PyCIL averages the radius over all tasks. We keep the first one's, as PASS's authors do.
        if number == 0:
            radius = learner._radius
        learner._radius = radius
    assert run.stored("train_encoder")[-1]["radius"].item() == pytest.approx(radius, rel=1e-4)
    assert_same_prototypes(run, learner._protos)


def test_ssre(tmp_path, following, pycil, monkeypatch):
    # A task starts at a distance of zero, to which a folded teacher's rounding would give a direction.
    monkeypatch.setattr("cl_core.vision.steps.loading.fold_batch_norms", lambda encoder: None)
    run = our_run(tmp_path, "ssre", prototype_weight=10, feature_weight=1)
    theirs = pycil("convs.modified_represnet")

    class Branched(Convnet):
        switch = theirs.ResNet.switch

        def __init__(self):
            super().__init__()
            for name, x in list(self.body.named_modules()):
                if name.endswith(("conv1", "conv2")):
                    block = theirs.conv_block(x.in_channels, x.out_channels, "parallel_adapters", x.stride)
                    # Ours have no biases, and there are no branches in the first task.
                    block.conv.bias = block.adapter.bias = None
                    nn.init.zeros_(block.adapter.weight).requires_grad_(False)
                    self.body.set_submodule(name, place(block, "cpu"))

    # At this commit, its call of the network's constructor fits an older signature.
    network = pycil("utils.inc_net").IncrementalNet
    follower = following(run, "ssre", "SSRE", "ssre", Branched, IncrementalNet=lambda *_, args: network(args, False))
    for _, stored in zip(follower.tasks(), run.stored("train_encoder"), strict=True):
        folded = {name: x.detach() for name, x in follower.tensors().items() if "adapter" not in name}
        torch.testing.assert_close(with_one_head(stored), folded)
    assert_same_prototypes(run, follower.learner._protos)


def test_fetril(tmp_path, following, pycil):
    run, fitted = our_run(tmp_path, "fetril", lr_decay="cosine"), []
    svm = pycil("models.fetril").LinearSVC

    def noting_svm(**options):
        fitted.append(svm(**options))
        return fitted[-1]

    follower = following(run, "fetril", "FeTrIL", "fetril", LinearSVC=noting_svm)
    follower.plain, follower.labels = every_plain_image(run)
    learner = follower.learner

    def nearest_by_distance():
        # PyCIL chooses the lending class by the cosine. We take the distance, as FeTrIL's authors do.
        means, old = np.array(learner._means), learner._known_classes
        learner._relations = old + pairwise_distances_argmin(means[:old], means[old:])

    learner._compute_relations = nearest_by_distance
    for _, stored in zip(follower.tasks(), run.stored("fit_classifier"), strict=True):
        theirs = {"weight": torch.tensor(fitted[-1].coef_), "bias": torch.tensor(fitted[-1].intercept_)}
        # For two classes, theirs has only the second row.
        ours = {name: stored[name][-len(x) :] for name, x in theirs.items()}
        assert gap(ours, theirs) < 2e-3
    assert_same_prototypes(run, learner._means)


def every_plain_image(run):
    """Those of the tasks that a frozen encoder does not train on too."""
    step = steps_of(run.agenda.plan, "train_encoder")[0]
    classes = [name for x in steps_of(run.agenda.plan, "fit_classifier") for name in x.task]
    images = Images(run.agenda.store.folder(step.parents.images), classes, 0, "cpu")
    return plain_view(images[torch.arange(len(images))], step.network), images.labels
