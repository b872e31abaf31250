"""Earlier models, their representations, and answers that are withheld."""

from unittest.mock import Mock

import numpy as np
import pytest
from sklearn.metrics.pairwise import cosine_similarity
from support import WORDS, build, read_csv, text_config, vision_config

from cl_core import cli
from cl_core.api import UserError, load_predictor


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    build(vision_config(folder := tmp_path_factory.mktemp("images"), ["oracle", "finetune"]))
    return folder


@pytest.fixture(scope="module")
def texts(tmp_path_factory):
    config = text_config(folder := tmp_path_factory.mktemp("texts"), ["nearest_embedding", "finetune"])
    for task in config["tasks"].values():
        task["valid"] = task["test"]
    config["studies"]["s"]["split"] = "validation"
    build(config)
    return folder, config


@pytest.mark.parametrize("step", [1, 2])
def test_the_nearest_mean_of_a_steps_features_is_its_answer(images, step):
    model = load_predictor(images / "out/runs/s/o/oracle/seed0", step=step)
    means = np.stack([model.features(sorted((images / "images/train" / x).iterdir())).mean(0) for x in model.labels])
    asked = list(np.random.RandomState(0).randint(0, 255, (40, 1, 1, 3), dtype=np.uint8).repeat(8, 1).repeat(8, 2))
    nearest = (model.features(asked) @ means.T / np.linalg.norm(means, axis=1)).argmax(axis=1)
    assert len(model.labels) == 3 * step and len(set(nearest)) > 1
    assert model.predict(asked) == [model.labels[at] for at in nearest]


@pytest.mark.parametrize("step", [1, 2])
def test_the_oracles_prototypes_are_the_mean_features_of_each_class(images, step):
    model = load_predictor(images / "out/runs/s/o/oracle/seed0", step=step)
    prototypes = model.prototypes()
    assert list(prototypes) == model.labels
    for name, prototype in prototypes.items():
        mean = model.features(sorted((images / "images/train" / name).iterdir())).mean(axis=0)
        np.testing.assert_allclose(prototype, mean, rtol=1e-4, atol=1e-5)


def test_a_run_without_class_prototypes_says_so(images, texts):
    for run in (images / "out/runs/s/o/finetune/seed0", texts[0] / "out/runs/s/o/finetune/seed0"):
        with pytest.raises(UserError, match="keeps no class prototypes"):
            load_predictor(run).prototypes()


@pytest.mark.parametrize("step", [0, 3, "1", True])
def test_a_step_that_the_run_lacks_is_named(images, step):
    with pytest.raises(UserError, match="step"):
        load_predictor(images / "out/runs/s/o/oracle/seed0", step=step)


@pytest.mark.parametrize("method", ["nearest_embedding", "finetune"])
def test_a_texts_features_do_not_depend_on_its_neighbours(texts, method):
    model = load_predictor(texts[0] / "out/runs/s/o" / method / "seed0", step=1)
    together = model.features(["red", "some big old dog"])
    assert model.names == ["colours"] and together.shape == (2, 32)
    np.testing.assert_allclose(together[:1], model.features(["red"]), atol=1e-5)
    assert np.abs(together[0] - together[1]).max() > 0.01


@pytest.mark.parametrize("keep", [1, 0.75, 0.5])
def test_keep_is_the_share_of_known_validation_inputs_that_get_a_label(texts, keep):
    known = [row["input"] for task in list(WORDS)[:2] for row in read_csv(texts[0] / f"{task}_test.csv")]
    model = load_predictor(texts[0] / "out/runs/s/o/nearest_embedding/seed0")
    answers = model.predict(known, keep=keep)
    assert sum(x is not None for x in answers) == pytest.approx(keep * len(known), abs=1)
    assert all(x in (None, plain) for x, plain in zip(answers, model.predict(known), strict=True))


@pytest.mark.parametrize("task", [None, "pets"])
@pytest.mark.parametrize("method", ["nearest_embedding", "finetune"])
def test_keep_reads_each_input_once_and_changes_no_label(texts, method, task, monkeypatch):
    model = load_predictor(texts[0] / "out/runs/s/o" / method / "seed0")
    asked = [row["input"] for name in ("colours", "pets") for row in read_csv(texts[0] / f"{name}_test.csv")]
    # The first call also sets the threshold.
    model.predict(asked, task, keep=0.9)
    monkeypatch.setattr(model, "_questions", read := Mock(wraps=model._questions))
    plain, plain_reads = model.predict(asked, task), read.call_count
    answers = model.predict(asked, task, keep=0.9)
    assert read.call_count == 2 * plain_reads > 0
    assert any(answers) and all(x in (None, label) for x, label in zip(answers, plain, strict=True))


def test_the_command_leaves_a_withheld_answer_empty(texts, capsys):
    run, known = texts[0] / "out/runs/s/o/nearest_embedding/seed0", read_csv(texts[0] / "pets_test.csv")
    answers = load_predictor(run).predict(asked := [row["input"] for row in known], keep=0.5)
    cli.main(["predict", str(run), *asked, "--keep", "0.5"])
    assert None in answers and any(answers)
    assert capsys.readouterr().out.splitlines()[1:] == [f"{x},{y or ''}" for x, y in zip(asked, answers, strict=True)]


def test_a_threshold_from_test_data_is_warned_of(images):
    model = load_predictor(images / "out/runs/s/o/oracle/seed0")
    known = sorted((images / "images/test").glob("*/*"))
    with pytest.warns(UserWarning, match="scored on test data"):
        assert model.predict(known, keep=0.5).count(None) == len(known) // 2


@pytest.mark.parametrize("keep", [0, 95, "0.9", True])
def test_keep_must_be_a_share(images, keep):
    with pytest.raises(UserError, match="share of known inputs"):
        load_predictor(images / "out/runs/s/o/oracle/seed0").predict([], keep=keep)


def test_keep_goes_by_the_cosine_after_whitening(texts):
    model = load_predictor(texts[0] / "out/runs/s/o/nearest_embedding/seed0")
    asked, method = ["some big red", "zebra", "dog dog my"], model._method
    means, scatter, projection = (x.double().numpy() for x in (method.means, method.scatter, method.projection))
    values, vectors = np.linalg.eigh(scatter + 0.2 * np.eye(len(scatter)))
    features = np.maximum(model.features(asked) @ projection, 0)
    cosines = cosine_similarity(*((x - means.mean(axis=0)) @ vectors / np.sqrt(values) for x in (features, means)))
    assert model._best_with_scores(asked, None)[1] == pytest.approx(cosines.max(axis=1), abs=1e-4)
