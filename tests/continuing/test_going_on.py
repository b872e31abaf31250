"""A run that is saved, and goes on elsewhere without its old data, against the unbroken run."""

import shutil
from pathlib import Path

import pytest
from shortcuts import last_text_task_cut
from support import (
    BRIEF_TEXT,
    CATALOG,
    CLASSES,
    agenda_of,
    assert_most_replay,
    flip_a_bit,
    plan_of,
    read_csv,
    run_jobs,
    small_backbone,
    text_config,
    vision_config,
    ways_back,
)

from cl_core import api, cli
from cl_core.errors import UserError
from cl_core.files import read_json, read_jsonl
from cl_core.report.jobs import score_study
from cl_core.report.scores.collect import collect
from cl_core.report.scores.scoring import Scorer

pytestmark = pytest.mark.shallow
ORDERS = {"text": ["colours", "pets", "days"], "vision": [CLASSES[:2], CLASSES[2:4], CLASSES[4:]]}
SETTINGS = {"text": BRIEF_TEXT | {"dropout": 0.05, "epochs": 20, "lr": 0.03}}
SETTINGS["vision"] = {"transfer_epochs": 2, "batch_size": 18}


def config_of(folder, family, methods, tasks, **study):
    folder.mkdir(exist_ok=True)
    make, settings = text_config if family == "text" else vision_config, SETTINGS[family]
    config = make(folder, methods, orders={"o": ORDERS[family][tasks]}, **{"settings": settings, "seeds": [3]} | study)
    if family == "text":
        # It cannot change in a run, so it must outlast a test's own settings.
        config["recipes"]["small"]["layers"] = BRIEF_TEXT["layers"]
    if "a_gem" in methods:
        # It divides its buffer by the number of tasks, which the first part of an order does not tell.
        config.setdefault("methods", {}).setdefault("a_gem", {})["buffer_tasks"] = 3
    return config


def later_config(folder, family, method, state, tasks=slice(2, 3), **study):
    """On another machine, which has the test data of the old tasks and none of their training data."""
    config = config_of(folder, family, [method], tasks, continue_from=str(state), **study)
    del config["studies"]["s"]["seeds"]
    for task in ORDERS[family][: tasks.start]:
        if family == "text":
            Path(config["tasks"][task]["train"]).unlink()
        for name in task if family == "vision" else ():
            shutil.rmtree(folder / "images/train" / name, ignore_errors=True)
    return config


def scored(config):
    """Make the steps and the runs' folders, and return the rows of the tables."""
    agenda = run_jobs(agenda_of(config), jobs=[score_study])
    return collect(Scorer(agenda.store, agenda.plan.studies["s"]))[0].rows, agenda


def saved(config, method, folder, **options):
    api.save(Path(config["output"], "runs/s/o", method, "seed3"), folder, **options)
    return folder


def exemplar_free(family, *quick):
    names = [x for x in CATALOG.methods_of(family) if x not in ("inscl", "multi", "joint", "oracle", *quick)]
    return [(family, list(quick)), pytest.param(family, names, marks=pytest.mark.slow)]


@pytest.mark.parametrize(
    ("family", "methods"), [*exemplar_free("text", "pcgr"), *exemplar_free("vision", "pdr", "der_pp", "ranpac")]
)
@last_text_task_cut("days", 4)
def test_going_on_gives_the_unbroken_runs_scores_and_weights(tmp_path, family, methods):
    whole, unbroken = scored(config_of(tmp_path / "a", family, methods, slice(3)))
    if family == "text":
        assert_most_replay(unbroken.store)
    scored(earlier := config_of(tmp_path / "a", family, methods, slice(2)))
    for method in methods:
        rows, agenda = scored(
            later_config(
                tmp_path / method,
                family,
                method,
                saved(earlier, method, tmp_path / f"{method}.state", allow_old_data=True),
            )
        )
        assert rows["scores"] == [row for row in whole["scores"] if row["method"] == method]
        [expected], [found] = ([x for x in table["runs"] if x["method"] == method] for table in (whole, rows))
        assert list(found.values())[:8] == list(expected.values())[:8]
        for step in (step for step in agenda.pending if not step.startswith("prepare")):
            assert agenda.store.record(step)["sha256"] == unbroken.store.record(step)["sha256"]


def test_a_vae_goes_on_in_its_saved_form_and_a_failed_replay_stays_in_its_history(tmp_path):
    form = ways_back()[0]["recipes"]["gpt2_tiny"]
    earlier = config_of(tmp_path / "a", "text", ["pcgr"], slice(2), settings=form | {"epochs": 1, "lr": 1e-6})
    scored(earlier)
    state = saved(earlier, "pcgr", tmp_path / "state")
    rows, agenda = scored(later_config(tmp_path / "b", "text", "pcgr", state, settings={"replay_ratio": 0}))
    assert agenda.plan.studies["s"].methods["pcgr"].settings.items() >= form.items()
    assert [row["replay_failed"] for row in rows["runs"]] == [1]
    with pytest.raises(UserError, match="`latent_scale` cannot change"):
        plan_of(later_config(tmp_path / "c", "text", "pcgr", state, settings={"latent_scale": "auto"}))


@pytest.fixture(scope="module")
def june(tmp_path_factory):
    """For each family, the config of a run of one task, and its saved state."""
    found = {}
    for family, methods in (("text", ["pcgr", "inscl"]), ("vision", ["ldc"])):
        config = config_of(folder := tmp_path_factory.mktemp(family), family, methods, slice(1))
        scored(config)
        found[family] = config, saved(config, methods[0], folder / "state")
    return found


@pytest.mark.parametrize("family", ["text", "vision"])
def test_a_state_predicts_and_holds_no_example_pickle_or_absolute_path(june, family):
    config, state = june[family]
    files = [file for file in state.rglob("*") if file.is_file()]
    assert {file.suffix for file in files} == {".json", ".safetensors"}
    content = b"".join(file.read_bytes() for file in files)
    assert not [
        word
        for word in (b'"/', b"a big red", b"the old blue")
        if any(word in x.read_bytes() for x in files if x.suffix == ".json")
    ]
    assert str(state.parent).encode() not in content
    [run] = Path(config["output"]).glob(f"runs/s/o/{config['studies']['s']['methods'][0]}/seed3")
    inputs = ["a big red", "my old blue"] if family == "text" else sorted(state.parent.glob("images/test/*/0.png"))
    assert api.load_predictor(state).predict(inputs) == api.load_predictor(run).predict(inputs)


@pytest.mark.parametrize(("family", "method", "gone"), [("text", "pcgr", "colours"), ("vision", "ldc", "task1")])
@pytest.mark.slow
def test_what_cannot_be_scored_is_marked_and_a_second_state_keeps_the_history(june, tmp_path, family, method, gone):
    config = later_config(tmp_path / "july", family, method, june[family][1], slice(1, 2))
    if family == "text":
        del config["tasks"]["colours"]
    for name in CLASSES[:1] if family == "vision" else ():
        shutil.rmtree(tmp_path / "july/images/test" / name)
    tables = run_jobs(agenda_of(config)).output / "tables/s"
    first, missing, new = read_csv(tables / "scores.csv")
    assert (missing["step"], missing["task"], missing["score"], missing["n_items"]) == ("2", gone, "", "0")
    [run] = read_csv(tables / "runs.csv")
    assert (list(run.values())[3], run["forgetting"], run["unscored_tasks"]) == ("", "", gone)
    assert all(f"Some scores of {gone} are missing" in (tables / f"summary.{x}").read_text() for x in ("md", "tex"))

    rows, _ = scored(later_config(tmp_path / "august", family, method, saved(config, method, tmp_path / "state")))
    assert [row["score"] for row in rows["scores"][:3]] == [float(first["score"]), None, float(new["score"])]
    assert [row["step"] for row in rows["scores"][3:] if row["score"] is not None] == [3, 3, 3]


@pytest.mark.parametrize(
    ("family", "method", "study", "message"),
    [
        ("text", "pcgr", {"settings": {"width": 64}}, "`width` cannot change .* 64 here, and 32 in"),
        ("text", "pcgr", {"settings": {"prompt": "{task}!"}}, "`prompt` cannot change"),
        ("text", "pcgr", {"settings": {"latent_hidden": 9}}, "`latent_hidden` cannot change"),
        ("text", "pcgr", {"settings": {"backbone": "distilbert/distilgpt2"}}, "`backbone` cannot change"),
        ("text", "lamol_t", {}, "`learner` cannot change"),
        ("text", "inscl", {}, "needs the old tasks' data"),
        ("text", "pcgr", {"prototype_error": True}, "this setting needs the old tasks' data"),
        ("vision", "ldc", {"settings": {"head": "linear"}}, "`head` cannot change"),
        ("vision", "oracle", {}, "needs the old tasks' data"),
        ("vision", "pdr_plus", {}, "Set `classifier: nearest_mean`"),
    ],
)
def test_what_cannot_change_is_refused_by_name_while_planning(june, tmp_path, family, method, study, message):
    with pytest.raises(UserError, match=message):
        plan_of(later_config(tmp_path, family, method, june[family][1], slice(1, 2), **study))


@pytest.mark.parametrize(("family", "method"), [("text", "pcgr_plus"), ("vision", "pdr")])
def test_other_settings_may_change_and_an_old_task_may_not_come_again(june, tmp_path, family, method):
    config = later_config(tmp_path, family, method, june[family][1], slice(1, 2), settings={"epochs": 1, "lr": 0.001})
    assert [run.seed for run in plan_of(config).studies["s"].runs] == [3]
    config["studies"]["s"]["orders"]["o"] = ORDERS[family]
    with pytest.raises(UserError, match=r"was learned before .* List only the new ones"):
        plan_of(config)


@pytest.mark.parametrize("pattern", ["state.json", "steps/*/*/weights.safetensors", "steps/update*/*/step.json"])
def test_a_damaged_state_is_named(june, tmp_path, pattern):
    [file] = (state := shutil.copytree(june["text"][1], tmp_path / "state")).glob(pattern)
    flip_a_bit(file, 300)
    with pytest.raises(UserError, match=f"{file.name} is (missing or )?damaged. Copy the folder again"):
        plan_of(later_config(tmp_path / "b", "text", "pcgr", state, slice(1, 2)))


def test_a_method_that_keeps_old_data_says_so_and_needs_a_flag(june, tmp_path, capsys):
    words = ["save", f"{june['text'][0]['output']}/runs/s/o/inscl/seed3", str(tmp_path / "state")]
    with pytest.raises(SystemExit, match=r"inscl keeps old data.* --allow-old-data"):
        cli.main(words)
    cli.main([*words, "--allow-old-data"])
    assert "keeps old data" in capsys.readouterr().err and read_json(tmp_path / "state/state.json")["needs_old_data"]
    with pytest.raises(SystemExit, match="nothing is overwritten"):
        cli.main([*words, "--allow-old-data"])


def test_a_state_carries_its_pretrained_backbone(tmp_path):
    backbone = small_backbone(tmp_path / "model", "gpt2")
    settings = {"backbone": str(backbone), "peft_rank": 4, "epochs": 2}
    _, unbroken = scored(config_of(tmp_path / "a", "text", ["finetune"], slice(2), settings=settings))
    scored(earlier := config_of(tmp_path / "a", "text", ["finetune"], slice(1), settings=settings))
    state = saved(earlier, "finetune", tmp_path / "state")
    shutil.rmtree(backbone)
    _, agenda = scored(later_config(tmp_path / "b", "text", "finetune", state, slice(1, 2), settings=settings))
    last = agenda.plan.studies["s"].runs[0].evaluations[-1][1]
    assert read_jsonl(agenda.store.file(last, "predictions.jsonl")) == read_jsonl(
        unbroken.store.file(last, "predictions.jsonl")
    )
    assert str(tmp_path) not in (state / "state.json").read_text() and api.load_predictor(state).predict(["a big red"])
