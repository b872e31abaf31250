"""The buffer, and the three methods that keep one."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from support import CLASSES, agenda_of, build, command, plan_of, read_csv, steps_of, vision_config
from torch.nn import functional as F

from cl_core import api
from cl_core.config.vision import Exemplars, Network
from cl_core.errors import UserError
from cl_core.train.policies import Reservoir
from cl_core.vision.batching.buffer import Buffer, herd
from cl_core.vision.batching.images import Images
from cl_core.vision.methods.der_pp import DerPp
from cl_core.vision.methods.icarl import Icarl

NETWORK = Network(width=8, image_size=8, head="linear")


def test_every_image_of_a_stream_is_as_likely_to_stay():
    stays = np.zeros(20)
    for seed in range(2000):
        held, stream = np.zeros(6, int), np.random.RandomState(seed)
        for first in (0, 10):
            lesson = SimpleNamespace(stream=lambda purpose, stream=stream: stream)
            held[Reservoir(lesson, Exemplars(), 5, first, np.zeros(10, int)).offer(np.arange(10))] = first + np.arange(
                10
            )
        stays[held[:5]] += 1 / 2000
    assert stays == pytest.approx(np.full(20, 5 / 20), abs=0.035)


def test_herding_takes_what_brings_the_mean_nearest():
    # The mean is 4. 3 is nearest, then 3 and 6 give 4.5, and 3, 6 and 1 give 3.3 where 10 would give 6.3.
    assert herd(torch.tensor([[0.0], [1], [3], [6], [10]]), 3).tolist() == [2, 3, 1]


def test_der_pps_loss_and_the_logits_of_classes_that_came_later():
    der = DerPp(NETWORK, None, der_alpha=0.3, der_beta=0.5).eval()
    der.buffer = Buffer(Exemplars(buffer_size=3), 8)
    der.add_task(2)
    images, labels = torch.randn(2, 3, 8, 8), torch.tensor([0, 1])
    der.loss(None, images, labels, slots=torch.tensor([1, 3]))
    a, b, future = der.logits(images)[0].tolist()
    der.add_task(2)
    assert der.buffer.logits[1].tolist() == pytest.approx([a, b, future, future, future])

    old = {"old_images": torch.randn(2, 2, 3, 8, 8), "old_labels": torch.tensor([[0, 1], [1, 1]])}
    old["old_logits"] = torch.randn(2, 2, 5)
    first, second = (der.logits(old["old_images"][:, n]) for n in (0, 1))
    expected = -der.logits(images).log_softmax(1)[[0, 1], [2, 3]].mean() - 0.5 * second.log_softmax(1)[:, 1].mean()
    expected += 0.3 * (first - old["old_logits"][:, 0]).square().mean()
    torch.testing.assert_close(der.loss(None, images, labels + 2, slots=torch.tensor([3, 3]), **old)["loss"], expected)


def test_icarls_targets_for_old_classes_are_the_teachers_even_for_an_exemplar():
    teacher, student = Icarl(NETWORK, None).eval(), Icarl(NETWORK, None).eval()
    for network, sizes in ((teacher, [2]), (student, [2, 1])):
        for size in sizes:
            network.add_task(size)
    images, lesson = torch.randn(2, 3, 8, 8), SimpleNamespace(is_first=False, teacher=teacher)
    targets = F.pad(teacher.head(teacher.encoder(images)).sigmoid(), (0, 1)) + torch.tensor([[0, 0, 0], [0, 0, 1]])
    own = student.head(student.encoder(images)).sigmoid()
    expected = -(targets * own.log() + (1 - targets) * (1 - own).log()).sum() / 2
    torch.testing.assert_close(student.loss(lesson, images, torch.tensor([0, 2]))["loss"], expected)


def test_icarl_needs_room_for_every_class_and_a_reservoir_does_not(tmp_path):
    plan_of(vision_config(tmp_path, ["er"], settings={"buffer_size": 5}))
    config = vision_config(tmp_path, ["icarl"], orders={"o": {"tasks": 2}})
    config["methods"]["icarl"]["buffer_size"] = 5
    with pytest.raises(UserError, match="there are 6 classes by task 2"):
        plan_of(config)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    methods, orders = ["finetune", "er", "der_pp", "icarl", "each"], {"o": [CLASSES[:3], CLASSES[3:]]}
    settings = {"first_epochs": 10, "epochs": 10, "first_lr": 0.03, "lr": 0.01}
    config = vision_config(tmp_path_factory.mktemp("buffers"), methods, orders=orders, settings=settings)
    config["methods"]["each"] = {"base": "er", "buffer_per_class": 3}
    return config, build(config)


def test_a_buffer_holds_real_images_under_their_own_labels_and_keeps_old_classes_alive(built):
    config, folder = built
    agenda, runs = agenda_of(config), {row["method"]: row for row in read_csv(folder / "runs.csv")}
    assert [int(row["buffered_images"]) for row in runs.values()] == [0, 12, 12, 12, 18]
    # DER++ passes old and new images apart, and on plain colours BatchNorm's statistics then give the task away.
    assert all(float(runs[x]["a_last"]) > float(runs["finetune"]["a_last"]) + 10 for x in ("er", "icarl", "each"))
    assert "iCaRL$^\\dagger$ & 12 &" in (folder / "summary.tex").read_text()
    for step in (x for x in steps_of(agenda.plan, "train_encoder") if x.buffer and x.parents.encoder):
        real = Images(agenda.store.folder(step.parents.images), CLASSES, 0, "cpu")
        kept = load_file(agenda.store.folder(step.id) / "buffer.safetensors")
        for pixels, label in zip(kept["pixels"][:-1], kept["labels"][:-1], strict=True):
            assert (real[real.labels == label] == pixels).flatten(1).all(dim=1).any()
        if step.buffer.buffer_per_class or step.objective.id == "Icarl":
            assert len(set(agenda.store.facts(step.id)["buffered"].values())) == 1


def test_saving_needs_the_flag_and_forgetting_takes_the_buffer_but_not_the_model(built, tmp_path):
    config, folder = built
    run, images = folder.parent.parent / "runs/s/o/icarl/seed0", sorted(folder.parents[2].glob("images/test/*/0.png"))
    with pytest.raises(UserError, match="holds real images"):
        api.save(run, tmp_path / "state")
    before = api.load_predictor(run).predict(images)
    command(config, "forget", "--class", "ant")
    for file in folder.parent.parent.glob("store/*/*/buffer.safetensors"):
        assert 0 not in load_file(file)["labels"]
    assert api.load_predictor(run).predict(images) == before
