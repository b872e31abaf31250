"""What the user wrote takes effect and a score means what it says, or the command stops."""

import io
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from PIL import Image, ImageOps
from support import agenda_of, compute, plan_of, text_config, vision_config, write_csv

from cl_core import bundle, cli
from cl_core.config.schema import Config, Task
from cl_core.config.text import Backbone
from cl_core.config.vision import Network
from cl_core.errors import UserError
from cl_core.launch.flags import check_command
from cl_core.launch.workarounds import options_of
from cl_core.metrics.text import score
from cl_core.report.captions import notes
from cl_core.vision.batching.augment import plain_view
from cl_core.vision.data.pixels import decode
from cl_core.vision.encoders.published import of_timm, of_transformers
from cl_core.vision.encoders.resizing import Resized
from cl_core.vision.planning.class_orders import sorted_classes


@pytest.mark.parametrize(
    ("prediction", "reference", "expected"),
    [
        ("Погода 7 будет дождливой", "Автобус 7 меняет маршрут", 25),
        ("今天下雨", "明天下雨", 75),
        ("मौसम अच्छा है", "मौसम खराब है", 200 / 3),
        ("The cats_were running, 2x!", "the cat runs 2x", 800 / 9),
    ],
)
def test_rouge_reads_every_script(prediction, reference, expected):
    assert score("rouge_l", [prediction], [[reference]]) == pytest.approx(expected)


@pytest.mark.parametrize("metric", ["label_match", "rouge_l"])
@pytest.mark.parametrize(
    ("labels", "differ"), [(["C", "C++", "C#"], True), (["-1", "1"], True), (["Yes.", "yes"], False)]
)
def test_a_metric_that_cannot_tell_the_labels_apart_is_refused(tmp_path, metric, labels, differ):
    config = text_config(tmp_path)
    rows = [(f"question {number}", labels[number % len(labels)]) for number in range(30)]
    config["tasks"]["pets"] = {"train": write_csv(tmp_path / "own.csv", rows), "metric": metric}
    if differ:
        with pytest.raises(UserError, match=f"{metric} cannot tell the answers .* apart. Set `metric: exact_match`"):
            plan_of(config)
        config["tasks"]["pets"]["metric"] = "exact_match"
    assert plan_of(config).steps


def test_variables_in_paths_are_filled_in_or_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SCRATCH", str(tmp_path))
    config = text_config(tmp_path) | {"store": "$SCRATCH/steps"}
    config["tasks"]["pets"]["train"] = "${SCRATCH}/pets_train.csv"
    assert plan_of(config).config.store_folder == tmp_path / "steps"
    with pytest.raises(UserError, match="store: the variable SCRACH is not set"):
        plan_of(config | {"store": "$SCRACH/steps"})
    Path("$SCRATCH/steps").mkdir(parents=True)
    with pytest.raises(UserError, match=r"literally named .* also exists"):
        plan_of(config)
    config["tasks"]["pets"]["train"] = shutil.copy("pets_train.csv", "in$dollars.csv")
    assert plan_of(config | {"store": "steps"}).steps


@pytest.mark.parametrize("words", ["--config a=1 -n -C b=2", "--configfile a.yaml --configfiles=b.yaml"])
def test_a_flag_that_snakemake_would_drop_stops_it(words):
    with pytest.raises(UserError, match="Snakemake keeps only the last --config"):
        check_command(words.split(), {})


def test_a_misspelt_folder_is_not_taken_for_a_deleted_file(tmp_path):
    config = text_config(tmp_path, settings={"epochs": 1}, stop_after=1)
    compute(config)
    own = config["tasks"]["colours"]
    config["tasks"]["colours"] = {split: str(tmp_path / "V2" / Path(file).name) for split, file in own.items()}
    with pytest.raises(UserError, match=r"V2/colours_train\.csv"):
        agenda_of(config)
    (tmp_path / "V2").mkdir()
    moved = [Path(shutil.move(file, tmp_path / "V2")) for file in own.values()]
    compute(config)
    for file in moved:
        file.unlink()
    assert not agenda_of(config).pending


def test_labels_sort_alike_as_floats_and_as_integers():
    assert sorted_classes({"10.0", "2.0", "-1.0", "1.0"}) == ["-1.0", "1.0", "2.0", "10.0"]
    assert sorted_classes({"10", "2", "b"}) == ["10", "2", "b"]


@pytest.mark.parametrize("orientation", range(1, 9))
def test_an_image_is_turned_whatever_its_other_tags_hold(orientation):
    exif, file = Image.Exif(), io.BytesIO()
    exif.update({0x0112: orientation, 0x010E: "text"})
    Image.fromarray(np.arange(0, 256, 4, dtype=np.uint8).reshape(8, 8)).save(file, "JPEG", exif=exif)
    # The description becomes a resolution, which must be a fraction.
    odd = file.getvalue().replace(b"\x01\x0e\x00\x02", b"\x01\x1a\x00\x02")
    expected = np.asarray(ImageOps.exif_transpose(Image.open(file)).convert("RGB"))
    assert odd != file.getvalue() and np.array_equal(decode(odd, "odd.jpg", 8), expected)


def test_a_profile_that_would_lose_its_config_or_be_refused_stops_the_command(tmp_path):
    (profile := tmp_path / "config.yaml").write_text("config: {output: elsewhere}")
    words = ["--profile", str(tmp_path)]
    check_command(words, options_of(words).profiles)
    with pytest.raises(UserError, match=r"config\.yaml and the command line each give `config`"):
        check_command(more := [*words, "--config", "use_gpu=false"], options_of(more).profiles)
    profile.write_text("default-resources: {gpu_model: a100-80gb}")
    with pytest.raises(UserError, match="refuses the hyphen in the gpu_model a100-80gb"):
        check_command(words, options_of(words).profiles)


def test_commands_obey_the_default_profile_and_advise_what_runs_in_a_study_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cli.main(["init", "."])
    with Path("profiles/default/config.yaml").open("a") as file:
        file.write("config: [output=elsewhere]")
    with pytest.raises(SystemExit, match=r"there is no store at .*/elsewhere/store"):
        cli.main(["verify"])
    assert shutil.which(bundle.command("snakemake")) == str(Path(sys.executable).with_name("snakemake"))


def test_variables_in_the_names_of_models_metrics_and_plug_ins(tmp_path, monkeypatch):
    monkeypatch.setenv("LAB", "/lab")
    assert (
        Network(encoder="hf:$LAB/vit").encoder == "hf:/lab/vit" and Backbone(backbone="${LAB}/lm").backbone == "/lab/lm"
    )
    assert Task(base="clinc", metric="$LAB/m.py:f").metric == "/lab/m.py:f"
    assert Config(run="s", plugins="$LAB/mine").plugins == ["/lab/mine"]


def test_the_caption_gives_the_first_tasks_epochs_too(tmp_path):
    study = plan_of(vision_config(tmp_path, settings={"epochs": 1})).studies["s"]
    assert "epochs = 1; " in notes(study) and "first_epochs = 2" in notes(study)


@pytest.mark.parametrize(("resize", "side", "stored"), [(32, 32, None), (32, 28, None), (31, 32, None), (32, 28, 32)])
def test_an_encoder_sees_its_publishers_crop_at_every_size(tmp_path, resize, side, stored):
    transformers.Dinov2Config().save_pretrained(tmp_path)
    processor = transformers.BitImageProcessor(size={"shortest_edge": resize}, crop_size=28, do_normalize=False)
    processor.save_pretrained(tmp_path)
    # Each column's number is its brightness.
    photo = Image.fromarray(np.tile(np.arange(256, dtype=np.uint8), (256, 1))).convert("RGB")
    sizes = {"image_size": side, "stored_size": stored, "mean": [0] * 3, "std": [1] * 3}
    network = Network(encoder="hf:m", pretrained=True, preprocessing="own", **sizes)
    encoder = Resized(torch.nn.Identity(), network, of_transformers("m", tmp_path).resizing(network))
    ours = encoder(plain_view(torch.tensor(decode(photo, "photo", stored or side)).permute(2, 0, 1)[None], network))
    assert 255 * (ours - processor(photo, return_tensors="pt").pixel_values).abs().max() < 2


def test_photos_become_square_as_the_encoders_publisher_makes_them(tmp_path):
    transformers.ViTConfig().save_pretrained(tmp_path)
    transformers.ViTImageProcessor().save_pretrained(tmp_path)
    names = ("convnext_base.fb_in22k_ft_in1k_384", "resnet18.a1_in1k")
    assert [x.fit for x in (of_transformers("m", tmp_path), *map(of_timm, names))] == ["squash", "squash", "crop"]
    wide = ImageOps.expand(Image.new("RGB", (8, 8)), (4, 0), "white")
    assert [decode(wide, "", 8, fit)[4, 0, 0] for fit in ("crop", "squash")] == [0, 255]
    assert decode(wide, "", 16, "border:#102030")[[0, 8], 0].tolist() == [[16, 32, 48], [255] * 3]
