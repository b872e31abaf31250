"""Data that is deleted, forgotten or added to, in a store that stays."""

import shutil
from pathlib import Path

import pytest
from support import CLASSES, agenda_of, command, read_csv, run_jobs, text_config, vision_config

from cl_core.api import load_predictor
from cl_core.errors import UserError
from cl_core.files import read_jsonl


def holding(folder, text):
    return [file for file in Path(folder).rglob("*") if file.is_file() and text in file.read_bytes()]


def table(config, name="scores"):
    return read_csv(Path(config["output"], "tables/s", f"{name}.csv"))


def test_a_task_whose_files_are_gone_still_plans_and_says_so(tmp_path):
    config = text_config(tmp_path, settings={"epochs": 1}, orders={"o": ["colours"]}, fwt=True)
    run_jobs(agenda_of(config))
    for file in config["tasks"]["colours"].values():
        Path(file).unlink()
    assert not agenda_of(config).pending
    assert (
        "colours_train.csv and colours_test.csv is gone, so it could not be checked" in agenda_of(config).warnings()[0]
    )
    config["studies"]["s"]["orders"]["o"].append("pets")
    run_jobs(agenda_of(config))
    assert [row["n_items"] for row in table(config)] == ["6"] * 3

    config["studies"]["s"]["settings"]["train_examples"] = 5
    with pytest.raises(UserError, match="the file of colours is gone, and this run needs other examples"):
        agenda_of(config)
    config["tasks"]["pets"]["train"] += "x"
    config["studies"]["s"]["orders"]["o"] = ["pets"]
    with pytest.raises(UserError, match=r"pets_train\.csvx"):
        agenda_of(config)


def test_forget_leaves_no_example_of_a_task_and_keeps_scores_and_models(tmp_path, capsys):
    tables = {"listing": {"kind": "samples", "task": "colours"}, "variety": {"kind": "diversity"}}
    config = text_config(tmp_path, ["pcgr"], settings={"epochs": 20, "top_k": 2}, tables=tables)
    output, store = run_jobs(agenda_of(config)).output, agenda_of(config).store
    scores, run = table(config), output / "runs/s/o/pcgr/seed0"
    answers = load_predictor(run).predict(["a big red"], "colours")
    real = {row["input"] for row in read_csv(Path(config["tasks"]["colours"]["train"]))}
    samples = [row["input"] for row in read_jsonl(run / "samples/step2.jsonl") if row["status"] == "kept"]
    copied = sum(text in real for text in samples)
    [share] = [float(row["value"]) for row in table(config, "diagnostics") if row["name"] == "samples_copied_share"]
    assert copied and share == copied / len(samples)

    before = holding(output, b"big red") + holding(output, b"old blue")
    command(config, "forget", "--task", "colours", "--dry-run")
    assert before and holding(output, b"big red") + holding(output, b"old blue") == before
    for file in config["tasks"]["colours"].values():
        Path(file).unlink()
    command(config, "forget", "--task", "colours")
    printed = capsys.readouterr().out
    assert f"{copied} of {len(samples)} pseudo-samples of colours" in printed and all(str(x) in printed for x in before)
    assert not [file for word in (b"big red", b"old blue", b"big green") for file in holding(output, word)]
    assert holding(store.root, b"big dog") and load_predictor(run).predict(["a big red"], "colours") == answers
    command(config, "verify")

    assert not run_jobs(agenda_of(config)).pending and table(config) == scores
    assert not holding(output, b"big red")
    config["studies"]["s"]["orders"]["o"].append("days")
    run_jobs(agenda_of(config))
    assert table(config)[:3] == scores and [row["n_items"] for row in table(config)[3:]] == ["0", "6", "6"]
    config["studies"]["s"]["seeds"] = [1]
    with pytest.raises(SystemExit, match="the train examples of colours are needed again"):
        agenda_of(config).start(local=False)


def test_forget_removes_a_classs_images_and_names_an_unknown_one(tmp_path):
    config = vision_config(tmp_path, ["ncm"])
    output = run_jobs(agenda_of(config)).output
    scores = table(config)
    command(config, "forget", "--class", "ant", "bee")
    assert len(list(output.rglob("*.npy"))) == 2 * 4
    assert not run_jobs(agenda_of(config)).pending and table(config) == scores
    assert load_predictor(output / "runs/s/o/ncm/seed0").predict([tmp_path / "images/test/ant/0.png"])
    command(config, "verify")
    with pytest.raises(SystemExit, match=r"unknown class 'and'\. Did you mean 'ant'"):
        command(config, "forget", "--class", "and")


def test_a_new_or_edited_class_trains_only_its_own_task(tmp_path):
    config = vision_config(tmp_path, ["pdr", "fetril"], orders={"o": [CLASSES[:2], CLASSES[2:4]]})
    moves = [
        (x, tmp_path / f"{x.parent.name}-{x.name}") for name in CLASSES[4:] for x in tmp_path.glob(f"images/*/{name}")
    ]
    for place, aside in moves:
        place.rename(aside)
    run_jobs(agenda_of(config))

    def pending_tasks():
        steps = agenda_of(config).pending.values()
        return {step.task[0] if step.kind != "train_decoder" else step.task for step in steps if step.trains}

    for place, aside in moves:
        aside.rename(place)
    assert not agenda_of(config).pending
    config["studies"]["s"]["orders"]["o"].append(CLASSES[4:])
    assert pending_tasks() == {"eel", 3}
    run_jobs(agenda_of(config))
    clean = config | {"output": str(tmp_path / "clean")}
    run_jobs(agenda_of(clean))
    assert table(config) == table(clean)
    shutil.copy(tmp_path / "images/test/fox/0.png", tmp_path / "images/train/fox/new.png")
    assert pending_tasks() == {"eel"}
