import json
import random

import datasets
import openpyxl
import pandas as pd
import pytest
from support import build, plan_of, read_csv, steps_of, text_config, write_csv

from cl_core.config.schema import Task
from cl_core.data.findings import Findings
from cl_core.data.tables import delimited, records
from cl_core.errors import UserError
from cl_core.text.data.user_tasks import read_file, user_pools

ROWS = [("café, s'il vous plaît", "007"), ('say "hi"; now', "NA"), ("two\nlines", "1.0"), ("plain", "no")]
CLEAN = 'text,label\n"café, s\'il vous plaît",007\n"say ""hi""; now",NA\n"two\nlines",1.0\nplain,no\n'
OBJECTS = [{"text": text, "label": label} for text, label in ROWS]


def read(path, notes=None, **options):
    task = Task(**{"train": path, "input": "text", "target": "label"} | options)
    return [(x.input, *x.targets) for x in read_file(path, task, (notes if notes is not None else []).append)[0]]


def separated(sign):
    return CLEAN.replace("text,", f"text{sign}").replace('",', f'"{sign}').replace("plain,", f"plain{sign}")


SAVED = {
    "clean.csv": CLEAN.encode(),
    "bom.csv": CLEAN.encode("utf-8-sig"),
    "utf16.tsv": separated("\t").encode("utf-16"),
    "windows.csv": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "mac.CSV": CLEAN.replace("\n", "\r").encode(),
    "semicolons.csv": ("sep=;\n" + separated(";")).encode(),
    "header.csv": CLEAN.replace("text,label", " Text , LABEL ").encode(),
    "title.csv": ('Export of "tickets, 2026\n\n' + CLEAN).encode(),
    "empty_rows.csv": CLEAN.replace("plain", "\n,\n  \nplain").encode() + b",\n\n",
    "nbsp.csv": CLEAN.replace(" now", "\xa0now").encode(),
    "twice.csv": CLEAN.replace("plain", "text,label\nplain").encode(),
    "list.json": json.dumps(OBJECTS, indent=2).encode("utf-8-sig"),
    "wrapped.json": json.dumps({"version": 1, "data": OBJECTS}).encode("utf-16"),
    "lines.jsonl": "\r\n\r\n".join(map(json.dumps, OBJECTS)).replace('"1.0"', "1.0").replace("text", "Text").encode(),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, name):
    (tmp_path / name).write_bytes(SAVED[name])
    notes = []
    assert read(tmp_path / name, notes) == ROWS
    assert bool(notes) == (name in ("windows.csv", "twice.csv"))


def test_any_text_survives_a_csv_writer(tmp_path):
    stream = random.Random(0)
    for _ in range(100):
        rows = [
            tuple(f"a{''.join(stream.choices(',;|' + chr(9) + chr(34) + chr(10) + ' é#', k=4))}z" for _ in "xy")
            for _ in range(3)
        ]
        write_csv(tmp_path / "a.csv", rows, ("text", "label"))
        assert read(tmp_path / "a.csv") == rows


def test_quotes_in_a_plain_tsv_are_text(tmp_path):
    (tmp_path / "a.tsv").write_text('text\tlabel\n"open\ta\nclose"\tb\n')
    assert read(tmp_path / "a.tsv") == [('"open', "a"), ('close"', "b")]


def test_parquet(tmp_path):
    pd.DataFrame(OBJECTS).to_parquet(tmp_path / "a.parquet")
    assert read(tmp_path / "a.parquet") == ROWS


def test_xlsx_cells_are_the_text_that_the_sheet_shows(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("Data")
    for row in [["A title"], [], ["Text ", "Label"], [ROWS[0][0], 7], ROWS[1], [], [ROWS[2][0], 1], ROWS[3]]:
        sheet.append(row)
    sheet["B4"].number_format, sheet["B7"].number_format = "000", "0.0"
    book.save(tmp_path / "a.xlsx")
    assert read(tmp_path / "a.xlsx") == ROWS
    book.copy_worksheet(sheet)["B4"].number_format = "d-mmm"
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(UserError, match=r"all have the columns\. Set `sheet`"):
        read(tmp_path / "a.xlsx")
    with pytest.raises(UserError, match=r"sheet Data Copy, row 4: a cell holds .* its text is unclear"):
        read(tmp_path / "a.xlsx", sheet="Data Copy")


def test_a_hub_data_set_is_copied_once_and_its_class_numbers_become_names(tmp_path, monkeypatch):
    features = datasets.Features({"text": datasets.Value("string"), "label": datasets.ClassLabel(names=["no", "007"])})
    for split, labels in (("train", [0, 1]), ("test", [1])):
        data = datasets.Dataset.from_dict({"text": [f"{split} {x}" for x in labels], "label": labels}, features)
        data.to_parquet(tmp_path / "repository" / f"{split}.parquet")
    # The library loads a repository from a folder just as from the Hub.
    task = Task(hub=str(tmp_path / "repository"), input="text", target="label")
    pools = user_pools(task, "test", tmp_path / "data", Findings())
    assert {split: [x.targets[0] for x in pool] for split, pool in pools.items()} == {
        "train": ["no", "007"],
        "test": ["007"],
    }
    monkeypatch.delattr(datasets, "load_dataset")
    assert user_pools(task, "test", tmp_path / "data", Findings()) == pools


def test_an_unreachable_hub_data_set_says_where_to_put_it(tmp_path, monkeypatch):
    def offline(*arguments, **options):
        raise ConnectionError("offline")

    monkeypatch.setattr(datasets, "load_dataset", offline)
    with pytest.raises(UserError, match=r"https://huggingface.co/datasets/a/b .* put its splits in .*hub/a--b-"):
        user_pools(Task(hub="a/b"), "test", tmp_path, Findings())


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"", "unknown column 'text'"),
        ("a.csv", b"text,label\n", "holds no examples"),
        ("a.csv", b"text,label\nhello, world,x\n", r"a.csv:2: this row has 3 cells, and the header 2"),
        ("a.csv", b"text,label\na,x\nb,\n", r"a.csv:3: the column 'label' is empty"),
        ("a.csv", b'text,label\n"open,x\nb,y\n', r"a.csv:2: a quote is not closed"),
        ("a.csv", b"text,label,label\na,x,y\n", "2 columns are called 'label'"),
        ("a.csv", "text,label\né,x\n".encode() + b"\xe9,y\n", r"a.csv:3: this is not UTF-8"),
        ("a.csv", "text,label\na,x\n".encode("utf-16-le"), "set `encoding: utf-16-le`"),
        ("a.jsonl", b'{"text": "a", "label": "x"}\n{"text": \n', "a.jsonl:3: this is not valid JSON"),
        ("a.jsonl", b'{"text": "a", "label": "x"}\n\n{"text": "b"}\n', "a.jsonl:3: the column 'label' is empty"),
        ("a.json", b'[{"text": "a", "label": "x", "label": "y"}]', "has a key twice"),
        ("a.json", b'{"text": ["a"], "label": ["x"]}', "holds columns, not examples"),
        ("a.json", b'[{"text": "\\ud800", "label": "x"}]', "half of a surrogate pair"),
        ("a.json", b"[" * 100_000, "nested too deeply"),
        ("a.parquet", b"PAR1", "not a whole Parquet file"),
        ("a.xlsx", b"PK", "not a whole xlsx file"),
        ("a.docx", b"", "unknown type of file"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_what_is_ambiguous_or_broken_is_named(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match=message):
        read(tmp_path / name)


def test_the_limits_refuse_at_once(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("text,label\n" + "x" * (delimited.MAX_LINE_CHARACTERS + 1))
    with pytest.raises(UserError, match=r"a\.csv:2: this line has over 1,000,000 characters"):
        read(path)
    with path.open("wb") as file:
        file.truncate(records.MAX_FILE_BYTES + 1)
    with pytest.raises(UserError, match="larger than 512 MiB"):
        read(path)


def test_several_references_and_slots_as_a_mapping(tmp_path):
    (tmp_path / "a.csv").write_text("text,label,other\na,x,y\nb,z,\n")
    assert read(tmp_path / "a.csv", target=["label", "other"]) == [("a", "x", "y"), ("b", "z")]
    (tmp_path / "a.json").write_text(
        '[{"text": "a", "label": ["x", "y"]}, {"text": "b", "label": {"n": 2, "day": "mon"}}]'
    )
    assert read(tmp_path / "a.json", metric="joint_goal_accuracy") == [("a", "x", "y"), ("b", "n: 2; day: mon")]


def test_held_out_splits_share_no_input_and_tuning_never_sees_the_test_set(tmp_path):
    write_csv(tmp_path / "a.csv", [(f"input {index // 2}", f"answer {index}") for index in range(200)])
    task = Task(train=tmp_path / "a.csv")
    testing, tuning = (user_pools(task, scored, tmp_path, Findings()) for scored in ("test", "validation"))
    assert {split: len(pool) for split, pool in testing.items()} == {"train": 160, "test": 40}
    assert {split: len(pool) for split, pool in tuning.items()} == {"train": 128, "validation": 32, "test": 40}
    assert testing["test"] == tuning["test"]
    assert sum(len({x.input for x in pool}) for pool in tuning.values()) == 100


def test_sorting_a_file_changes_no_key(tmp_path):
    config = text_config(tmp_path)
    before = plan_of(config).steps.keys()
    write_csv(tmp_path / "pets_train.csv", sorted(tuple(row.values()) for row in read_csv(tmp_path / "pets_train.csv")))
    assert plan_of(config).steps.keys() == before


def test_own_metric_grouped_references_and_cut_examples(tmp_path):
    config = text_config(tmp_path, orders={"o": ["pets"]}, settings={"epochs": 1, "max_input_words": 2})
    write_csv(tmp_path / "pets_test.csv", [("a", "x"), ("a", "y"), ("a", "z"), ("b", "x")])
    (tmp_path / "mine.py").write_text("def count(predictions, references):\n    return sum(map(len, references))\n")
    config["tasks"]["pets"] |= {"metric": f"{tmp_path}/mine.py:count", "group_references": True}
    config["tasks"]["pets"]["allow"] = ["metric", "cuts"]
    folder = build(config)
    [row] = read_csv(folder / "scores.csv")
    assert (row["n_items"], row["score"]) == ("2", "4.0")
    assert "24 of 24 training examples of pets were cut" in (folder / "summary.md").read_text()
    assert len(steps_of(plan_of(config), "train_task")) == 1
