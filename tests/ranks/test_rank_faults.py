"""A fault of one rank ends the job with that rank's cause, and the next run goes on from the last save."""

import socket
import time

import psutil
import pytest
import torch
from safetensors.torch import load_file
from support import ROOT, compute, flip_a_bit, in_new_process, plan_of, steps_of, text_config

from cl_core.errors import UserError
from cl_core.jobs.execute import execute
from cl_core.jobs.several import launching, watch
from cl_core.jobs.several.mail import RankStatus
from cl_core.jobs.several.watch import HangWatch

pytestmark = pytest.mark.counted


def config_of(folder, **settings):
    settings = {"epochs": 4, "lr": 1e-3, "save_every_seconds": 0, "adam_epsilon": 1e-4} | settings
    config = text_config(folder, ["faulty"], settings=settings, orders={"o": ["pets"]})
    return config | {"plugins": [str(ROOT / "tests" / "ranks_lab")]}


def weights(agenda):
    [step] = agenda.store.ids("train_task")
    return load_file(agenda.store.file(step, "weights.safetensors"))


def survivors(folder):
    processes = (psutil.Process(int(x.name)) for x in folder.iterdir() if psutil.pid_exists(int(x.name)))
    return [x for x in processes if x.status() != psutil.STATUS_ZOMBIE]


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    return weights(compute(config_of(tmp_path_factory.mktemp("unbroken"))))


@pytest.fixture
def pids(tmp_path, monkeypatch):
    (folder := tmp_path / "pids").mkdir()
    monkeypatch.setenv("PIDS", str(folder))
    return folder


@pytest.mark.parametrize(
    ("fault", "cause", "sharded", "then"),
    [
        ("raise", r"ValueError: my own mistake(.|\n)*methods.py:\d+(.|\n)*rank 1 of 2", False, {}),
        ("SIGKILL", "rank 1 of 2 was killed", True, {}),
        ("sleep", r"rank 1 of 2 hung at .*methods.py:\d+, in Faulty.after_update", True, {"devices_per_job": 3}),
        ("SIGSTOP", "rank 1 of 2 hung", False, {"devices_per_job": 3, "sharded": True}),
        ("SIGTERM", "stopped after train step 5 of 8", False, {"devices_per_job": 2}),
        ("SIGTERM to the job", "stopped after train step 5 of 8", True, {"devices_per_job": 2, "sharded": True}),
    ],
)
def test_it_ends_the_job_and_the_next_run_goes_on(tmp_path, monkeypatch, unbroken, pids, fault, cause, sharded, then):
    monkeypatch.setattr(watch, "SECONDS_OF_PATIENCE", 4 if "hung" in cause else watch.SECONDS_OF_PATIENCE)
    monkeypatch.setenv("FAULT", fault)
    saves = {"save_every_seconds": 600} if fault.startswith("SIGTERM") else {}
    started = time.monotonic()
    with pytest.raises(UserError, match=cause):
        compute(config_of(tmp_path, devices_per_job=2, sharded=sharded, **saves))
    assert time.monotonic() - started < 40
    assert len(list(pids.iterdir())) == 2 and survivors(pids) == []
    monkeypatch.delenv("FAULT")
    said = []
    agenda = compute(config_of(tmp_path, **then), lambda step, store, say: execute(step, store, said.append))
    assert f"resuming train after step {5 if saves else 4} of 8" in said
    torch.testing.assert_close(weights(agenda), unbroken, atol=2e-5, rtol=0)


def run_until_killed(folder):
    from pathlib import Path

    # With two threads each, the ranks are new interpreters, as they are on GPUs.
    compute(config_of(Path(folder), devices_per_job=2), lambda step, store, say: execute(step, store, say, 4))


@pytest.mark.slow
def test_ranks_end_when_their_job_is_killed(tmp_path, monkeypatch, pids):
    monkeypatch.setenv("FAULT", "SIGKILL to the job")
    with pytest.raises(Exception, match="SIGKILL"):
        in_new_process(run_until_killed, tmp_path)
    time.sleep(2)
    assert len(list(pids.iterdir())) == 2 and survivors(pids) == []


def test_a_rank_that_meets_a_damaged_parent_has_it_made_again(tmp_path):
    config = text_config(tmp_path, settings={"devices_per_job": 2, "epochs": 1}, stop_after=1)
    store = compute(config).store
    [trained] = store.ids("train_task")
    flip_a_bit(store.file(trained, "weights.safetensors"))
    config["studies"]["s"]["stop_after"], said = 2, []
    plan = plan_of(config)
    compute(config, lambda step, store, say: execute(step, store, said.append, find=plan.steps.__getitem__))
    assert any("is damaged, so it is made again" in x for x in said)
    assert all(store.is_whole(x.id) for x in steps_of(plan, "train_task"))


def test_the_rendezvous_listens_on_loopback_alone():
    with launching._rendezvous() as port:
        listening = [
            x.laddr for x in psutil.Process().net_connections() if x.status == "LISTEN" and x.laddr.port == port
        ]
        assert [x.ip for x in listening] == ["127.0.0.1"]
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", port))


def verdicts(*moments):
    """Each moment is a time, both ranks' exchanges, and whether the first one writes."""
    watcher = HangWatch(2)
    return [
        bool(watcher.verdict({0: RankStatus(1, now, first, writes, ""), 1: RankStatus(2, now, second, False, "")}, now))
        for now, first, second, writes in moments
    ]


def test_a_hang_is_found_within_a_minute_and_slow_work_is_not_taken_for_one():
    assert verdicts((0, 5, 5, False), (1, 6, 5, False), (30, 6, 5, False), (50, 6, 5, False)) == [False] * 3 + [True]
    assert not any(verdicts((0, 5, 5, False), (900, 5, 5, False))), "both work"
    assert not any(verdicts((0, 5, 5, False), (100, 6, 5, False), (200, 6, 5, False))), "one has twice the rows"
    assert not any(verdicts((0, 5, 5, False), (1, 5, 6, True), (900, 5, 6, True), (910, 5, 6, False))), "one writes"
