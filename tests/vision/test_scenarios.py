"""Task-incremental, domain-incremental and online learning, and IDX files."""

import gzip
import shutil

import numpy as np
import onnxruntime
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file
from support import CLASSES, ROOT, agenda_of, build, command, image_folders, plan_of, read_csv, steps_of, vision_config

from cl_core import api
from cl_core.errors import UserError
from cl_core.files import read_jsonl
from cl_core.vision.batching.augment import in_grey
from cl_core.vision.batching.images import Images
from cl_core.vision.data.distortions import distorted

MLP = {"encoder": "mlp", "width": 32, "head": "linear", "crop_padding": 0, "flip": False, "epochs": 6, "lr": 0.03}
MLP |= {"first_lr": None}


def study(folder, methods=("finetune",), settings=None, **keys):
    return vision_config(folder, methods, settings=MLP | (settings or {}), **keys)


def matrix(folder, method="finetune"):
    return {
        (int(x["step"]), x["task"]): float(x["score"]) for x in read_csv(folder / "scores.csv") if x["method"] == method
    }


def last_weights(config):
    agenda = agenda_of(config)
    return load_file(agenda.store.file(steps_of(agenda.plan, "train_encoder")[-1].id, "weights.safetensors"))


@pytest.mark.slow
def test_a_given_task_scores_the_same_training_with_only_its_classes_competing(tmp_path):
    settings = {"epochs": 20}
    [run] = read_csv(build(study(tmp_path, settings=settings, task_aware=True)) / "runs.csv")
    config = study(tmp_path, settings=settings, scenario="task")
    assert {step.kind for step in agenda_of(config).pending.values()} == {"evaluate_vision"}
    scores = matrix(folder := build(config))
    assert len(scores) == 3 and (scores[2, "task1"] + scores[2, "task2"]) / 2 == pytest.approx(
        float(run["a_last_task_aware"])
    )
    assert (
        float(run["a_last"]) < float(run["a_last_task_aware"])
        and "is task-incremental" in (folder / "summary.md").read_text()
    )


def test_the_network_is_told_the_task_when_it_is_scored_and_when_it_predicts(tmp_path):
    config = study(tmp_path, ["told"], scenario="task", orders={"o": [CLASSES[:3], CLASSES[3:]]})
    build(config | {"plugins": [str(ROOT / "tests" / "open_lab")]})
    run, images = tmp_path / "out/runs/s/o/told/seed0", sorted(tmp_path.glob("images/test/ant/*"))
    found = {(x["label"], x["prediction"]) for x in read_jsonl(run / "predictions/step2.jsonl")}
    assert found == set(zip(CLASSES, ["cow"] * 3 + ["fox"] * 3, strict=True))
    predictor = api.load_predictor(run)
    assert [predictor.predict(images, task)[0] for task in ("task1", "task2")] == ["cow", "fox"]
    with pytest.raises(UserError, match="task1, task2"):
        predictor.predict(images)


def test_distortions_are_pillows_turn_and_one_permutation_for_all_images_and_channels():
    pixels = np.random.RandomState(0).randint(1, 256, (2, 9, 9, 3), np.uint8)
    assert (distorted(pixels, "rotated-1-37.50/a")[1] == np.asarray(Image.fromarray(pixels[1]).rotate(37.5))).all()
    places = np.arange(81, dtype=np.uint8).reshape(1, 9, 9, 1)
    first, second = (distorted(places, f"permuted-{number}-0/a").ravel() for number in (1, 2))
    assert sorted(first) == list(range(81)) and (first != second).any() and (first != places.ravel()).any()
    assert (distorted(pixels, "permuted-1-0/b").reshape(2, 81, 3) == pixels.reshape(2, 81, 3)[:, first]).all()


@pytest.mark.parametrize("order", [{"permutations": 3}, {"rotations": 3}])
@pytest.mark.slow
def test_distorted_domains_share_one_head_and_are_scored_on_their_own_images(tmp_path, order):
    config = study(tmp_path, ["ncm", "joint", "der_pp", "finetune"], orders={"o": order})
    scores, weights, agenda = matrix(build(config)), last_weights(config), agenda_of(config)
    assert [name for name in weights if name.startswith("head")] == ["head.blocks.0.bias", "head.blocks.0.weight"]
    last = steps_of(agenda.plan, "evaluate_vision")[-1]
    for number, task in enumerate(last.tasks, start=1):
        plain = Images(agenda.store.folder(last.parents.images), CLASSES, 0, "cpu")
        pixels = distorted(plain[torch.arange(18)].permute(0, 2, 3, 1).numpy(), task[0])
        answers = api.load_predictor(tmp_path / "out/runs/s/o/finetune/seed0").predict(list(pixels))
        assert scores[3, f"task{number}"] == pytest.approx(100 * np.mean(np.array(answers) == np.repeat(CLASSES, 3)))
    assert min(matrix(tmp_path / "out/tables/s", "joint").values()) > 80
    assert matrix(tmp_path / "out/tables/s", "ncm")[1, "task1"] > 80
    command(config, "forget", "--class", "ant")
    assert not list(tmp_path.glob("out/store/*/*/buffer.safetensors"))


@pytest.mark.slow
def test_a_longer_order_of_domains_and_a_saved_state_both_go_on_from_the_shorter(tmp_path):
    build(study(tmp_path, orders={"o": {"permutations": 2}}))
    api.save(tmp_path / "out/runs/s/o/finetune/seed0", tmp_path / "state")
    longer = study(tmp_path, orders={"o": {"permutations": 3}})
    assert len(agenda_of(longer).pending) == 2
    expected = matrix(build(longer))
    shutil.rmtree(tmp_path / "out")
    further = study(tmp_path, orders={"o": {"permutations": 1}}, continue_from=str(tmp_path / "state"))
    assert matrix(build(further)) == expected
    further["studies"]["s"]["scenario"] = "task"
    with pytest.raises(UserError, match="Set `scenario: domain`"):
        plan_of(further)


@pytest.mark.slow
def test_own_domains_share_a_head_even_if_one_lacks_a_class(tmp_path):
    domains = {"day": image_folders(tmp_path / "day", seed=1), "night": image_folders(tmp_path / "night", seed=2)}
    for split in ("train", "test"):
        shutil.rmtree(tmp_path / "day" / split / "ant")
    config = study(tmp_path, orders={"o": ["day", "night"]}, scenario="domain") | {
        "datasets": {"zoo": {"domains": domains}}
    }
    scores = matrix(build(config))
    assert last_weights(config)["head.blocks.0.bias"].shape == (6,) and scores[2, "task1"] > 80
    assert api.load_predictor(tmp_path / "out/runs/s/o/finetune/seed0").names == CLASSES


@pytest.mark.slow
def test_tasks_of_other_classes_can_share_a_head_by_their_places(tmp_path):
    config = study(tmp_path, orders={"o": [CLASSES[:2], CLASSES[2:4]]}, scenario="domain")
    # The first and the third class lack the red of the second and the fourth.
    assert matrix(build(config))[2, "task1"] == 100 and last_weights(config)["head.blocks.0.bias"].shape == (2,)


@pytest.mark.slow
def test_a_head_may_have_all_outputs_from_the_start_under_every_kind_of_method(tmp_path):
    methods = ["lwf", "ewc", "icarl", "pass", "slca", "der_pp", "finetune"]
    config = study(tmp_path, methods, {"head_outputs": "all", "epochs": 1}, stop_after=2, orders={"o": {"tasks": 3}})
    build(config)
    assert last_weights(config)["head.blocks.0.bias"].shape == (6,)
    assert len(api.load_predictor(tmp_path / "out/runs/s/o/finetune/seed0").names) == 4


@pytest.mark.slow
def test_online_runs_make_one_pass_and_are_scored_within_tasks(tmp_path):
    settings = {key: value for key, value in MLP.items() if key != "epochs"} | {"batch_size": 3}
    config = vision_config(tmp_path, ["er", "ncm"], settings=settings, online=True, scores_per_task=3)
    folder, agenda = build(config), agenda_of(config)
    assert {len(agenda.store.facts(x.id)["curves"]["train"]) for x in steps_of(agenda.plan, "train_encoder")} == {1}
    rows = [x for name in ("within", "scores") for x in read_csv(folder / f"{name}.csv") if x["method"] == "er"]
    points = {x["step"]: np.mean([float(y["score"]) for y in rows if y["step"] == x["step"]]) for x in rows}
    assert sorted(round(3 * float(x)) for x in points) == [1, 2, 3, 4, 5, 6] and len(set(points.values())) > 2
    er, ncm = read_csv(folder / "runs.csv")
    assert float(er["a_any"]) == pytest.approx(np.mean(list(points.values()))) and ncm["a_any"] == ""


@pytest.mark.parametrize(
    ("method", "keys", "message"),
    [
        ("finetune", {"online": True}, "Remove `epochs`"),
        ("pdr_max", {"online": True}, "more than once"),
        ("pass", {"orders": {"o": {"rotations": 2}}}, "scenario: class"),
        ("finetune", {"orders": {"o": {"rotations": 2, "permutations": 2}}}, "either"),
        ("finetune", {"orders": {"o": {"first": 4, "then": 1}}, "scenario": "domain"}, "the same number of classes"),
        ("finetune", {"settings": {"head_outputs": 4}}, "4 outputs for 6 classes"),
        ("finetune", {"settings": {"peft_rank": 4}}, "vision transformer"),
    ],
)
def test_what_makes_no_sense_stops_planning(tmp_path, method, keys, message):
    with pytest.raises(UserError, match=message):
        plan_of(study(tmp_path, [method], **keys))


@pytest.mark.slow
def test_grey_is_pillows_in_training_in_predicting_and_in_an_export(tmp_path):
    pixels = np.random.RandomState(0).randint(0, 256, (64, 64, 3), np.uint8)
    assert (
        in_grey(torch.from_numpy(pixels)[None])[0, ..., 0].numpy() == np.asarray(Image.fromarray(pixels).convert("L"))
    ).all()
    build(study(tmp_path, settings={"channels": 1}, orders={"o": [CLASSES]}))
    run, files = tmp_path / "out/runs/s/o/finetune/seed0", sorted(tmp_path.glob("images/test/*/*"))
    predictor = api.load_predictor(run)
    assert sorted(answers := predictor.predict(files)) == sorted(
        x["prediction"] for x in read_jsonl(run / "predictions/step1.jsonl")
    )
    predictor.export(tmp_path / "model")
    given = {"pixels": np.stack([np.asarray(Image.open(file)) for file in files])}
    [scores] = onnxruntime.InferenceSession(tmp_path / "model/model.onnx").run(["scores"], given)
    assert [CLASSES[at] for at in scores.argmax(1)] == answers


def idx(array):
    return (
        bytes([0, 0, 8, array.ndim]) + b"".join(x.to_bytes(4) for x in array.shape) + array.astype(np.uint8).tobytes()
    )


def idx_study(folder, name="{}-{}-idx{}-ubyte", pack=bytes):
    (folder / "idx").mkdir(parents=True)
    stream = np.random.RandomState(0)
    for split, count in (("train", 24), ("t10k", 8)):
        (folder / "idx" / name.format(split, "images", 3)).write_bytes(
            pack(idx(stream.randint(256, size=(count, 8, 8))))
        )
        (folder / "idx" / name.format(split, "labels", 1)).write_bytes(pack(idx(np.arange(count) % 4)))
    return study(folder) | {"datasets": {"zoo": {"path": str(folder / "idx")}}}


def test_idx_files_give_the_same_steps_however_they_are_packed_and_named(tmp_path):
    ways = [("{}-{}-idx{}-ubyte", bytes), ("{}-{}-idx{}-ubyte.gz", gzip.compress), ("{}-{}.idx{}-ubyte", bytes)]
    ways += [("{}-{}-idx{}-ubyte.gz", bytes), ("emnist-digits-{}-{}-idx{}-ubyte", bytes)]
    plans = [plan_of(idx_study(tmp_path / str(number), *way)) for number, way in enumerate(ways)]
    assert len({tuple(plan.steps) for plan in plans}) == 1
    assert [step.origin.images for step in steps_of(plans[0], "prepare_images")] == [24, 8]


@pytest.mark.parametrize(
    ("content", "message"),
    [(None, "has no labels"), (idx(np.zeros(24))[:-1], "not a whole IDX"), (idx(np.zeros(9)), "9 labels")],
)
def test_a_broken_idx_file_is_named(tmp_path, content, message):
    config, file = idx_study(tmp_path), tmp_path / "idx/train-labels-idx1-ubyte"
    file.write_bytes(content) if content else file.unlink()
    with pytest.raises(UserError, match=message):
        plan_of(config)
