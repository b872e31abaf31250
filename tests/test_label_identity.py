"""A label has one identity: in training, scores, probabilities, `predict` and `compare`, for text and images."""

import random
import shutil
import unicodedata

import numpy as np
import pandas as pd
import pytest
from support import (
    WORDS,
    build,
    command,
    image_folders,
    plan_of,
    read_csv,
    steps_of,
    text_config,
    vision_config,
    write_csv,
)

from cl_core import cli
from cl_core.api import UserError, load_predictor, save
from cl_core.files import read_json
from cl_core.metrics.labels import Naming, lookalikes
from cl_core.metrics.text import score
from cl_core.report.captions import about_the_data

STARTS = [f"{a} {b}" for a in ("a", "the", "my", "one", "some") for b in ("big", "old")]
MONTHS = {"june": ["red", "blue", "dog"], "july": ["red", "cat", "dog"]}
ASKED = ["some red", "my old dog cat", "blue big"]
SPELLINGS = {"exact_match": [str.lower, str.upper, str.title], "label_match": [str.lower, str.title, "{}!".format]}


def desk(folder, spell=lambda label, task, split: label, method="nearest_embedding", task=None, **study):
    """Two months share two of their labels. A label is its input's last word and `ish`."""
    folder.mkdir(exist_ok=True)
    config = text_config(folder, [method], **{"orders": {"o": list(MONTHS)}} | study)
    config["tasks"] = {name: dict(task or {}) for name in MONTHS}
    for at, (name, words) in enumerate(MONTHS.items()):
        for split, starts in (("train", STARTS[5 * at :][:4]), ("test", STARTS[5 * at + 4 :][:1])):
            rows = [(f"{start} {word}", spell(f"{word}ish", name, split)) for start in starts for word in words]
            config["tasks"][name][split] = write_csv(folder / f"{name}_{split}.csv", rows)
    return config


def run_of(folder, method="nearest_embedding", order="o"):
    return folder / "out/runs/s" / order / method / "seed0"


def scores(tables):
    return [float(row["score"]) for row in read_csv(tables / "scores.csv")]


def chances(run):
    ranked = load_predictor(run).rank(ASKED, k=9)
    return {(x.input, x.label.lower().strip("!")): x.probability for x in ranked.itertuples()}


def caption(config):
    return about_the_data(plan_of(config).studies["s"])


def changes(capsys, old, new, data, *words):
    cli.main(["compare", str(old), str(new), "--data", str(data), *words])
    rows = [line.split() for line in capsys.readouterr().out.split("\n\n")[0].splitlines()[1:-1]]
    return {row[0]: row[1:] for row in rows}


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clean")
    return folder, scores(build(desk(folder)))


@pytest.mark.parametrize("seed", range(4))
def test_spellings_and_former_names_change_no_number(clean, tmp_path, capsys, seed):
    stream, metric = random.Random(seed), list(SPELLINGS)[seed % 2]
    former = {"redish": "scarlet"} if seed > 1 else {}

    def spell(label, task, split):
        return stream.choice(SPELLINGS[metric])(former.get(label, label) if task == "june" else label)

    own = {"metric": metric, "allow": ["letter_case"]}
    config = desk(tmp_path, spell, task=own, rename={old: new for new, old in former.items()})
    assert scores(build(config)) == clean[1]
    assert chances(run_of(tmp_path)) == pytest.approx(chances(run_of(clean[0])), abs=1e-3)
    rows = [(f"some old {word}", spell(f"{word}ish", "june", "test")) for word in ("red", "dog") for _ in range(3)]
    found = changes(capsys, run_of(clean[0]), run_of(tmp_path), write_csv(tmp_path / "x.csv", rows), "--max-drop", "0")
    assert list(found.values()) == [["3", "100.0", "100.0", "+0.0"]] * 2
    for file in tmp_path.glob("ju*.csv"):
        file.unlink()
    assert all(map((plan := plan_of(config)).store.is_finished, plan.steps))


@pytest.mark.parametrize("metric", ["exact_match", "cased_match", "label_match", "set_match"])
def test_two_answers_are_one_label_just_if_the_metric_says_so(metric):
    stream = random.Random(0)
    answers = sorted({"".join(stream.choices("abAB ,.", k=3)).strip(" ,.") or "a" for _ in range(60)})
    names = Naming.of({}, {"t": metric}).names({"t": answers})
    assert all((names[x] == names[y]) == (score(metric, [x], [[y]]) == 100) for x in answers for y in answers)


def test_the_name_of_a_label():
    naming = Naming.of({"a": "b", "B": "New"}, {"june": "exact_match", "chess": "cased_match", "tags": "set_f1"})
    learned = {"june": ["Lost", "lost", "A", "new"], "chess": ["k", "K"]}
    assert naming.names(learned, lambda x: x == "Lost") == {
        "Lost": "Lost",
        "lost": "Lost",
        "A": "New",
        "new": "New",
        "k": "k",
        "K": "K",
    }
    assert (naming.renamed("A; x, new", "tags"), naming.renamed("A", "chess")) == ("New, new, x", "A")


def test_labels_look_alike_unless_a_sign_or_a_gap_may_be_meant():
    different = ["a", "A", "AA", "AA-", "AA+", "-1", "1-2", "12", "t_-5", "t_5", "C++", ".", "..."]
    assert lookalikes([*different, "lost card", "Lost_Card", "7", "07.0"]) == [
        ["07.0", "7"],
        ["Lost_Card", "lost card"],
    ]


def test_label_match_must_tell_the_labels_of_all_tasks_apart(tmp_path):
    def spell(label, task, _):
        return {"blueish": "C", "catish": "C++"}.get(label, label)

    with pytest.raises(UserError, match=r"cannot tell the answers 'c' and 'c\+\+' of different tasks apart"):
        plan_of(desk(tmp_path, spell, "finetune", task={"metric": "label_match"}))


def test_compare_says_which_model_has_seen_the_data(clean, capsys):
    cli.main(["compare", *[str(run_of(clean[0]))] * 2, "--data", str(clean[0] / "june_train.csv")])
    assert "the old model was trained on 12 of these 12 inputs" in capsys.readouterr().err


def test_cased_match_keeps_two_labels_and_needs_the_test_file_to_spell_them(tmp_path):
    config = desk(tmp_path, lambda x, *_: {"redish": "k", "dogish": "K"}.get(x, x), task={"metric": "cased_match"})
    assert scores(build(config)) == [100] * 3 and "almost like" not in caption(config)
    assert load_predictor(run_of(tmp_path)).predict(["some old red", "some old dog"]) == ["k", "K"]
    with pytest.raises(UserError, match="3 of 3 test answers never occur"):
        plan_of(desk(tmp_path, lambda x, _, split: x.upper() if split == "test" else x, task={"metric": "cased_match"}))


def test_rename_trains_nothing_and_a_saved_state_remembers_it(clean, tmp_path):
    config = desk(tmp_path, lambda x, task, _: "scarlet" if (x, task) == ("redish", "june") else x)
    study = config["studies"]["s"]
    study["orders"] = {"o": ["june"]}
    build(config)
    study["rename"] = {"scarlet": "crimson"}
    plan = plan_of(config)
    assert {x.kind for x in plan.steps.values() if not plan.store.has(x)} == {"evaluate_text"}
    build(config)
    save(run_of(tmp_path), tmp_path / "state")
    assert load_predictor(tmp_path / "state").predict(["some old red"]) == ["crimson"]
    (tmp_path / "june_train.csv").unlink()
    command(config, "forget", "--task", "june")
    config["output"] = str(tmp_path / "later/out")
    (tmp_path / "later").mkdir()
    study |= {"continue_from": str(tmp_path / "state"), "orders": {"o": ["july"]}, "rename": {"crimson": "redish"}}
    assert scores(build(config)) == clean[1]
    assert chances(run_of(tmp_path / "later")) == pytest.approx(chances(run_of(clean[0])), abs=1e-3)


def test_a_language_model_is_scored_and_ranked_by_label(tmp_path):
    def spell(label, task, _):
        return {"redish": "scarlet", "dogish": "Dogish"}.get(label, label) if task == "june" else label

    config = desk(tmp_path, spell, "finetune", settings={"epochs": 25})
    before, run = scores(build(config)), run_of(tmp_path, "finetune")
    apart = chances(run)
    config["studies"]["s"]["rename"] = {"scarlet": "redish"}
    after, joined = scores(build(config)), chances(run)
    assert after[1] - before[1] == pytest.approx(100 / 3)
    assert sorted(load_predictor(run).labels) == ["Dogish", "blueish", "catish", "redish"]
    for text in ASKED:
        assert joined[text, "redish"] == pytest.approx(apart[text, "redish"] + apart[text, "scarlet"], abs=1e-3)
    load_predictor(run).export(tmp_path / "model")
    assert read_json(tmp_path / "model/prompts.json")["rename"] == {"scarlet": "redish"}
    config["tasks"]["june"]["answers"] = "text"
    config["tasks"]["july"] |= {"answers": "labels", "metric": "rouge_l"}
    build(config)
    assert load_predictor(run).labels == ["catish", "dogish", "redish"]


@pytest.mark.parametrize(
    ("rename", "message"),
    [
        ({"redihs": "x"}, "unknown label 'redihs'. Did you mean 'redish'"),
        ({"redish": "dogish", "Dogish": "redish"}, ".* is renamed back to itself"),
        ({"redish": "x", "REDISH": "y"}, "'REDISH' would become both 'x' and 'y'"),
    ],
)
def test_a_rename_that_cannot_be_meant(tmp_path, rename, message):
    with pytest.raises(UserError, match=rf"studies\.s\.rename: {message}"):
        plan_of(desk(tmp_path, method="finetune", rename=rename))


def test_labels_that_may_not_mean_what_they_seem_to_are_in_the_caption(tmp_path):
    assert caption(desk(tmp_path, method="finetune")) == "The test data is the source's own test split."
    config = desk(tmp_path, lambda x, task, _: MONTHS[task].index(x[:-3]), "finetune")
    assert "july, june: these tasks share labels that are bare numbers" in caption(config)
    config["tasks"]["july"]["label_prefix"] = "july-"
    assert "bare numbers" not in caption(config)
    build(config | {"recipes": {"small": config["recipes"]["small"] | {"epochs": 1}}})
    assert load_predictor(run_of(tmp_path, "finetune")).labels == ["0", "1", "2", "july-0", "july-1", "july-2"]
    config = desk(tmp_path, lambda x, task, _: x.replace("dish", "d_ish") if task == "june" else x, "finetune")
    assert "2 labels are spelt almost like another label" in caption(config)
    config["studies"]["s"]["rename"] = {"red_ish": "redish"}
    assert "almost like" not in caption(config)


def test_choosing_labels_takes_all_their_spellings(tmp_path):
    config = desk(tmp_path, lambda x, _, split: x.upper() if split == "test" else x, "finetune")
    config["tasks"]["june"]["labels"], config["tasks"]["july"]["labels"] = ["redish", "Dogish"], 2
    assert [x.context.examples for x in steps_of(plan_of(config), "prepare_text")] == [8, 2, 8, 2]


def test_compare_fails_a_class_that_fell_under_another_spelling(clean, tmp_path, capsys):
    build(desk(tmp_path, lambda x, *_: {"redish": "dogish", "blueish": "Red_ish"}.get(x, x)))
    rows = [("some old red", "REDISH", "validation"), ("a red", "dogish", "train")]
    data = write_csv(tmp_path / "x.csv", rows, ("input", "target", "split"))
    assert changes(capsys, run_of(clean[0]), run_of(tmp_path), data) == {"Red_ish": ["1", "100.0", "0.0", "-100.0"]}
    with pytest.raises(SystemExit, match=r"Red_ish \(-100.0\)"):
        changes(capsys, run_of(clean[0]), run_of(tmp_path), data, "--max-drop", "2")


def test_labels_of_one_example_each(tmp_path):
    words = [x for subjects, _ in WORDS.values() for x in subjects]
    rows = [(f"{x} {y}", f"q{x}{y}") for x in words[:5] for y in words[4:]]
    config = text_config(tmp_path, ["nearest_embedding"], orders={"o": ["faq"]})
    config["tasks"]["faq"] = task = {"train": write_csv(tmp_path / "faq.csv", rows)}
    task["test"] = write_csv(tmp_path / "faq_test.csv", [(f"my {x}", y) for x, y in rows])
    assert plan_of(config).steps
    write_csv(tmp_path / "faq_test.csv", [("my red", "other"), ("my dog", "more")])
    with pytest.raises(UserError, match=r"Over 20 of them occur once. If they are labels, give the task `answers: lab"):
        plan_of(config)
    task |= {"answers": "labels", "allow": ["unseen_answers"]}
    assert "probabilities are not calibrated" in (build(config) / "summary.md").read_text()
    with pytest.warns(match="not calibrated"):
        assert len(load_predictor(run_of(tmp_path)).rank(["red dog"], k=99)) == 25
    config["tasks"]["faq"] = config["tasks"]["pets"] | {"answers": "text"}
    with pytest.raises(UserError, match="the answers of faq are free text"):
        plan_of(config)


def test_predict_takes_texts_and_never_their_printed_form(clean):
    predictor = load_predictor(run_of(clean[0]))
    assert predictor.rank(np.array(ASKED)[:, None]).equals(predictor.rank(ASKED))
    for given, message in (
        (["a", pd.NA], "input 2 is empty"),
        ([("a",)], "input 1: text is needed"),
        (np.array([["a", "b"]]), "input 1: text is needed"),
        (pd.Series(["a", {"b"}]), "input 2: text is needed"),
        (pd.DataFrame({"input": [("a", "b")]}), "input 1: text is needed"),
        (np.array("a"), "must be a list"),
    ):
        with pytest.raises(UserError, match=message):
            predictor.predict(given)


def two_domains(folder, night):
    domains = {"day": image_folders(folder / "day", ["ant", "bee"], seed=1)}
    domains["night"] = image_folders(folder / "night", night, seed=2)
    config = vision_config(folder, ["simplecil"], orders={"o": list(domains)})
    return config | {"datasets": {"zoo": {"domains": domains}}}


@pytest.mark.parametrize("scenario", ["class", "task", "domain"])
def test_a_renamed_class_of_images_is_one_label(tmp_path, scenario):
    config = two_domains(tmp_path, ["Ant", "bee"])
    config["studies"]["s"]["scenario"] = scenario
    with pytest.raises(UserError, match=r"`rename: {'Ant': 'ant'}`.* `allow: \[spellings\]`"):
        plan_of(config)
    config["studies"]["s"]["rename"] = {"Ant": "ant"}
    assert scores(build(config)) == [100] * 3 and "lacks" not in caption(config)
    predictor, task = load_predictor(run_of(tmp_path, "simplecil")), "task2" if scenario == "task" else None
    assert predictor.labels == ["ant", "bee"] and predictor.predict([tmp_path / "night/test/Ant/0.png"], task) == [
        "ant"
    ]


def test_a_table_of_images_has_one_label_however_an_accent_is_stored(tmp_path):
    config, stream = vision_config(tmp_path, orders={"o": {"tasks": 1}}), random.Random(0)
    keys = []
    for forms in (["NFC"], ["NFC", "NFD"]):
        files = sorted(tmp_path.glob("images/*/*/*"))
        rows = [(x, unicodedata.normalize(stream.choice(forms), f"{x.parent.name}é"), x.parts[-3]) for x in files]
        config["datasets"]["zoo"]["path"] = write_csv(tmp_path / "list.csv", rows, ("path", "label", "split"))
        keys.append(list(plan_of(config).steps))
    assert keys[0] == keys[1]


@pytest.mark.parametrize("renumbered", ["night", "test"])
def test_ids_that_mean_different_things_in_different_lists(tmp_path, renumbered):
    config = two_domains(tmp_path, ["ant", "bee"])

    def with_lists(number):
        for domain in ("day", "night"):
            rows = [(x, number(x), x.parts[-3]) for x in sorted(tmp_path.glob(f"{domain}/*/*/*"))]
            table = write_csv(tmp_path / f"{domain}.csv", rows, ("path", "label", "split"))
            config["datasets"]["zoo"]["domains"][domain] = table
        return config

    assert "number" not in caption(with_lists(lambda x: int(x.parent.name == "bee")))
    with pytest.raises(UserError, match=r"The label . lies in ant/ among the test images of day, and in bee/ among"):
        plan_of(with_lists(lambda x: int(x.parent.name == "bee") ^ (renumbered in x.parts[-4:])))
    shutil.rmtree(tmp_path / "night")
    image_folders(tmp_path / "night", ["cow", "dog"], seed=2)
    assert "same numbers to folders of other names" in caption(with_lists(lambda x: int(x.parent.name in "bee dog")))
