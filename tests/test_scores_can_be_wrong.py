"""A score can be wrong and can be right. Where a task or a tokenizer rules either out, planning says so."""

import random
import re
from itertools import pairwise

import pytest
from support import CLASSES, build, compute, plan_of, small_encoder, text_config, vision_config, write_csv

from cl_core.api import load_predictor
from cl_core.errors import UserError
from cl_core.report.captions import about_the_data

KNOWN, UNKNOWN = ["red", "blue", "dog", "cat"], ["😀", "😡", "👍", "{"]


def caption(config):
    return about_the_data(plan_of(config).studies["s"])


def with_rows(folder, train, test, method="nearest_embedding", **settings):
    config = text_config(folder, [method], orders={"o": ["t"]}, settings=settings)
    files = {"train": write_csv(folder / "train.csv", train), "test": write_csv(folder / "test.csv", test)}
    return config | {"tasks": {"t": files}}


@pytest.mark.parametrize("seed", range(8))
def test_the_caption_counts_the_image_tasks_that_have_no_wrong_answer(tmp_path, seed):
    stream = random.Random(seed)
    ends = [0, *sorted(stream.sample(range(1, 6), stream.randint(1, 4))), 6]
    tasks = [CLASSES[start:end] for start, end in pairwise(ends)]
    given = stream.choice([{"scenario": "task"}, {"task_aware": True}])
    said, alone = (
        caption(vision_config(tmp_path, ["er"], orders={"o": tasks}, **given)),
        [len(x) for x in tasks].count(1),
    )
    assert re.findall(r"(\d) of (\d) tasks cannot be answered wrongly", said) == [(str(alone), str(len(tasks)))][:alone]
    assert ("the first task has one class" in said) == (len(tasks[0]) == 1 and "task_aware" in given)


@pytest.mark.parametrize("scenario", ["task", "domain"])
def test_an_order_without_any_wrong_answer_is_refused(tmp_path, scenario):
    for study in ({"orders": {"o": {"tasks": 6}}}, {"orders": {"o": [["ant", "bee"]]}, "rename": {"ant": "bee"}}):
        with pytest.raises(UserError, match="no task of this order can be answered wrongly"):
            plan_of(vision_config(tmp_path, ["er"], scenario=scenario, **study))


def test_a_text_task_of_one_label_and_a_metric_that_accepts_anything(tmp_path):
    config = text_config(tmp_path, ["nearest_embedding"])
    config["tasks"]["pets"]["labels"] = ["walk"]
    assert "wrongly" not in caption(config)
    config["studies"]["s"]["settings"] = {"label_choice": "task"}
    assert "pets: this task has one label, so a method that chooses among labels cannot answer it wrongly" in caption(
        config
    )
    config["studies"]["s"] |= {"settings": {}, "orders": {"o": ["pets", "colours"]}}
    assert "wrongly until another is learned" in caption(config)
    (tmp_path / "mine.py").write_text("def kind(predictions, references): return 100")
    config["tasks"]["colours"]["metric"] = f"{tmp_path}/mine.py:kind"
    assert "mine.py:kind gives 100 to wrong answers too" in caption(config)


@pytest.mark.parametrize("seed", range(6))
def test_inputs_that_the_tokenizer_makes_equal_are_counted(tmp_path, seed):
    stream, split = random.Random(seed), ["training", "test"][seed % 2]
    signs = stream.sample(UNKNOWN, stream.randint(2, 4))
    odd = [(f"a {word} {sign}", "yn"[at % 2]) for word in KNOWN for at, sign in enumerate(signs)]
    plain = [(f"my {word}", "yn"[at % 2]) for at, word in enumerate(KNOWN)]
    config = with_rows(tmp_path, *[(odd, plain), (plain, odd)][seed % 2])
    finding = (
        f"{len(odd) - len(KNOWN)} of {len(odd)} different {split} inputs become identical to another input"
        " when they are tokenized"
    )
    if len(signs) > 2:
        with pytest.raises(UserError, match=rf"{finding}\. Set `sentence_encoder`.*`allow: \[tokens\]`"):
            plan_of(config)
        config["tasks"]["t"]["allow"] = ["tokens"]
    assert finding in (said := caption(config)) and f"{len(odd)} different {split} inputs hold text that" in said


def test_answers_that_a_model_cannot_write(tmp_path, monkeypatch):
    import transformers

    shape = {"n_embd": 8, "n_layer": 1, "n_head": 1, "vocab_size": 32, "bos_token_id": 3, "eos_token_id": 3}
    tokenizer = transformers.AutoTokenizer.from_pretrained(small_encoder(tmp_path / "words"), eos_token="[SEP]")
    for part in (tokenizer, transformers.GPT2LMHeadModel(transformers.GPT2Config(**shape))):
        part.save_pretrained(tmp_path / "model")
    train = [(f"{x} {word}", sign) for x in ("a", "my") for word, sign in zip(KNOWN, "{}<a", strict=True)]
    config = with_rows(tmp_path, train, [("one cat", "a")], "finetune", backbone=str(tmp_path / "model"), epochs=1)
    with pytest.raises(UserError, match=(message := r"6 of 8 training answers cannot be written.* Set `backbone`")):
        plan_of(config)
    # As for a model that is not downloaded yet.
    monkeypatch.setattr("cl_core.text.planning.tasks.check_tokens", lambda *_: False)
    with pytest.raises(UserError, match=message):
        compute(config)
    long = [(x, f"{y} and more") for x, y in train]
    with pytest.raises(UserError, match=r"8 of 8 training answers are cut.* Raise `max_answer_words`"):
        plan_of(with_rows(tmp_path, long, [("one cat", "a and more")], "finetune", max_answer_words=2))


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"max_input_words": 5}, "`max_input_words`. `sentence_tokens` had room for the rest."),
        ({"sentence_tokens": 32}, "`sentence_tokens`."),
        ({}, "`sentence_tokens`. This model reads at most"),
    ],
)
def test_a_warning_names_the_limit_that_cut(tmp_path, settings, said):
    train, test = (
        [(f"{x} {word}" + " big" * 70, word[0] + "x") for x in own for word in KNOWN] for own in (["a", "my"], ["one"])
    )
    notes = " ".join((build(with_rows(tmp_path, train, test, **settings)) / "summary.txt").read_text().split())
    for what in ("8 training examples of t", "4 scored inputs of t"):
        assert f"{what} were cut to fit {said}" in notes
    with pytest.warns(match=f"1 of 1 inputs were cut to fit {said}"):
        load_predictor(tmp_path / "out/runs/s/o/nearest_embedding/seed0").predict([test[0][0]])
