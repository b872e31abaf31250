import errno
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import agenda_of, build, checksums, command, compute, plan_of, read_csv, steps_of, text_config

from cl_core.errors import UserError
from cl_core.files import read_json, write_json
from cl_core.jobs.execute import execute
from cl_core.jobs.logs import logged
from cl_core.launch.planned import PlannedAgenda
from cl_core.store import tensors

QUICK = {"epochs": 2}
THREE = {"o": ["colours", "pets", "days"]}


def pending(config):
    return PlannedAgenda(plan_of(config)).pending


def checkpoints(agenda):
    return sorted(
        file.parent.name.rsplit("-", 2)[0] for file in agenda.store.root.glob("train_task/*/weights.safetensors")
    )


def test_a_moved_output_folder_is_done(tmp_path):
    config = text_config(tmp_path, settings=QUICK)
    build(config)
    (tmp_path / "elsewhere").mkdir()
    config["output"] = str(shutil.move(config["output"], tmp_path / "elsewhere" / "moved"))
    agenda = PlannedAgenda(plan_of(config))
    assert (agenda.pending, agenda.stale) == ({}, [])


def test_a_non_finite_loss_names_the_task_and_step_and_stores_nothing(tmp_path):
    config = text_config(tmp_path, settings={"lr": 1e30, "max_grad_norm": None})
    with pytest.raises(UserError, match=r"the loss is nan on task \['colours'\], at train step \d+ of 24"):
        compute(config)
    assert not list((tmp_path / "out/store").glob("train_task/*"))


def test_a_full_disk_names_the_cure_and_loses_nothing(tmp_path, monkeypatch):
    config = text_config(tmp_path, settings=QUICK, orders={"o": ["colours"]})
    agenda = compute(config)
    before = checksums(agenda.store)

    def fail(*arguments):
        raise Exception(f"Error while serializing: I/O error: {os.strerror(errno.ENOSPC)} (os error 28)")

    monkeypatch.setattr(tensors, "save_file", fail)
    config["studies"]["s"]["orders"]["o"].append("pets")
    with pytest.raises(UserError, match=r"is full\. Free some space"):
        compute(config)
    assert checksums(agenda.store, before) == before
    assert not list(agenda.store.root.glob(".drafts/*/*"))


def test_a_truncated_checkpoint_is_named_and_made_again(tmp_path):
    config = text_config(tmp_path, settings=QUICK)
    agenda = compute(config)
    last = steps_of(agenda.plan, "train_task")[-1].id
    file = agenda.store.folder(last) / "weights.safetensors"
    whole = file.read_bytes()
    file.write_bytes(whole[:1000])
    with pytest.raises(UserError, match=r"weights.safetensors is damaged. Run `bin/cl-core verify --mend`"):
        tensors.load_tensors(file)
    config["studies"]["s"]["orders"] = THREE
    assert any(last in warning and "cut short" in warning for warning in PlannedAgenda(plan_of(config)).warnings())
    compute(config)
    assert file.read_bytes() == whole


def test_a_step_of_a_newer_format_is_refused(tmp_path):
    agenda = compute(text_config(tmp_path, settings=QUICK, orders={"o": ["pets"]}))
    step = agenda.store.ids()[0]
    file = agenda.store.folder(step) / "step.json"
    assert read_json(file)["format"] == 2
    write_json(file, read_json(file) | {"format": 3})
    with pytest.raises(UserError, match="Upgrade it"):
        agenda.store.record(step)


def test_two_jobs_for_one_step_make_it_once(tmp_path):
    agenda, said = PlannedAgenda(plan_of(text_config(tmp_path))), []
    step = steps_of(agenda.plan, "prepare_text")[0]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda _: execute(step, agenda.store, said.append), range(4)))
    assert [x for x in said if not x.startswith("waiting for another job")] == ["already in the store"] * 3


@pytest.mark.parametrize("damage", ["none", "other code", "truncated"])
def test_progress_is_used_only_if_it_fits(tmp_path, monkeypatch, damage):
    from cl_core.jobs import execute as executing
    from cl_core.text.steps import train_task as train

    config = text_config(tmp_path, settings={"epochs": 2, "save_every_seconds": 0}, orders={"o": ["pets"]})
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(train, "save_weights", lambda *arguments: 1 / 0)
        compute(config)
    [file] = (tmp_path / "out/store/.progress").glob("train_task/*/train.safetensors")
    if damage == "other code":
        monkeypatch.setattr(executing, "code_fingerprint", lambda step: "edited")
    if damage == "truncated":
        file.write_bytes(file.read_bytes()[:-9])
    said = []
    compute(config, lambda step, store, say: execute(step, store, said.append))
    assert ("resuming train after step 4 of 4" in said) == (damage == "none")
    assert not file.exists()


def test_final_retention_keeps_one_checkpoint_per_run_and_few_on_the_way(tmp_path):
    config = text_config(tmp_path, ["pcgr"], settings=QUICK, orders=THREE, fwt=True) | {"keep_checkpoints": "final"}
    held = []

    def run_step(step, store, say):
        execute(step, store, say)
        held.append(len(list(store.root.glob("train_task/*/weights.safetensors"))))

    assert checkpoints(compute(config, run_step)) == ["pcgr-t3-days"]
    assert max(held) == 2
    assert pending(config) == {}


def test_work_added_after_pruning_leaves_finished_runs_alone(tmp_path):
    config = text_config(tmp_path, ["pcgr"], settings=QUICK) | {"keep_checkpoints": "final"}
    scores = read_csv(build(config) / "scores.csv")
    store = PlannedAgenda(plan_of(config)).store
    finished = checksums(store)
    study = config["studies"]["s"]

    study |= {"orders": {"o": ["colours", "pets"], "longer": THREE["o"]}, "seeds": [0, 1]}
    assert not pending(config).keys() & finished.keys()
    study["seeds"] = [0]
    study["orders"]["branch"] = ["colours", "days"]
    # The branch needs the pruned first checkpoint, and nothing else of the finished run.
    assert [step.rsplit("-", 2)[0] for step in pending(config) if step in finished] == ["train_task/pcgr-t1-colours"]
    assert [row for row in read_csv(build(config) / "scores.csv") if row["order"] == "o"] == scores
    assert checksums(store, finished) == finished


def test_prune_spares_last_models_and_what_unfinished_work_waits_for(tmp_path, capsys):
    config = text_config(tmp_path, settings=QUICK, orders=THREE)
    agenda = compute(config)
    config["studies"]["s"]["orders"] = {"other": ["colours", "days"]}
    PlannedAgenda(plan_of(config)).start(local=False)
    command(config, "prune", "--dry-run")
    assert "in 1 checkpoints" in capsys.readouterr().out
    assert len(checkpoints(agenda)) == 3
    command(config, "prune")
    assert checkpoints(agenda) == ["finetune-t1-colours", "finetune-t3-days"]
    command(config, "prune", "--abandon")
    assert checkpoints(agenda) == ["finetune-t3-days"]


def test_changed_code_is_warned_of_and_redo_deletes_what_rests_on_it(tmp_path, capsys):
    config = text_config(tmp_path, settings=QUICK)
    compute(config)
    agenda = PlannedAgenda(plan_of(config))
    assert agenda.warnings() == []
    file = agenda.store.folder(steps_of(agenda.plan, "train_task")[-1].id) / "step.json"
    write_json(file, read_json(file) | {"code": "older"})
    assert "1 train_task. They are kept" in agenda.warnings()[0]
    command(config, "redo", "--outdated")
    assert sorted(step.rsplit("-", 2)[0] for step in pending(config)) == [
        "evaluate_text/finetune-t2-pets",
        "train_task/finetune-t2-pets",
    ]
    assert len(agenda_of(config).pending) == 2


def test_status_counts_states_and_marks_a_provisional_table(tmp_path, capsys):
    config = text_config(tmp_path, settings=QUICK)
    compute(config)
    config["studies"]["s"]["seeds"] = [0, 1, 2]
    agenda = PlannedAgenda(plan_of(config))
    failed, running = [
        step for step in agenda.pending.values() if step.key.startswith("finetune-t1") and step.kind == "train_task"
    ]

    def refuse(say):
        raise UserError("no luck")

    logged(tmp_path / agenda.log(failed.id), "job", refuse)
    logged(tmp_path / agenda.log(running.id), "job", lambda say: say("train step 3/4"))
    with agenda.store.lock(running.id), ThreadPoolExecutor() as pool:
        pool.submit(command, config, "status", "--table").result()
    text = capsys.readouterr().out
    assert ["train_task", "2", "1", "1", "2"] in [line.split() for line in text.splitlines()]
    for expected in (
        f"failed: {failed.id}: error: no luck",
        "train step 3/4",
        "Time to go: about",
        "PROVISIONAL, from 1 of 3 runs",
    ):
        assert expected in text


def test_curves_go_to_tensorboard_on_request(tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    agenda = compute(text_config(tmp_path, settings=QUICK, orders={"o": ["pets"]}) | {"tensorboard": True})
    [step] = steps_of(agenda.plan, "train_task")
    events = EventAccumulator(str(agenda.output / "tensorboard" / step.id)).Reload().Scalars("train/loss")
    curve = agenda.store.record(step.id)["facts"]["curves"]["train"]
    assert [(x.step, x.value) for x in events] == [
        (2, pytest.approx(curve[0]["loss"])),
        (4, pytest.approx(curve[1]["loss"])),
    ]
