import ast
import shutil

import pytest
from support import ROOT, plan_of, steps_of, text_config, vision_config, write_csv

from cl_core.config.base import Settings
from cl_core.config.code import code_digest
from cl_core.config.load import load_project
from cl_core.config.schema import ClassSplit
from cl_core.errors import UserError
from cl_core.launch.planned import PlannedAgenda
from cl_core.plan.cost.disk import bytes_needed
from cl_core.plan.planner import make_plan
from cl_core.store.steps import Step
from cl_core.vision.planning.class_orders import class_order, sorted_classes

TEN = list("0123456789")


def ids(config, kind=None):
    return {step.id for step in plan_of(config).steps.values() if kind in (None, step.kind)}


def ancestors(plan, step):
    return {found for parent in step.roles.values() for found in (parent, *ancestors(plan, plan.steps[parent]))}


def test_a_setting_added_later_leaves_old_keys_alone():
    class Before(Settings):
        group = "g"
        a: int = 1

    class After(Before):
        b: float = 0.5

    class Kind(Step):
        g: Settings

    Kind.kind = "unregistered"
    keys = [Kind(label="x", g=settings).key for settings in (Before(), After(), After(b=0))]
    assert keys[0] == keys[1] != keys[2]


def test_names_captions_paths_and_limits_change_no_key(tmp_path):
    config = text_config(tmp_path, ["pcgr"])
    before = ids(config)
    study = config["studies"].pop("s")
    study |= {"caption": "New.", "orders": {"renamed": ["colours", "pets"]}, "methods": ["alias"]}
    study["settings"] = {"mem_mb": 9, "runtime": 9, "activation_checkpointing": True, "lr": "1e-2"}
    config |= {"studies": {"t": study}, "run": ["t"], "methods": {"alias": {"base": "pcgr"}}}
    config["tasks"]["pets"] |= {
        "train": str(shutil.copy(config["tasks"]["pets"]["train"], tmp_path / "x.csv")),
        "metric": "bleu",
    }
    assert ids(config) == before


def test_a_seed_or_a_setting_adds_only_its_own_steps(tmp_path):
    config = text_config(tmp_path, ["finetune", "pcgr"])
    before = ids(config)
    config["studies"]["s"]["seeds"] = [0, 1]
    assert before < ids(config)
    assert all("seed1" in step for step in ids(config) - before)
    config["studies"]["s"] |= {"seeds": [0], "settings": {"replay_ratio": 0.9}}
    changed = sorted(step.rsplit("-", 2)[0] for step in ids(config) - before)
    assert changed == [
        "evaluate_text/pcgr-t2-pets",
        "generate_replay/t2",
        "train_task/pcgr-t2-pets",
        "update_prototypes/pets",
    ]


def test_test_labels_reach_no_training_step(tmp_path):
    config = text_config(tmp_path, ["pcgr"])
    before = ids(config)
    write_csv(tmp_path / "colours_test.csv", [("some big red", "cold")])
    assert {step.split("/")[0] for step in ids(config) - before} == {"prepare_text", "evaluate_text"}
    config = vision_config(tmp_path, ["pdr"])
    before = ids(config)
    (tmp_path / "images/test/ant/0.png").rename(tmp_path / "images/test/bee/9.png")
    assert {step.split("/")[0] for step in ids(config) - before} == {"prepare_images", "evaluate_vision"}


def test_edited_training_data_is_never_served_old_results(tmp_path):
    config = text_config(tmp_path)
    before = ids(config, "train_task")
    write_csv(tmp_path / "colours_train.csv", [("new", "row")])
    assert not ids(config, "train_task") & before


def test_prefixes_single_task_runs_and_multi_are_shared(tmp_path):
    orders = {"a": ["colours", "pets", "days"], "b": ["colours", "days", "pets"]}
    config = text_config(tmp_path, ["finetune", "multi"], orders=orders, fwt=True)
    # One first task, two more per order, pets and days alone, and one joint run.
    assert len(ids(config, "train_task")) == 1 + 2 * 2 + 2 + 1


def test_one_encoder_chain_serves_the_lwf_family_and_a_sweep(tmp_path):
    config = vision_config(tmp_path, ["lwf", "ncm", "sdc", "adc", "ldc", "pdr"], sweep={"alpha": [1, 2]})
    assert len(ids(config, "train_encoder")) == 2
    assert len(ids(config, "train_decoder")) == 2


def test_a_tasks_decoder_and_encoder_do_not_wait_for_each_other(tmp_path):
    plan = plan_of(vision_config(tmp_path, ["pdr"], orders={"o": {"tasks": 3}}))
    for decoder, encoder in zip(steps_of(plan, "train_decoder"), steps_of(plan, "train_encoder")[1:], strict=True):
        assert encoder.id not in ancestors(plan, decoder)
        assert decoder.id not in ancestors(plan, encoder)


def test_pdr_plugged_into_pass_feeds_its_rehearsal(tmp_path):
    config = vision_config(tmp_path, ["pass", "mine"], orders={"o": {"tasks": 3}})
    plan = plan_of(config | {"methods": {"mine": {"base": "pass", "drift": "pdr"}}})
    encoders = steps_of(plan, "train_encoder")
    assert len(encoders) == 4
    assert encoders[-1].roles["prototypes"].startswith("reencode_prototypes/pdr-t2")


def test_seeds_share_a_fixed_shuffle_and_otherwise_have_their_own():
    def order(seed, **rule):
        return class_order(ClassSplit(tasks=2, **rule), TEN, seed, ())

    assert order(0, shuffle=7) == order(1, shuffle=7)
    assert order(0) == [list("28491"), list("67305")] != order(1)
    assert order(0, shuffle="false") == [list("01234"), list("56789")]


def test_shuffle_1993_is_the_fields_usual_order():
    classes = sorted_classes({str(number) for number in range(100)})
    warm = class_order(ClassSplit(first=50, then=5, shuffle=1993), classes, 0, ())
    assert warm[0][:5] == ["68", "56", "78", "8", "23"]
    assert list(map(len, warm)) == [50, 10, 10, 10, 10, 10]


def test_ten_classes_in_three_tasks_stop_with_a_fix_that_works():
    with pytest.raises(UserError, match=r"10 classes do not make 3 equal tasks. Write \{first: 4, then: 2\}"):
        class_order(ClassSplit(tasks=3), TEN, 0, ())
    tasks = class_order(ClassSplit(first=4, then=2), TEN, 0, ())
    assert list(map(len, tasks)) == [4, 3, 3]
    assert sorted(name for task in tasks for name in task) == TEN


@pytest.mark.parametrize(
    ("order", "message"), [([["7", "2"], ["7"]], "appears twice"), ([["7"], ["x"]], "unknown class 'x'")]
)
def test_a_repeated_or_unknown_class_is_refused(order, message):
    with pytest.raises(UserError, match=message):
        class_order(order, TEN, 0, ())


def test_the_code_fingerprint_ignores_comments_and_docstrings():
    def of(source):
        return code_digest(ast.parse(source))

    assert of('def f():\n    """Why."""\n    return 1  # one') == of("def f(): return 1") != of("def f(): return 2")


@pytest.mark.slow
def test_the_paper_studies_plan_and_fit_a_disk(tmp_path):
    project = load_project(ROOT, [ROOT / "config" / "papers.yaml"], {"output": str(tmp_path)})
    plan = make_plan(project)
    text_tasks = {
        task for study in plan.studies.values() if study.family == "text" for run in study.runs for task in run.tasks
    }
    assert len(text_tasks) == 20
    assert all(len(run.tasks) == 12 for run in plan.studies["pcgr_ablation"].runs)
    assert [len(task) for task in plan.studies["pdr_warm"].runs[0].tasks.values()] == [50, 10, 10, 10, 10, 10]
    assert "https://image-net.org" in PlannedAgenda(plan).obstacles(plan.steps)[0]
    checkpoints = steps_of(plan, "train_task")
    pruned = bytes_needed(plan, checkpoints)
    plan.config = plan.config.model_copy(update={"keep_checkpoints": "all"})
    assert pruned < bytes_needed(plan, checkpoints) / 5


def test_requests_fit_the_step_and_grow_on_a_retry(tmp_path):
    agenda = PlannedAgenda(plan_of(text_config(tmp_path, settings={"mem_mb": 1000, "runtime": 200})))

    def request(kind, name, attempt):
        return agenda.resource(name)(steps_of(agenda.plan, kind)[0], attempt)

    assert [request("train_task", "mem_mb", attempt) for attempt in (1, 2, 3)] == [1000, 1500, 2250]
    assert [request(kind, "runtime", 1) for kind in ("train_task", "evaluate_text")] == [200, 50]
    assert [request(kind, "runtime", 3) for kind in ("train_task", "evaluate_text")] == [200, 113]
    assert request("train_task", "gpu", 2) == 0
