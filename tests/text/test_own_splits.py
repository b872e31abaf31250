"""A text task is scored on the split that came with it, and on answers that mean what they say."""

import json

import datasets
import pandas as pd
import pytest
from support import build, plan_of, text_config, write_csv

from cl_core.config.schema import Task
from cl_core.data.findings import Findings
from cl_core.errors import UserError
from cl_core.metrics.text import score
from cl_core.report.captions import about_the_data
from cl_core.text.data.user_tasks import user_pools

QUEUES = ["billing", "delivery", "refund", "login"]


def pools(scored="test", **task):
    found = user_pools(Task(**task), scored, None, Findings())
    return {split: [(x.input, *x.targets) for x in pool] for split, pool in found.items()}


def study_of(tmp_path, **task):
    config = text_config(tmp_path, orders={"o": ["t"]}, settings={"epochs": 1})
    return config | {"tasks": {"t": {key: str(x) if key in ("train", "test") else x for key, x in task.items()}}}


def caption(tmp_path, **task):
    return about_the_data(plan_of(study_of(tmp_path, **task)).studies["s"])


def lines(path, rows):
    path.write_text("\n".join(map(json.dumps, rows)))
    return path


@pytest.mark.parametrize("form", ["csv", "jsonl", "parquet", "xlsx"])
@pytest.mark.parametrize(
    ("column", "marks"),
    [
        ("split", ["train", "test"]),
        ("Usage", ["Training", "PublicTest"]),
        ("is_test", [0, 1]),
        ("set", ["TRAIN", "dev"]),
    ],
)
def test_a_column_divides_the_rows(tmp_path, form, column, marks):
    frame = pd.DataFrame([{"input": f"ticket {n}", "target": "a", column: marks[n >= 4]} for n in range(10)])
    options = {"orient": "records", "lines": True} if form == "jsonl" else {"index": False}
    getattr(frame, f"to_{({'jsonl': 'json', 'xlsx': 'excel'}).get(form, form)}")(
        file := tmp_path / f"a.{form}", **options
    )
    rows = [(f"ticket {n}", "a") for n in range(10)]
    assert pools(train=file) == pools(train=file, test=file) == {"train": rows[:4], "test": rows[4:]}
    assert len(pools(train=file, split="false")["test"]) == 2


def test_a_column_that_only_looks_like_a_split(tmp_path):
    rows = [(f"trip {n}", "late", ["train", "bus"][n % 2], n % 2) for n in range(10)]
    assert len(pools(train=write_csv(tmp_path / "a.csv", rows, ("input", "target", "mode", "is_valid")))["test"]) == 2
    with pytest.raises(UserError, match=r"a.csv:3: the column 'split' holds 'bus'.* set `split: false`"):
        pools(train=write_csv(tmp_path / "a.csv", rows, ("input", "target", "split", "is_valid")))


def test_a_hub_set_without_a_test_split_is_scored_on_its_validation_split(tmp_path):
    for split, count in (("train", 10), ("validation", 3)):
        rows = {"input": [f"{split} {n}" for n in range(count)], "target": ["a"] * count}
        datasets.Dataset.from_dict(rows).to_parquet(tmp_path / "repository" / f"{split}.parquet")
    assert "is the source's own validation split." in caption(tmp_path, hub=str(tmp_path / "repository"))
    assert "a 20% draw" in caption(tmp_path, hub={"id": str(tmp_path / "repository"), "valid": "validation"})


def test_our_own_split_parts_neither_spellings_of_an_input_nor_a_group(tmp_path):
    rows = [(x, "a", n // 4) for n in range(100) for x in (f"ticket {n} is late", f"Ticket  {n} is late!")]
    file = write_csv(tmp_path / "a.csv", rows, ("input", "target", "customer"))
    for group, size in ((None, 1), ("customer", 4)):
        found = pools("validation", train=file, group=group)
        owners = [{int(text.split()[1]) // size for text, _ in pool} for pool in found.values()]
        assert [len(x) * size for x in owners] == [64, 20, 16] and len(set().union(*owners)) * size == 100


def test_a_test_set_of_training_data_stops_planning_and_every_caption_repeats_what_is_allowed(tmp_path):
    rows = [(f"ticket {n}", QUEUES[n % 2]) for n in range(10)]
    train, test = (
        write_csv(tmp_path / "a.csv", rows),
        write_csv(tmp_path / "b.csv", [(f"{x.upper()}.", y) for x, y in rows]),
    )
    with pytest.raises(
        UserError, match=r"tasks.t: 10 of 10 test inputs are also training inputs.* `allow: \[overlap\]`"
    ):
        plan_of(study_of(tmp_path, train=train, test=test))
    config = study_of(tmp_path, train=train, test=test, allow="overlap")
    config["studies"]["s"] |= {"tables": {"all": {"kind": "scores"}}, "figures": {"m": {"kind": "matrix"}}}
    for _ in ("with the files", "without"):
        folder = build(config)
        for file in (*folder.glob("*.tex"), tmp_path / "out/figures/s/m.txt"):
            assert "own test split. In t, 10 of 10 test inputs are also" in " ".join(file.read_text().split())
        (tmp_path / "a.csv").unlink(missing_ok=True)


def test_lists_of_tags_are_scored_as_sets(tmp_path):
    rows = [{"input": f"ticket {n}", "target": [QUEUES[n % 4], QUEUES[(n + 1) % 4]]} for n in range(40)]
    file = lines(tmp_path / "a.jsonl", rows)
    with pytest.raises(UserError, match=r"list several labels.* set `metric: set_match`"):
        caption(tmp_path, train=file)
    assert "any one counts as right" in caption(tmp_path, train=file, allow=["alternatives"])
    assert ("ticket 3", "billing, login") in pools(train=file, test=file, metric="set_match")["train"]
    given, wanted = ["Refund,billing", "billing", "none"], [["billing, refund"]] * 2 + [["none"]]
    assert score("set_match", given, wanted) == pytest.approx(200 / 3)
    assert score("set_f1", given, wanted) == pytest.approx(100 * (1 + 2 / 3 + 1) / 3)
    synonyms = [{"input": f"ticket {n}", "target": [["yes", "yeah"], ["no", "nope"]][n % 2]} for n in range(40)]
    assert caption(tmp_path, train=lines(file, synonyms)) == "The test data is a 20% draw from the training data."


def test_labels_that_differ_only_in_case(tmp_path):
    file = write_csv(tmp_path / "a.csv", [(f"position {n}", "kKq"[n % 3]) for n in range(30)])
    with pytest.raises(UserError, match=r"If 'k' and 'K' are two answers, set `metric: cased_match`|If 'K' and 'k'"):
        caption(tmp_path, train=file)
    assert (
        caption(tmp_path, train=file, metric="cased_match") and score("cased_match", ["k", "k"], [["k"], ["K"]]) == 50
    )


@pytest.mark.parametrize("sign", ",;\t")
def test_a_file_without_a_header(tmp_path, sign):
    rows = [f'"{n % 4 + 1}"{sign}"Headline {n}"{sign}"Story {n}, in brief."' for n in range(10)]
    (file := tmp_path / "a.csv").write_text("\n".join(rows))
    expected = [(f"Headline {n} Story {n}, in brief.", str(n % 4 + 1)) for n in range(10)]
    assert pools(train=file, test=file, input=["2", "3"], target="1")["train"] == expected
    with pytest.raises(UserError, match="If the file has no header, number its columns from 1"):
        pools(train=file)
    file.write_text("\n".join([sign.join("012"), *rows]))
    assert pools(train=file, test=file, input=["1", "2"], target="0")["train"] == expected
    file.write_text("\n".join([sign.join(["label", "title", "text"]), *rows]))
    with pytest.raises(UserError, match=r"a.csv:1 looks like a header"):
        pools(train=file, input=["2", "3"], target="1")


def test_squads_own_layout(tmp_path):
    asked = [{"question": "When?", "answers": [{"text": "1950", "answer_start": 7}]}]
    asked += [{"question": "Why?", "answers": [], "is_impossible": True}]
    file = lines(
        tmp_path / "a.json", [{"data": [{"title": "A", "paragraphs": [{"context": "Opened 1950.", "qas": asked}]}]}]
    )
    found = pools(train=file, test=file, input=["context", "question"], target="answers.text")
    assert found["train"] == [("Opened 1950. When?", "1950"), ("Opened 1950. Why?", "unanswerable")]
