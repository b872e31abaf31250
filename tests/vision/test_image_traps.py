"""Image sets and encoders that would give a plausible score and a wrong one."""

import io
import os
import re
import shutil

import numpy as np
import pytest
import torch
import torchvision
from PIL import Image
from support import CLASSES, build, command, compute, image_folders, plan_of, steps_of, vision_config

from cl_core.config.vision import Network
from cl_core.errors import UserError
from cl_core.vision.data.pixels import decode
from cl_core.vision.encoders.networks import build_encoder


def notes_of(config):
    return "\n".join(plan_of(config).studies["s"].notes)


def deep_set(tmp_path, form, low, high, dtype=np.uint16):
    """Two classes whose images run from `low` to `high`."""
    ramp = np.linspace(low, high, 64)
    images = np.stack([np.roll(ramp, shift).reshape(8, 8) for shift in range(10)]).astype(dtype)
    config = vision_config(tmp_path, ["ncm"], orders={"o": {"tasks": 1}})
    config["datasets"]["zoo"] = {"path": str(path := tmp_path / f"deep.{form}")}
    if form == "npz":
        np.savez(path, x=images, y=np.arange(10) % 2)
    for number, image in enumerate(images if form != "npz" else ()):
        (path / str(number % 2)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(path / str(number % 2) / f"{number}.{form}")
    return config


@pytest.mark.parametrize(("form", "low", "high"), [("png", 400, 620), ("npz", 0, 255), ("tiff", 400, 620)])
def test_images_that_would_decode_flat_are_refused_and_a_range_restores_them(tmp_path, form, low, high):
    config = deep_set(tmp_path, form, low, high)
    with pytest.raises(UserError, match=rf"the images are flat. Set `pixel_range: \[{low}, {high}\]`"):
        plan_of(config)
    config["datasets"]["zoo"]["pixel_range"] = [low, high]
    agenda = compute(config)
    pixels = np.load(agenda.store.file(steps_of(agenda.plan, "prepare_images")[0].id, "0.npy"))
    assert np.sort(pixels[0, ..., 0].ravel()) == pytest.approx(np.linspace(0, 255, 64), abs=1.7)


def test_dim_images_and_floats_on_two_scales_are_refused(tmp_path):
    with pytest.raises(UserError, match=r"decode to only 0 to 16 of 255. Set `pixel_range: \[0, 4095\]`"):
        notes_of(deep_set(tmp_path, "png", 0, 4095))
    config = deep_set(tmp_path, "tiff", 0, 1, np.float32)
    assert notes_of(config) == ""
    Image.fromarray(np.full((8, 8), 1.02, np.float32)).save(tmp_path / "deep.tiff/0/over.tiff")
    with pytest.raises(UserError, match="some float images have no value above 1"):
        notes_of(config)


def test_nested_hidden_and_unlabelled_folders(tmp_path):
    config, root = vision_config(tmp_path, orders={"o": {"tasks": 1}}), tmp_path / "images"
    shutil.copytree(root / "train/ant", root / "train/.22 caliber")
    shutil.copytree(root / "train/ant", root / "train/.ipynb_checkpoints")
    with pytest.raises(UserError, match=r"a hidden folder of images is not read. It is .*/\.22 caliber"):
        plan_of(config)
    shutil.rmtree(root / "train/.22 caliber")
    assert notes_of(config) == ""

    shutil.rmtree(root / "test")
    shutil.copytree(root / "train/ant", root / "test")
    with pytest.raises(UserError, match="lie in no class folder, so they have no labels"):
        plan_of(config)
    shutil.copytree(root / "train/ant", root / "test/unknown")
    with pytest.raises(UserError, match=r"have the label 'unknown', .* their labels seem hidden"):
        plan_of(config)

    image_folders(tmp_path / "years", counts=(("2025", 3), ("2026", 3)))
    config["datasets"]["zoo"] = {"path": str(tmp_path / "years")}
    with pytest.raises(UserError, match="the classes are 2025, 2026, with subfolders such as ant, bee"):
        plan_of(config)


def test_names_and_types_of_files(tmp_path):
    config, root = vision_config(tmp_path, orders={"o": [["cafe\u0301", "bee"]]}), tmp_path / "images"
    for split in ("train", "test"):
        (root / split / "ant").rename(root / split / "café")
    (root / "train/bee/0.png").rename(root / "train/bee" / os.fsdecode(b"\xe9.png"))
    config["datasets"]["zoo"]["classes"] = ["cafe\u0301", "bee"]
    assert compute(config).plan.studies["s"].runs[0].tasks == {"task1": ["café", "bee"]}
    del config["datasets"]["zoo"]["classes"]
    (root / "train/zebra").mkdir()
    (root / "train/zebra/a.heic").touch()
    with pytest.raises(UserError, match=r"zebra holds no image of a known type, only \.HEIC files"):
        plan_of(config)
    (root / "train/zebra").rename(root / "train" / os.fsdecode(b"z\xe9bra"))
    with pytest.raises(UserError, match=r"z\\xe9bra: the name of this class is not UTF-8"):
        plan_of(config)


@pytest.mark.parametrize("form", ["webp", "avif", "png"])
def test_any_damage_to_an_image_is_named(form):
    stream, file = np.random.RandomState(0), io.BytesIO()
    Image.fromarray(stream.randint(0, 255, (16, 16, 3), np.uint8)).save(file, form)
    refusals = []
    for _ in range(40):
        content = bytearray(file.getvalue())
        content[(at := stream.randint(min(300, len(content)))) : at + 4] = stream.bytes(4)
        try:
            assert decode(bytes(content), "a", 8).shape == (8, 8, 3)
        except UserError as error:
            refusals.append(str(error))
    assert refusals and all(message.startswith("a: ") for message in refusals)


def test_a_pretrained_encoder_gets_its_own_normalisation_unless_it_is_set(tmp_path):
    def normalisation(encoder, **settings):
        config = vision_config(
            tmp_path, settings={"encoder": encoder, "pretrained": True, "image_size": 160} | settings
        )
        network = steps_of(plan_of(config), "train_encoder")[0].network
        return network.mean, network.std

    assert normalisation("torchvision:resnet18") == ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
    assert normalisation("timm:test_vit", mean=[0, 0, 0]) == ((0, 0, 0), (0.5, 0.5, 0.5))
    with pytest.raises(UserError, match="fecam takes roots of features, and timm:test_vit gives negative ones"):
        plan_of(vision_config(tmp_path, ["fecam"], settings={"encoder": "timm:test_vit", "image_size": 160}))


@pytest.mark.slow
def test_densenets_published_keys(tmp_path):
    state = torchvision.models.densenet121().state_dict()
    torch.save({re.sub(r"(layer\d+\.[a-z]+)([12])\.", r"\1.\2.", key): x for key, x in state.items()}, tmp_path / "w")
    name = "features.denseblock1.denselayer1.conv1.weight"
    assert (
        build_encoder(Network(encoder="torchvision:densenet121"), tmp_path / "w").state_dict()[name].equal(state[name])
    )


def test_tasks_of_one_class_are_refused_and_a_setting_learns_them(tmp_path):
    config = vision_config(tmp_path, orders={"o": [CLASSES[:2], ["cow"]]}, settings={"epochs": 1, "lwf_weight": 0})
    with pytest.raises(UserError, match="never learns a task of one class"):
        notes_of(config)
    config["studies"]["s"]["settings"]["cross_entropy_over"] = "new_classes"
    assert "never learns a task of one class" in notes_of(config)

    def first_loss():
        agenda = compute(config)
        return agenda.store.facts(steps_of(agenda.plan, "train_encoder")[-1].id)["curves"]["train"][0]["loss"]

    assert first_loss() == 0
    config["studies"]["s"]["settings"]["cross_entropy_over"] = "all_classes"
    assert "one class" not in notes_of(config) and first_loss() > 0.1
    config["studies"]["s"]["orders"]["o"].reverse()
    assert "The first task of o has one class" in notes_of(config)


def test_a_plug_in_gets_old_images_and_whole_numbers_and_may_train_nothing(tmp_path):
    (package := tmp_path / "replaying").mkdir()
    (package / "__init__.py").write_text(
        "from cl_core.vision.objective import Objective\n"
        "class Counting(Objective):\n"
        "    def __init__(self, network, pretrained, *, count, rate, on):\n"
        "        super().__init__(network, pretrained)\n"
        "        self.given = count, rate, on\n"
        "    def learn(self, lesson):\n"
        "        lesson.warn(f'{self.given} {lesson.images.labels.bincount().tolist()}')\n"
    )
    declared = "{count: {default: 10, doc: a}, rate: {default: 1.0, doc: b}, on: {default: true, doc: c}}"
    part = f"{{class: replaying.Counting, old_data: replayed, declares: {declared}}}"
    (package / "methods.yaml").write_text(f"vision: {{counting: {{doc: d, part: {part}}}}}")
    config = vision_config(tmp_path, ["counting"]) | {"plugins": [str(package)]}
    assert "(10, 1.0, True) [9, 9, 9, 9, 9, 9]" in (build(config) / "warnings.csv").read_text()
    assert repr(steps_of(plan_of(config), "train_encoder")[0].objective.options["count"]) == "10"


def test_check_shows_each_class(tmp_path, capsys):
    config = vision_config(tmp_path, orders={"o": [CLASSES[:2], CLASSES[2:]]})
    shutil.copy(tmp_path / "images/train/ant/0.png", tmp_path / "images/test/ant/copy.png")
    command(config, "check", "--pictures", str(tmp_path / "seen"))
    shown = " ".join(capsys.readouterr().out.split())
    assert "ant 9 4 1 " in shown and "bee 9 3 0 " in shown and "o, seed 0: ant, bee | cow, dog, eel, fox" in shown
    assert Image.open(tmp_path / "seen/s.png").size == (8 * 8, 6 * 8) and not (tmp_path / "out").exists()
