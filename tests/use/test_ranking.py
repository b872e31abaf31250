"""Probabilities, answers that are always labels, and DataFrames."""

import io
import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax
from support import (
    CLASSES,
    STEADY_IMAGES,
    WORDS,
    build,
    command,
    image_folders,
    read_csv,
    text_config,
    vision_config,
    with_own_columns,
    write_csv,
)

from cl_core import cli
from cl_core.api import UserError, load_predictor, run_studies, save
from cl_core.files import read_jsonl
from cl_core.metrics.calibration import inverse_temperature

LABELS = sorted(WORDS["colours"][1] + WORDS["pets"][1])
ASKED = ["some big dog", "my old blue", "größe zebra 7", "red cat"]


@pytest.fixture(scope="module")
def texts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("texts")
    build(with_own_columns(text_config(folder, ["multi", "lamol_t", "sapt", "adapter"], settings={"epochs": 20})))
    return folder / "out/runs/s/o"


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    build(vision_config(folder := tmp_path_factory.mktemp("images"), ["ncm", "ranpac"]))
    return folder


@torch.no_grad()
def plain_likelihoods(method, task, text, label):
    """Of the input and of the answer, by the model's own forward pass over one sequence."""
    [item] = method.lm.template.encode(task, [(text, label)])
    tokens = torch.tensor(item.tokens)
    chances = method.lm.model(tokens[None]).logits[0, :-1].log_softmax(1)[range(len(tokens) - 1), tokens[1:]]
    return chances[item.prompt_end - 1 : item.answer_start - 1].sum(), chances[item.answer_start - 1 :].sum()


@pytest.mark.parametrize("method", ["multi", "lamol_t"])
@pytest.mark.parametrize("task", ["pets", None])
def test_probabilities_are_those_of_scoring_every_label_by_itself(texts, method, task):
    predictor = load_predictor(texts / method / "seed0")
    labels, tasks = (sorted(WORDS[task][1]), [task]) if task else (LABELS, predictor.names)
    for text in ASKED:
        found = torch.tensor([[plain_likelihoods(predictor._method, x, text, y) for y in labels] for x in tasks])
        scores = found.sum(dim=2).logsumexp(dim=0) if method == "lamol_t" else found[..., 1].mean(dim=0)
        expected = sorted(zip(scores.softmax(dim=0).tolist(), labels, strict=True), reverse=True)
        for k in (1, 2, 9):
            ranked = predictor.rank([text], k, task)
            assert list(ranked.columns) == ["input", "rank", "label", "probability"]
            assert list(ranked["label"]) == [label for _, label in expected[:k]]
            assert list(ranked["probability"]) == pytest.approx([chance for chance, _ in expected[:k]], abs=1e-3)
            assert list(ranked["rank"]) == list(range(1, min(k, len(labels)) + 1))


@pytest.mark.parametrize("method", ["multi", "lamol_t", "sapt", "adapter"])
def test_an_answer_is_a_learned_label_whatever_stands_beside_it(texts, method):
    predictor = load_predictor(texts / method / "seed0")
    together, alone = predictor.rank(ASKED, 6), pd.concat(predictor.rank([x], 6) for x in ASKED)
    np.testing.assert_allclose(together["probability"], alone["probability"], atol=1e-4)
    assert predictor.predict(ASKED) == list(together.query("rank == 1")["label"])
    assert sorted(predictor.labels) == LABELS and set(predictor.predict(ASKED, "pets")) <= set(WORDS["pets"][1])


def test_a_model_that_replays_needs_no_task(texts):
    predictor = load_predictor(texts / "lamol_t/seed0")
    for task in predictor.names:
        asked = [f"some big {word}" for word in WORDS[task][0]]
        assert predictor.predict(asked) == predictor.predict(asked, task)


def test_labels_outlive_forget_and_a_saved_state_while_free_answers_do_not(tmp_path):
    config = text_config(tmp_path, settings={"epochs": 2})
    config["tasks"]["pets"]["metric"] = "rouge_l"
    build(config)
    command(config, "forget", "--task", "colours", "pets")
    for file in tmp_path.glob("*_t*.csv"):
        file.unlink()
    build(config)
    save(tmp_path / "out/runs/s/o/finetune/seed0", tmp_path / "state")
    predictor = load_predictor(tmp_path / "state")
    assert predictor.labels == sorted(WORDS["colours"][1]) == sorted(predictor.rank(["x"], task="colours")["label"])
    assert not [x for x in tmp_path.rglob("*.json") if '"water"' in x.read_text()]
    with pytest.raises(UserError, match=r"knows no labels of some\. Name the task"):
        predictor.predict(["x"])
    with pytest.raises(UserError, match="knows no labels of pets"):
        predictor.rank(["x"], task="pets")


def test_tasks_with_the_same_labels_must_be_named(tmp_path):
    config = text_config(tmp_path, settings={"epochs": 1})
    config["tasks"]["pets"] = config["tasks"]["colours"]
    build(config)
    with pytest.raises(UserError, match=r"have the same labels\. Name the task, one of: colours, pets"):
        load_predictor(tmp_path / "out/runs/s/o/finetune/seed0").predict(["x"])


def test_a_frame_or_a_series_gives_what_a_list_does(texts, tmp_path, capsysbinary):
    predictor = load_predictor(run := texts / "multi/seed0")
    frame = pd.DataFrame({"id": range(4), "Text": ASKED}, index=[9, 3, 3, 1])
    for given in (frame, frame["Text"], frame[["Text"]].set_axis([0], axis=1), frame.rename(columns={"Text": "input"})):
        assert predictor.rank(given).equals(predictor.rank(ASKED))
    assert predictor.predict(frame[:0]) == [] and predictor.rank([]).shape == (0, 4)
    for given, message in (
        (frame.rename(columns={"Text": "txet"}), "the DataFrame: unknown column 'text'"),
        (pd.Series(["a", pd.NA], dtype="string"), "input 2 is empty"),
        ({"text": ASKED}, "must be a list"),
    ):
        with pytest.raises(UserError, match=message):
            predictor.predict(given)
    with pytest.raises(UserError, match="whole number from 1"):
        predictor.rank(ASKED, k=0)
    frame.to_csv(tmp_path / "new.csv")
    cli.main(["predict", str(run), "--file", str(tmp_path / "new.csv"), "--top-k", "2"])
    printed = pd.read_csv(io.BytesIO(capsysbinary.readouterr().out))
    pd.testing.assert_frame_equal(printed, predictor.rank(ASKED, 2), atol=1e-6)


def test_a_study_of_frames_has_the_steps_of_its_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    config, pictures = text_config(tmp_path, settings={"epochs": 1}), vision_config(tmp_path, ["simplecil"])
    config["tasks"]["pets"]["train"] = write_csv(
        tmp_path / "n.csv", [(f"größe, {n}", n % 2 or "007") for n in range(9)]
    )
    config["tasks"]["pets"].pop("test")
    config |= {"run": ["s", "v"], "datasets": pictures["datasets"]}
    config["studies"]["v"], config["recipes"]["v"] = (
        pictures["studies"]["s"] | {"recipe": "v"},
        pictures["recipes"]["small"],
    )
    build(config)
    steps = set(tmp_path.glob("out/store/[!.]*/*"))
    frames = {
        task: {split: pd.read_csv(x, dtype=str) for split, x in own.items()} for task, own in config["tasks"].items()
    }
    frames["pets"]["train"] = frames["pets"]["train"].set_index("input")["target"].astype("category")
    files = [x.relative_to(tmp_path) for x in tmp_path.glob("images/*/*/*.png")]
    listed = pd.DataFrame({"path": files, "label": [x.parts[2] for x in files], "split": [x.parts[1] for x in files]})
    given = {"tasks": frames, "datasets": {"zoo": {"path": listed}}, "run": pd.Series(["s", "v"])}
    run_studies(config | given, cores=1)
    assert set(tmp_path.glob("out/store/[!.]*/*")) == steps
    frames["pets"]["train"] = pd.DataFrame({"input": ["a", None], "target": ["x", "y"]})
    with pytest.raises(UserError, match=r"tasks\.pets: DataFrame for train\.json, item 2: the column 'input' is empty"):
        run_studies(config | given)


@pytest.mark.parametrize("scale", [1e-3, 1, 300])
def test_the_factor_is_the_one_that_makes_the_labels_likeliest(scale):
    stream = np.random.RandomState(0)
    logits = 3 * stream.randn(1500, 6)
    is_right = np.eye(6, dtype=bool)[(logits + stream.gumbel(size=logits.shape)).argmax(axis=1)]
    wanted = is_right * (1 - 1 / 1502) + 1 / 1502 / 6
    best = minimize_scalar(lambda x: -(wanted * log_softmax(x * logits, axis=1)).sum(), bounds=(0.1, 9)).x
    assert (
        inverse_temperature(scale * logits - 5, is_right) * scale
        == pytest.approx(best, rel=1e-3)
        == pytest.approx(1, rel=0.1)
    )
    absent = np.pad(scale * logits, ((0, 0), (0, 2)), constant_values=-np.inf)
    assert inverse_temperature(absent, np.pad(is_right, ((0, 0), (0, 2)))) * scale == pytest.approx(best, rel=1e-3)


@pytest.mark.parametrize("method", ["ncm", "ranpac"])
def test_images_are_ranked_by_name_with_probabilities_that_mean_something(images, method):
    predictor, files = (
        load_predictor(images / "out/runs/s/o" / method / "seed0"),
        sorted(images.glob("images/test/*/*")),
    )
    ranked = predictor.rank(pd.DataFrame({"path": files, "note": 1}), k=9)
    best = ranked.query("rank == 1")
    assert list(best["input"]) == list(map(str, files)) and list(best["label"]) == predictor.predict(files)
    assert list(ranked.groupby("input")["probability"].sum()) == pytest.approx([1] * 18) and len(ranked) == 18 * 6
    accuracy = (best["label"] == [file.parent.name for file in files]).mean()
    assert best["probability"].mean() == pytest.approx(accuracy, abs=0.15)
    assert list(predictor.rank([Image.open(files[0]), np.zeros((8, 8, 3))], 1)["input"]) == [str(files[0]), 1]


def test_stored_predictions_name_their_files_until_the_class_is_forgotten(tmp_path):
    config = vision_config(tmp_path, ["simplecil"])
    shutil.copy(tmp_path / "images/train/cow/0.png", stray := tmp_path / "images/test/bee/stray.png")
    build(config)
    stray.rename(stray.with_name("renamed.png"))
    build(config)
    rows = read_jsonl((run := tmp_path / "out/runs/s/o/simplecil/seed0") / "predictions/step2.jsonl")
    assert load_predictor(run).predict([tmp_path / row["file"] for row in rows]) == [row["prediction"] for row in rows]
    assert [row["prediction"] for row in rows if row["file"] == "images/test/bee/renamed.png"] == ["cow"] and len(
        rows
    ) == 19
    command(config, "forget", "--class", "bee")
    assert {row["label"] for row in read_jsonl(run / "predictions/step2.jsonl") if "file" not in row} == {"bee"}


@pytest.mark.parametrize("method", ["ranpac", "er"])
def test_a_later_task_brings_more_images_of_an_old_class(tmp_path, method):
    config = vision_config(tmp_path, [method], orders={"o": [["ant", "bee"]]}, settings=STEADY_IMAGES | {"epochs": 15})
    build(config)
    save(run := tmp_path / "out/runs/s/o" / method / "seed0", tmp_path / "june", allow_old_data=True)
    # The new ants look as foxes would.
    image_folders(tmp_path / "july", CLASSES, seed=1)
    for split in ("train", "test"):
        shutil.rmtree(tmp_path / "july" / split / "ant")
        (tmp_path / "july" / split / "fox").rename(tmp_path / "july" / split / "ant")
    config["datasets"]["zoo"]["path"] = str(tmp_path / "july")
    config["studies"]["s"] |= {"continue_from": str(tmp_path / "june"), "orders": {"o": [["cow", "ant"]]}}
    tables = build(config)
    predictor = load_predictor(run)
    asked = [tmp_path / f"{name}/0.png" for name in ("images/test/ant", "july/test/ant", "july/test/cow")]
    assert predictor.names == ["ant", "bee", "cow"] and predictor.predict(asked) == ["ant", "ant", "cow"]
    assert [float(row["score"]) for row in read_csv(tables / "scores.csv")][1:] == [100, 100]
    assert "o learns ant again" in (tables / "summary.md").read_text()
