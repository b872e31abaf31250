"""Frozen and slowly tuned encoders, from transformers too, and the two scenarios."""

import shutil

import numpy as np
import pytest
import torch
import transformers
from PIL import Image
from safetensors.torch import load_file
from sklearn.linear_model import Ridge
from support import CLASSES, agenda_of, build, compute, image_folders, plan_of, read_csv, steps_of, vision_config

from cl_core import api
from cl_core.config.vision import Network
from cl_core.errors import UserError
from cl_core.files import read_jsonl
from cl_core.vision.augment import plain_view
from cl_core.vision.fitted.alignment import AlignedHead
from cl_core.vision.fitted.ranpac import PENALTIES, best_penalty
from cl_core.vision.layer_moments import NAME, measure_layers
from cl_core.vision.networks import build_encoder

SHAPE = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "image_size": 16, "patch_size": 4}


def saved_encoder(folder, kind="vit"):
    torch.manual_seed(0)
    shape = SHAPE | {"initializer_range": 0.2} | ({"intermediate_size": 32} if kind == "vit" else {})
    model = transformers.AutoModelForImageClassification.from_config(transformers.AutoConfig.for_model(kind, **shape))
    model.save_pretrained(folder)
    if kind == "vit":
        processor = transformers.ViTImageProcessor(size=16, image_mean=[0.4] * 3, image_std=[0.3] * 3)
    else:
        processor = transformers.BitImageProcessor(size={"shortest_edge": 20}, crop_size=16)
    processor.save_pretrained(folder)
    return model.eval(), processor


def config_of(folder, methods, kind="vit", **study):
    saved_encoder(folder / "model", kind)
    config = vision_config(folder, methods, **study)
    config["recipes"]["small"] |= {"encoder": f"hf:{folder / 'model'}", "pretrained": True, "preprocessing": "own"}
    return config


@pytest.mark.parametrize("kind", ["vit", "dinov2"])
def test_features_are_the_class_token_under_the_models_own_preprocessing(tmp_path, kind):
    plan = plan_of(config_of(tmp_path, ["simplecil"], kind))
    network, (model, processor) = steps_of(plan, "train_encoder")[0].network, saved_encoder(tmp_path / "model", kind)
    photo = Image.open(tmp_path / "images/train/bee/0.png").point(lambda x: 20 + x // 2)
    theirs = model.base_model(**processor(photo, return_tensors="pt")).last_hidden_state[:, 0]
    pixels = torch.from_numpy(np.array(photo)).permute(2, 0, 1)[None]
    ours = build_encoder(network, tmp_path / "model").eval()(plain_view(pixels, network))
    torch.testing.assert_close(ours, theirs, atol=0.05, rtol=0)


def test_each_image_is_encoded_once_for_all_methods_orders_and_seeds(tmp_path):
    orders = {"a": {"tasks": 2}, "b": {"tasks": 3}}
    config = config_of(tmp_path, ["simplecil", "ranpac"], orders=orders, seeds=[0, 1])
    config["methods"]["ranpac"]["ranpac_penalty"] = 3
    agenda = compute(config)
    encoded, [encoder] = steps_of(agenda.plan, "encode_images"), steps_of(agenda.plan, "train_encoder")
    assert sorted(x.task[0] for x in encoded) == sorted(CLASSES * 2) and "curves" not in agenda.store.facts(encoder.id)

    # At a fixed penalty, RanPAC is joint ridge regression, and neither method depends on the order.
    last = agenda.plan.steps[agenda.plan.studies["s"].runs[-1].evaluations[-1][1]]
    state = load_file(agenda.store.folder(last.parents.classifier) / "weights.safetensors")
    train = {x.task[0]: x.id for x in encoded if x.parents.images != last.parents.images}
    features = np.concatenate([np.load(agenda.store.folder(train[name]) / "0.npy") for name in last.classes])
    hidden = np.maximum(features.astype(float) @ state["projection"].numpy(), 0)
    joint = Ridge(alpha=3, fit_intercept=False).fit(hidden, np.eye(6).repeat(9, axis=0))
    assert state["weight"].numpy() == pytest.approx(joint.coef_.T, abs=1e-3)
    assert len({x["a_last"][:6] for x in read_csv(build(config) / "runs.csv") if x["method"] == "simplecil"}) == 1

    image_folders(tmp_path / "more", ["gnu"])
    shutil.copytree(tmp_path / "more", tmp_path / "images", dirs_exist_ok=True)
    config["studies"]["s"]["orders"] = {"a": [CLASSES, ["gnu"]]}
    assert [x.task for x in agenda_of(config).pending.values() if x.kind == "encode_images"] == [["gnu"]] * 2


@pytest.mark.parametrize("rows", [20, 100])
def test_ranpacs_penalty_is_the_best_on_the_last_fifth(rows):
    torch.manual_seed(0)
    hidden = torch.randn(rows, 30).double()
    targets, cut = hidden[:, :3] + torch.randn(rows, 3), rows * 4 // 5
    models = (Ridge(alpha=x, fit_intercept=False).fit(hidden[:cut], targets[:cut]) for x in PENALTIES)
    errors = [np.square(model.predict(hidden[cut:]) - targets[cut:].numpy()).sum() for model in models]
    assert errors[PENALTIES.index(best_penalty(hidden, targets))] == pytest.approx(min(errors))


def test_alignment_divides_the_logits_by_their_mean_norm_per_task():
    # The norms are 5 and 1, so the logits are divided by 0.1 x 3.
    loss = AlignedHead(align_epochs=1, align_lr=1, align_temperature=0.1).loss
    expected = np.log(np.exp(np.array([3, 4, 1]) / 0.3).sum()) - 3 / 0.3
    assert loss(torch.tensor([[3.0, 4, 1]]), torch.tensor([0]), [2, 1]).item() == pytest.approx(expected, rel=1e-4)


def test_layer_moments_are_those_of_all_tokens_of_all_batches():
    tokens = 3 * torch.randn(7, 5, 4) + 1
    found = measure_layers(torch.nn.LayerNorm(4), tokens.split(3))[NAME]
    torch.testing.assert_close(found, torch.stack([tokens.mean((0, 1)), tokens.var((0, 1), correction=0)]))


@pytest.mark.slow
def test_trained_methods_run_recorded_on_a_vit_and_move_it_as_far_as_they_say(tmp_path):
    methods = ["ldc", "pdr", "pdr_plus", "slca", "ranpac_adapter", "icarl"]
    config = config_of(tmp_path, methods, settings={"step_mode": "recorded", "decoder_steps": 20, "first_lr": 0.03})
    runs, agenda = read_csv(build(config) / "runs.csv"), agenda_of(config)
    assert {(row["step_mode"], float(row["a_last"]) > 40) for row in runs} == {("recorded", True)}
    [curve] = agenda.store.facts(steps_of(agenda.plan, "train_decoder")[0].id)["curves"].values()
    assert curve[-1]["batch_norm"] < curve[0]["batch_norm"] / 2

    start = load_file(tmp_path / "model/model.safetensors")["vit.embeddings.cls_token"]
    moved = {}
    for step in (x for x in steps_of(agenda.plan, "train_encoder") if not x.parents.encoder):
        [token] = [x for k, x in load_file(agenda.store.folder(step.id) / "weights.safetensors").items() if "cls_" in k]
        moved[step.objective.label] = (token - start).norm()
    assert moved["FirstTaskAdapter"] == 0 < moved["SlowLearner"] < moved["Finetune"] / 10

    api.save(tmp_path / "out/runs/s/o/slca/seed0", tmp_path / "state")
    shutil.rmtree(tmp_path / "model")
    assert api.load_predictor(tmp_path / "state").predict([tmp_path / "images/test/bee/0.png"])[0] in CLASSES
    image_folders(tmp_path / "images", ["gnu", "hen"])
    later = {"methods": ["slca"], "continue_from": str(tmp_path / "state"), "orders": {"o": [["gnu", "hen"]]}}
    config["studies"]["s"] |= later
    assert len(read_csv(build(config | {"output": str(tmp_path / "later")}) / "scores.csv")) == 6


def test_a_folder_without_its_processor_is_refused(tmp_path):
    config = config_of(tmp_path, ["simplecil"])
    (tmp_path / "model/preprocessor_config.json").unlink()
    with pytest.raises(UserError, match=r"lacks preprocessor_config\.json"):
        plan_of(config)
    with pytest.raises(ValueError, match="only a pretrained encoder"):
        Network(preprocessing="own")


def test_task_aware_accuracy_lets_only_the_tasks_classes_compete(tmp_path):
    orders, settings = {"o": [CLASSES[:3], CLASSES[3:5], CLASSES[5:]]}, {"epochs": 6}
    folder = build(vision_config(tmp_path, ["finetune"], orders=orders, settings=settings, task_aware=True))
    rows = read_jsonl(tmp_path / "out/runs/s/o/finetune/seed0/predictions/step3.jsonl")
    by_task = [[x for x in rows if x["label"] in task] for task in orders["o"]]
    assert all(x["within_task"] in task for own, task in zip(by_task, orders["o"], strict=True) for x in own)
    expected = np.mean([100 * np.mean([x["within_task"] == x["label"] for x in own]) for own in by_task])
    [run] = read_csv(folder / "runs.csv")
    assert float(run["a_last_task_aware"]) == pytest.approx(expected) and expected > float(run["a_last"])
    assert "Task-aware" in (folder / "summary.tex").read_text()


def test_a_domain_incremental_study_scores_the_class_and_not_the_domain(tmp_path):
    """The domains are the same images, so no method could tell them apart."""
    config = vision_config(tmp_path, ["simplecil", "er"], orders={"o": ["night", "day"]}, settings={"epochs": 8})
    domains = {name: image_folders(tmp_path / name, CLASSES[:3]) for name in ("day", "night")}
    config["datasets"] = {"zoo": {"domains": domains}}
    rows = read_csv(build(config) / "scores.csv")
    assert [(x["n_items"], float(x["score"])) for x in rows if x["method"] == "simplecil"] == [("9", 100)] * 3
    predictor = api.load_predictor(tmp_path / "out/runs/s/o/simplecil/seed0")
    assert predictor.predict([tmp_path / "day/test/bee/0.png"]) == ["bee"]
    for order, message in ((["dya"], "Did you mean 'day'"), ({"tasks": 2}, "an order lists those")):
        config["studies"]["s"]["orders"] = {"o": order}
        with pytest.raises(UserError, match=message):
            plan_of(config)
