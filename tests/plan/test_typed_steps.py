"""Each kind of step is one typed model, which its rule mirrors."""

import json
import re
import subprocess
import sys
from dataclasses import replace
from graphlib import TopologicalSorter

import grimp
import pytest
from support import CATALOG, ROOT, agenda_of, plan_of, run_jobs, snakemake, text_config, vision_config

from cl_core import api
from cl_core.config import code
from cl_core.config.catalog import Part
from cl_core.config.resolve import ChosenPart
from cl_core.errors import UserError
from cl_core.jobs.execute import execute
from cl_core.store import fingerprint
from cl_core.store.steps import known_kinds, step_from_json
from cl_core.store.store import Store


@pytest.mark.parametrize("family", ["text", "vision"])
def test_every_step_comes_back_from_its_spec_and_from_its_record(tmp_path, family):
    make, own = (text_config, {"orders": {"o": ["pets", "banking"]}}) if family == "text" else (vision_config, {})
    for step in plan_of(make(tmp_path, list(CATALOG.methods_of(family)), **own)).steps.values():
        assert step_from_json(json.loads(json.dumps(step.to_json()))) == step
        if step.is_stored:
            finished = type(step).from_record(json.loads(json.dumps(step.settings)), step.roles)
            assert replace(finished, label=step.label).id == step.id


def test_each_kind_has_one_rule_whose_inputs_are_its_parents_by_role():
    text = "".join(file.read_text() for file in (ROOT / "workflow/rules").glob("*.smk"))
    rules = dict(re.findall(r"use rule step as (\w+) with:(.*?)output:", text, re.DOTALL))
    shipped = {name: kind for name, kind in known_kinds().items() if kind.__module__.startswith("cl_core.")}
    assert {name: set(re.findall(r'(\w+)=parent\("\1"\)', body)) for name, body in rules.items()} == {
        name: set(kind.parent_type().__dataclass_fields__) for name, kind in shipped.items()
    }


def test_the_dag_of_pdr_is_the_papers_figure(tmp_path):
    config = vision_config(tmp_path, ["pdr"])
    dot, plan = snakemake(config, "--dag", "dot"), plan_of(config)
    rules = dict(re.findall(r'(\d+)\[label = "(\w+)', dot))
    drawn = sorted((rules[a], rules[b]) for a, b in re.findall(r"(\d+) -> (\d+)", dot) if rules[b] in known_kinds())
    assert drawn == sorted((plan[x].kind, step.kind) for step in plan.steps.values() for x in step.roles.values())
    assert [a for a, b in drawn if b == "train_decoder"] == ["reencode_prototypes", "train_encoder"]


NEW_KIND = """
from cl_core.jobs.job import Job
from cl_core.store.steps import Facts, Parents, Ref, Step
from cl_core.text.data.examples import read_examples
from cl_core.text.kinds import PrepareText


class CountFacts(Facts):
    words: int


class CountParents(Parents):
    data: Ref[PrepareText]


class CountWords(Step[CountFacts]):
    kind = "count_words"
    function = "new_kind.count_words"
    facts = CountFacts
    uses_torch = False

    parents: CountParents
    shortest: int


def count_words(job: Job[CountWords, CountFacts]) -> None:
    examples = read_examples(job.store.folder(job.step.parents.data))
    job.facts["words"] = sum(len(word) >= job.step.shortest for x in examples for word in x.input.split())
"""


def test_a_new_kind_needs_one_file(tmp_path, monkeypatch):
    (tmp_path / "new_kind.py").write_text(NEW_KIND)
    monkeypatch.syspath_prepend(tmp_path)
    import new_kind

    data, store = next(iter(plan_of(text_config(tmp_path)).steps.values())), Store(tmp_path / "store")
    step = new_kind.CountWords(label="x", parents=new_kind.CountParents(data=data.id), shortest=5)
    for each in (data, step_from_json(step.to_json())):
        execute(each, store, print)
    # Of the 24 examples, a third hold the word green.
    assert (store.facts(step.id), store.step(step.id).shortest) == ({"words": 8}, 5)
    del known_kinds()["count_words"], sys.modules["new_kind"]


@pytest.mark.slow
def test_mypy_sees_a_misspelt_setting_parent_or_fact(tmp_path):
    misspelt = NEW_KIND.replace("step.shortest", "step.shortst").replace("parents.data", "parents.dta")
    (tmp_path / "new_kind.py").write_text(misspelt.replace('["words"]', '["wrds"]'))
    done = subprocess.run(
        [sys.executable, "-m", "mypy", tmp_path / "new_kind.py"], cwd=ROOT, capture_output=True, text=True
    )
    assert sorted(re.findall(r'error: .*has no (?:attribute|key) "(\w+)"', done.stdout)) == ["dta", "shortst", "wrds"]


def test_a_setting_that_a_method_declares_later_leaves_its_keys_alone():
    def options(declares, code="", **values):
        part = Part.model_validate({"class": "a.B", "declares": declares, "code": code})
        return ChosenPart("b", part, part.options(**values)).as_setting().keyed()["options"]

    before = {"weight": {"default": "1", "doc": ""}}
    after = before | {"margin": {"default": "0.5", "doc": ""}}
    assert options(before, weight=2) == options(after, weight=2) == {"weight": 2}
    assert options(after, margin=0) == {"margin": 0}
    assert options(after, code="of a plug-in") == {"weight": 1, "margin": 0.5}


def test_a_shipped_class_may_move_and_a_default_may_not_change(tmp_path):
    config = vision_config(tmp_path, ["ncm"], settings={"epochs": 1})
    agenda = run_jobs(agenda_of(config))
    for file in agenda.store.root.glob("*/*/step.json"):
        file.write_text(file.read_text().replace("vision.methods.", "vision.elsewhere."))
    assert not agenda_of(config).pending
    assert api.load_predictor(agenda.output / "runs/s/o/ncm/seed0").predict([tmp_path / "images/test/ant/0.png"])
    file = min(agenda.store.root.glob("train_encoder/lwf-*/step.json"))
    file.write_text(file.read_text().replace('"lwf_weight": 10.0', '"lwf_weight": 3'))
    with pytest.raises(UserError, match="the default of `lwf_weight` has changed since train_encoder/lwf-t2"):
        agenda_of(config)


def test_each_rule_has_its_code_under_its_name_and_no_modules_import_each_other():
    for name, kind in (
        (name, x) for name, x in known_kinds().items() if x.is_stored and x.function.startswith("cl_core.")
    ):
        assert re.fullmatch(rf"cl_core\.(text|vision)\.steps\.{name}\.{name}", kind.function)
        assert callable(code.import_object(kind.function))
    graph = grimp.build_graph("cl_core", cache_dir=None)
    imports = {x: graph.find_modules_directly_imported_by(x) for x in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) == len(imports)


def test_the_fingerprint_follows_all_code_that_can_change_a_number(tmp_path, monkeypatch):
    read, step = set(), list(plan_of(text_config(tmp_path, ["ewc"])).steps.values())[1]
    original = code._read_module
    monkeypatch.setattr(code, "_read_module", lambda module, source: read.add(module) or original(module, source))
    code.module_fingerprint.cache_clear()
    fingerprint.code_fingerprint(step)
    assert {f"cl_core.{x}" for x in ("train.anchors", "train.precision", "train.stage", "store.tensors")} < read
