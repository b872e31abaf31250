"""Packs for a reviewer, and merging a colleague's steps."""

import getpass
import json
import re
import shutil
import zipfile
from pathlib import Path

import pytest
import yaml
from PIL import Image
from support import (
    ROOT,
    agenda_of,
    build,
    checksums,
    command,
    contents,
    flip_a_bit,
    image_folders,
    read_csv,
    text_config,
    vision_config,
)

from cl_core import cli
from cl_core.api import UserError, load_predictor
from cl_core.config.load import load_project
from cl_core.plan.planner import make_plan
from cl_core.store.store import Store
from cl_core.store.verify import faults

PLUG_IN = """\
from cl_core.text.methods.finetune import Finetune


class Mine(Finetune):
    def learn(self, lesson):
        lesson.warn(f"the first example is {lesson.pairs()[0][0]}")
        super().learn(lesson)
"""


def text_study(folder):
    for name in ("shared_lab", "private_lab"):
        (folder / name).mkdir()
        (folder / name / "mine.py").write_text(PLUG_IN)
        (folder / name / "methods.yaml").write_text(
            f"text: {{{name[:-4]}: {{doc: x, part: {{class: {name}.mine.Mine}}}}}}"
        )
        (folder / name / "cached.pt").write_text("weights")
    (folder / "short.py").write_text(
        "def short(answers, _):\n    return 100 * sum(len(x) < 9 for x in answers) / len(answers)\n"
    )
    tables = {"variety": {"kind": "diversity"}, "listing": {"kind": "samples", "task": "colours"}}
    tables["variety_vs_paper"] = {"kind": "paper", "source": "pcgr_table3"}
    study = {"tables": tables, "prototype_error": True, "fwt": True, "figures": {"curves": {"kind": "curve"}}}
    config = text_config(folder, ["pcgr", "shared", "nearest_embedding"], **study)
    config["tasks"]["pets"]["metric"] = "short.py:short"
    return config | {"plugins": [str(folder / "shared_lab"), str(folder / "private_lab")]}


def vision_study(folder):
    image_folders(folder / "images")
    for name in ("ant", "bee"):
        Image.new("RGB", (8, 8), (90, 90, 90)).save(folder / "images/train" / name / f"private_{name}.png")
    return vision_config(folder, ["pdr", "er"], prototype_error=True, figures={"points": {"kind": "features"}})


@pytest.fixture(scope="module", params=[text_study, vision_study])
def packed(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("author")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        build(config := request.param(folder))
        before = contents(folder / "out")
        command(config, "pack", "s", "pack.zip")
        assert contents(folder / "out") == before
    return folder, config


def test_a_pack_holds_no_weights_no_data_and_nothing_of_this_machine(packed):
    folder, _ = packed
    with zipfile.ZipFile(folder / "pack.zip") as archive:
        files = {name: archive.read(name).decode() for name in archive.namelist()}
    assert {Path(name).suffix for name in files} <= {".json", ".jsonl", ".yaml", ".py", ".md", ".txt", ""}
    inputs = [row["input"] for file in folder.glob("*.csv") for row in read_csv(file)]
    secrets = [*inputs, str(folder.parent), folder.name, str(ROOT), f"-of-{getpass.getuser()}", "private", "days"]
    assert [(name, x) for name, text in files.items() for x in secrets if x in text and "profiles" not in name] == []
    assert "torch==" in files["requirements.txt"] and "The steps were made with cl-core" in files["README.md"]


def test_elsewhere_a_pack_gives_the_same_tables_and_with_the_data_the_same_steps(packed, tmp_path, monkeypatch):
    folder, _ = packed
    monkeypatch.chdir(tmp_path)
    shutil.copy(folder / "pack.zip", tmp_path)
    hidden = folder.rename(folder.with_name("hidden"))
    try:
        cli.main(["unpack", "pack.zip", "review"])
    finally:
        hidden.rename(folder)
    original, rebuilt = (
        {
            x.name: re.sub(r"(?<==.')/.*?/(?=encoder)", "", x.read_text())
            for x in place.glob("*/s/*")
            if x.suffix in (".csv", ".md", ".tex") and x.stem not in ("listing", "points")
        }
        for place in (folder / "out", tmp_path / "review/rebuilt")
    )
    # In LaTeX, the path that the pack hides is escaped.
    original = {name: text for name, text in original.items() if not (name.endswith(".tex") and "sentence" in text)}
    quoting = [
        name
        for name, text in original.items()
        if "the first example is" in text or "private_" in text.replace("\\", "")
    ]
    assert len(original) > 8 and "prototype_error_old" in rebuilt["diagnostics.csv"]
    assert [name for name in original if original[name] != rebuilt[name]] == quoting
    assert set(quoting) <= {"warnings.csv", "summary.md", "summary.tex"}

    monkeypatch.chdir("review")
    wanted = [line.split("`")[1] for line in Path("README.md").read_text().splitlines() if line.startswith("- `")]
    for name in wanted:
        (shutil.copytree if (folder / name).is_dir() else shutil.copy)(folder / name, name)
    # This process has imported the author's copy of the plug-in.
    config = yaml.safe_load(Path("config/config.yaml").read_text())
    for name in config["plugins"]:
        assert (folder / name / "mine.py").read_text() == Path(name, "mine.py").read_text()
    plan = make_plan(load_project(Path(), [], {"plugins": [str(folder / x) for x in config["plugins"]]}))
    assert set(plan.steps) == set(Store(folder / "out/store").ids()) and not plan.store.ids()


def test_a_pack_rebuilds_the_figure_of_a_sweep(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    study = {"sweep": {"epochs": [1, 2]}, "figures": {"by_epochs": {"kind": "sweep", "x": "epochs"}}}
    build(config := text_config(tmp_path, **study))
    command(config, "pack", "s", "pack.zip")
    cli.main(["unpack", "pack.zip", "review"])
    assert read_csv(Path("review/rebuilt/figures/s/by_epochs.csv")) == read_csv(Path("out/figures/s/by_epochs.csv"))


def test_after_a_pack_is_merged_nothing_trains_until_a_figure_needs_the_weights(packed, tmp_path, monkeypatch):
    folder, config = packed
    monkeypatch.chdir(folder)
    config = json.loads(json.dumps(config)) | {"output": str(tmp_path / "out")}
    command(config, "merge", "pack.zip")
    store = Store(tmp_path / "out/store")
    assert not list(faults(store))
    config["studies"]["s"].pop("figures")
    assert not agenda_of(config).pending
    assert read_csv(build(config) / "runs.csv") == read_csv(folder / "out/tables/s/runs.csv")
    run = tmp_path / "out/runs/s/o" / config["studies"]["s"]["methods"][0] / "seed0"
    with pytest.raises(UserError, match="came from a pack, which holds no weights"):
        load_predictor(run)
    command(config, "merge", "out")
    assert checksums(store) == checksums(Store(folder / "out/store")) and load_predictor(run).names


def test_an_unfinished_study_a_path_in_code_and_a_broken_file_are_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    config = text_config(tmp_path, settings={"epochs": 1})
    (tmp_path / "m.py").write_text(f"def same(a, b):\n    return 100\n# see {tmp_path}/notes\n")
    config["tasks"]["pets"]["metric"] = "m.py:same"
    with pytest.raises(SystemExit, match="s has 8 steps to go"):
        command(config, "pack", "s", "pack.zip")
    build(config)
    with pytest.raises(SystemExit, match=r"m\.py:3 holds a path of this machine"):
        command(config, "pack", "s", "pack.zip")
    with pytest.raises(SystemExit, match="is not a whole pack"):
        cli.main(["unpack", "m.py", "review"])
    assert not list(tmp_path.glob("*.zip")) and not (tmp_path / "review").exists()


@pytest.fixture(scope="module")
def colleague(tmp_path_factory):
    build(text_config(folder := tmp_path_factory.mktemp("colleague"), seeds=[0, 1], settings={"epochs": 1}))
    return folder / "out"


def test_only_the_missing_steps_run_after_a_merge(colleague, tmp_path, capsys):
    build(text_config(tmp_path, seeds=[0], settings={"epochs": 1}))
    config, theirs = text_config(tmp_path, seeds=[0, 1, 2], settings={"epochs": 1}), contents(colleague)
    command(config, "merge", str(colleague))
    assert "Took in 4 steps. 8 were here already." in capsys.readouterr().out and contents(colleague) == theirs
    assert len(pending := agenda_of(config).pending) == 4 and all("seed2" in step for step in pending)


def test_a_conflict_or_damage_is_reported_and_kept_out_with_what_rests_on_it(colleague, tmp_path, capsys):
    config = text_config(tmp_path, seeds=[0], settings={"epochs": 1}, stop_after=1)
    build(config)
    own, theirs = Store(tmp_path / "out/store"), Store(shutil.copytree(colleague / "store", tmp_path / "theirs"))
    [first], [second] = own.ids("train_task"), [x for x in theirs.ids("train_task") if "t2-pets-seed1" in x]
    theirs.redact(first, "memory.json", lambda file: file.write_text("{ }"))
    flip_a_bit(theirs.folder(second) / "weights.safetensors")
    [scored] = [x for x in theirs.ids("evaluate_text") if "t1-colours-seed1" in x]
    theirs.amend(scored, settings=theirs.record(scored)["settings"] | {"seed": 5})
    before = checksums(own)
    with pytest.raises(SystemExit, match="the 3 steps above were left out, with 4 that depend on them"):
        command(config, "merge", str(theirs.root))
    shown = capsys.readouterr().out
    assert f"{first} conflicts: its memory.json differs" in shown and f"{second} is damaged: its weights" in shown
    assert f"{scored} is damaged: its settings do not give its key" in shown
    assert checksums(own, before) == before and not list(faults(own))
    assert [x.rpartition("-")[0] for x in own.ids("train_task") if x != first] == [
        "train_task/finetune-t1-colours-seed1"
    ]


def test_a_merge_brings_back_a_deleted_file_and_never_a_forgotten_one(colleague, tmp_path):
    config = text_config(tmp_path, seeds=[0, 1], settings={"epochs": 1})
    build(config)
    command(config, "forget", "--task", "colours")
    (weights := next(tmp_path.glob("out/store/train_task/*/weights.safetensors"))).unlink()
    command(config, "merge", str(colleague))
    assert weights.exists() and not [x for x in contents(tmp_path / "out/store").values() if b"big red" in x]


def test_weights_that_were_made_again_after_a_pack_are_not_replaced(colleague, tmp_path, capsys):
    theirs = text_config(tmp_path, seeds=[0], settings={"epochs": 1}) | {"store": str(colleague / "store")}
    command(theirs, "pack", "s", str(tmp_path / "pack.zip"))
    config = text_config(tmp_path, settings={"epochs": 1}, orders={"other": ["colours", "days"]})
    command(config, "merge", str(tmp_path / "pack.zip"))
    build(config)
    store = Store(tmp_path / "out/store")
    [first] = (x for x in store.ids("train_task") if "-t1-" in x)
    assert not store.record(first)["remade_differently"]
    store.amend(first, remade=store.record(first)["remade"] | {"weights.safetensors": "as another device rounds"})
    with pytest.raises(SystemExit, match="the 1 steps above were left out"):
        command(config, "merge", str(colleague))
    assert f"{first} conflicts: its weights" in capsys.readouterr().out


@pytest.mark.parametrize("store", ["out/store", "later/store"])
def test_a_released_store_is_merged_whole_and_left_as_it_was(tmp_path, store):
    shutil.unpack_archive(ROOT / "tests/released/eaa9af0.tar.xz", tmp_path / "theirs")
    before = contents(tmp_path / "theirs")
    command(text_config(tmp_path), "merge", str(tmp_path / "theirs" / store))
    own = Store(tmp_path / "out/store")
    assert len(own.ids()) == len(list(tmp_path.glob(f"theirs/{store}/*/*/step.json"))) and not list(faults(own))
    assert contents(tmp_path / "theirs") == before
