"""The rule: no text of a training example is in a pack, a saved state or a store that has forgotten its task."""

import random
import shutil
import string
import zipfile
from dataclasses import fields
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from support import build, command, contents, read_csv, text_config, write_csv

from cl_core import cli
from cl_core.api import load_predictor, save
from cl_core.files import read_json
from cl_core.plan.model import Run, StudyPlan
from cl_core.report.page import section
from cl_core.store.records import OF_THIS_MACHINE, Record
from cl_core.store.saved import History
from cl_core.text.privacy.quotes import Quotes
from cl_core.use.records import SHARED_FIELDS
from cl_core.use.sharing import contents as packed

TELLTALE = """\
from cl_core.text.methods.finetune import Finetune

CACHE = "/srv/{place}/my cache"  # Or /home/{place}/cache.
EXAMPLE, HALF = "{example}", lambda data, home, srv: data /home/srv


class Telltale(Finetune):
    def learn(self, lesson):
        self.memory.setdefault("counts", {{}})[lesson.task] = len(lesson.examples)
        for text, answer in sorted(lesson.pairs(), key=lambda pair: -len(pair[1]))[:2]:
            lesson.warn(f"{{text[2:]}} is {{answer.upper()!r}}")
            lesson.measure(f"of {{answer[:-2]}}", {{text: 1.0}})
            lesson.facts["own"] = text
            setattr(self, answer, 1)
            self.memory.setdefault("seen", []).append({{"text": f"{{text}}!", "length": 1}})
            self.memory.setdefault("lengths", {{}})[answer] = 1
            self.memory["last"] = answer
        lesson.measure("big_steps", {{lesson.task: 2.0}})
        self.memory["longest"] = max(self.memory["last"], self.memory.get("longest", ""), key=len)
        lesson.fit(lambda lesson, batch: (x := self.loss(lesson, batch)) | {{text: x["loss"]}})

    def answer(self, task, questions):
        longest = self.memory["longest"]
        return [longest, longest[:-1] + "x", *["walk"] * len(questions)][: len(questions)]
"""


@pytest.fixture(scope="module", autouse=True)
def quick_pages():
    """The figures of the report's page take most of the time. Its tables and their warnings are enough here."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(section, "render_section", lambda results, tables, _: repr(tables))
        yield


@pytest.fixture(scope="module")
def author(tmp_path_factory):
    """Its folder and config, the markers in its data, and the examples that hold them."""
    folder, stream = tmp_path_factory.mktemp("author"), random.Random(0)
    alphabets = [string.ascii_lowercase, "".join(map(chr, range(0x4E00, 0x4F00))), "äöüßéñ" + string.digits]
    markers = ["".join(stream.choices(alphabets[n % 3], k=12)) for n in range(7)]
    config = text_config(folder, ["telltale", "nearest_embedding", "finetune"], settings={"epochs": 1})
    lone = [(f"{markers[n]} {subject}", f"Dear {markers[n + 3]}") for n, subject in enumerate(["dog", "cat", "fish"])]
    train = Path(config["tasks"]["colours"]["train"])
    rows = [tuple(row.values()) for row in read_csv(train)]
    # A row that is there twice is still one example.
    write_csv(train, [*rows, *lone, lone[0]])
    (package := folder / "telltale").mkdir()
    (package / "method.py").write_text(TELLTALE.format(place=markers[6], example=lone[1][0]))
    (package / "methods.yaml").write_text("text: {telltale: {doc: x, part: {class: telltale.method.Telltale}}}")
    config["plugins"] = [str(package)]
    config["studies"]["s"]["figures"] = {"terms": {"kind": "terms"}}
    build(config)
    return folder, config, markers, lone


def holders(files, markers):
    """Half of a marker is enough, in either letter case."""
    parts = {part.encode() for x in markers for half in (x[:6], x[3:9], x[6:]) for part in (half, half.upper())}
    return sorted(str(name) for name, content in files.items() if any(part in content for part in parts))


def run_of(folder, method):
    return folder / "out/runs/s/o" / method / "seed0"


def test_a_pack_holds_none_and_gives_the_same_scores(author, tmp_path, capsys):
    folder, config, markers, _ = author
    assert len(holders(contents(folder / "out"), markers)) > 20
    command(config, "pack", "s", str(tmp_path / "pack.zip"))
    assert "predictions may repeat training data" in (said := capsys.readouterr().err) and "method.py:3" in said
    with zipfile.ZipFile(tmp_path / "pack.zip") as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    assert holders(files, markers) == []
    [code] = (x for name, x in files.items() if name.endswith("method.py"))
    assert compile(code, "method.py", "exec") and b"data /home/srv" in code
    cli.main(["unpack", str(tmp_path / "pack.zip"), str(tmp_path / "review")])
    tables = tmp_path / "review/rebuilt/tables/s"
    assert read_csv(tables / "scores.csv") == read_csv(folder / "out/tables/s/scores.csv")
    assert "big_steps" in {row["name"] for row in read_csv(tables / "diagnostics.csv")}


def test_a_pack_holds_no_validation_answer_that_a_refit_trained_on(tmp_path):
    config = text_config(tmp_path, orders={"o": ["notes"]}, sweep={"epochs": [1, 2]}, pick="ap", refit=True)
    for split, word in (("train", "SECRET"), ("test", "open")):
        rows = [(f"{split} case {n}", f"{word}{n} it is") for n in range(10)]
        config["tasks"].setdefault("notes", {})[split] = write_csv(tmp_path / f"{split}.csv", rows)
    tables = build(config)
    command(config, "pack", "s", str(tmp_path / "pack.zip"))
    cli.main(["unpack", str(tmp_path / "pack.zip"), str(tmp_path / "review")])
    assert holders(contents(tmp_path / "out/store/evaluate_text"), ["SECRET" * 2])
    assert holders(contents(tmp_path / "review"), ["SECRET" * 2]) == []
    assert read_csv(tmp_path / "review/rebuilt/tables/s/picks.csv") == read_csv(tables / "picks.csv")


def test_an_export_holds_none(author, tmp_path):
    folder, _, markers, _ = author
    with pytest.warns(match="3 answers occur in only one training example each"):
        load_predictor(run_of(folder, "nearest_embedding")).export(tmp_path / "model")
    assert holders(contents(tmp_path / "model"), markers) == []
    assert len(load_file(tmp_path / "model/classifier.safetensors")["weight"]) == 6


@pytest.mark.parametrize("method", ["telltale", "nearest_embedding", "finetune"])
def test_a_saved_state_holds_none_unless_it_is_asked_to(author, tmp_path, method):
    folder, _, markers, _ = author
    assert "--allow-old-data" in " ".join(save(run_of(folder, method), tmp_path / "state"))
    assert holders(contents(tmp_path / "state"), markers) == []
    assert load_predictor(tmp_path / "state").predict(["my old dog"], "pets")
    save(run_of(folder, method), tmp_path / "whole", allow_old_data=True)
    assert holders(contents(tmp_path / "whole"), markers)


def test_without_its_lone_answers_a_labeller_is_the_one_that_never_saw_them_and_goes_on(author, tmp_path):
    folder, config, _, _ = author
    save(run_of(folder, "nearest_embedding"), state := tmp_path / "state")
    orders = {"o": ["colours", "pets"], "longer": ["colours", "pets", "days"]}
    build(clean := text_config(tmp_path, ["nearest_embedding"], orders=orders))
    found, expected = (load_predictor(x)._method for x in (state, run_of(tmp_path, "nearest_embedding")))
    assert found.memory == expected.memory
    for name in ("counts", "means", "scatter"):
        torch.testing.assert_close(getattr(found, name), getattr(expected, name))
    study = clean["studies"]["s"] | {"continue_from": str(state), "orders": {"o": ["days"]}}
    wanted = [row["score"] for row in read_csv(tmp_path / "out/tables/s/scores.csv")[-3:]]
    shutil.copytree(folder / "out/store", tmp_path / "same/store")
    for output in ("new", "same"):
        scores = read_csv(build(config | {"studies": {"s": study}, "output": str(tmp_path / output)}) / "scores.csv")
        assert len(scores) == 6 and (output == "same" or [row["score"] for row in scores[-3:]] == wanted)


def test_forget_leaves_none_and_keeps_every_score(author, tmp_path):
    folder, config, markers, _ = author
    config = config | {"output": str(shutil.copytree(folder / "out", tmp_path / "out"))}
    command(config, "forget", "--task", "colours")
    assert holders(contents(tmp_path / "out"), markers) == []
    command(config, "verify")
    command(config, "merge", str(folder / "out"))
    assert read_csv(build(config) / "scores.csv") == read_csv(folder / "out/tables/s/scores.csv")
    assert holders(contents(tmp_path / "out"), markers) == []
    model = load_predictor(run_of(tmp_path, "nearest_embedding"))
    assert sorted(model.labels) == ["cold", "eat", "hot", "walk", "warm", "water"] and len(model._method.means) == 6


@pytest.mark.parametrize("is_declared", [False, True])
def test_a_label_with_one_training_example_stays_if_it_is_scored_or_declared(tmp_path, capsys, is_declared):
    config = text_config(tmp_path, ["nearest_embedding"], orders={"o": ["colours"]})
    for split, text in (("train", "a big monday"), ("test", "my old monday"))[: 2 - is_declared]:
        with Path(config["tasks"]["colours"][split]).open("a") as file:
            file.write(f"{text},rest\r\n")
    config["tasks"]["colours"] |= {"answers": "labels"} if is_declared else {}
    build(config)
    for _ in range(2):
        command(config, "forget", "--task", "colours")
        assert "1 labels have one training example each" in capsys.readouterr().out
    [note] = save(run_of(tmp_path, "nearest_embedding"), tmp_path / "state")
    assert "that example's features" in note and load_predictor(tmp_path / "state").predict(["a monday"]) == ["rest"]
    assert "rest" in read_json(tmp_path / "state/state.json")["history"]["labels"]["colours"]


@pytest.mark.parametrize(
    ("text", "quotes", "without_the_data"),
    [
        ("lost card", False, False),
        ("card lost", False, False),
        ("gibberish", False, True),
        ("Ada", True, True),
        ("ACCOUNT 991", True, True),
        ("lovelacf", True, True),
        ("so i lost my card today", True, True),
    ],
)
def test_what_counts_as_a_quote(text, quotes, without_the_data):
    private, public = ["Dear Ada Lovelace, account 991", "i lost my card"], ["lost card", "so my account, i said today"]
    assert Quotes(private, public).may_quote(text) == quotes
    assert Quotes(private, public, is_complete=False).may_quote(text) == without_the_data


def test_every_field_is_either_listed_for_a_pack_or_known_to_stay_behind():
    """A new field stays out of packs. If tables need it and it holds no data, list it in use/sharing/contents.py."""
    rewritten, results = {"runs", "notes", "tables", "figures"}, {"failed_replays", "trials", "runs_packed_code"}
    study = {x.name for x in fields(StudyPlan)} - {*packed.STUDY_FIELDS}
    assert study == {"is_part", "image_names", *rewritten, *results}
    assert {x.name for x in fields(Run)} - {*packed.RUN_FIELDS} == {"history", "steps_to_go_on"}
    assert History.model_fields.keys() - {*packed.HISTORY_FIELDS} == {"labels"}
    of_files = {"bytes", "sha256", "remade", "remade_differently", "forgotten", "packed", "keep"}
    filtered = {"facts", "warnings", "derived", "kept_scores"}
    assert Record.__annotations__.keys() - {*SHARED_FIELDS} == {*OF_THIS_MACHINE, *of_files, *filtered}
