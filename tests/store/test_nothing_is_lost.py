"""No command deletes or overwrites a user's file, or a step that cannot be made again."""

import os
import re
import shutil
import signal
from pathlib import Path

import pytest
from support import (
    ROOT,
    Strangers,
    agenda_of,
    command,
    compute,
    contents,
    read_csv,
    run_jobs,
    text_config,
    vision_config,
)

from cl_core import api
from cl_core.errors import UserError
from cl_core.files import read_json, write_json
from cl_core.report.page.whole import write_page
from cl_core.train import optimise


@pytest.fixture
def config(tmp_path):
    config = text_config(tmp_path, settings={"epochs": 1}, seeds=[0, 1])
    run_jobs(agenda_of(config))
    return config


def test_one_module_does_all_deleting():
    files = (file for folder in ("src", "workflow") for file in (ROOT / folder).rglob("*.py"))
    deleting = [file.name for file in files if re.search(r"rmtree|unlink|rmdir|os\.remove", file.read_text())]
    assert deleting == ["deleting.py"]


def test_files_in_every_folder_outlive_every_command(config):
    output, strangers = Path(config["output"]), Strangers()
    scores, run = read_csv(output / "tables/s/scores.csv"), output / "runs/s/o/finetune/seed0"
    api.save(run, state := output / "runs/s/state")
    shutil.copytree(run.parent, backup := run.parent.with_name("finetune_backup"))
    strangers.put_in(x for x in Strangers.places(output) if state not in (x, *x.parents))
    kept = contents(state) | contents(backup)
    assert not agenda_of(config).stale
    command(config, "verify")

    min(output.glob("store/train_task/*-t2-*/step.json")).write_text("{")
    for words in (["verify", "--mend"], ["prune"], ["redo", "prepare_text"]):
        command(config, *words)
        run_jobs(agenda_of(config))
        assert read_csv(output / "tables/s/scores.csv") == scores
    config["studies"]["s"]["seeds"] = [0]
    run_jobs(agenda_of(config))
    assert not (run.with_name("seed1") / "run.json").exists() and (contents(state) | contents(backup)) == kept
    command(config, "forget", "--task", "colours")
    command(config, "verify")
    strangers.check()


@pytest.mark.parametrize("name", ["tables/s/summary.md", "tables/s/mine.tex", "report.html"])
def test_a_file_in_the_place_of_a_table_stops_the_run_before_any_training(tmp_path, name):
    config = text_config(tmp_path, tables={"mine": {"kind": "scores"}})
    (file := Path(config["output"], name)).parent.mkdir(parents=True)
    file.write_text("Mine.")
    with pytest.raises(SystemExit, match=f"{name} would be overwritten"):
        agenda_of(config).start(local=False)


def test_a_new_table_spares_a_file_of_its_name_and_a_copy_without_hidden_folders_goes_on(config):
    (file := Path(config["output"], "tables/s/mine.tex")).write_text("Mine.")
    config["studies"]["s"]["tables"] = {"mine": {"kind": "scores"}}
    with pytest.raises(SystemExit, match=r"mine\.tex would be overwritten"):
        agenda_of(config).start(local=False)
    file.unlink()
    shutil.rmtree(Path(config["output"], ".workflow"))
    assert compute(config).stale == ["s"]


def test_a_part_leaves_the_whole_studys_tables_and_runs_alone(config):
    output = Path(config["output"])
    before = contents(output / "tables") | contents(output / "runs")
    run_jobs(agenda_of(part := config | {"only": {"seeds": [1]}}))
    assert contents(output / "tables") | contents(output / "runs") == before
    assert list(api.load_scores("s", output / "part", table="runs")["seed"]) == [1]
    assert agenda_of(config).stale == agenda_of(part).stale == []


def test_steps_whose_data_is_gone_are_deleted_only_by_name(config, capsys):
    store = agenda_of(config).store
    for file in store.root.glob("train_task/*/step.json"):
        write_json(file, read_json(file) | {"code": "older"})
    assert "redo --outdated" in str(agenda_of(config).warnings())
    assert (
        "The code has changed since 4 of the steps"
        in (run_jobs(agenda_of(config)).output / "tables/s/summary.md").read_text()
    )
    for file in config["tasks"]["pets"].values():
        Path(file).unlink()
    command(config, "forget", "--task", "pets")
    assert "They are kept" in str(agenda_of(config).warnings()) and "redo" not in str(agenda_of(config).warnings())

    before = contents(store.root / "train_task")
    for words in (["--outdated"], ["train_task"], ["prepare_text"]):
        command(config, "redo", *words)
    assert "4 are kept, because" in capsys.readouterr().out
    first = store.ids("train_task")[0]
    with pytest.raises(SystemExit, match=r"2 steps depend on what you named.*Nothing was deleted") as refusal:
        command(config, "redo", first)
    assert contents(store.root / "train_task") == before
    command(config, "redo", first, *str(refusal.value).rpartition(": ")[2].split())
    assert len(store.ids("train_task")) == 2


def test_prune_keeps_a_checkpoint_whose_data_is_gone(config):
    for file in config["tasks"]["colours"].values():
        Path(file).unlink()
    command(config, "forget", "--task", "colours")
    command(config, "prune")
    assert len(list(Path(config["output"]).glob("store/train_task/*/weights.safetensors"))) == 4


def test_forget_finds_a_buffer_in_the_progress_of_an_interrupted_job(tmp_path, monkeypatch):
    config, seed_stream = vision_config(tmp_path, ["er"]), optimise.seed_stream

    def seed_and_interrupt(*parts):
        if parts[-2:] == (1, 0):
            os.kill(os.getpid(), signal.SIGTERM)
        seed_stream(*parts)

    monkeypatch.setattr(optimise, "seed_stream", seed_and_interrupt)
    with pytest.raises(UserError, match="stopped after"):
        compute(config)
    [file] = tmp_path.glob("out/store/.progress/*/*/*")
    command(config, "forget", "--class", "ant")
    assert not file.exists()


def test_forget_removes_the_pages_of_samples_although_the_stamp_is_lost(tmp_path):
    tables = {"listing": {"kind": "samples", "task": "colours"}}
    config = text_config(tmp_path, ["pcgr"], settings={"epochs": 20, "top_k": 2}, tables=tables)
    output = run_jobs(agenda_of(config)).output
    write_page(str(output / "report.html"), ["s"])
    pages = [output / x for x in ("tables/s/listing.csv", "report.html", ".workflow/sections/s.html")]
    assert all(map(Path.exists, pages))
    shutil.rmtree(output / ".workflow/stamps")
    command(config, "forget", "--task", "colours")
    assert not any(map(Path.exists, pages))


def holders(folder, *markers):
    return sorted(str(x.relative_to(folder)) for x, data in contents(folder).items() if any(y in data for y in markers))


@pytest.mark.parametrize("renames", [1, 2])
def test_a_forget_that_is_killed_while_it_swaps_a_steps_folder_loses_nothing(config, monkeypatch, renames):
    output, strangers, done, rename = Path(config["output"]), Strangers(), [], Path.rename
    steps, scores = agenda_of(config).store.ids(), read_csv(output / "tables/s/scores.csv")
    strangers.put_in(output.glob("store/evaluate_text/*/"))

    def rename_and_die(source, target):
        done.append(rename(source, target))
        if len(done) == renames:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises((KeyboardInterrupt, SystemExit)):
        patch.setattr(Path, "rename", rename_and_die)
        command(config, "forget", "--task", "colours")
    assert done[0].suffix == ".old"
    command(config, "forget", "--task", "colours")
    strangers.check()
    assert agenda_of(config).store.ids() == steps and holders(output, b"big red") == []
    assert read_csv(run_jobs(agenda_of(config)).output / "tables/s/scores.csv") == scores


def test_no_marker_outlasts_forget_and_the_run_goes_on_without_its_memory(tmp_path):
    (package := tmp_path / "hoarder").mkdir()
    (package / "__init__.py").write_text(
        "from cl_core.text.methods.finetune import Finetune\n"
        "class Hoarder(Finetune):\n"
        "    def learn(self, lesson):\n"
        "        own = [self.lm.template.tokenizer.decode(x.tokens) for x in lesson.examples]\n"
        "        self.memory.setdefault('kept', []).extend([text, len(text)] for text in own)\n"
        "        lesson.warn(own[0])\n"
    )
    (package / "methods.yaml").write_text("text: {hoarder: {doc: d, part: {class: hoarder.Hoarder}}}")
    config = text_config(
        tmp_path, ["sapt", "hoarder"], settings={"writer_lr": 0.03, "epochs": 60, "pseudo_input_ratio": 0.5}
    ) | {"plugins": [str(package)]}
    own, output = config["tasks"]["colours"], Path(config["output"])
    rows = "".join(f"zq \xfcber {size} red,{x}\n" for size, x in (("big", "hot"), ("old", "cold"), ("my", "warm")))
    Path(own["train"]).write_bytes(f"input,target\n{rows * 8}".encode("cp1252"))
    run_jobs(agenda_of(config))
    write_page(str(output / "report.html"), ["s"])
    found = " ".join(holders(output, b"zq ", "\xfcber".encode()))
    assert [
        x for x in ("sapt-t2", "hoarder-t2", "summary.tex", "report.html", "warnings.csv", "run.json") if x not in found
    ] == []

    # Without its lock, the workflow counts as killed.
    for file in (*own.values(), *output.glob(".workflow/live/*.lock")):
        Path(file).unlink()
    command(config, "forget", "--task", "colours")
    api.save(output / "runs/s/o/sapt/seed0", output / "state")
    assert holders(output, b"zq ", "\xfcber".encode()) == []
    command(config, "verify")
    [memory] = map(read_json, output.glob("store/train_task/hoarder-t2-*/memory.json"))
    assert len(memory["kept"]) == 24 and not agenda_of(config).pending
    assert len(api.load_predictor(output / "state").predict(["my old dog"], "pets")) == 1

    config["studies"]["s"]["orders"]["o"].append("days")
    [step, _] = (x for x in run_jobs(agenda_of(config)).pending.values() if x.kind == "train_task")
    assert step.scrubbed == ["colours"] and "memory lacks the texts" in (output / "tables/s/summary.md").read_text()
