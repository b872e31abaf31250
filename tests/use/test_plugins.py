"""Methods from a user's own package. The package is the example in docs/reference/plug-ins.md."""

import re
import sys

import pytest
from safetensors.torch import load_file
from support import ROOT, jobs_of, plan_of, steps_of, text_config, vision_config

from cl_core.api import load_predictor
from cl_core.config import code
from cl_core.errors import UserError
from cl_core.jobs.execute import execute
from cl_core.store.store import Store


@pytest.fixture
def package(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    section = (ROOT / "docs/reference/plug-ins.md").read_text().partition("## A minimal plug-in")[2]
    folder = tmp_path / "my_lab"
    folder.mkdir()
    for name, language in (("shrink.py", "python"), ("methods.yaml", "yaml")):
        (folder / name).write_text(re.search(rf"```{language}\n(.*?)```", section, re.DOTALL)[1])
    yield folder
    for name in [name for name in sys.modules if name.startswith("my_lab")]:
        del sys.modules[name]


def config_with(package, **study):
    return text_config(package.parent, ["finetune", "shrink"], **study) | {"plugins": [str(package)]}


def fresh_plan(config):
    """As a new process would make it."""
    code.module_fingerprint.cache_clear()
    code._read_module.cache_clear()
    return plan_of(config)


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


@pytest.mark.slow
def test_the_example_runs_through_the_workflow_and_an_edit_redoes_only_its_steps(package):
    config = config_with(package, settings={"epochs": 4, "shrink_weight": 100})
    assert jobs_of(config)["train_task"] == 3
    store = Store(package.parent / "out/store")
    steps = steps_of(fresh_plan(config), "train_task")
    first, loose, tight = (load_file(store.folder(x.id) / "weights.safetensors") for x in steps)
    distances = [sum((state[name] - first[name]).square().sum() for name in first) for state in (loose, tight)]
    assert distances[1] < distances[0] / 2
    assert len(load_predictor(package.parent / "out/runs/s/o/shrink/seed0").predict(["dog"], "pets")) == 1

    edit(package / "shrink.py", ".square()", ".abs()")
    jobs = jobs_of(config, "-n")
    assert (jobs["train_task"], jobs["evaluate_text"]) == (1, 1)
    fresh_plan(config)
    with pytest.raises(UserError, match="has changed since it trained"):
        load_predictor(package.parent / "out/runs/s/o/shrink/seed0")
    store.remove(steps[-1].id)
    with pytest.raises(UserError, match="has changed since this step was planned"):
        execute(steps[-1], store, print)


def test_keys_follow_the_code_that_a_method_imports_but_not_comments_or_its_place(package, monkeypatch):
    (package / "__init__.py").write_text("raise RuntimeError('planning must not run this')")
    (package / "helper.py").write_text("SCALE = 1")
    (package / "unused.py").write_text("")
    edit(package / "shrink.py", "class Shrink", "from . import helper\n\n\nclass Shrink")
    config = config_with(package)
    before = fresh_plan(config).steps.keys()
    (package / "unused.py").write_text("x = 1")
    (package / "helper.py").write_text('"""Words."""\nSCALE  =  1  # A comment.')
    assert fresh_plan(config).steps.keys() == before
    monkeypatch.chdir("/")
    assert fresh_plan(config | {"plugins": ["my_lab"]}).steps.keys() == before
    (package / "helper.py").write_text("SCALE = 2")
    assert len(fresh_plan(config).steps.keys() - before) == 2


def test_a_drift_estimator_is_a_plug_in_too(package):
    (package / "methods.yaml").write_text("drifts: {mine: {class: my_lab.drift.Mine}}")
    (package / "drift.py").write_text("class Mine: pass")
    config = vision_config(package.parent, ["ncm", "m"]) | {"plugins": [str(package)]}
    config["methods"] = {"m": {"base": "ncm", "drift": "mine"}}
    before = fresh_plan(config).steps
    (package / "drift.py").write_text("class Mine: x = 1")
    assert {x.partition("/")[0] for x in fresh_plan(config).steps.keys() - before} == {
        "reencode_prototypes",
        "evaluate_vision",
    }


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("methods.yaml", "  shrink:", "  finetune:", r"methods.yaml:2: text.finetune: this name is taken"),
        ("methods.yaml", "shrink.Shrink", "shrink.Shrunk", r"methods.yaml:5: .*found no my_lab.shrink.Shrunk"),
        ("methods.yaml", "first_task: finetune", "first_task: fintune", "Did you mean 'finetune'"),
        ("methods.yaml", "first_task: finetune", "uses: [repaly]", "Did you mean 'replay'"),
        ("methods.yaml", "default: 0.1", "type: float, default: much", r"methods.yaml:\d+: .*valid number"),
        ("methods.yaml", "    part:", "    settings: {epoch: 2}\n    part:", "Did you mean 'epochs'"),
        ("shrink.py", "(TextMethod):", "(TextMethod)", r"shrink.py:4: expected ':'"),
    ],
)
def test_a_fault_in_a_plug_in_stops_the_planning(package, file, old, new, message):
    edit(package / file, old, new)
    with pytest.raises(UserError, match=message):
        fresh_plan(config_with(package))


def test_a_package_that_is_missing_or_shadowed_is_refused(package):
    with pytest.raises(UserError, match=r"plugins\[0\]: 'nowhere' is neither a folder nor an installed package"):
        fresh_plan(config_with(package) | {"plugins": ["nowhere"]})
    with pytest.raises(UserError, match="already has another module named 'json'"):
        fresh_plan(config_with(package.rename(package.with_name("json"))))


def test_a_plug_in_keeps_the_names_that_a_later_release_has_taken(tmp_path):
    (package := tmp_path / "early_lab").mkdir()
    (package / "own.py").write_text("from cl_core.vision.methods.finetune import Finetune as Er\n")
    declares = "{momentum: {default: 0.5, doc: x}, buffer_size: {default: 1, doc: x}}"
    (package / "methods.yaml").write_text(
        f"vision: {{er: {{doc: x, part: {{class: early_lab.own.Er, declares: {declares}}}}}}}"
    )
    config = vision_config(tmp_path, ["er"], settings={"momentum": 0.1}) | {"plugins": [str(package)], "methods": {}}
    step = steps_of(plan_of(config), "train_encoder")[0]
    assert (step.objective.options["momentum"], step.optimiser.momentum, step.buffer) == (0.1, 0.9, None)
    config["studies"]["s"]["methods"] = ["finetune"]
    assert steps_of(plan_of(config), "train_encoder")[0].optimiser.momentum == 0.1


def test_shipped_methods_keep_resting_on_an_entry_whose_name_a_plug_in_takes(tmp_path):
    (package := tmp_path / "other_lab").mkdir()
    (package / "own.py").write_text("from cl_core.vision.methods.finetune import Finetune as Own\n")
    part = "{class: other_lab.own.Own}"
    (package / "methods.yaml").write_text(f"vision: {{lwf: {{doc: x, part: {part}}}}}\ndrifts: {{ldc: {part}}}")
    config = vision_config(tmp_path, ["ldc"])
    assert plan_of(config | {"plugins": [str(package)]}).steps.keys() == plan_of(config).steps.keys()
    plan = plan_of(vision_config(tmp_path, ["lwf"]) | {"plugins": [str(package)]})
    assert {step.objective.id for step in steps_of(plan, "train_encoder")} == {"Own"}
