"""An image set is scored on the split that came with it, on unseen images, and with all their content."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageDraw
from support import build, compute, plan_of, read_csv, steps_of, vision_config

from cl_core.api import load_predictor
from cl_core.data.findings import Findings
from cl_core.errors import UserError
from cl_core.report.captions import about_the_data
from cl_core.vision.data.prepare import select
from cl_core.vision.data.scanning import scan

NAMES = ["bolt", "gear", "nut"]
ROWS = [(f"{name}/{n} a.png", name, "train" if n < 4 else "test") for name in NAMES for n in range(7)]


def photo(seed, side=32):
    pixels = np.random.RandomState(seed).randint(0, 256, (4, 4, 3), np.uint8)
    return Image.fromarray(pixels).resize((side, side), Image.Resampling.BICUBIC)


def save(path, image, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path, **options)


def study_of(tmp_path, **dataset):
    config = vision_config(tmp_path, ["ncm"], orders={"o": {"tasks": 1}}, settings={"epochs": 1})
    return config | {"datasets": {"zoo": json.loads(json.dumps(dataset, default=str))}}


def splits(tmp_path, **dataset):
    """The images of each split, and the caption."""
    plan, found = plan_of(study_of(tmp_path, **dataset)), {}
    for origin in (step.origin for step in steps_of(plan, "prepare_images")):
        images = scan(origin.source, tmp_path / "scans", Findings())
        chosen = select(images, origin.choice, origin.source.copies)
        found[origin.choice.split] = [images[at] for own in chosen.values() for at in own]
    return found, about_the_data(plan.studies["s"])


def laid_out(root, layout):
    """ROWS, in one of the ways that sets are published. Returns the data set's keys."""
    folders = {
        "val": ("train", "val"),
        "sets": ("training_set", "test_set"),
        "doubled": ("seg_train/seg_train", "seg_test"),
    }
    for seed, (path, _, split) in enumerate(ROWS):
        place = folders[layout][split == "test"] if layout in folders else "images" * (layout == "cub")
        save(root / (f"{split}/{seed}.png" if layout == "metadata" else f"{place or '.'}/{path}"), photo(seed))
    frame = pd.DataFrame(ROWS, columns=["path", "label", "split"])
    for split, own in frame.groupby("split"):
        if layout == "lists":
            own.iloc[:, :2].apply(" ".join, axis=1).to_csv(root / f"{split}.txt", index=False, header=False)
        if layout == "headless":
            own.iloc[:, :2].to_csv(root / f"{split}.csv", index=False, header=False, sep=";", encoding="utf-8-sig")
        if layout == "metadata":
            named = own[["label"]].assign(file_name=[f"{seed}.png" for seed in own.index])
            named.to_json(root / split / "metadata.jsonl", orient="records", lines=True)
    if layout == "cub":
        (root / "images.txt").write_text("".join(f"{n} {row[0]}\n" for n, row in enumerate(ROWS, 1)))
        (root / "train_test_split.txt").write_text(
            "".join(f"{n} {int(row[2] == 'train')}\n" for n, row in enumerate(ROWS, 1))
        )
    if layout in ("csv", "parquet"):
        getattr(frame.assign(path=frame.path.str.replace("/", "\\")), f"to_{layout}")(root / f"all.{layout}")
    if layout.startswith("npz"):
        x, y, is_test = (
            np.stack([photo(seed) for seed in range(len(ROWS))]),
            np.array(frame.label, str),
            frame.split == "test",
        )
        apart = {"x": x[~is_test], "y": y[~is_test], "Xtest": x[is_test], "ytest": y[is_test]}
        np.savez(
            root / "all.npz", **(apart if "apart" in layout else {"x": x, "y": y, "split": np.array(frame.split, str)})
        )
    return {"path": next(root.glob("all.*"), root)}


@pytest.mark.parametrize(
    "layout", ["val", "sets", "doubled", "lists", "headless", "metadata", "cub", "csv", "parquet", "npz", "npz apart"]
)
def test_the_sets_own_split_is_the_one_that_is_scored(tmp_path, layout):
    found, caption = splits(tmp_path, **laid_out(tmp_path / "set", layout))
    colours = {tuple(np.asarray(photo(seed)).mean(axis=(0, 1))): row[1:] for seed, row in enumerate(ROWS)}
    for split, images in found.items():
        nearest = [
            min(colours, key=lambda mean, x=x: np.abs(np.array(mean) - x.traits.colour[:3]).sum()) for x in images
        ]
        assert [colours[mean] for mean in nearest] == [(x.label, split) for x in images]
    assert {split: len(own) for split, own in found.items()} == {"train": 12, "test": 9}
    assert caption == f"The test data is the source's own {'validation' if layout == 'val' else 'test'} split."


def test_faults_of_a_table_and_unread_arrays_are_named(tmp_path):
    keys = laid_out(root := tmp_path / "set", "csv")
    moved = shutil.move(keys["path"], tmp_path)
    with pytest.raises(UserError, match=r"all.csv:2: there is no file .* set `folder`"):
        splits(tmp_path, path=moved)
    assert "a 20% draw" in splits(tmp_path, path=moved, folder=root, split="false")[1]
    (root / "train.txt").write_text("bolt/0 a.png 0 1 0")
    with pytest.raises(UserError, match=r"train.txt:1: this is not a path and one label"):
        splits(tmp_path, path=root / "train.txt")
    np.savez(root / "a.npz", x=np.stack([photo(n) for n in range(10)]), y=np.arange(10) % 2, test_idx=np.arange(3))
    with pytest.raises(UserError, match=r"are not read. They are test_idx"):
        splits(tmp_path, path=root / "a.npz")


def test_our_own_split_keeps_copies_and_groups_together(tmp_path):
    for number, subject, quality in np.ndindex(3, 10, 3):
        image = photo(10 * number + subject, 32 + 16 * quality)
        save(tmp_path / f"set/{NAMES[number]}/subject{subject}_{quality}.jpg", image, quality=95 - 2 * quality)

    def subjects(**keys):
        found = splits(tmp_path, path=tmp_path / "set", **keys)[0]
        return [{(x.label, x.name.rpartition("subject")[2][0]) for x in found[split]} for split in ("train", "test")]

    assert not set.intersection(*(own := subjects())) and list(map(len, own)) == [24, 6]
    assert set.intersection(*subjects(allow=["near_copies"]))
    train, test = ({subject for _, subject in own} for own in subjects(group=r"subject\d"))
    assert (len(train), len(test), train & test) == (8, 2, set())


@pytest.mark.parametrize(("suffix", "options"), [("png", {"compress_level": 0}), ("bmp", {}), ("jpg", {"quality": 95})])
def test_a_test_set_of_training_images_stops_planning_however_it_was_saved(tmp_path, suffix, options):
    for seed, (path, *_) in enumerate(ROWS):
        save(tmp_path / "set/train" / path, photo(seed, 64))
        save((tmp_path / "set/test" / path).with_suffix(f".{suffix}"), photo(seed, 64), **options)
    with pytest.raises(UserError, match=r"of 21 test images are also training images.* One pair is .*/test/bolt/"):
        splits(tmp_path, path=tmp_path / "set")
    assert "of 21 test images are also training" in splits(tmp_path, path=tmp_path / "set", allow="overlap")[1]


def test_two_classes_of_the_same_images(tmp_path):
    keys = laid_out(root := tmp_path / "set", "val")
    shutil.copy(root / "train/bolt/0 a.png", root / "train/nut/copy.png")
    assert "2 of 22 images have a copy in another class" in splits(tmp_path, **keys)[1]
    for file in root.glob("*/bolt/*"):
        shutil.copy(file, file.parent.with_name("gear") / f"also {file.name}")
    with pytest.raises(UserError, match=r"That is most of 'bolt', as with .*bolt/0 a.png and .*gear/also 0 a.png"):
        splits(tmp_path, **keys)


def with_hidden_classes(root, form):
    """Two classes that differ only in what plain decoding drops: there they are 40 and 200."""
    stream, images = np.random.RandomState(0), []
    for number in range(20):
        rest = stream.randint(0, 256, (8, 8, 3), np.uint8)
        images.append(np.dstack([rest, (40 + 160 * (number % 2) + rest[..., 0] // 8)]))
        file, pages = (
            root / str(number % 2) / f"{number}.tiff",
            [Image.fromarray(x) for x in images[-1].transpose(2, 0, 1)],
        )
        if form == "pages":
            save(file, pages[0], save_all=True, append_images=pages[1:])
        elif form != "npz":
            save(file, Image.merge(form, pages))
    if form == "npz":
        np.savez(root := root.with_suffix(".npz"), x=np.stack(images), y=np.arange(20) % 2)
    return root, images


@pytest.mark.parametrize("form", ["npz", "RGBA", "pages"])
def test_a_further_band_stops_planning_and_can_be_chosen(tmp_path, form):
    path, images = with_hidden_classes(tmp_path / "set", form)
    with pytest.raises(UserError, match=r"20 of 20 images have .* Set `bands: \[1, 2, 3\]`"):
        splits(tmp_path, path=path)
    config = study_of(tmp_path, path=path, bands=[4, 4, 4])
    [row] = read_csv(build(config) / "scores.csv")
    given = images if form == "npz" else [path / str(n % 2) / f"{n}.tiff" for n in range(20)]
    assert (
        row["score"] == "100.0"
        and load_predictor(tmp_path / "out/runs/s/o/ncm/seed0").predict(given) == ["0", "1"] * 10
    )


def test_a_band_that_pillow_drops_and_white_strokes_on_a_clear_canvas(tmp_path):
    with pytest.raises(UserError, match="20 of 20 images have further channels"):
        splits(tmp_path, path=with_hidden_classes(tmp_path / "set", "RGBX")[0])
    for colour, shape, n in ((x, y, n) for x in ("white", "black") for y in ("ellipse", "rectangle") for n in range(5)):
        image = Image.new("RGBA", (32, 32))
        getattr(ImageDraw.Draw(image), shape)((2 + 3 * n, 4, 28, 28), outline=colour, width=3)
        save(tmp_path / colour / shape / f"{n}.png", image)
    with pytest.raises(UserError, match=r"white on a transparent canvas.* Set `bands: \[4\]`"):
        splits(tmp_path, path=tmp_path / "white")
    for found, _ in (splits(tmp_path, path=tmp_path / "white", bands=4), splits(tmp_path, path=tmp_path / "black")):
        assert {(x.traits.darkest, x.traits.brightest) for x in found["train"]} == {(0, 255)}


def test_a_time_series_is_not_cropped_unasked(tmp_path):
    series = np.random.RandomState(0).randint(0, 100, (10, 96, 8), np.uint8)
    series[:, :12] += 150
    np.savez(file := tmp_path / "a.npz", x=series, y=np.arange(10) % 2)
    with pytest.raises(UserError, match=r"lose over half of their length.* set `fit`"):
        splits(tmp_path, path=file)
    assert "10 of 10 images lose over half" in splits(tmp_path, path=file, fit="crop")[1]
    agenda = compute(study_of(tmp_path, path=file, fit="squash"))
    pixels = np.load(agenda.store.file(steps_of(agenda.plan, "prepare_images")[0].id, "0.npy"))
    assert pixels[:, 0].min() > 140 > 100 > pixels[:, 2:].max()


def test_a_domain_may_lack_a_class_in_one_split(tmp_path):
    for seed, (domain, (path, name, split)) in enumerate((x, row) for x in ("photo", "art") for row in ROWS):
        if (domain, name, split) not in (("art", "bolt", "train"), ("art", "gear", "test")):
            save(tmp_path / domain / split / path, photo(seed))
    config = study_of(tmp_path, domains={name: tmp_path / name for name in ("photo", "art")})
    config["studies"]["s"]["orders"] = {"o": ["photo", "art"]}
    folder = build(config)
    assert [row["n_items"] for row in read_csv(folder / "scores.csv")] == ["9", "9", "3"]
    said = " ".join((folder / "summary.txt").read_text().split())
    assert "'art/gear', which is learned and not scored" in said and "the domain art lacks bolt" in said
