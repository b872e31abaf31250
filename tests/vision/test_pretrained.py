"""Frozen and slowly tuned encoders, from transformers too, and the two scenarios."""

import shutil
from functools import partial
from types import SimpleNamespace

import numpy as np
import onnxruntime
import pytest
import timm
import torch
import torchvision
import transformers
from PIL import Image
from safetensors.torch import load_file
from sklearn.linear_model import Ridge
from support import (
    CLASSES,
    agenda_of,
    build,
    checksums,
    compute,
    image_folders,
    plan_of,
    read_csv,
    steps_of,
    vision_config,
)

from cl_core import api
from cl_core.config.vision import Network, Resizing
from cl_core.errors import UserError
from cl_core.files import read_jsonl
from cl_core.vision.batching.augment import denormalise, normalise, plain_view
from cl_core.vision.encoders import networks, published
from cl_core.vision.encoders.libraries import TransformersEncoder
from cl_core.vision.encoders.networks import build_encoder
from cl_core.vision.encoders.resizing import Resized
from cl_core.vision.fitted.alignment import AlignedHead
from cl_core.vision.fitted.ranpac import PENALTIES, RandomProjection, best_penalty
from cl_core.vision.inversion.layer_moments import NAME, measure_layers
from cl_core.vision.parts.mlp_adapters import add_adapters, bottleneck
from cl_core.vision.steps import encode_images as encoded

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
    photo = Image.fromarray(np.random.RandomState(0).randint(256, size=(8, 8, 3), dtype=np.uint8))
    theirs = model.base_model(**processor(photo, return_tensors="pt")).last_hidden_state[:, 0]
    pixels = torch.from_numpy(np.array(photo)).permute(2, 0, 1)[None]
    ours = build_encoder(network, tmp_path / "model").eval()(plain_view(pixels, network))
    torch.testing.assert_close(ours, theirs, atol=0.01, rtol=0)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("ConvNext", {"size": {"shortest_edge": 28}}),
        ("PoolFormer", {"size": {"shortest_edge": 36}, "crop_size": 36}),
        ("Levit", {"size": {"shortest_edge": 28}, "crop_size": 28}),
        ("EfficientNet", {"size": 28, "image_mean": [0.3, 0.4, 0.5]}),
        ("MobileViT", {"size": {"shortest_edge": 32}, "crop_size": 28}),
        ("CLIP", {"size": {"shortest_edge": 28}, "crop_size": 28}),
    ],
)
def test_an_encoder_is_fed_what_its_kind_of_processor_gives(tmp_path, kind, options):
    config = config_of(tmp_path, ["simplecil"])
    processor = getattr(transformers, f"{kind}ImageProcessor")(**options)
    processor.save_pretrained(tmp_path / "model")
    network, seen = steps_of(plan_of(config), "train_encoder")[0].network, []
    noise, encoder = np.random.RandomState(0).randint(256, size=(8, 8, 3), dtype=np.uint8), build_encoder(network)
    encoder.encoder.model.register_forward_pre_hook(lambda _, __, x: seen.append(x["pixel_values"]), with_kwargs=True)
    encoder(plain_view(torch.from_numpy(noise).permute(2, 0, 1)[None], network))
    theirs = processor(Image.fromarray(noise), return_tensors="pt").pixel_values
    torch.testing.assert_close(seen[0], theirs, atol=0.04, rtol=0)


@pytest.mark.parametrize(
    ("shape", "size"),
    [
        (SHAPE | {"model_type": "vit_mae"}, 16),
        (SHAPE | {"model_type": "ijepa"}, 16),
        ({"model_type": "poolformer", "depths": [1] * 4, "hidden_sizes": [8, 8, 8, 12]}, 12),
    ],
)
def test_a_model_without_a_pooler_gives_one_steady_vector(shape, size):
    encoder, images = TransformersEncoder(shape, None).eval(), torch.randn(2, 3, 64, 64)
    features = encoder(images)
    assert features.shape == (2, size)
    torch.testing.assert_close(encoder(images), features)
    if shape["model_type"] == "ijepa":
        tokens = encoder.model(images, interpolate_pos_encoding=True).last_hidden_state
        torch.testing.assert_close(features, tokens.mean(dim=1))


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["vit", "dinov2"])
def test_an_export_resizes_as_the_encoder_does(tmp_path, kind):
    build(config_of(tmp_path, ["ranpac"], kind))
    predictor = api.load_predictor(tmp_path / "out/runs/s/o/ranpac/seed0")
    predictor.export(tmp_path / "export")
    pixels = np.random.RandomState(0).randint(256, size=(3, 8, 8, 3), dtype=np.uint8)
    [features] = onnxruntime.InferenceSession(tmp_path / "export/model.onnx").run(["features"], {"pixels": pixels})
    assert features == pytest.approx(predictor._pipeline(torch.from_numpy(pixels))[1].numpy(), abs=0.02)


@pytest.mark.parametrize("side", [8, 50])
@pytest.mark.parametrize("interpolation", ["bilinear", "bicubic"])
def test_an_encoder_sees_pillows_pixels_and_passes_a_gradient_to_the_decoder(side, interpolation):
    noise, network = np.random.RandomState(0).randint(256, size=(side, side, 3), dtype=np.uint8), Network()
    theirs = np.array(Image.fromarray(noise).resize((31, 31), Image.Resampling[interpolation.upper()]))[2:29, 2:29]
    images = normalise(torch.from_numpy(noise).permute(2, 0, 1)[None], network).requires_grad_()
    seen = Resized(torch.nn.Identity(), network, Resizing(resize=31, crop=27, start=2, interpolation=interpolation))(
        images
    )
    errors = np.abs(255 * denormalise(seen, network)[0].permute(1, 2, 0).detach().numpy() - theirs)
    assert errors.max() < 1.01 and errors.mean() < 0.02
    assert torch.autograd.grad(seen.mean(), images)[0].sum() == pytest.approx(1, abs=0.1)


def test_each_image_is_encoded_once_for_all_methods_orders_and_seeds(tmp_path):
    orders = {"a": {"tasks": 2}, "b": {"tasks": 3}}
    config = config_of(tmp_path, ["simplecil", "ranpac"], orders=orders, seeds=[0, 1])
    config["methods"]["ranpac"]["ranpac_penalty"] = 3
    agenda = compute(config)
    encodings, [encoder] = steps_of(agenda.plan, "encode_images"), steps_of(agenda.plan, "train_encoder")
    assert sorted(x.task[0] for x in encodings) == sorted(CLASSES * 2) and "curves" not in agenda.store.facts(
        encoder.id
    )

    # At a fixed penalty, RanPAC is joint ridge regression, and neither method depends on the order.
    last = agenda.plan.steps[agenda.plan.studies["s"].runs[-1].evaluations[-1][1]]
    state = load_file(agenda.store.folder(last.parents.classifier) / "weights.safetensors")
    train = {x.task[0]: x.id for x in encodings if x.parents.images != last.parents.images}
    features = np.concatenate([np.load(agenda.store.folder(train[name]) / "0.npy") for name in last.classes])
    hidden = np.maximum(features.astype(float) @ state["projection"].numpy(), 0)
    joint = Ridge(alpha=3, fit_intercept=False).fit(hidden, np.eye(6).repeat(9, axis=0))
    assert state["weight"].numpy() == pytest.approx(joint.coef_.T, abs=1e-3)
    assert len({x["a_last"][:6] for x in read_csv(build(config) / "runs.csv") if x["method"] == "simplecil"}) == 1

    image_folders(tmp_path / "more", ["gnu"], seed=1)
    shutil.copytree(tmp_path / "more", tmp_path / "images", dirs_exist_ok=True)
    config["studies"]["s"]["orders"] = {"a": [CLASSES, ["gnu"]]}
    assert [x.task for x in agenda_of(config).pending.values() if x.kind == "encode_images"] == [["gnu"]] * 2


def test_an_interrupted_encoding_goes_on_from_the_class_that_it_reached(tmp_path, monkeypatch):
    def config(name):
        (tmp_path / name).mkdir()
        return vision_config(tmp_path / name, ["simplecil"], dataset="digits", orders={"o": {"tasks": 2}})

    def counted(objective, images):
        calls.append(len(images))
        if len(calls) == 4:
            raise KeyboardInterrupt
        return plain(objective, images)

    unbroken, broken, calls, plain = compute(config("unbroken")), config("broken"), [], encoded.plain_features
    monkeypatch.setattr(encoded, "plain_features", counted)
    with pytest.raises(KeyboardInterrupt):
        compute(broken)
    assert checksums(compute(broken).store) == checksums(unbroken.store)
    assert len(calls) == 10 + 10 + 1


def test_planning_asks_the_hub_once_for_each_file_of_an_encoder(tmp_path, monkeypatch):
    config, asked = config_of(tmp_path, ["simplecil", "ldc"], seeds=[0, 1, 2]), []
    config["recipes"]["small"]["encoder"] = "hf:someone/encoder"
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda _, x: asked.append(x) or tmp_path / "model" / x)
    plan_of(config)
    assert asked == ["config.json", "preprocessor_config.json"]


def test_planning_builds_an_encoder_once_whatever_its_heads(tmp_path, monkeypatch):
    variants = {head: {"base": "lwf", "head": head} for head in ("cosine", "linear", "bias_free")}
    config, built = config_of(tmp_path, variants) | {"methods": variants}, []
    monkeypatch.setattr(networks, "build_encoder", lambda network: built.append(network) or build_encoder(network))
    assert len(plan_of(config).studies["s"].runs) == 3
    assert len(built) == 1


@pytest.mark.parametrize("library", ["timm", "torchvision", "vit", "dinov2", "clip"])
def test_an_adapter_starts_idle_and_reads_the_states_before_the_norm(library):
    torch.manual_seed(0)
    if library == "timm":
        model = timm.models.VisionTransformer(16, 4, embed_dim=16, depth=1, num_heads=2)
    elif library == "torchvision":
        model = torchvision.models.VisionTransformer(16, 4, 1, 2, 16, 32)
    else:
        model = TransformersEncoder(SHAPE | {"model_type": library.replace("clip", "clip_vision_model")}, None)
    [block], states = (x for x in model.eval().modules() if hasattr(x, "mlp")), 3 * torch.randn(2, 5, 16) + 1
    run = partial(block, states, None) if library == "clip" else partial(block, states)
    before = run()
    add_adapters(block, lambda size: bottleneck(size, 4))
    torch.testing.assert_close(run(), before)

    [down, up] = (x for x in block.mlp.adapter.eval() if isinstance(x, torch.nn.Linear))
    with block.mlp.register_forward_hook(lambda module, inputs, output: torch.zeros_like(output)):
        after_attention = run()
    torch.nn.init.normal_(up.weight)
    torch.testing.assert_close(run(), before + 0.1 * up(down(after_attention).relu()))


@pytest.mark.parametrize("rows", [20, 100])
def test_ranpacs_penalty_is_the_best_on_the_last_fifth(rows):
    torch.manual_seed(0)
    hidden = torch.randn(rows, 30).double()
    targets, cut = hidden[:, :3] + torch.randn(rows, 3), rows * 4 // 5
    models = (Ridge(alpha=x, fit_intercept=False).fit(hidden[:cut], targets[:cut]) for x in PENALTIES)
    errors = [np.square(model.predict(hidden[cut:]) - targets[cut:].numpy()).sum() for model in models]
    assert errors[PENALTIES.index(best_penalty(hidden, targets))] == pytest.approx(min(errors))


def test_ranpac_is_not_misled_by_rounding_where_no_penalty_fits_best():
    torch.manual_seed(0)
    centres, labels, warnings = 1 + torch.rand(4, 32), torch.arange(4).repeat(50), []
    # The held images repeat the fitted ones, so the error only grows with the penalty.
    task = SimpleNamespace(previous={}, features=centres[labels[:20]], labels=labels[:20], classes=4)
    task.step = SimpleNamespace(is_small=None)
    task.seed_for_all_tasks, task.stream, task.warn = id, lambda _: np.random.RandomState(0), warnings.append
    chosen = RandomProjection(ranpac_features=500, ranpac_penalty=0)
    scores = chosen.scores(None, chosen.learn(task), centres[labels] + 0.05 * torch.randn(200, 32))
    assert torch.equal(scores.argmax(dim=1), labels) and not warnings
    RandomProjection(ranpac_features=500, ranpac_penalty=1e-8).learn(task)
    assert "rounding" in warnings[0]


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
        moved[step.objective.id] = (token - start).norm()
    assert moved["FirstTaskAdapter"] == 0 < moved["SlowLearner"] < moved["Finetune"] / 10

    api.save(tmp_path / "out/runs/s/o/slca/seed0", tmp_path / "state")
    shutil.rmtree(tmp_path / "model")
    assert api.load_predictor(tmp_path / "state").predict([tmp_path / "images/test/bee/0.png"])[0] in CLASSES
    image_folders(tmp_path / "images", ["gnu", "hen"], seed=1)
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
    for order, message in (
        (["dya"], "Did you mean 'day'"),
        ({"tasks": 2}, "an order lists those"),
        ([["day"]], "an order lists those"),
    ):
        config["studies"]["s"]["orders"] = {"o": order}
        with pytest.raises(UserError, match=message):
            plan_of(config)

    config["studies"]["s"]["orders"], domains["e\u0301te\u0301"] = {"o": ["\xe9t\xe9"]}, domains["day"]
    assert len(plan_of(config).studies["s"].runs[0].tasks) == 1
    domains["numbered"] = image_folders(tmp_path / "numbered", ["0", "1", "2"])
    with pytest.raises(UserError, match=r"numbered shares no class with the others\. It has '0', and they have 'ant'"):
        plan_of(config)
    config["datasets"]["zoo"]["allow"] = ["new_classes", "shared_images"]
    assert "zoo: the domain numbered shares no class with the others." in plan_of(config).studies["s"].cautions


def test_uncropped_scales_the_whole_image_to_the_encoders_size():
    settings = {"encoder": "timm:vit_base_patch16_224.augreg_in21k", "pretrained": True, "preprocessing": "uncropped"}
    resizing = published.of_timm(settings["encoder"].removeprefix("timm:")).resizing(Network(**settings))
    assert dict(resizing) == {"resize": 224, "crop": 224, "start": 0, "interpolation": "bicubic"}
