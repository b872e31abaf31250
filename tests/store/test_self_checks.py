"""Damage, edits and races must never leave a wrong or an old number in a table."""

import os
import shutil
from pathlib import Path

import pytest
from support import (
    agenda_of,
    checksums,
    command,
    flip_a_bit,
    jobs_of,
    read_csv,
    run_jobs,
    small_backbone,
    steps_of,
    text_config,
    vision_config,
)

from cl_core.api import load_predictor
from cl_core.errors import UserError
from cl_core.files import read_json, write_json
from cl_core.jobs.execute import execute
from cl_core.report.jobs import score_study, write_tables

THREE = {"o": ["colours", "pets", "days"]}


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    config = text_config(tmp_path_factory.mktemp("built"), ["lamol_t"], settings={"epochs": 2})
    run_jobs(agenda_of(config))
    return config


@pytest.fixture
def config(template, tmp_path):
    """Of a finished study, with its own copy of the output."""
    output = shutil.copytree(template["output"], tmp_path / "out")
    return template | {"output": str(output), "studies": {"s": dict(template["studies"]["s"])}}


def stored(config, pattern):
    return sorted(Path(config["output"], "store").glob(pattern))[0]


def table(config, name="scores", study="s"):
    return read_csv(Path(config["output"], "tables", study, f"{name}.csv"))


def contents(folder):
    return {x: (x.stat().st_mtime_ns, x.is_file() and x.read_bytes()) for x in Path(folder).rglob("*")}


def test_a_study_whose_steps_another_made_again_gets_new_tables(config):
    config["studies"]["w"], config["run"] = config["studies"]["s"], ["s", "w"]
    run_jobs(agenda_of(config))
    command(config, "redo", "train_task")
    run_jobs(agenda_of(config | {"run": ["s"]}))
    assert agenda_of(config).stale == ["w"] and not agenda_of(config).pending
    run_jobs(agenda_of(config))
    assert table(config, "runs", "w") == table(config, "runs")


def test_a_flipped_bit_is_set_aside_and_made_again_before_the_next_task_reads_it(config):
    file = stored(config, "train_task/*-t2-*/weights.safetensors")
    whole = file.read_bytes()
    flip_a_bit(file)
    with pytest.raises(UserError, match=r"is damaged\. Run `bin/cl-core verify --mend`"):
        load_predictor(Path(config["output"], "runs/s/o/lamol_t/seed0"))
    config["studies"]["s"]["orders"] = THREE
    run_jobs(agenda_of(config))
    assert file.read_bytes() == whole != stored(config, ".damaged/*/train_task/*/weights.safetensors").read_bytes()


def test_verify_names_what_is_damaged_and_mends_it_on_request(config, capsys):
    before, scores = checksums(agenda_of(config).store), table(config)
    command(config, "prune")
    command(config, "verify")
    damaged = [stored(config, x) for x in ("evaluate_text/*/predictions.jsonl", "prepare_text/*/examples.jsonl")]
    for file in damaged:
        flip_a_bit(file)
    (record := stored(config, "generate_replay/*/step.json")).write_text("{")
    with pytest.raises(SystemExit, match=r"3 files are damaged or missing\. Add --mend"):
        command(config, "verify")
    printed = capsys.readouterr().out
    assert all(f"{file} is damaged" in printed for file in (*damaged, record))
    command(config, "verify", "--mend")
    assert checksums(run_jobs(agenda_of(config)).store) == before and table(config) == scores
    command(config, "verify")


def misspell(key, inside=None):
    def damage(file):
        record = read_json(file)
        part = record[inside] if inside else record
        part[f"{key}z"] = part.pop(key)
        write_json(file, record)

    return damage


@pytest.mark.parametrize(
    ("pattern", "damage"),
    [
        ("store/train_task/*-t1-*/step.json", lambda file: file.write_bytes(file.read_bytes()[:99])),
        ("store/train_task/*-t1-*/", shutil.rmtree),
        ("store/train_task/*-t1-*/step.json", misspell("seconds")),
        ("store/train_task/*-t1-*/step.json", misspell("tasks", "facts")),
        ("store/train_task/*-t2-*/step.json", misspell("model", "parents")),
        ("store/train_task/*-t2-*/step.json", misspell("rehearsal", "settings")),
        ("store/generate_replay/*/samples.jsonl", Path.unlink),
        ("store/evaluate_text/*/predictions.jsonl", lambda file: file.write_text("{")),
        (".workflow/stamps/s.json", lambda file: file.write_text("")),
        ("tables/s/scores.csv", lambda file: file.write_text("")),
        ("tables/s/summary.tex", flip_a_bit),
        ("runs/s/o/*/seed0/run.json", Path.unlink),
    ],
)
def test_after_any_damage_the_same_command_gives_the_same_files(config, pattern, damage):
    before, scores = checksums(agenda_of(config).store), table(config)
    damage(file := sorted(Path(config["output"]).glob(pattern))[0])
    assert run_jobs(agenda_of(config)).stale == ["s"]
    agenda = agenda_of(config)
    assert (checksums(agenda.store), table(config), agenda.stale, agenda.pending) == (before, scores, [], {})
    assert file.stat().st_size


def test_a_broken_line_of_predictions_is_made_again_while_scoring(config):
    scores, config["studies"]["s"]["caption"] = table(config), "New."
    flip_a_bit(stored(config, "evaluate_text/*/predictions.jsonl"), 0)
    run_jobs(agenda_of(config))
    assert table(config) == scores


def test_a_checkpoint_that_comes_out_differently_the_second_time_is_accepted_and_flagged(config):
    file = stored(config, "train_task/*-t2-*/step.json")
    record = read_json(file)
    write_json(file, record | {"sha256": record["sha256"] | {"weights.safetensors": "as a GPU made it"}})
    config["studies"]["s"]["orders"] = THREE
    run_jobs(agenda_of(config))
    command(config, "verify")
    assert any("was made a second time" in row["warning"] for row in table(config, "warnings"))


def test_a_metric_that_is_edited_between_scoring_and_the_tables_counts(config, tmp_path):
    (metric := tmp_path / "metric.py").write_text(
        "def mine(given, wanted): return 100 if given == [x[0] for x in wanted] else 11"
    )
    config["tasks"] = {name: task | {"metric": f"{metric}:mine"} for name, task in config["tasks"].items()}
    agenda = agenda_of(config)
    score_study(agenda.output, agenda.store, agenda.plan.studies["s"])
    metric.write_text("def mine(given, wanted): return 100 if given == [x[0] for x in wanted] else 22")
    write_tables(agenda.output, agenda.store, agenda.plan.studies["s"])
    assert {row["score"] for row in table(config)} == {"22.0"} and not agenda_of(config).stale


@pytest.mark.parametrize("words", [["prune"], ["redo", "train_task"], ["redo", "prepare_text"]])
def test_a_workflow_survives_what_is_deleted_between_its_planning_and_its_first_job(config, tmp_path, words):
    earlier = config | {"studies": {"s": dict(config["studies"]["s"])}}
    config["studies"]["s"]["orders"] = {"o": ["colours", "pets"], "branch": ["colours", "days"]}
    agenda = agenda_of(config)
    command(earlier, *words)
    run_jobs(agenda)
    clean = config | {"output": str(tmp_path / "clean")}
    run_jobs(agenda_of(clean))
    assert table(config) == table(clean)


@pytest.mark.parametrize("when", ["before", "during"])
def test_a_model_folder_that_changes_after_planning_stores_nothing(tmp_path, when):
    folder = small_backbone(tmp_path / "model", "gpt2")
    agenda = agenda_of(text_config(tmp_path, settings={"backbone": str(folder), "epochs": 1}, stop_after=1))
    data, step = list(agenda.plan.steps.values())[:2]
    execute(data, agenda.store, print)

    def overwrite(message=None):
        small_backbone(folder, "gpt2", seed=1)

    if when == "before":
        overwrite()
    with pytest.raises(UserError, match="has changed since this run was planned"):
        execute(step, agenda.store, overwrite if when == "during" else print)
    assert not agenda.store.is_finished(step.id)


def test_an_image_that_changes_behind_its_time_stamp_is_not_stored_under_the_old_key(tmp_path):
    config = vision_config(tmp_path)
    agenda = agenda_of(config)
    step, file = steps_of(agenda.plan, "prepare_images")[0], tmp_path / "images/train/ant/0.png"
    status = file.stat()
    file.write_bytes(file.with_name("1.png").read_bytes().ljust(status.st_size)[: status.st_size])
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
    with pytest.raises(UserError, match="has changed since this run was planned"):
        execute(step, agenda.store, print)


def test_a_dry_run_writes_nothing_under_the_output(config, tmp_path):
    before = contents(config["output"])
    assert jobs_of(vision_config(tmp_path), "--dry-run")["train_encoder"] == 2
    assert contents(config["output"]) == before
