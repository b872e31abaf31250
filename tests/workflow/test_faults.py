"""Kills at random moments. For a longer run: CL_CORE_KILLS=50 bin/pytest -m slow -s -n 0 -k kills"""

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

import pytest
from support import checksums, compute, read_csv, snakemake, snakemake_command, text_config, vision_config

from cl_core.report.jobs import score_study, write_tables
from cl_core.runtime.store import Store

pytestmark = pytest.mark.slow
KILLS = int(os.environ.get("CL_CORE_KILLS", "4"))


def both_families(folder, seeds):
    text = text_config(folder, ["pcgr"], seeds=seeds, settings={"save_every_seconds": 0.1, "dropout": 0.05})
    vision = vision_config(
        folder, ["pdr", "r_dfcil", "fetril"], seeds=seeds, settings={"save_every_seconds": 0.1, "epochs": 6}
    )
    recipes = {"small": text["recipes"]["small"], "images": vision["recipes"]["small"]}
    studies = {"s": text["studies"]["s"], "v": vision["studies"]["s"] | {"recipe": "images"}}
    return text | vision | {"run": ["s", "v"], "recipes": recipes, "studies": studies, "keep_checkpoints": "final"}


def kill_during_a_job(config, stream, hit):
    """Start the workflow, and kill all of it during a job of a kind that has been hit least. False if it finished."""
    output = Path(config["output"])
    command = snakemake_command(config, "--cores", "2", "all_tables")
    with (output.parent / "killed.log").open("w") as log:
        process = subprocess.Popen(command, cwd=output.parent, stdout=log, stderr=log, start_new_session=True)
    started = time.time()
    while process.poll() is None:
        begun = {
            file.parent.name
            for file in output.glob("logs/*/*.log")
            if file.stat().st_mtime > started and is_open(file, output)
        }
        if kinds := sorted(kind for kind in begun if hit[kind] < max(1, KILLS / 12)):
            time.sleep(stream.uniform(0, 0.3 if "train" in kinds[0] else 0.01))
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            hit[kinds[0]] += 1
            return True
        time.sleep(0.005)
    assert process.returncode == 0, (output.parent / "killed.log").read_text()[-4000:]
    return False


def is_open(log, output):
    if log.parent.name == "tables":
        return not (output / "tables" / log.stem / "summary.md").exists()
    return (
        not (output / "store" / log.parent.name / log.stem).exists()
        and not (output / ".workflow/receipts" / log.parent.name / log.stem).exists()
    )


def test_kills_at_random_moments_end_with_the_unbroken_scores(tmp_path):
    config = both_families(tmp_path, [0])
    unbroken = compute(config | {"output": str(tmp_path / "unbroken")})
    stream, hit = random.Random(0), Counter()
    if KILLS < 12:
        hit.update(["prepare_text", "prepare_images", "evaluate_text", "evaluate_vision"])
    spared = hit.copy()
    while (hit - spared).total() < KILLS or KILLS >= 12:
        if not kill_during_a_job(config, stream, hit):
            break
    snakemake(config)
    print(f"{(hit - spared).total()} kills: {dict(hit - spared)}")
    assert (hit - spared).total() >= KILLS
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
    threads = [threading.Thread(target=lambda x=x: outputs.append(snakemake(x, cores=1))) for x in configs]
    for action in ("start", "join"):
        for thread in threads:
            getattr(thread, action)()
    assert len(outputs) == 2
    assert len(re.findall(r"\[train_task/pcgr-t1\S+ use_gpu is off", "".join(outputs))) == 1
    alone = compute(configs[0] | {"store": str(tmp_path / "alone")}).store
    assert checksums(Store(tmp_path / "store"), alone.ids()) == checksums(alone)
