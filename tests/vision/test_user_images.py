import io
import pickle
import shutil
import tarfile

import datasets
import numpy as np
import pytest
import torch
from PIL import Image
from support import CLASSES, SHARED, compute, image_folders, needs_shared, plan_of, steps_of, vision_config

from cl_core.data.findings import Findings
from cl_core.errors import UserError
from cl_core.jobs.execute import execute
from cl_core.store.store import Store
from cl_core.vision.batching import images as streaming
from cl_core.vision.batching.images import Images
from cl_core.vision.data import pixels
from cl_core.vision.data.sources import Source

GREY = np.arange(64, dtype=np.uint8).reshape(8, 8) * 4


def encoded(image, kind="PNG", **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def rotated():
    exif = Image.Exif()
    exif[0x0112] = 6
    return encoded(Image.fromarray(np.rot90(GREY)), exif=exif)


SAVED = {
    "grey": lambda: encoded(Image.fromarray(GREY)),
    "rgba": lambda: encoded(Image.fromarray(GREY).convert("RGBA")),
    "grey with alpha": lambda: encoded(Image.fromarray(GREY).convert("LA")),
    "palette": lambda: encoded(Image.fromarray(GREY).convert("P"), "GIF"),
    "16-bit png": lambda: encoded(Image.fromarray(GREY.astype(np.uint16) * 257)),
    "16-bit tiff": lambda: encoded(Image.fromarray(GREY.astype(np.uint16) * 257), "TIFF"),
    "float tiff": lambda: encoded(Image.fromarray(GREY.astype(np.float32) / 255), "TIFF"),
    "cmyk": lambda: encoded(Image.fromarray(GREY).convert("CMYK"), "TIFF"),
    "exif": rotated,
    "wide": lambda: encoded(Image.fromarray(np.pad(GREY, ((0, 0), (3, 3))))),
}


@pytest.mark.parametrize("name", SAVED)
def test_an_image_as_people_save_it_gives_the_same_pixels(name):
    np.testing.assert_array_equal(pixels.decode(SAVED[name](), name, 8), np.stack([GREY] * 3, axis=-1))


def test_transparent_parts_are_white_and_huge_images_are_refused(monkeypatch):
    assert (pixels.decode(encoded(Image.new("RGBA", (9, 9))), "x", 8) == 255).all()
    monkeypatch.setattr(pixels, "MAX_PIXELS", 63)
    with pytest.raises(UserError, match="x: this image has more than 63 pixels"):
        pixels.decode(SAVED["grey"](), "x", 8)


def prepared(config):
    """The pixels of each split and class, in an order that does not depend on how they were packed."""
    plan, found = plan_of(config), {}
    store = Store(plan.config.store_folder)
    for step in steps_of(plan, "prepare_images"):
        execute(step, store, print)
        for name, entry in store.record(step.id)["facts"]["classes"].items():
            found[step.key.split("-")[0], name] = sorted(
                x.tobytes() for x in np.load(store.folder(step.id) / entry["file"])
            )
    return found


def arrays(folder):
    files = sorted(folder.glob("*/*.png"))
    return np.stack([np.asarray(Image.open(file)) for file in files]), [file.parent.name for file in files]


@pytest.mark.parametrize("form", ["npz", "npz, channels first", "parquet", "hub"])
def test_packed_sets_equal_class_folders(tmp_path, form):
    config = vision_config(tmp_path)
    expected = prepared(config)
    splits = {split: arrays(tmp_path / "images" / split) for split in ("train", "test")}
    if form.startswith("npz"):
        content = {}
        for split, (images, labels) in splits.items():
            images = images.transpose(0, 3, 1, 2) / 255 if "first" in form else images
            content |= {f"x_{split}": images, f"y_{split}": labels}
        np.savez(tmp_path / "set.npz", **content)
        config["datasets"]["zoo"] = {"path": str(tmp_path / "set.npz")}
    else:
        features = datasets.Features({"img": datasets.Image(), "label": datasets.ClassLabel(names=CLASSES)})
        files = {split: str(tmp_path / "repository" / f"{split}.parquet") for split in splits}
        for split, (images, labels) in splits.items():
            data = {"img": list(map(Image.fromarray, images)), "label": labels}
            datasets.Dataset.from_dict(data, features).to_parquet(files[split])
        config["datasets"]["zoo"] = {"hub": str(tmp_path / "repository")} if form == "hub" else files
    assert prepared(config) == expected


def test_litter_changes_nothing_and_other_files_are_reported(tmp_path):
    config = vision_config(tmp_path)
    before = plan_of(config).steps.keys()
    for name in (".DS_Store", "train/.DS_Store", "train/ant/._0.png", "train/ant/Thumbs.db", "train/ant/a.heic"):
        (tmp_path / "images" / name).write_bytes(b"junk")
    (tmp_path / "images/__MACOSX").mkdir()
    (tmp_path / "images/train/bee/0.png").rename(tmp_path / "images/train/bee/renamed.PNG")
    shutil.copy(tmp_path / "images/train/cow/0.png", tmp_path / "images/test/cow/copy.png")
    plan = plan_of(config)
    assert {step.id for step in steps_of(plan, "train_encoder")} < before
    assert [note.partition(": ")[2] for note in plan.studies["s"].notes] == [
        "files that were not read: 1 of type .heic.",
        "1 of 19 test images are also training images, or near copies of them.",
    ]


def test_a_corrupt_image_or_a_missing_class_is_named_while_planning(tmp_path):
    config = vision_config(tmp_path)
    plan_of(config)
    file = tmp_path / "images/train/cow/3.png"
    file.write_bytes(file.read_bytes()[:80])
    with pytest.raises(UserError, match=r"datasets\.zoo: .*train/cow/3\.png: this image is corrupt"):
        plan_of(config)
    file.unlink()
    shutil.rmtree(tmp_path / "images/test/eel")
    with pytest.raises(UserError, match="no test images of the class 'eel'"):
        plan_of(config)


def test_class_folders_alone_are_split_by_class_and_labels_stay_text(tmp_path):
    labels = ["007", "1.0", "no", "train"]
    image_folders(tmp_path / "images", labels, [(".", 20)])
    config = vision_config(tmp_path, orders={"o": [labels[:2], labels[2:]]})
    testing = prepared(config)
    config["studies"]["s"]["split"] = "validation"
    tuning = prepared(config)
    for name in labels:
        assert [
            len(x[split, name])
            for x, split in ((testing, "train"), (testing, "test"), (tuning, "train"), (tuning, "validation"))
        ] == [16, 4, 13, 3]
        assert sorted(tuning["train", name] + tuning["validation", name]) == testing["train", name]


def test_labels_match_their_images_in_any_class_order_streamed_or_not(tmp_path, monkeypatch):
    config = vision_config(tmp_path, ["ncm"], orders={"o": [["7", "2"], ["9", "0"]]}, dataset="digits")
    config["studies"]["s"]["settings"] = {"epochs": 1, "width": 8, "flip": False}
    agenda = compute(config)
    from sklearn.datasets import load_digits

    digits = load_digits()
    truth = {
        np.round(image * 255 / 16).astype(np.uint8).tobytes(): label
        for image, label in zip(digits.images, digits.target, strict=True)
    }
    folder = agenda.store.folder(steps_of(agenda.plan, "prepare_images")[0].id)
    for budget in (1 << 30, 0):
        monkeypatch.setattr(streaming, "RESIDENT_BYTES", budget)
        images = Images(folder, ["9", "0"], 2, "cpu")
        rows = torch.randperm(len(images))
        found = [truth[image[0].numpy().tobytes()] for image in images[rows]]
        assert found == [[7, 2, 9, 0][label] for label in images.labels[rows]]
    lines = (agenda.store.folder(steps_of(agenda.plan, "evaluate_vision")[0].id) / "predictions.jsonl").read_text()
    assert lines.count('{"label": "7", "prediction": "7"}') > 30


def test_cifars_rows_are_planes_of_red_green_and_blue(tmp_path):
    rows = np.concatenate([np.arange(1024) // 32, np.full(1024, 100), np.arange(1024) % 32]).astype(np.uint8)[None]
    with tarfile.open(tmp_path / "cifar.tar.gz", "w:gz") as archive:
        for name, content in (
            ("meta", {"fine_label_names": ["apple", "bear"]}),
            ("test", {"data": rows, "fine_labels": [1]}),
        ):
            (tmp_path / name).write_bytes(pickle.dumps(content, protocol=2))
            archive.add(tmp_path / name, f"cifar-100-python/{name}")
    [picture] = Source("cifar100", str(tmp_path / "cifar.tar.gz"), "test").pictures(Findings())
    assert (picture.label, picture.content()[5, 9].tolist()) == ("bear", [5, 100, 9])


@needs_shared
def test_tinyimagenet_in_its_upstream_layout(tmp_path):
    shutil.unpack_archive(SHARED / "data/images/tiny-imagenet-excerpt.tar", tmp_path / "files")
    archive = shutil.make_archive(tmp_path / "tiny", "zip", tmp_path / "files")
    classes = (tmp_path / "files/tiny-imagenet-200/wnids.txt").read_text().split()
    for part, count in (("train", 50), ("test", 20)):
        found = [
            (x.label, pixels.decode(x.content(), x.name, 64).shape)
            for x in Source("tinyimagenet", archive, part).pictures(Findings())
        ]
        assert sorted(found) == sorted([(name, (64, 64, 3)) for name in classes] * count)


def test_imagenet_is_read_from_the_users_folder(tmp_path):
    from support import CATALOG

    classes = CATALOG.datasets["imagenet100"].classes
    for split in ("train", "val"):
        for number, name in enumerate([*classes, "n00000000"]):
            (tmp_path / "out/data/imagenet" / split / name).mkdir(parents=True)
            Image.new("L", (20, 30), number + 110 * (split == "val")).save(
                tmp_path / "out/data/imagenet" / split / name / "a.JPEG"
            )
    found = prepared(vision_config(tmp_path, dataset="imagenet100"))
    assert found.keys() == {(split, name) for split in ("train", "test") for name in classes}


def test_imagenet_r_is_split_by_its_lists_of_files(tmp_path):
    names = [f"{label}/{style}_0.jpg" for label in ("n01", "n02") for style in ("art", "toy")]
    for name in names:
        (file := tmp_path / "files/imagenet-r" / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(name)
    archive = shutil.make_archive(tmp_path / "imagenet-r", "tar", tmp_path / "files")
    for part, listed in (("train", names[:3]), ("test", names[3:])):
        (tmp_path / f"{part}.yaml").write_text("data:\n" + "".join(f"- data/imagenet-r/{name}\n" for name in listed))
        found = [(x.label, x.content().decode()) for x in Source("imagenet_r", archive, part).pictures(Findings())]
        assert found == [(name[:3], name) for name in listed]
