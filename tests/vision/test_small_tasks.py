"""A small task does not wreck the earlier ones, and a reservoir holds no example twice."""

import random
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
from safetensors.torch import load_file
from sklearn.datasets import load_digits
from support import CLASSES, build, compute, plan_of, read_csv, steps_of, text_config, vision_config

from cl_core.api import UserError, save
from cl_core.config.vision import Exemplars
from cl_core.files import read_json
from cl_core.train.policies import Reservoir

DIGITS = load_digits(n_class=6)
MLP = {"encoder": "mlp", "width": 64, "image_size": 8, "lr": 0.005, "epochs": 3, "ranpac_features": 300}


def digits_config(folder, counts, methods, seed=0):
    """So many images of each of six digits, in tasks of four and two."""
    x, y, stream = (DIGITS.images * 15).astype("uint8"), DIGITS.target, np.random.RandomState(seed)
    train = np.concatenate([stream.permutation(np.flatnonzero(y == c)[:-20])[:n] for c, n in enumerate(counts)])
    test = np.concatenate([np.flatnonzero(y == c)[-20:] for c in range(6)])
    np.savez(folder / "set.npz", x_train=x[train], y_train=y[train], x_test=x[test], y_test=y[test])
    study = {"recipe": "resnet_digits", "dataset": "set", "methods": methods, "settings": MLP | {"crop_padding": 0}}
    return {
        "output": str(folder / "out"),
        "use_gpu": False,
        "run": ["s"],
        "datasets": {"set": {"path": str(folder / "set.npz"), "allow": ["near_copies"]}},
        "methods": {"projection": {"base": "frozen", "classifier": "random_projection"}},
        "studies": {"s": study | {"orders": {"o": [list("0123"), list("45")]}}},
    }


def first_tasks_scores(tables):
    return {
        (x["method"], int(x["step"])): float(x["score"])
        for x in read_csv(tables / "scores.csv")
        if x["task"] == "task1"
    }


@pytest.mark.parametrize(("seed", "shots"), [(0, (1, 1)), (1, (1, 3))])
def test_a_few_shots_cost_the_first_task_little(tmp_path, seed, shots):
    methods = ["projection", "ldc", "dpcr"]
    scores = first_tasks_scores(build(config := digits_config(tmp_path, [40] * 4 + list(shots), methods, seed)))
    for method in methods:
        assert scores[method, 1] > 70 and scores[method, 2] > scores[method, 1] - 10, scores
    agenda = compute(config)
    fitted = (
        load_file(agenda.store.file(x.id, "weights.safetensors")) for x in steps_of(agenda.plan, "fit_classifier")
    )
    assert len({state["penalty"].item() for state in fitted}) == 1


def test_a_penalty_is_not_kept_from_a_task_that_was_too_small_itself(tmp_path):
    scores = first_tasks_scores(build(digits_config(tmp_path, [1] * 4 + [4, 4], ["projection"])))
    assert scores["projection", 2] > 50


@pytest.mark.parametrize(
    ("counts", "small"), [([40] * 6, []), ([9] * 6, []), ([40] * 4 + [10, 10], [2]), ([4] * 4 + [60, 60], [1])]
)
def test_only_a_small_tasks_key_says_so(tmp_path, counts, small):
    config = digits_config(tmp_path, counts, ["projection"])
    assert [n for n, x in enumerate(steps_of(plan_of(config), "fit_classifier"), start=1) if x.is_small] == small
    config["methods"]["projection"]["ranpac_penalty"] = 10
    assert not any(x.is_small for x in steps_of(plan_of(config), "fit_classifier"))


@pytest.mark.parametrize("case", range(3))
def test_a_reservoir_is_as_likely_to_hold_any_example_whatever_the_epochs(case):
    draw, stream = random.Random(case).randint, np.random.RandomState(case)
    tasks, capacity, stays = [(draw(2, 9), draw(1, 5)) for _ in range(3)], draw(3, 6), Counter()
    for _ in range(1000):
        held, seen = {}, 0
        for task, (size, epochs) in enumerate(tasks):
            lesson = SimpleNamespace(size=size, stream=lambda purpose: stream)
            policy = Reservoir(lesson, Exemplars(buffer_offers="once"), capacity, seen, np.zeros(size * epochs, int))
            slots = policy.offer(np.arange(size * epochs))
            held |= {slot: (task, at % size) for at, slot in enumerate(slots) if slot < capacity}
            seen += policy.put_forward()
        assert len(set(held.values())) == capacity
        stays.update(held.values())
    total = sum(size for size, _ in tasks)
    assert np.array(list(stays.values())) / 1000 == pytest.approx(np.full(total, capacity / total), abs=0.06)


@pytest.mark.parametrize("room", [{"buffer_size": 54}, {"buffer_per_class": 9}])
def test_a_buffer_with_room_for_all_images_holds_each_once(tmp_path, room):
    config = vision_config(tmp_path, ["der_pp"], settings={"encoder": "mlp"}) | {"methods": {"der_pp": room}}
    agenda = compute(config)
    held = load_file(agenda.store.file(steps_of(agenda.plan, "train_encoder")[-1].id, "buffer.safetensors"))
    assert len(held["pixels"][:-1].unique(dim=0)) == 54 and held["labels"][:-1].bincount().tolist() == [9] * 6
    assert held["logits"][:-1].any(dim=1).all()


def test_a_buffer_with_room_for_all_texts_holds_each_once(tmp_path):
    agenda = compute(text_config(tmp_path, ["er"], settings={"epochs": 2, "buffer_size": 48, "eval_examples": 1}))
    held = read_json(agenda.store.file(steps_of(agenda.plan, "train_task")[-1].id, "memory.json"))["buffer"]["held"]
    assert [len({text for _, text, _ in own}) for own in held.values()] == [24, 24]


def test_mammoths_schedules_and_a_state_that_has_counted_every_epoch_keep_that_way(tmp_path):
    def offers(config):
        return {step.buffer.buffer_offers for step in steps_of(plan_of(config), "train_encoder")}

    assert offers(vision_config(tmp_path, ["er", "der", "der_pp"], recipe="resnet18_cifar")) == {"every_epoch"}
    settings = {"encoder": "mlp", "buffer_offers": "every_epoch"}
    build(vision_config(tmp_path, ["er"], settings=settings, orders={"o": [CLASSES[:3]]}))
    save(tmp_path / "out/runs/s/o/er/seed0", tmp_path / "state", allow_old_data=True)
    study = {"settings": {"encoder": "mlp"}, "orders": {"o": [CLASSES[3:]]}}
    assert offers(vision_config(tmp_path, ["er"], **study)) == {"once"}
    assert offers(vision_config(tmp_path, ["er"], continue_from=str(tmp_path / "state"), **study)) == {"every_epoch"}


@pytest.mark.parametrize("method", ["r_dfcil", "ccil"])
@pytest.mark.parametrize("settings", [{}, {"cross_entropy_over": "all_classes"}])
def test_a_method_that_cannot_learn_one_class_says_so_while_planning(tmp_path, method, settings):
    config = vision_config(tmp_path, [method], orders={"o": [CLASSES[:2], ["cow"], ["dog"]]}, settings=settings)
    with pytest.raises(UserError, match=r"cannot learn a task of one class.*Give each task two classes"):
        plan_of(config)


@pytest.mark.parametrize("settings", [{"encoder": "mlp"}, {"frozen_batch_norm": True}])
def test_a_stream_of_single_images_takes_a_step_for_each(tmp_path, settings):
    study = {"online": True, "orders": {"o": [CLASSES[:2], CLASSES[2:4]]}}
    single = {"batch_size": 1, "train_per_class": 3}
    agenda = compute(vision_config(tmp_path, ["er"], settings=single | settings, **study))
    steps = steps_of(agenda.plan, "train_encoder")
    assert [len(agenda.store.facts(step.id)["traces"]["train"]) for step in steps] == [6, 6]
    with pytest.raises(UserError, match="`batch_size` is 1, and the BatchNorm layers of resnet18 need two"):
        plan_of(vision_config(tmp_path, ["er"], settings=single, **study))
