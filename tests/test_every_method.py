"""What holds for every method in config/methods.yaml. A new one inherits these tests."""

import os
import shutil
import signal
from contextlib import contextmanager, nullcontext
from functools import cache, partial
from pathlib import Path

import pytest
import torch
import yaml
from pinned_runs import METHODS, WITH_A_LATENT, first_losses, own_terms, pinned, pinned_config, shipped_latent_config
from shortcuts import last_text_task_cut, shallow_resnets
from support import (
    BRIEF_TEXT,
    CATALOG,
    CLASSES,
    WORDS,
    build,
    checksums,
    command,
    compute,
    in_new_process,
    lineage,
    plan_of,
    save_config,
    text_config,
    vision_config,
)

from cl_core.errors import UserError
from cl_core.files import read_jsonl
from cl_core.jobs.execute import execute
from cl_core.store.store import Store
from cl_core.store.tensors import state_of
from cl_core.train import optimise
from cl_core.vision.data.pixels import decode

every_method = pytest.mark.parametrize(("family", "method"), METHODS)


def awkward_config(family, folder):
    names = list(CATALOG.methods_of(family))
    if family == "text":
        # Dropout makes the random streams matter. The 24 examples give batches of 16 and 8.
        config = text_config(folder, names, settings=BRIEF_TEXT | {"dropout": 0.05, "batch_size": 16, "epochs": 9})
        # LAMOL does not replace malformed samples, so it must learn their form well.
        return config | {"methods": {name: {"epochs": 24} for name in ("lamol_g", "lamol_t")}}
    # Tasks of one, three and two classes. 9 and 27 images leave a batch of one and of three.
    return vision_config(folder, names, orders={"o": [CLASSES[:1], CLASSES[1:4], CLASSES[4:]]})


@contextmanager
def awkward_shortcuts():
    with shallow_resnets(), last_text_task_cut("pets", 3):
        yield


def shortcuts_of(make):
    return awkward_shortcuts() if make is awkward_config else nullcontext()


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """From a kind of config to every method's run, and by step what each trained object held before it was saved."""
    return cache(partial(train_all, tmp_path_factory))


@pytest.fixture(params=[pinned_config, pytest.param(awkward_config, marks=pytest.mark.slow)], ids=["pinned", "awkward"])
def unbroken(trained, request):
    with shortcuts_of(request.param):
        yield trained(request.param)


@every_method
def test_its_first_losses_are_the_released_ones(trained, family, method):
    # With a CPU's vector units turned off, they move by up to 1e-4 for text and 1e-2 for images.
    # Those of `pcgr_guarded` move by 3e-3 under AVX2.
    is_steady = family == "text" and method != "pcgr_guarded"
    expected = pytest.approx(pinned("losses")[f"{family} {method}"], rel=2e-3 if is_steady else 2e-2)
    assert first_losses(trained(pinned_config)[0][family], method) == expected


def as_pinned(method):
    terms = pinned("terms")[method].items()
    return {name: pytest.approx(x, rel=0.02 if name == "shift" else 0.05, abs=0) for name, x in terms}


@pytest.mark.parametrize("method", CATALOG.methods_of("vision"))
def test_an_image_methods_own_terms_are_the_released_ones(trained, method):
    assert own_terms(trained(pinned_config)[0]["vision"], method) == as_pinned(method)


@pytest.mark.parametrize(("one", "other"), [("si", "online_ewc"), ("si", "ewc"), ("sdc", "adc"), ("der", "der_pp")])
def test_those_terms_tell_close_methods_apart(one, other):
    assert pinned("terms")[one] != as_pinned(other)


def test_the_first_losses_under_the_shipped_latent_are_the_released_ones(tmp_path):
    agenda = compute(shipped_latent_config(tmp_path))
    for method in WITH_A_LATENT:
        assert first_losses(agenda, method) == pytest.approx(pinned("losses")[f"shipped {method}"], rel=2e-3), method


def train_all(tmp_path_factory, make):
    from cl_core.text.steps import train_task as text_train
    from cl_core.vision.steps import train_encoder as vision_train

    live = {}

    def remember(noting, job, module, parent):
        live[job.step.key] = module
        return noting(job, module, parent)

    with pytest.MonkeyPatch.context() as patch, shortcuts_of(make):
        for family in (text_train, vision_train):
            patch.setattr(family, "noting_attributes", partial(remember, family.noting_attributes))
        agendas = {family: compute(make(family, tmp_path_factory.mktemp(family))) for family in ("text", "vision")}
    return agendas, live


def run_interrupted_without_old_data(*files):
    """Send SIGTERM twice in each stage, and hide from each step the training data that it does not declare.

    Unlike the unbroken run, this one counts its operations, which must change no byte either.
    """
    seed_stream = optimise.seed_stream

    def seed_and_interrupt(*parts):
        if parts[-2:] in ((0, 0), (1, 1)):
            os.kill(os.getpid(), signal.SIGTERM)
        seed_stream(*parts)

    optimise.seed_stream = seed_and_interrupt
    for file in files:
        config = yaml.safe_load(Path(file).read_text())
        plan = plan_of(config)

        def run_step(step, store, say, plan=plan):
            hidden = list(other_training_data(step, store, plan))
            for path in hidden:
                path.rename(f"{path}.hidden")
            for _ in range(100):
                try:
                    execute(step, store, say)
                    break
                except UserError as error:
                    assert "The same command goes on from there" in str(error)
                    with (plan.config.output / "stops").open("a") as stops:
                        stops.write(f"{step.id}\n")
            for path in hidden:
                Path(f"{path}.hidden").rename(path)

        with awkward_shortcuts():
            compute(config, run_step)


def other_training_data(step, store, plan):
    if step.kind.startswith("prepare"):
        return
    for data in plan.steps.values():
        if data.kind == "prepare_text" and store.is_finished(data.id) and data.id not in step.roles.values():
            yield store.folder(data.id) / "examples.jsonl"
        if data.kind == "prepare_images" and store.is_finished(data.id) and data.key.startswith("train"):
            own = step.settings.get("task")
            for name, entry in store.record(data.id)["facts"]["classes"].items():
                if not isinstance(own, list) or name not in own:
                    yield store.folder(data.id) / entry["file"]


@pytest.fixture(scope="module")
def elsewhere(tmp_path_factory):
    configs = {family: awkward_config(family, tmp_path_factory.mktemp(family)) for family in ("text", "vision")}
    in_new_process(run_interrupted_without_old_data, *map(save_config, configs.values()))
    return {family: Path(config["output"]) for family, config in configs.items()}


@pytest.mark.slow
@every_method
def test_a_new_process_that_is_interrupted_and_sees_no_old_data_gives_the_same_files(
    trained, elsewhere, family, method
):
    agenda = trained(awkward_config)[0][family]
    steps = list(lineage(agenda, method))
    assert checksums(Store(elsewhere[family] / "store"), steps) == checksums(agenda.store, steps)
    with_curves = {step for step in steps if "curves" in agenda.store.record(step)["facts"]}
    assert with_curves <= set((elsewhere[family] / "stops").read_text().split())


@every_method
def test_it_reads_old_data_only_if_it_says_so(unbroken, family, method):
    agenda = unbroken[0][family]
    working = [x for x in lineage(agenda, method).values() if not x["kind"].startswith(("prepare", "evaluate"))]
    if family == "text":
        read = [sum(parent.startswith("prepare_text") for parent in x["parents"].values()) for x in working]
    else:
        tasks = [set(classes) for classes in agenda.plan.studies["s"].runs[0].tasks.values()]
        read = [
            sum(bool(task & set(x["settings"]["task"])) for task in tasks) for x in working if "images" in x["parents"]
        ]
    summary = agenda.plan.studies["s"].methods[method]
    assert (max(read) > 1 or any("buffer" in x["settings"] for x in working)) == summary.reads_old_data


@every_method
def test_the_reloaded_state_is_the_trained_one(unbroken, family, method):
    from cl_core.jobs.job import Job
    from cl_core.text.steps.loading import frozen_method
    from cl_core.vision.steps.checkpoints import weights_of
    from cl_core.vision.steps.loading import frozen_network

    agendas, live = unbroken
    agenda = agendas[family]
    run = next(run for run in agenda.plan.studies["s"].runs if run.method == method)
    evaluation = agenda.plan.steps[run.evaluations[-1][1]]
    model, job = (
        evaluation.roles["model" if family == "text" else "encoder"],
        Job(evaluation, agenda.store, agenda.output, print),
    )
    trained = live[model.partition("/")[2]]
    vars(trained).update(evaluation.answering if family == "text" else evaluation.in_use or {})
    trained.prepare_for_use()
    trained.eval().requires_grad_(False)
    loaded = (
        frozen_method(job, model, evaluation.answering)
        if family == "text"
        else frozen_network(agenda.store, evaluation, "cpu")
    )
    state = state_of if family == "text" else weights_of
    torch.testing.assert_close(state(loaded), state(trained), rtol=0, atol=0)
    rows = read_jsonl(agenda.store.folder(evaluation.id) / "predictions.jsonl")
    if family == "text":
        for task, shape in trained.tasks.items():
            own = [row for row in rows if row["task"] == task]
            questions = trained.lm.template.questions(task, [row["input"] for row in own], shape.answer_room)
            assert trained.answer(task, questions) == [row["prediction"] for row in own]
    else:
        images = torch.randn(4, 3, loaded.network.image_size, loaded.network.image_size)
        assert torch.equal(features := loaded.encoder(images), trained.encoder(images))
        assert not loaded.head.blocks or torch.equal(loaded.class_logits(features), trained.class_logits(features))
        assert len(rows) == 18
        assert {row["label"] for row in rows} == set(CLASSES) >= {row["prediction"] for row in rows}


@pytest.mark.parametrize("method", ["pcll", "dcl", "pcgr", "pcgr_no_prototype", "pcgr_printed"])
def test_these_runs_do_replay(unbroken, method):
    [replay] = [x for x in lineage(unbroken[0]["text"], method).values() if x["kind"] == "generate_replay"]
    assert replay["facts"]["replay"]["colours"]["kept"] > 0


def test_lamol_replays_once_it_has_learned_the_form_of_a_sample(tmp_path):
    config = awkward_config("text", tmp_path)
    config["studies"]["s"]["methods"] = list(config["methods"])
    store = compute(config).store
    assert [store.facts(x)["replay"]["colours"]["kept"] > 0 for x in store.ids("generate_replay")] == [True, True]


@pytest.mark.parametrize("family", ["text", "vision"])
def test_forget_leaves_no_example_of_any_method_even_after_a_kill(unbroken, family, tmp_path):
    source = unbroken[0][family].output
    config = yaml.safe_load((source.parent / "study.yaml").read_text())
    config["output"] = str(output := shutil.copytree(source, tmp_path / "out"))
    if family == "text":
        words, markers = (
            ["--task", "colours"],
            [f"{x} {y}".encode() for x in ("big", "old") for y in WORDS["colours"][0]],
        )
    else:
        words, images = ["--class", "bee"], (source.parent / "images").glob("*/bee/*.png")
        size = config["studies"]["s"].get("settings", {}).get("image_size", 8)
        rows = [decode(file.read_bytes(), "", size)[4] for file in images]
        markers = [x.tobytes() for row in rows for x in (row, row[:, 0])]
    build(config)

    # What each method's second job leaves if it is killed just before it publishes.
    store = Store(output / "store")
    last = [x for x in plan_of(config).steps.values() if x.kind in ("train_task", "train_encoder") and "-t2-" in x.key]
    for step in last:
        shutil.copytree(store.folder(step.id), store.root / ".drafts" / step.id)

    def holders():
        files = (file for file in output.rglob("*") if file.is_file())
        return [file for file in files for content in [file.read_bytes()] if any(x in content for x in markers)]

    assert len(holders()) > 5
    command(config, "forget", *words)
    assert holders() == []
