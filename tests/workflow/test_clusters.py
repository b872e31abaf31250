"""The shipped profiles, on a real one-node Slurm that the test starts, and on a shell script for other schedulers."""

import os
import re
import shutil
import signal
import socket
import stat
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest
from support import (
    ROOT,
    agenda_of,
    build,
    checksums,
    compute,
    read_csv,
    save_config,
    snakemake,
    snakemake_command,
    text_config,
)

from cl_core.jobs import execute
from cl_core.launch.specs import run_here
from cl_core.store.store import Store

pytestmark = pytest.mark.slow
# A test cannot wait for the pace of a real cluster, and this one has no accounting database.
PACE = [
    "--slurm-status-command",
    "squeue",
    "--slurm-init-seconds-before-status-checks",
    "2",
    "--seconds-between-status-checks",
    "2",
]


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.2)
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@pytest.fixture
def slurm():
    """The environment of a cluster whose two GPUs are only device files."""
    search = f"{os.environ['PATH']}:/usr/sbin"
    if os.geteuid() != 0 or not shutil.which("slurmctld", path=search):
        pytest.skip("it needs root, slurm-wlm and munge")
    with tempfile.TemporaryDirectory(prefix="slurm") as name:
        folder = Path(name)
        folder.chmod(0o755)
        for part in ("state", "spool", "bin"):
            (folder / part).mkdir()
        settings = {
            "ClusterName": "ci",
            "SlurmctldHost": "localhost(127.0.0.1)",
            "SlurmctldPort": free_port(),
            "SlurmdPort": free_port(),
            "CommunicationParameters": "NoCtldInAddrAny,NoInAddrAny",
            "AuthInfo": f"socket={folder}/munge.sock",
            "StateSaveLocation": folder / "state",
            "SlurmdSpoolDir": folder / "spool",
            "SlurmctldPidFile": folder / "ctld.pid",
            "SlurmdPidFile": folder / "d.pid",
            "ProctrackType": "proctrack/linuxproc",
            "SelectType": "select/cons_tres",
            "SelectTypeParameters": "CR_Core_Memory",
            "SlurmdParameters": "config_overrides",
            "SchedulerParameters": "batch_sched_delay=0",
            "KillWait": 10,
            "NodeName": "localhost NodeAddr=127.0.0.1 CPUs=2 RealMemory=16000 Gres=gpu:2",
            "GresTypes": "gpu",
            "PartitionName": "ci Nodes=ALL Default=YES",
        }
        (folder / "slurm.conf").write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
        for number in range(2):
            os.mknod(folder / f"gpu{number}", stat.S_IFCHR | 0o666, os.makedev(1, 3))
        (folder / "gres.conf").write_text(f"Name=gpu File={folder}/gpu[0-1]\n")
        # The plugin drops SLURM_CONF before its inner srun.
        (folder / "bin/srun").write_text(
            f'#!/bin/sh\nSLURM_CONF={folder}/slurm.conf exec {shutil.which("srun")} "$@"\n'
        )
        (folder / "bin/srun").chmod(0o755)
        env = os.environ | {"SLURM_CONF": f"{folder}/slurm.conf", "PATH": f"{folder}/bin:{search}"}
        commands = [
            "mungekey -c -k key",
            f"munged -S {folder}/munge.sock --key-file key --pid-file munge.pid --log-file munge.log --seed-file seed",
            f"slurmctld -L {folder}/ctld.log",
            f"slurmd -N localhost -L {folder}/d.log",
        ]
        try:
            for command in commands:
                subprocess.run(command.split(), cwd=folder, env=env, check=True)
            wait_for(lambda: output_of(env, "sinfo", "-ho", "%t") == "idle", 60)
            yield env
        finally:
            subprocess.run(["scancel", "--partition", "ci"], env=env, check=False, timeout=30)
            for file in folder.glob("*.pid"):
                os.kill(int(file.read_text()), signal.SIGTERM)
            time.sleep(2)


def output_of(env, *command):
    return subprocess.run(command, env=env, capture_output=True, text=True, check=False).stdout.strip()


def test_a_cancelled_slurm_job_resumes_although_the_yaml_was_edited(tmp_path, slurm):
    config = text_config(tmp_path, orders={"o": ["pets"]}, settings={"epochs": 300, "mem_mb": 2000, "dropout": 0.1})
    unbroken = compute(config | {"output": str(tmp_path / "unbroken")}).store
    command = snakemake_command(
        config | {"tensorboard": True}, "--profile", str(ROOT / "profiles/slurm"), *PACE, "all_tables"
    )
    with (
        (tmp_path / "log").open("w") as log,
        subprocess.Popen(command, cwd=tmp_path, env=slurm, stdout=log, stderr=log) as run,
    ):
        try:
            wait_for(lambda: run.poll() is not None or list(tmp_path.glob("out/tensorboard/train_task/*/*")))
            save_config(config | {"run": ["nothing"], "studies": {"s": {"typo": 1}}})
            subprocess.run(["scancel", *output_of(slurm, "squeue", "-ho", "%i").split()], env=slurm, check=False)
            status = run.wait(400)
        finally:
            run.terminate()
    assert status == 0, (tmp_path / "log").read_text()[-6000:]
    assert (
        "4/4 steps in" in (tmp_path / "log").read_text()
        and "Finished steps are kept" not in (tmp_path / "log").read_text()
    )
    [job_log] = tmp_path.glob("out/logs/train_task/*.log")
    assert re.search(r"resuming train after step \d+ of 600", job_log.read_text())
    assert checksums(Store(tmp_path / "out/store")) == checksums(unbroken)
    # Two attempts at training, the second with more memory, and the evaluation. The short steps never queued.
    jobs = output_of(slurm, "squeue", "-t", "all", "-S", "i", "-ho", "%m %l").splitlines()
    assert jobs == ["2000M 1:00:00", "3000M 1:00:00", "2000M 15:00"]


def test_a_slurm_job_gets_its_two_gpus_on_one_node(tmp_path, slurm):
    config = text_config(tmp_path, orders={"o": ["pets"]}, settings={"mem_mb": 2000}) | {"use_gpu": True}
    alone = read_csv(build(config | {"output": str(tmp_path / "alone")}) / "scores.csv")
    config["studies"]["s"]["settings"] |= {"devices_per_job": 2, "sharded": True}
    snakemake(config, "--profile", str(ROOT / "profiles/slurm"), *PACE, env=slurm)
    assert read_csv(tmp_path / "out/tables/s/scores.csv") == alone
    store = Store(tmp_path / "out/store")
    assert [store.record(x).get("devices") for x in store.ids() if not x.startswith("prepare")] == [2, 2]
    jobs = output_of(slurm, "squeue", "-t", "all", "-hO", "NumNodes,NumCPUs,MinMemory,tres-per-job").splitlines()
    assert [x.replace("gres:", "").replace("gres/", "").split() for x in jobs] == [["1", "2", "4000M", "gpu:2"]] * 2


def test_another_scheduler_gets_each_steps_requests(tmp_path):
    (tmp_path / "qsub").write_text(
        f'#!/bin/bash\necho "$@" >> {tmp_path}/requests\nbash "${{@: -1}}" >> {tmp_path}/jobs.log 2>&1 &\necho $!\n'
    )
    (tmp_path / "qsub").chmod(0o755)
    config = text_config(tmp_path, orders={"o": ["pets"]}) | {"use_gpu": True}
    profile = ["--profile", str(ROOT / "profiles/cluster-generic"), "--seconds-between-status-checks", "1"]
    snakemake(config, *profile, env={"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    assert [line.rpartition(" ")[0] for line in (tmp_path / "requests").read_text().splitlines()] == [
        "-V -N train_task -l select=1:ncpus=1:mem=4000mb:ngpus=1 -l walltime=60:00",
        "-V -N evaluate_text -l select=1:ncpus=1:mem=4000mb:ngpus=1 -l walltime=15:00",
    ]


def test_a_job_that_outlives_its_workflow_ends_well_and_keeps_its_log(tmp_path, monkeypatch):
    config, make = text_config(tmp_path, orders={"o": ["pets"]}), execute.make
    (killed := agenda_of(config)).prepare(local=False)
    first, waiting = next(iter(killed.plan.steps)), []
    log = Path(killed.log(first))

    def restart_meanwhile(step, store, say, threads):
        say("the old job")
        (restarted := agenda_of(config)).prepare(local=False)
        shutil.rmtree(killed.work)
        script = ROOT / "workflow/scripts/run_step.py"
        waiting.append(subprocess.Popen([sys.executable, script, restarted.spec(first), log, "1"]))
        wait_for(lambda: "waiting for another job" in log.read_text(), 60)
        make(step, store, say, threads)

    monkeypatch.setattr(execute, "make", restart_meanwhile)
    assert run_here(killed.spec(first), str(log), 1) == waiting[0].wait(60) == 0
    assert re.search("the old job.*waiting for another job.*already in the store", log.read_text(), re.DOTALL)
