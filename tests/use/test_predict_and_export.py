"""Finished runs in use: the API, `predict`, and exports that are loaded by the code in their own README."""

import csv
import io
import json
import re
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file
from support import (
    CLASSES,
    WORDS,
    build,
    image_folders,
    read_csv,
    small_backbone,
    text_config,
    vision_config,
    write_csv,
)

from cl_core import cli
from cl_core.api import UserError, load_predictor, load_scores
from cl_core.files import read_jsonl

NAMES = ["007", "=sum", "NA", "größe", "eel", "fox"]
CLASSIFIERS = ["lwf", "ncm", "fetril", "fecam", "dpcr", "pdr_plus"]


@pytest.fixture(scope="module")
def texts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("texts")
    build(text_config(folder, ["pcgr", "o_lora", "adapter"], orders={"007": ["colours", "pets"]}))
    return folder / "out/runs/s/007"


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    folder = tmp_path_factory.mktemp("images")
    image_folders(folder / "images", NAMES)
    build(vision_config(folder, CLASSIFIERS, settings={"epochs": 4, "stored_size": 10}))
    return folder


def stored(run):
    return read_jsonl(run / "predictions/step2.jsonl")


def scored_images(folder, run):
    """The test files, with the predictions that the study stored, each sorted by label."""
    files = sorted((folder / "images/test").glob("*/*.png"), key=lambda file: file.parent.name)
    return files, sorted((row["label"], row["prediction"]) for row in stored(run))


def from_readme(folder):
    scope = {}
    exec(re.search(r"```python\n(.*?)```", (folder / "README.md").read_text(), re.DOTALL)[1], scope)
    return scope["load"](folder)


def printed(capsysbinary, *words):
    cli.main(["predict", *map(str, words)])
    return capsysbinary.readouterr().out.decode()


@pytest.mark.parametrize("method", ["pcgr", "o_lora", "adapter"])
def test_a_text_predictor_and_its_export_answer_as_the_study_did(texts, tmp_path, method):
    run = texts / method / "seed0"
    predictor, rows = load_predictor(run), stored(run)
    assert predictor.names == ["colours", "pets"] and any(row["prediction"] in row["references"] for row in rows)
    if method == "adapter":
        with pytest.raises(UserError, match="Adapter chooses among modules"):
            predictor.export(tmp_path / "model")
        assert not list(tmp_path.iterdir())
    else:
        predictor.export(tmp_path / "model")
        answer = from_readme(tmp_path / "model")
        assert [answer(row["task"], row["input"]) for row in rows] == [row["prediction"] for row in rows]
        for odd in ("big <|end|> dog", "größe " * 300):
            with pytest.warns(match="cut") if len(odd) > 99 else torch.no_grad():
                assert [answer("pets", odd)] == predictor._method.answer("pets", predictor._questions("pets", [odd]))
    for task in predictor.names:
        own = [row for row in rows if row["task"] == task and row["prediction"] in WORDS[task][1]]
        assert predictor.predict([row["input"] for row in own], task) == [row["prediction"] for row in own]


@pytest.mark.parametrize("architecture", ["gpt2", "llama"])
@pytest.mark.slow
def test_lora_replay_stores_only_adapters_and_exports_them_for_peft(tmp_path, architecture):
    import peft
    from transformers import AutoModelForCausalLM

    backbone = small_backbone(tmp_path / "backbone", architecture)
    settings = {"backbone": str(backbone), "peft_rank": 8, "epochs": 30, "lr": 0.01}
    build(text_config(tmp_path, ["lamol_t"], settings=settings))
    run = tmp_path / "out/runs/s/o/lamol_t/seed0"
    for file in tmp_path.glob("out/store/train_task/*/weights.safetensors"):
        assert all("lora_" in name or "generation_tokens" in name for name in load_file(file))
    rows = stored(run)
    assert all(row["prediction"] in row["references"] for row in rows if row["task"] == "pets")

    cli.main(["export", str(run), str(tmp_path / "model")])
    answer = from_readme(tmp_path / "model")
    assert [answer(row["task"], row["input"]) for row in rows] == [row["prediction"] for row in rows]
    adapted = peft.PeftModel.from_pretrained(AutoModelForCausalLM.from_pretrained(backbone), tmp_path / "model")
    tokens = torch.arange(300, 309)[None]
    torch.testing.assert_close(adapted(tokens).logits, load_predictor(run)._method.lm.model(tokens).logits)

    moved = backbone.rename(tmp_path / "moved")
    with pytest.raises(UserError, match="Say where it is with --backbone"):
        load_predictor(run)
    assert load_predictor(run, backbone=moved).predict([rows[-1]["input"]], "pets") == [rows[-1]["prediction"]]
    with pytest.raises(UserError, match="not the model that these adapters were trained on"):
        load_predictor(run, backbone=small_backbone(tmp_path / "other", architecture, seed=1))


@pytest.mark.parametrize("method", CLASSIFIERS)
def test_an_image_predictor_labels_as_the_study_did(images, method):
    run = images / "out/runs/s/o" / method / "seed0"
    predictor, (files, expected) = load_predictor(run), scored_images(images, run)
    labels = predictor.predict(files)
    assert sorted(zip((file.parent.name for file in files), labels, strict=True)) == expected
    assert sorted(predictor.names) == sorted(NAMES) and len(set(labels)) > 1
    opened = [Image.open(file) for file in files]
    assert predictor.predict(opened) == predictor.predict(np.stack(opened) / 255) == labels


@pytest.mark.parametrize("method", ["pdr_plus", *(pytest.param(x, marks=pytest.mark.slow) for x in CLASSIFIERS[:-1])])
@pytest.mark.slow
def test_an_exported_image_model_predicts_the_same(images, tmp_path, method):
    import onnxruntime

    predictor = load_predictor(images / "out/runs/s/o" / method / "seed0")
    predictor.export(tmp_path / "model")
    files = sorted((images / "images").glob("*/*/*.png"))
    assert list(map(from_readme(tmp_path / "model"), files)) == predictor.predict(files)
    pixels = torch.randint(256, (5, 10, 10, 3), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
    scores, features = onnxruntime.InferenceSession(tmp_path / "model/model.onnx").run(None, {"pixels": pixels.numpy()})
    for exported, own in zip((scores, features), predictor._pipeline(pixels), strict=True):
        np.testing.assert_allclose(exported, own, atol=1e-3 * own.abs().max().item())
    assert "encoder.0.weight" in load_file(tmp_path / "model/model.safetensors")
    if method != "lwf":
        assert load_file(tmp_path / "model/prototypes.safetensors")["means"].shape == (len(CLASSES), 64)
    with pytest.raises(UserError, match="nothing is overwritten"):
        predictor.export(tmp_path / "model")


def test_the_command_reads_texts_files_and_folders(texts, images, tmp_path, capsysbinary):
    run, inputs = texts / "pcgr/seed0", ["some big dog", 'a "cat", old', "=1+1"]
    answers = load_predictor(run).predict(inputs, "pets")
    (tmp_path / "lines.txt").write_bytes(("\r\n\r\n".join(inputs)).encode("utf-16"))
    table = write_csv(tmp_path / "table.csv", list(enumerate(inputs)), header=("id", "Text"))
    for words in (inputs, ["--file", tmp_path / "lines.txt"], ["--file", table, "--column", "text"]):
        rows = list(csv.reader(io.StringIO(printed(capsysbinary, run, "--task", "pets", *words))))
        assert rows == [["input", "prediction"], *map(list, zip([*inputs[:2], "'=1+1"], answers, strict=True))]
    run = images / "out/runs/s/o/ncm/seed0"
    rows = list(map(json.loads, printed(capsysbinary, run, images / "images/test", "--format", "jsonl").splitlines()))
    assert sorted((Path(row["input"]).parent.name, row["prediction"]) for row in rows) == scored_images(images, run)[1]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["{text}", "dog", "--top-k", "0"], "whole number from 1"),
        (["{text}", "dog", "--task", "pet"], "Did you mean 'pets'"),
        (["{text}", " ", "--task", "pets"], "input 1 is empty"),
        (["{text}", "--task", "pets"], "nothing to predict"),
        (["{text}", "{table}"], "Write --file before it"),
        (["{text}", "--file", "{table}", "--column", "txet"], "table.csv:1: unknown column 'txet'"),
        (["{text}", "--file", "{table}", "--column", "text"], "table.csv:3: the column 'text' is empty"),
        (["{text}", "dog", "--device", "gpu"], "cannot use the device 'gpu'"),
        (["{text}/..", "dog"], r"is not a finished run. Choose one of: \S+seed0"),
        (["{vision}", "missing.png"], "missing.png: cannot read this image"),
        (["{vision}", "{table}"], "table.csv: this image is corrupt"),
        (["{vision}", "{table}", "--task", "pets"], "takes no task"),
    ],
)
def test_bad_input_names_the_fix(texts, images, tmp_path, words, message):
    table = write_csv(tmp_path / "table.csv", [("1", "dog"), ("2", "")], header=("id", "text"))
    places = {"text": texts / "pcgr/seed0", "vision": images / "out/runs/s/o/ncm/seed0", "table": table}
    with pytest.raises(SystemExit, match=message):
        cli.main(["predict", *(word.format(**places) for word in words)])


def test_scores_load_as_a_data_frame_with_names_as_text(texts):
    output = texts.parents[2]
    frame, rows = load_scores("s", output), read_csv(output / "tables/s/scores.csv")
    assert list(frame.columns) == list(rows[0]) and set(frame["order"]) == {"007"}
    assert frame["score"].tolist() == pytest.approx([float(row["score"]) for row in rows])
    assert load_scores("s", output, table="runs")["fwt"].isna().all()
    with pytest.raises(UserError, match=r"unknown table 'run'\. Did you mean 'runs'"):
        load_scores("s", output, table="run")
    with pytest.raises(UserError, match="unknown study 't'"):
        load_scores("t", output)


def test_a_probes_name_loads_as_text(tmp_path):
    (folder := tmp_path / "tables/s").mkdir(parents=True)
    (folder / "probes.csv").write_text("probe,score\n007,50.0\n")
    assert load_scores("s", tmp_path, table="probes")["probe"].tolist() == ["007"]
