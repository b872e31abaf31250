"""Probes of encoders, against a nearest mean that is worked out here."""

import shutil

import numpy as np
import pytest
import torch
from PIL import Image
from support import agenda_of, build, compute, plan_of, read_csv, steps_of, vision_config

from cl_core.errors import UserError
from cl_core.vision.steps.loading import frozen_network


def with_probe(folder, methods, **study):
    stream = np.random.RandomState(1)
    for number, name in enumerate("xyz"):
        for split in ("train", "test"):
            (place := folder / "other" / split / name).mkdir(parents=True)
            for index in range(12):
                pixels = stream.randint(0, 200, (8, 8, 3)) + 15 * np.eye(3)[number]
                Image.fromarray(pixels.astype(np.uint8)).save(place / f"{index}.png")
    config = vision_config(folder, methods, **({"probes": ["other"]} | study))
    config["datasets"]["other"] = {"path": str(folder / "other")}
    return config


def nearest_mean_accuracy(objective, folder):
    def features(split, name):
        pixels = np.stack([np.asarray(Image.open(x)) for x in (folder / split / name).iterdir()]) / 255
        images = torch.tensor((pixels - objective.network.mean) / objective.network.std).float().permute(0, 3, 1, 2)
        return objective.encoder(images).numpy()

    means = np.stack([features("train", name).mean(axis=0) for name in "xyz"])
    means /= np.linalg.norm(means, axis=1, keepdims=True)
    return 100 * np.mean([(features("test", name) @ means.T).argmax(axis=1) == at for at, name in enumerate("xyz")])


def test_a_probe_is_scored_by_the_nearest_mean_and_trains_nothing(tmp_path):
    config = with_probe(tmp_path, ["finetune", "magmax", "simplecil"], probes=[])
    compute(config)
    config["studies"]["s"]["probes"] = ["other"]
    assert {step.partition("/")[0] for step in agenda_of(config).pending} == {"prepare_images", "probe_images"}
    rows, agenda = read_csv(build(config) / "probes.csv"), agenda_of(config)
    scores = {(row["method"], int(row["step"])): float(row["score"]) for row in rows}
    assert sum("encoder" not in step.roles for step in steps_of(agenda.plan, "probe_images")) == 1
    assert scores["simplecil", 2] == scores["finetune", 0] and len(set(scores.values())) > 1
    for run in agenda.plan.studies["s"].runs:
        objective = frozen_network(agenda.store, agenda.plan[run.probes[-1][2]], "cpu")
        assert scores[run.method, 2] == pytest.approx(nearest_mean_accuracy(objective, tmp_path / "other"))


def test_a_probe_of_training_images_is_a_finding(tmp_path):
    config = with_probe(tmp_path, ["finetune"])
    shutil.copy(tmp_path / "images/train/ant/0.png", tmp_path / "other/test/x/copy.png")
    assert "other: 1 of 37 probe images are also training images of zoo." in plan_of(config).studies["s"].cautions
    config["datasets"]["other"] = {"train": str(tmp_path / "images/test"), "test": str(tmp_path / "images/train")}
    with pytest.raises(UserError, match="54 of 54 probe images are also training images"):
        plan_of(config)
