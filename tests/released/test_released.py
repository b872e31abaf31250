"""What release 0.2.0 stored, and what was written against it. make_store.py wrote the archive, with that release."""

import importlib
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
import yaml
from support import ROOT, checksums, compute, image_folders, plan_of, read_csv, ways_back

from cl_core import cli
from cl_core.api import UserError, load_predictor
from cl_core.config.load import load_project
from cl_core.files import read_json, read_jsonl, write_json
from cl_core.launch.planned import PlannedAgenda
from cl_core.moved import MOVED
from cl_core.plan.planner import make_plan
from cl_core.report.jobs import write_tables

HERE = Path(__file__).parent


@pytest.fixture
def study(tmp_path, monkeypatch):
    """With the changelog's upgrade steps. It was made in another folder, so it is a moved one too."""
    with tarfile.open(HERE / "0.2.0.tar.xz") as tar:
        tar.extractall(tmp_path, filter="data")
    config = yaml.safe_load((tmp_path / "study.yaml").read_text())
    config["recipes"] |= ways_back()[0]["recipes"]
    (tmp_path / "study.yaml").write_text(yaml.safe_dump(config))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield tmp_path
    for name in [name for name in sys.modules if name.startswith("my_lab")]:
        del sys.modules[name]


def agenda():
    return PlannedAgenda(make_plan(load_project(ROOT, [Path("study.yaml")])))


def assert_predicts(run, **places):
    rows, predictor = read_jsonl(Path(run, "predictions/step2.jsonl")), load_predictor(run, **places)
    if "label" in rows[0]:
        files = sorted(Path("images/test").glob("*/*.png"))
        found = zip((file.parent.name for file in files), predictor.predict(files), strict=True)
        assert sorted(found) == sorted((row["label"], row["prediction"]) for row in rows)
    else:
        assert [predictor.predict([x["input"]], x["task"])[0] for x in rows] == [x["prediction"] for x in rows]
    assert len({row["prediction"] for row in rows}) > 1


def test_it_counts_as_done_is_sound_and_gives_the_same_tables(study, capsys):
    found = agenda()
    assert not found.pending and len(found.store.ids()) == len(found.plan.steps) == 24
    cli.main(["--workflow", str(ROOT), "verify", "--configfile", "study.yaml"])
    assert "All 24 steps are sound" in capsys.readouterr().out
    for name, plan in found.plan.studies.items():
        before = {file.name: read_csv(file) for file in Path("out/tables", name).glob("*.csv")}
        write_tables(found.output, found.store, plan)
        added = {"step_mode": "eager", "buffered_images": "0", "replays_checked": "0", "replays_rejected": "0"}
        added |= dict.fromkeys(["unscored_tasks", "peak_memory_bytes", "parameters"], "")
        # Its decoder trained for four steps.
        failed = {"replay_failed": str(int(name == "vision"))}
        before["runs.csv"] = [row | added | failed for row in before["runs.csv"]]
        after = {file.name: read_csv(file) for file in Path("out/tables", name).glob("*.csv")}
        after["diagnostics.csv"] = [row for row in after["diagnostics.csv"] if row["name"] != "samples_copied_share"]
        if name == "vision":
            before["summary.csv"] = [row | failed for row in before["summary.csv"]]
            assert after["warnings.csv"].pop(0)["warning"].startswith("replay failed: the old encoder takes only")
        assert after.pop("cost.csv") and after == before


@pytest.mark.parametrize("run", ["text/o/pcgr", "text/o/shrink", "vision/o/pdr"])
def test_its_runs_predict_what_they_stored(study, run):
    sys.path.append(str(study))
    assert_predicts(f"out/runs/{run}/seed0")


def test_a_further_task_trains_from_its_checkpoints(study):
    config = yaml.safe_load(Path("study.yaml").read_text())
    config["studies"]["text"]["orders"]["o"].append("days")
    store = agenda().store
    before = checksums(store)
    assert not compute(config).pending.keys() & before.keys()
    assert checksums(store, before) == before and len(store.ids()) > len(before)


def test_a_run_of_version_0_1_opens_whose_records_name_no_store_backbone_or_plug_in(study):
    for file in (*study.rglob("run.json"), *study.rglob("step.json")):
        record = read_json(file)
        assert record.keys() & {"store", "import_paths"}
        write_json(file, {k: v for k, v in record.items() if k not in ("store", "backbone_folder", "import_paths")})
    assert not agenda().pending
    assert_predicts("out/runs/text/o/pcgr/seed0")
    Path("out/store").rename("elsewhere")
    with pytest.raises(UserError, match="--store"):
        load_predictor("out/runs/vision/o/pdr/seed0")
    assert_predicts("out/runs/vision/o/pdr/seed0", store="elsewhere")


def test_a_checkpoint_that_it_made_again_with_other_bytes_still_opens(study):
    [file] = study.glob("out/store/train_task/pcgr-t2-*/step.json")
    record = read_json(file)
    record["sha256"]["weights.safetensors"] = "that of the first copy"
    write_json(file, record | {"remade_differently": True})
    assert_predicts("out/runs/text/o/pcgr/seed0")


def test_every_import_of_the_releases_methods_still_works():
    """A plug-in may have started as a copy of any of them."""
    for line in (HERE / "imports.txt").read_text().splitlines():
        exec(line, {})
    for name in MOVED:
        importlib.import_module(f"cl_core.{name}")
    same = "import cl_core.runtime.job as old, cl_core.jobs.job as new; assert old.Job is new.Job"
    subprocess.run([sys.executable, "-c", same], check=True)


def test_its_image_steps_outlast_a_new_class_and_an_edit_to_a_later_one(study):
    config = yaml.safe_load(Path("study.yaml").read_text()) | {"run": ["vision"]}
    first, second = plan_of(config).studies["vision"].runs[0].tasks.values()
    image_folders(Path("images"), ["new"], seed=1)
    config["studies"]["vision"]["orders"] = {"o": [first, second]}
    config["allow_failed_replay"] = True
    assert not compute(config).pending
    next(Path("images/train", second[0]).iterdir()).unlink()
    assert [x.task for x in compute(config).pending.values() if x.kind == "train_encoder"] == [second]


def test_it_still_plans_after_a_tasks_files_are_gone(study):
    for file in study.glob("colours_*.csv"):
        file.unlink()
    assert not agenda().pending
