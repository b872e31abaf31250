"""Kills at random moments. For a longer run: CL_CORE_KILLS_PER_KIND=5 bin/pytest -m slow -s -n 0 -k kills"""

import os
import random
import re
import signal
import subprocess
import threading
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from support import checksums, compute, read_csv, snakemake, snakemake_command, text_config, vision_config

from cl_core.report.jobs import score_study, write_tables
from cl_core.store.store import Store

pytestmark = pytest.mark.slow
KILLS_PER_KIND = int(os.environ.get("CL_CORE_KILLS_PER_KIND", "1"))


def both_families(folder):
    text = text_config(folder, ["pcgr"], settings={"save_every_seconds": 0.1, "dropout": 0.05})
    vision = vision_config(folder, ["pdr", "r_dfcil", "fetril"], settings={"save_every_seconds": 0.1, "epochs": 6})
    recipes = {"small": text["recipes"]["small"], "images": vision["recipes"]["small"]}
    studies = {"s": text["studies"]["s"], "v": vision["studies"]["s"] | {"recipe": "images"}}
    return text | vision | {"run": ["s", "v"], "recipes": recipes, "studies": studies, "keep_checkpoints": "final"}


def running_jobs(workflow):
    """The processes below `workflow` that have a job's log open, each with its kind of step."""
    with suppress(psutil.Error):
        for process in psutil.Process(workflow.pid).children(recursive=True):
            for file in (Path(file.path) for file in process.open_files()):
                if file.suffix == ".log" and file.parent.parent.name in ("logs", "specs"):
                    yield process, file.parent.name


def run_under_fire(config, stream, kills):
    """Kill jobs, which are retried, and now and then the whole workflow. Return False once it has finished."""
    folder = Path(config["output"]).parent
    command = snakemake_command(config, "--cores", "2", "--retries", "99", "all_tables")
    with (folder / "log").open("w") as log:
        workflow = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log, start_new_session=True)
    while workflow.poll() is None:
        for process, kind in running_jobs(workflow):
            if kills[kind] < KILLS_PER_KIND:
                time.sleep(stream.uniform(0, 0.5 if kind.startswith("train") else 0.03))
                with suppress(psutil.Error):
                    if any(file.path.endswith(".log") for file in process.open_files()):
                        kills[kind] += 1
                        if kills.total() % 12 == 4:
                            os.killpg(workflow.pid, signal.SIGKILL)
                            workflow.wait()
                            return True
                        process.kill()
                break
        time.sleep(0.02)
    assert workflow.returncode == 0, (folder / "log").read_text()[-4000:]
    return False


def test_kills_at_random_moments_end_with_the_unbroken_scores(tmp_path):
    config = both_families(tmp_path)
    unbroken = compute(config | {"output": str(tmp_path / "unbroken")})
    stream, kills, restarts = random.Random(0), Counter(), 0
    while run_under_fire(config, stream, kills):
        restarts += 1
    print(f"{kills.total()} kills, {restarts} of them of the whole workflow: {dict(kills)}")
    assert restarts and kills.keys() >= {"train_task", "train_encoder", "train_decoder"}
    assert checksums(Store(tmp_path / "out/store")) == checksums(unbroken.store)
    for name, study in unbroken.plan.studies.items():
        score_study(unbroken.output, unbroken.store, study)
        write_tables(unbroken.output, unbroken.store, study)
        assert read_csv(tmp_path / "out/tables" / name / "scores.csv") == read_csv(
            unbroken.output / "tables" / name / "scores.csv"
        )


def test_two_workflows_share_a_store(tmp_path):
    configs = []
    for name, second_task in (("a", "pets"), ("b", "days")):
        (tmp_path / name).mkdir()
        config = text_config(tmp_path / name, ["pcgr"], orders={"o": ["colours", second_task]})
        configs.append(config | {"store": str(tmp_path / "store"), "keep_checkpoints": "final"})
    outputs = []
    threads = [threading.Thread(target=lambda x=x: outputs.append(snakemake(x, "-p", cores=1))) for x in configs]
    for action in ("start", "join"):
        for thread in threads:
            getattr(thread, action)()
    assert len(outputs) == 2
    assert len(re.findall(r"\[train_task/pcgr-t1\S+ use_gpu is off", "".join(outputs))) == 1
    alone = compute(configs[0] | {"store": str(tmp_path / "alone")}).store
    assert checksums(Store(tmp_path / "store"), alone.ids()) == checksums(alone)
