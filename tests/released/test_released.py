"""What the releases stored opens whole. The scripts beside this file wrote the archives, each with its release."""

import itertools
import json
import shutil
import sys
import tarfile
import time
from pathlib import Path

import pytest
import yaml
from support import (
    agenda_of,
    build,
    command,
    compute,
    contents,
    image_folders,
    plan_of,
    read_csv,
    run_jobs,
    snakemake,
    ways_back,
)

from cl_core import api, cli
from cl_core.config import code
from cl_core.config.trackers import Trackers
from cl_core.errors import UserError
from cl_core.files import digest, read_json, read_jsonl, write_json
from cl_core.migrate import open_store, stores
from cl_core.migrate.plugins import _fingerprint, upgraded_plugin
from cl_core.report.freshness import scores_file
from cl_core.report.jobs import score_study
from cl_core.report.tables.render import csv_text
from cl_core.report.tracking.ledger import is_sent
from cl_core.store.store import Store

RUNS = {
    "b6ab98f": ["text/o/pcgr", "text/o/shrink", "vision/o/pdr"],
    "eaa9af0": ["text/o/pcgr", "text/o/sapt", "text/o/near", "vision/o/pdr", "vision/o/er", "vision/o/held"],
}
both = pytest.mark.parametrize("release", list(RUNS))
"""The releases of format 1."""
RUNS["93519fc"] = ["text/o/pcgr", "text/o/near", "text/o/nearest_embedding", "vision/o/pdr", "vision/o/er"]
every = pytest.mark.parametrize("release", RUNS)


def forget_code():
    code.module_fingerprint.cache_clear()
    code._read_module.cache_clear()
    for name in [name for name in sys.modules if name.partition(".")[0] in ("my_lab", "near", "held")]:
        del sys.modules[name]


@pytest.fixture
def unpacked(tmp_path, monkeypatch):
    """Its config, with the changelog's upgrade steps. It was made in another folder, so it is a moved one too."""

    def unpack(release, *overlays):
        with tarfile.open(Path(__file__).with_name(f"{release}.tar.xz")) as tar:
            tar.extractall(tmp_path)
        config = yaml.safe_load(Path("study.yaml").read_text()) | {"allow_failed_replay": True}
        config["recipes"] |= {} if release == "93519fc" else ways_back()[0]["recipes"]
        for study in (x for x in config["studies"].values() if "er" in x["methods"]):
            study["settings"] = study.get("settings", {}) | {"buffer_offers": "every_epoch"}
        for overlay in (yaml.safe_load(Path(file).read_text()) for file in overlays):
            studies = {name: config["studies"][name] | own for name, own in overlay.pop("studies").items()}
            config |= overlay | {"studies": studies}
        return config | {"output": str(tmp_path / config["output"])}

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path, str(tmp_path)])
    yield unpack
    forget_code()


def step_files(output):
    """Without the records, and whatever their folders are called."""
    files = Path(output).glob("store/[!.]*/*/*")
    return sorted((file.parts[-3], file.name, file.read_bytes()) for file in files if file.name != "step.json")


def assert_predicts(model, run=None, **places):
    rows, predictor = read_jsonl(Path(run or model, "predictions/step2.jsonl")), api.load_predictor(model, **places)
    if "label" in rows[0]:
        files = sorted(Path("images/test").glob("*/*.png"))
        found = zip((file.parent.name for file in files), predictor.predict(files), strict=True)
        assert sorted(found) == sorted((row["label"], row["prediction"]) for row in rows)
    else:
        tasks = [None if "nearest_embedding" in str(model) else x["task"] for x in rows]
        found = [predictor.predict([x["input"]], task)[0] for x, task in zip(rows, tasks, strict=True)]
        assert found == [x["prediction"] for x in rows]


@every
def test_commands_that_only_read_see_it_whole_and_change_no_file(unpacked, release, capsys):
    config, count = unpacked(release), len(list(Path("out/store").glob("*/*/step.json")))
    before, places = contents("out") | contents("states"), sorted(Path("out").rglob("*"))
    assert not agenda_of(config).pending
    for words in (
        "status --table",
        "check",
        "verify",
        "prune -n",
        "redo -n train_task",
        "forget -n --task pets",
    ):
        command(config, *words.split())
    assert f"All {count} steps are sound" in capsys.readouterr().out
    for run in RUNS[release]:
        assert_predicts(f"out/runs/{run}/seed0")
    for state in Path().glob("states/*"):
        assert_predicts(state, next(Path().glob(f"out/runs/*/o/{state.name}/seed0")))
    assert contents("out") | contents("states") == before and sorted(Path("out").rglob("*")) == places


@both
def test_the_first_run_converts_it_and_keeps_every_byte_and_score(unpacked, release):
    config = unpacked(release)
    files, scores = step_files("out"), {x: x.read_bytes() for x in Path().glob("out/tables/*/scores.csv")}
    trackers, finals = Trackers(**config.pop("trackers", {})), len(list(Path().glob("out/store/.claims/*/*/final")))
    means = {x: [row["mean"] for row in read_csv(x)] for x in Path().glob("out/tables/*/summary.csv")}
    shutil.copytree(f"out/runs/{RUNS[release][0]}", "out/runs/elsewhere/o/pcgr")
    agenda = run_jobs(agenda_of(config))
    assert not agenda.pending and read_json(Path("out/store/format.json")) == {"format": 2, "unsettled": []}
    assert step_files("out") == files and scores == {x: x.read_bytes() for x in scores}
    assert means == {x: [row["mean"] for row in read_csv(x)] for x in means}
    assert set(Store(Path("out/store")).ids()) >= agenda.plan.steps.keys() and not agenda_of(config).stale
    assert [x.parent.name in str(agenda.plan.final_models()) for x in Path().glob("out/store/.claims/*/*/final")] == [
        True
    ] * finals
    assert all(is_sent(agenda.output, study, trackers) for study in config["run"])
    assert_predicts("out/runs/elsewhere/o/pcgr/seed0")


@both
def test_a_kill_at_any_point_of_the_migration_loses_nothing(unpacked, release, monkeypatch):
    config = unpacked(release)
    planned = plan_of(config).steps
    shutil.copytree("out/store", "pristine")
    open_store(Path("out/store"), planned.values()).upgrade()
    expected, calls = {x: Store(Path("out/store")).record(x) for x in Store(Path("out/store")).ids()}, itertools.count()

    def killing(function):
        def call(*arguments):
            if next(calls) == at:
                raise KeyboardInterrupt
            return function(*arguments)

        return call

    # Each attempt gets one write further than the last, and the next goes on from what it left.
    root = Path(shutil.copytree("pristine", "killed"))
    for attempt in range(1000):
        at, calls = 2 + attempt % 3, itertools.count()
        store = open_store(root, planned.values())
        assert {x: store.record(x) for x in store.ids()} == expected
        if store.conversion is None:
            break
        with monkeypatch.context() as patch:
            patch.setattr(stores, "write_json", killing(write_json))
            patch.setattr(Path, "rename", killing(Path.rename))
            try:
                store.upgrade()
            except KeyboardInterrupt:
                continue
    assert 10 < attempt < 999


def test_tables_come_from_a_store_that_cannot_be_written(unpacked, monkeypatch):
    def refuse(*arguments):
        raise PermissionError

    config, before = unpacked("eaa9af0") | {"run": ["frozen"]}, contents("out/store")
    monkeypatch.setattr(Store, "lock", refuse)
    run_jobs(agenda_of(config))
    assert contents("out/store") == before and not agenda_of(config).stale


@every
def test_a_further_task_trains_from_its_checkpoints(unpacked, release):
    config = unpacked(release) | {"run": ["text"]}
    config["studies"]["text"]["orders"]["o"].append("days")
    assert {x.task[0] for x in compute(config).pending.values() if x.kind == "train_task"} == {"days"}
    assert not agenda_of(config).pending


def test_its_saved_states_go_on_where_they_did_in_its_own_store_and_in_a_new_one(unpacked):
    later = unpacked("eaa9af0", "later.yaml")
    scores = read_csv(Path("later/tables/vision/scores.csv"))
    assert not compute(later).pending and not agenda_of(later).pending
    for output in ("out", "new"):
        agenda = run_jobs(agenda_of(later | {"output": str(Path(output).absolute())}))
        assert all("-t3-" in step for step in agenda.pending if step.startswith("train"))
        assert [x["n_items"] for x in read_csv(Path(output, "tables/vision/scores.csv"))] == [
            x["n_items"] for x in scores
        ]
    assert len(Store(Path("out/store")).ids("train_task")) == 6 + 1
    api.save("out/runs/frozen/o/ranpac/seed0", "again")
    assert read_json(Path("again/state.json"))["format"] == 2 and api.load_predictor("again").names == ["0", "1", "2"]


def test_the_stores_of_93519fc_give_their_scores_and_its_states_go_on(unpacked):
    config = unpacked("93519fc")
    files, scores = step_files("out"), {x: x.read_bytes() for x in Path().glob("out/tables/*/scores.csv")}
    assert not run_jobs(agenda_of(config), [score_study]).pending and step_files("out") == files
    forgotten = config | {"output": str(Path("forgotten").absolute()), "run": ["text"]}
    assert not run_jobs(agenda_of(forgotten), [score_study]).pending
    for output, study in (("out", "text"), ("out", "vision"), ("forgotten", "text")):
        rows = read_json(scores_file(Path(output), study))["rows"]["scores"]
        assert csv_text(rows).encode() == scores[Path("out/tables", study, "scores.csv")]

    image_folders(Path("more"), seed=1)
    for folder in Path().glob("more/*/[ef]*"):
        folder.rename(Path("images", *folder.parts[1:]))
    config["studies"]["text"] |= {"methods": ["pcgr"], "continue_from": "states/pcgr", "orders": {"o": ["days"]}}
    config["studies"]["vision"] |= {"methods": ["er"], "continue_from": "states/er", "orders": {"o": [["eel", "fox"]]}}
    config["studies"]["vision"]["prototype_error"] = False
    agenda = run_jobs(agenda_of(config | {"output": str(Path("new").absolute())}), [score_study])
    assert sorted(x.kind for x in agenda.pending.values() if x.trains) == ["train_encoder", "train_task"]
    for study in config["run"]:
        rows = read_json(scores_file(Path("new"), study))["rows"]["scores"]
        assert len(rows) == 6 and None not in [row["score"] for row in rows]


@pytest.mark.parametrize("study", ["text", "vision"])
def test_the_packs_of_93519fc_give_their_tables_and_merge(unpacked, study):
    config = unpacked("93519fc")
    if study == "text":
        with pytest.raises(SystemExit, match=r"need its own metric 'initial\.py:initial'.*add --run-code"):
            cli.main(["unpack", "text.zip", "review"])
    cli.main(["unpack", f"{study}.zip", "review", *["--run-code"] * (study == "text")])
    folders = [Path(folder, study) for folder in ("review/rebuilt/tables", "out/tables")]
    for name in ("scores.csv", "summary.csv", "diagnostics.csv"):
        assert (folders[0] / name).read_text() == (folders[1] / name).read_text()
    for now, then in zip(*(read_csv(folder / "runs.csv") for folder in folders), strict=True):
        # runs.csv has gained columns, and a frozen backbone now counts as stored.
        gained = int(now.pop("stored_bytes")) - int(then.pop("stored_bytes"))
        assert list(now.items())[: len(then)] == list(then.items())
        assert gained == 0 or gained == pytest.approx(4 * int(now["parameters"]), rel=0.2)
    command(merged := config | {"output": str(Path("merged").absolute()), "run": [study]}, "merge", f"{study}.zip")
    assert not agenda_of(merged).pending


def test_scores_that_93519fc_kept_do_not_pass_for_those_of_a_colleagues_metric(unpacked):
    config = unpacked("93519fc") | {"output": str(Path("merged").absolute()), "run": ["text"]}
    command(config, "merge", "forgotten")
    with pytest.raises(UserError, match=r"code that is not known to be your initial\.py:initial"):
        build(config)


def test_image_steps_and_plug_ins_that_a_config_did_not_show_are_taken_up_later(unpacked):
    config = unpacked("b6ab98f")
    source = Path("my_lab/shrink.py").read_text()
    Path("my_lab/shrink.py").write_text(f"{source}\nEDITED = 1\n")
    command(config | {"run": ["text"]}, "migrate")
    assert len(read_json(Path("out/store/format.json"))["unsettled"]) == 3
    with pytest.raises(UserError, match="has changed since it trained"):
        api.load_predictor("out/runs/text/o/shrink/seed0")
    Path("my_lab/shrink.py").write_text(source)
    forget_code()
    assert not compute(config).pending and read_json(Path("out/store/format.json"))["unsettled"] == []
    for run in RUNS["b6ab98f"]:
        assert_predicts(f"out/runs/{run}/seed0")


def test_a_plug_in_keeps_its_steps_when_it_follows_the_changelog(tmp_path, monkeypatch):
    (package := tmp_path / "my_lab").mkdir()
    monkeypatch.syspath_prepend(tmp_path)
    (package / "methods.yaml").write_text(
        "vision: {a: {part: {class: my_lab.a.A, declares: {count: {default: 2}, margin: {default: 0.5}}}}}"
    )
    source = "from cl_core.{} import Terms\nclass A:\n    def __init__(self, *, count, margin=0.0): ...\n"
    (package / "a.py").write_text(source.format("runtime.optimise"))
    old, found = _fingerprint("my_lab.a", {}), []
    for module in ("runtime.optimise", "train.optimise"):
        (package / "a.py").write_text(source.format(module))
        forget_code()
        found.append(upgraded_plugin("my_lab.a.A", old, ()))
    assert found[0] == found[1] and repr(found[0].options({"count": 3.0}, True)) == "{'margin': 0.0, 'count': 3}"
    (package / "a.py").write_text(source.format("runtime.optimise"))
    with pytest.raises(UserError, match=r"No module named 'cl_core\.runtime'.*CHANGELOG"):
        code.import_object("my_lab.a.A")


def test_a_run_whose_records_name_no_store_backbone_or_plug_in(unpacked):
    config = unpacked("b6ab98f")
    for file in (*Path().rglob("run.json"), *Path().rglob("step.json")):
        write_json(
            file, {k: v for k, v in read_json(file).items() if k not in ("store", "backbone_folder", "import_paths")}
        )
    assert not agenda_of(config).pending
    Path("out/store").rename("elsewhere")
    with pytest.raises(UserError, match="--store"):
        api.load_predictor("out/runs/vision/o/pdr/seed0")
    assert_predicts("out/runs/vision/o/pdr/seed0", store="elsewhere")


def test_a_checkpoint_that_it_made_again_with_other_bytes_opens_and_a_damaged_record_is_made_again(unpacked):
    config = unpacked("b6ab98f")
    [file] = Path().glob("out/store/train_task/pcgr-t2-*/step.json")
    record = read_json(file)
    record["sha256"]["weights.safetensors"] = "that of the first copy"
    write_json(file, record | {"remade_differently": True})
    assert_predicts("out/runs/text/o/pcgr/seed0")
    first, second = sorted(Path().glob("out/store/evaluate_vision/*/step.json"))
    first.write_text("{")
    write_json(second, {key: value for key, value in read_json(second).items() if key != "settings"})
    assert [step.kind for step in compute(config).pending.values()] == ["evaluate_vision"] * 2
    assert not agenda_of(config).pending


def test_its_image_steps_outlast_a_new_class_and_an_edit_to_a_later_one(unpacked):
    config = unpacked("b6ab98f") | {"run": ["vision"]}
    first, second = plan_of(config).studies["vision"].runs[0].tasks.values()
    image_folders(Path("images"), ["new"], seed=1)
    config["studies"]["vision"]["orders"] = {"o": [first, second]}
    assert not compute(config).pending
    next(Path("images/train", second[0]).iterdir()).unlink()
    assert [x.task for x in compute(config).pending.values() if x.kind == "train_encoder"] == [second]


def test_it_still_plans_after_a_tasks_files_are_gone(unpacked):
    config = unpacked("b6ab98f")
    for file in Path().glob("colours_*.csv"):
        file.unlink()
    assert not run_jobs(agenda_of(config)).pending and not agenda_of(config).pending


@pytest.mark.slow
def test_snakemake_converts_it_only_in_a_real_run(unpacked):
    config, before = unpacked("eaa9af0") | {"trackers": None, "run": ["text", "vision"]}, contents("out")
    assert "every step is finished" in snakemake(config, "-n") and "digraph" in snakemake(config, "--dag", "dot")
    assert contents("out") == before
    assert " to run. Disk" not in snakemake(config) and Path("out/store/format.json").exists()


@pytest.mark.slow
def test_twenty_thousand_steps_migrate_in_a_minute(unpacked):
    unpacked("eaa9af0")
    records = {f"{x['kind']}/{x['key']}": x for x in map(read_json, Path().glob("out/store/*/*/step.json"))}
    seeded = {step: x for step, x in records.items() if "seed" in x["settings"]}
    for seed in range(20_000 // len(seeded) + 1):
        ids = {step: f"{step[:-16]}{digest([step, seed])[:16]}" for step in seeded}
        for step, record in seeded.items():
            changes = {"key": ids[step].partition("/")[2], "settings": record["settings"] | {"seed": 100 + seed}}
            changes["parents"] = {role: ids.get(x, x) for role, x in record["parents"].items()}
            (folder := Path("out/store", ids[step])).mkdir()
            (folder / "step.json").write_text(json.dumps(record | changes))
    count, started = len(list(Path().glob("out/store/*/*/step.json"))), time.process_time()
    open_store(Path("out/store")).upgrade()
    print(f"{count} steps in {time.process_time() - started:.1f} s")
    assert time.process_time() - started < 60 and len(Store(Path("out/store")).ids()) == count > 20_000
