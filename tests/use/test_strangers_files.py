"""The rule: whatever a pack, a store or a saved state holds, opening it changes nothing outside and runs no code."""

import json
import random
import shutil
import sys
import zipfile
from pathlib import Path

import pytest
from support import build, command, contents, read_csv, text_config

from cl_core import cli
from cl_core.api import UserError, load_predictor, save
from cl_core.data.models import REVISION_FILE, hub_folder
from cl_core.files import digest, file_digest, read_json, write_json
from cl_core.report.page import section
from cl_core.store.store import Store
from cl_core.use.sharing.contents import STUDY

METRIC = "import os, pathlib\npathlib.Path(os.environ.get('RAN', os.devnull)).touch()\ndef f(a, b):\n    return 100\n"


@pytest.fixture(scope="module")
def author(tmp_path_factory):
    folder = tmp_path_factory.mktemp("author")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setattr(section, "render_section", lambda *_: "")
        (folder / "m.py").write_text(METRIC)
        config = text_config(folder, settings={"epochs": 1}, tables={"t": {"kind": "scores"}})
        config["tasks"]["pets"]["metric"] = f"{folder}/m.py:f"
        build(config)
        command(config, "pack", "s", "pack.zip")
        save("out/runs/s/o/finetune/seed0", "state")
    return folder, config


@pytest.fixture
def unpack(author, tmp_path, monkeypatch):
    """Unpacks the author's pack with changes, None being a file that is left out. Returns the error, if any."""
    # The page's figures take most of the time, and go into one file whose name no pack chooses.
    monkeypatch.setattr(section, "render_section", lambda *_: "")
    monkeypatch.setenv("RAN", str(tmp_path / "ran"))
    (here := tmp_path / "a/b/c").mkdir(parents=True)
    monkeypatch.chdir(here)
    Path("keep.txt").write_text("own")

    def call(changes, *flags):
        shutil.rmtree("review", ignore_errors=True)
        with zipfile.ZipFile("odd.zip", "w") as archive:
            for name, content in (call.members | changes).items():
                if content is not None:
                    archive.writestr(name, content)
        before, error = contents(tmp_path), ""
        try:
            cli.main(["unpack", "odd.zip", "review", *flags])
        except SystemExit as stop:
            error = str(stop)
            assert not Path("review").exists()
        assert flags or {x: own for x, own in contents(tmp_path).items() if here / "review" not in x.parents} == before
        return error

    with zipfile.ZipFile(author[0] / "pack.zip") as archive:
        call.members = {name: archive.read(name) for name in archive.namelist()}
    return call


def texts_in(value):
    if isinstance(value, dict | list):
        return {text for x in ([*value, *value.values()] if isinstance(value, dict) else value) for text in texts_in(x)}
    return {value} if isinstance(value, str) else set()


def test_no_text_of_a_pack_leads_outside(unpack, tmp_path):
    stream, errors = random.Random(0), []
    places = ["../../../../mine", str(tmp_path / "mine"), "../../keep.txt", "os:system", ".."]
    record = next(name for name in unpack.members if "evaluate_text" in name and name.endswith("step.json"))
    for name, always in ((STUDY, ["s", "o", "t", "finetune", "m.py:f"]), (record, ["predictions.jsonl"])):
        text = json.dumps(content := json.loads(unpack.members[name]))
        for old in [*always * 2, *stream.sample(sorted(texts_in(content)), 15)]:
            errors.append(unpack({name: text.replace(json.dumps(old), json.dumps(stream.choice(places)))}))
    assert sum("is not a valid pack" in x for x in errors) > 10 and not [x for x in errors if "--mend" in x]


@pytest.mark.parametrize(
    "changes",
    [
        {"rebuilt/.workflow/stamps/s.json": json.dumps({"written": ["../../keep.txt"]})},
        {"../outside.py": ""},
        {"matplotlibrc": "backend: module://m"},
        {STUDY: "{"},
        {STUDY: "[]"},
    ],
)
def test_an_unsound_pack_is_called_so(unpack, changes):
    assert "odd.zip is not a valid pack" in unpack(changes)


def test_a_pack_that_lacks_any_file_is_called_incomplete(unpack):
    for name in unpack.members:
        assert f"odd.zip is incomplete: it lacks {name!r}" in unpack({name: None})


def test_its_code_runs_only_when_asked(author, unpack, tmp_path, capsys):
    scores = [row["score"] for row in read_csv(author[0] / "out/tables/s/scores.csv")]
    assert not unpack({"__MACOSX/._README.md": "", "m.py": f"{METRIC}f = lambda a, b: 7"})
    assert [row["score"] for row in read_csv(Path("review/rebuilt/tables/s/scores.csv"))] == scores
    assert "the scores under m.py:f are the author's" in capsys.readouterr().err and not (tmp_path / "ran").exists()
    assert not unpack({"m.py": f"{METRIC}f = lambda a, b: 7"}, "--run-code") and (tmp_path / "ran").exists()
    assert read_csv(Path("review/rebuilt/tables/s/scores.csv"))[-1]["score"] == "7.0"


def with_class(record, name, code=None):
    record["settings"]["learner"] |= {"class": name, "code": code}


ODD_RECORDS = {
    "a parent outside": lambda x: x["parents"].update(model="../../../x/y"),
    "a file outside": lambda x: [x[name].update({"../../x": own}) for name, own in (("bytes", 1), ("sha256", ""))],
    "weights outside": lambda x: x["facts"].update(frozen_in="../../x"),
    "any class": lambda x: with_class(x, "subprocess.Popen"),
    "any class as a plug-in": lambda x: with_class(x, "subprocess.Popen", "0" * 16),
}


@pytest.mark.parametrize("change", ODD_RECORDS)
def test_a_state_and_a_merge_refuse_a_record_that_leads_outside_or_to_other_code(author, tmp_path, change):
    state = shutil.copytree(author[0] / "state", tmp_path / "state")
    [file] = state.glob("steps/train_task/*/step.json")
    ODD_RECORDS[change](record := read_json(file))
    write_json(file, record)
    seal(state)
    with pytest.raises(UserError, match=r"not a valid saved state|is missing or damaged"):
        load_predictor(state)
    with pytest.raises(SystemExit, match="the 1 steps above were left out"):
        command(text_config(tmp_path), "merge", str(state / "steps"))
    assert not Store(tmp_path / "out/store").ids("train_task")


def seal(state, **changes):
    content = read_json(state / "state.json")
    content |= {"files": {name: file_digest(state / name) for name in content["files"]}} | changes
    del content["sha256"]
    write_json(state / "state.json", content | {"sha256": digest(content)})


def test_a_state_names_no_step_outside_and_puts_no_folder_on_the_path(author, tmp_path, monkeypatch):
    monkeypatch.setattr("sys.path", path := [*sys.path])
    state = shutil.copytree(author[0] / "state", tmp_path / "state")
    [file] = state.glob("steps/train_task/*/step.json")
    write_json(file, read_json(file) | {"import_paths": [str(state)]})
    seal(state)
    assert load_predictor(state).names and str(state) not in path
    seal(state, model="../../x/y")
    with pytest.raises(UserError, match="not a valid saved state"):
        load_predictor(state)


def test_steps_of_another_commit_of_a_model_conflict_or_are_named_in_the_caption(author, tmp_path, capsys):
    theirs = Store(shutil.copytree(author[0] / "out/store", tmp_path / "theirs"))
    first, second = theirs.ids("train_task")
    for step, commit in ((first, "aaa"), (second, "bbb")):
        theirs.amend(step, facts=theirs.record(step)["facts"] | {"backbone": {"id": "lab/model", "commit": commit}})
    config = author[1] | {"output": str(tmp_path / "out")}
    write_json(hub_folder(tmp_path / "out/data", "lab/model", "main") / REVISION_FILE, {"commit": "aaa"})
    with pytest.raises(SystemExit, match="the 1 steps above were left out, with 1"):
        command(config, "merge", str(theirs.root))
    assert f"{second} conflicts: it used commit bbb of lab/model, and you have aaa" in capsys.readouterr().out
    summary = (build(config | {"store": str(theirs.root)}) / "summary.md").read_text()
    assert "different commits of lab/model: aaa and bbb" in summary
