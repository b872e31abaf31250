"""Scored data is unseen data: no task of the order trains on it, and no setting is picked on it."""

import random
import shutil

import pytest
from support import CLASSES, build, command, image_folders, plan_of, text_config, vision_config, write_csv

from cl_core.errors import UserError
from cl_core.report.captions import about_the_data
from cl_core.text.data.converters.demo import demo

TASKS, SPLITS = ["a", "b", "c"], ["train", "valid", "test"]
ROLES = {"train": "training", "valid": "validation", "test": "test"}
PICK = {"pick": "ap", "sweep": {"lr": [0.01, 0.02]}}


def caption(config):
    return about_the_data(plan_of(config).studies["s"])


def rows_of(task, split):
    return [(f"{task} {split} ticket {n}", ["heads", "tails"][n % 2]) for n in range(8)]


def weeks(folder, extra, **study):
    config = text_config(folder, **{"orders": {"o": TASKS}, "settings": {"epochs": 1}} | study)
    config["tasks"] = {
        task: {x: write_csv(folder / f"{task}_{x}.csv", rows_of(task, x) + extra.get((task, x), [])) for x in SPLITS}
        for task in TASKS
    }
    return config


@pytest.mark.parametrize("seed", range(24))
def test_every_copy_of_a_scored_text_is_counted(tmp_path, seed):
    stream = random.Random(seed)
    scored, used = stream.choice([("test", "train"), ("valid", "train"), ("test", "valid")])
    task, count, extra = stream.choice(TASKS), stream.randint(1, 8), {}
    for text, answer in stream.sample(rows_of(task, scored), count):
        copy = stream.choice([str.upper, str.strip, "{}?".format])(text)
        extra.setdefault((stream.choice(TASKS[1:] if task == "a" else ["a"]) if seed % 3 else task, used), []).append(
            (copy, answer)
        )
    config = weeks(tmp_path, extra, **PICK, refit=bool(seed % 2))
    finding = f"{count} of 8 {ROLES[scored]} inputs are also {ROLES[used]} inputs"
    if count > 4:
        with pytest.raises(UserError, match=rf"tasks\.{task}: {finding}.*`allow: \[overlap\]`"):
            plan_of(config)
        config["tasks"][task]["allow"] = ["overlap"]
    assert f"In {task}, {finding}" in caption(config) and caption(config).count("are also") == 1


def test_only_what_a_run_uses_counts(tmp_path):
    extra = {("b", "train"): rows_of("a", "test"), ("c", "valid"): rows_of("c", "test")}
    apart = {"one": ["a", "c"], "other": ["b"]}
    assert "also" not in caption(weeks(tmp_path, extra, orders=apart))
    assert "In c, 8 of 8 test inputs are also validation" in caption(
        weeks(tmp_path, extra, orders=apart, split="validation")
    )


def test_a_group_in_two_tasks_and_a_shipped_tasks_test_data(tmp_path):
    config = weeks(tmp_path, {}, orders={"o": ["a", "b"]})
    for task, groups in {"a": {"train": 1, "test": 2}, "b": {"train": 2, "test": 3}}.items():
        for split, group in groups.items():
            rows = [(*row, group) for row in rows_of(task, split)]
            write_csv(tmp_path / f"{task}_{split}.csv", rows, ("input", "target", "customer"))
        config["tasks"][task] |= {"group": "customer", "valid": None}
    with pytest.raises(UserError, match="8 of 8 test examples share a group with training examples of b"):
        plan_of(config)
    copied = [(x.input, "heads") for x in demo({}, "intents")["test"]]
    with pytest.raises(UserError, match="100 of 100 test inputs are also training inputs of a"):
        plan_of(weeks(tmp_path, {("a", "train"): copied}, orders={"o": ["a", "demo_intents"]}))


def test_the_finding_outlasts_the_files_and_the_store_stands_in_for_them(tmp_path, capsys):
    config = weeks(tmp_path, {("b", "train"): rows_of("a", "test")[:3]}, orders={"o": ["a", "b"]})
    build(config)
    said = caption(config)
    assert "In a, 3 of 8 test inputs are also training inputs of b." in said
    command(config, "check")
    assert [x.split()[-1] for x in capsys.readouterr().out.splitlines() if x.startswith("test ")] == ["3", "0"]
    for file in tmp_path.glob("[ab]_*.csv"):
        file.unlink()
    write_csv(tmp_path / "c_test.csv", rows_of("a", "train"))
    config["studies"]["s"]["orders"]["o"].append("c")
    with pytest.raises(UserError, match="8 of 8 test inputs are also training inputs of a"):
        plan_of(config)
    config["studies"]["s"]["orders"]["o"].pop()
    command(config, "forget", "--task", "a", "b")
    assert caption(config) == said


@pytest.mark.parametrize("seed", range(6))
def test_every_task_of_images_is_scored_on_unseen_ones(tmp_path, seed):
    stream, root = random.Random(seed), tmp_path / "images"
    image_folders(root, counts=[(split, 3) for split in SPLITS])
    scored, used = [("test", "train"), ("valid", "train"), ("test", "valid")][seed % 3]
    tasks = [CLASSES[:2], CLASSES[2:4], CLASSES[4:]]
    config = vision_config(tmp_path, orders={"o": tasks}, **PICK | {"pick": "a_last"})
    assert "also" not in caption(config)
    for name in (task := stream.choice(tasks)):
        for file in root.glob(f"{scored}/{name}/*"):
            shutil.copy(file, root / used / name / f"copy{file.name}")
    finding = f"6 of 6 {ROLES[scored]} images of the task of {', '.join(task)} are also {ROLES[used]} images"
    with pytest.raises(UserError, match=rf"datasets\.zoo: {finding}.*`allow: \[overlap\]`"):
        plan_of(config)
    config["datasets"]["zoo"]["allow"] = ["overlap"]
    assert finding in caption(config) and f"6 of 18 {ROLES[scored]} images are also" in caption(config)
