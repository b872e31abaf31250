"""The closed-form baseline on a frozen sentence encoder."""

import json
import re
import shutil

import numpy as np
import pytest
import torch
import transformers
import yaml
from safetensors.torch import load_file
from support import (
    ROOT,
    SHARED,
    build,
    command,
    needs_shared,
    plan_of,
    read_csv,
    skip_without,
    steps_of,
    text_config,
    write_csv,
)

from cl_core.api import UserError, load_predictor, save
from cl_core.config.text import Embedding

ORDERS = {"forward": ["colours", "pets", "again"], "backward": ["again", "pets", "colours"]}
AGAIN = [(f"{x} {y} monday", "hot") for x in ("a", "my", "one") for y in ("big", "old")]
AGAIN += [(f"{x} {y} sunday", "rest") for x in ("a", "my") for y in ("big", "old")]


def config_in(folder, **study):
    """The task `again` brings more examples of a label of `colours`, and a new label."""
    config = text_config(folder, ["nearest_embedding"], **({"orders": ORDERS, "fwt": True} | study))
    test = [("the big monday", "hot"), ("the old sunday", "rest")]
    files = {"train": write_csv(folder / "again.csv", AGAIN), "test": write_csv(folder / "again_test.csv", test)}
    config["tasks"]["again"] = files
    return config


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    build(config_in(folder := tmp_path_factory.mktemp("embedding")))
    return folder


def run_of(folder, order="forward"):
    return folder / "out/runs/s" / order / "nearest_embedding/seed0"


@pytest.mark.parametrize("order", ORDERS)
def test_any_order_ends_as_one_plain_fit_to_all_examples(folder, order):
    encoder = transformers.AutoModel.from_pretrained(folder / "encoder").eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder / "encoder")
    predictor = load_predictor(run_of(folder, order))
    projection = predictor._method.projection.double().numpy()

    def features(texts):
        with torch.no_grad():
            states = [encoder(**tokenizer(text, return_tensors="pt")).last_hidden_state[0].mean(0) for text in texts]
        return np.maximum(np.stack([x.numpy() / np.linalg.norm(x) for x in states]) @ projection, 0)

    rows = [row for name in ("colours_train", "pets_train", "again") for row in read_csv(folder / f"{name}.csv")]
    points, answers = features([row["input"] for row in rows]), np.array([row["target"] for row in rows])
    means = {label: points[answers == label].mean(axis=0) for label in predictor.labels}
    spread = points - np.stack([means[label] for label in answers])
    values, vectors = np.linalg.eigh(spread.T @ spread + 0.2 * np.eye(100))
    centre, asked = np.mean(list(means.values()), axis=0), ["some monday", "the old big red dog", "fish"]
    centres, queries = ((x - centre) @ vectors / values**0.5 for x in (np.stack(list(means.values())), features(asked)))
    expected = queries @ (centres / np.linalg.norm(centres, axis=1, keepdims=True)).T
    labels, scores = predictor._ranking(asked, None, 1)
    assert labels == list(means) and len(labels) == 7
    np.testing.assert_allclose(scores, expected, atol=1e-4)


def test_it_is_scored_without_the_task_and_trains_no_language_model(folder):
    tables = folder / "out/tables/s"
    forward, backward = (float(row["ap"]) for row in read_csv(tables / "runs.csv"))
    assert forward == pytest.approx(backward) and forward > 90
    assert "Nearest embedding is not told the task" in " ".join((tables / "summary.txt").read_text().split())
    assert all(x.name.startswith("nearestembedding") for x in folder.glob("out/store/train_task/*"))
    [weights, *_] = folder.glob("out/store/train_task/*/weights.safetensors")
    assert set(load_file(weights)) == {"projection", "counts", "means", "scatter"}
    assert load_predictor(run_of(folder)).predict(["my big red", "my old monday", "my big cat"]) == [
        "hot",
        "hot",
        "eat",
    ]
    assert set(load_predictor(run_of(folder)).rank(["some cat"], task="again")["label"]) == {"hot", "rest"}


def test_its_export_gives_the_same_probabilities(folder, tmp_path):
    predictor, scope = load_predictor(run_of(folder)), {}
    predictor.export(tmp_path / "model")
    exec(re.search(r"```python\n(.*?)```", (tmp_path / "model/README.md").read_text(), re.DOTALL)[1], scope)
    for text in ("old dog monday", "big [SEP] red", "dog " * 30 + "red " * 300):
        with pytest.warns(match="cut") if len(text) > 99 else torch.no_grad():
            ranked = predictor.rank([text], k=7)
        expected = dict(zip(ranked["label"], ranked["probability"], strict=True))
        assert scope["load"](tmp_path / "model")(text) == pytest.approx(expected, abs=1e-3)


def test_it_goes_on_from_a_state_after_its_data_was_forgotten(folder, tmp_path):
    config = config_in(tmp_path, orders={"forward": ["colours", "pets"]})
    build(config)
    command(config, "forget", "--task", "colours", "pets")
    assert save(run_of(tmp_path), tmp_path / "state") == []
    assert str(tmp_path) not in (tmp_path / "state/state.json").read_text()
    shutil.rmtree(tmp_path / "out")
    config["studies"]["s"] |= {"continue_from": str(tmp_path / "state"), "orders": {"forward": ["again"]}}
    build(config)
    asked = ["old dog monday", "a red cat"]
    assert load_predictor(run_of(tmp_path)).rank(asked).equals(load_predictor(run_of(folder)).rank(asked))


def test_a_language_models_settings_do_not_reach_it(tmp_path):
    plain = plan_of(config_in(tmp_path))
    other = plan_of(
        config_in(tmp_path, settings={"backbone": "distilgpt2", "epochs": 3}, sweep={"label_choice": ["all", "task"]})
    )
    assert {x.id for x in steps_of(plain, "train_task")} == {x.id for x in steps_of(other, "train_task")}
    assert "No method of this study reads the setting backbone." in other.studies["s"].notes
    with pytest.raises(UserError, match="nearest_embedding does not read this setting"):
        plan_of(config_in(tmp_path) | {"methods": {"nearest_embedding": {"backbone": "distilgpt2"}}})


@pytest.mark.parametrize("task", ["demo_reports", "WikiSQL", "replies"])
def test_free_answers_stop_planning(tmp_path, task):
    config = config_in(tmp_path, orders={"o": ["colours", task]})
    config["tasks"]["replies"] = {
        "train": write_csv(tmp_path / "r.csv", [(f"to {n}", f"{n} it is") for n in range(60)])
    }
    with pytest.raises(UserError, match=f"the answers of {task} are free text"):
        plan_of(config)


@pytest.mark.slow
@needs_shared
def test_all_150_intents_are_learned_to_94(tmp_path):
    skip_without(Embedding().sentence_encoder)
    shutil.unpack_archive(SHARED / "data/text/clinc.tar.xz", tmp_path / "data")
    config = yaml.safe_load((ROOT / "benchmarks/intents.yaml").read_text())
    # Every order ends with the same model, and in halves the first tasks are not scored ten times.
    labels = [x for task in config["studies"]["intents"]["orders"]["ten"] for x in config["tasks"][task]["labels"]]
    config["tasks"] |= {f"half{n}": {"base": "clinc", "labels": labels[75 * n :][:75]} for n in (0, 1)}
    everything = {"train_examples": 75 * 100, "eval_examples": 75 * 30}
    config["studies"]["intents"] |= {"orders": {"two": ["half0", "half1"]}, "settings": everything}
    build(config | {"output": str(tmp_path / "out"), "data": str(tmp_path / "data")})
    [row] = read_csv(tmp_path / "out/tables/intents/runs.csv")
    view = json.loads((tmp_path / "out/runs/intents/two/nearest_embedding/seed0/run.json").read_text())
    assert float(row["ap"]) >= 94 and sum(map(len, view["history"]["labels"].values())) == 150
