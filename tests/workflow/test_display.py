"""What the terminal shows, piped and on a terminal."""

import os
import pty
import re
import signal
import subprocess
import time
from contextlib import suppress

import psutil
import pytest
from support import compute, jobs_in, snakemake, snakemake_command, vision_config

from cl_core.store.store import Store

pytestmark = pytest.mark.slow


def test_a_hundred_steps_take_under_eighty_lines_and_a_dry_run_counts_them(tmp_path):
    config = vision_config(tmp_path, ["finetune", "lwf", "ldc"], seeds=[*range(7)], orders={"o": {"tasks": 3}})
    config["recipes"]["small"] |= {"epochs": 1, "batch_size": 18}
    # For each seed: 5 encoders, 3 prototype steps and 8 evaluations. The seeds share 2 steps of images.
    cost = snakemake(config, "-n")
    assert "Dry run: 114 steps for s." in cost and re.search(r"train_encoder +35\n", cost)
    assert re.search(r"Downloads: none.\nDisk: .*\nTime: roughly .* by cl-core's built-in speed estimates", cost)
    assert not (tmp_path / "out").exists()

    command, threads = snakemake_command(config, "--cores", "2", "all_tables"), []
    with (tmp_path / "log").open("w") as log, psutil.Popen(command, cwd=tmp_path, stdout=log, stderr=log) as workflow:
        while workflow.poll() is None:
            threads.append(workflow.num_threads())
            time.sleep(0.1)
    assert workflow.returncode == 0 and max(threads) < 12, "the timer of each finished job would leave a thread"
    output = (tmp_path / "log").read_text()
    assert len(output.splitlines()) < 80 and not jobs_in(output)
    assert re.search(r"\d+/114 steps in .* left. Latest: .* scores \d", output) and "Forgetting" in output
    config["studies"]["s"]["seeds"] += [7]
    assert "judged by the steps that have finished" in snakemake(config, "-n")


def test_a_failure_stops_no_other_run_and_comes_last_with_its_log_and_a_command_that_goes_on(tmp_path):
    config = vision_config(tmp_path, ["broken", "finetune"], orders={"o": {"tasks": 1}}, needs_gpu=True)
    config["methods"] = {"broken": {"base": "finetune", "first_lr": 1e30}}
    output = snakemake(config, "--config", "allow_cpu=true", check=False, cores=1)
    assert "Cause: the loss is nan on task" in output and "Traceback" not in output
    assert sum(step.startswith("evaluate") for step in Store(tmp_path / "out/store").ids()) == 1
    assert not (tmp_path / "out/tables/s/summary.csv").exists()
    *_, failed, cause, log, debug, _, again = output.splitlines()
    assert failed.startswith("Failed: train_encoder/") and "the loss is nan" in cause
    assert f" debug {failed.split()[1]} " in debug
    assert "the loss is nan" in (tmp_path / log.split()[-1]).read_text()
    config["methods"]["broken"]["first_lr"] = 0.01
    snakemake_command(config)
    subprocess.run(["bash", "-c", again], cwd=tmp_path, check=True)
    assert (tmp_path / "out/tables/s/summary.tex").exists()


def test_verbose_gives_snakemakes_own_output(tmp_path):
    compute(config := vision_config(tmp_path))
    assert jobs_in(snakemake(config, "--verbose"))["tables"] == 1


@pytest.mark.parametrize("notices", [True, False], ids=["snakemake notices", "only the job notices"])
def test_a_terminal_gets_a_live_view_which_ctrl_c_ends_cleanly(tmp_path, notices):
    config = vision_config(tmp_path, ["[red]mine"], settings={"first_epochs": 1, "epochs": 100_000})
    config["methods"] = {"[red]mine": {"base": "lwf"}}
    ours, theirs = pty.openpty()
    command, shown = snakemake_command(config, "--cores", "2", "all_tables"), ""
    command = command if notices else ["bash", "-c", 'trap "" INT; exec "$@"', "-", *command]
    env = os.environ | {"TERM": "xterm", "COLUMNS": "120", "LINES": "40"}
    wanted = [
        r"\d+/6 steps in .* left",
        r"train_encoder lwf-t2-seed0 +cpu +.*\d+/\d+.* \d",
        r"\[red\]mine, o, seed 0 +1/2 +\d",
    ]
    with subprocess.Popen(command, cwd=tmp_path, stdout=theirs, stderr=theirs, env=env, start_new_session=True) as run:
        os.close(theirs)
        deadline, is_stopped = time.monotonic() + 120, False
        with suppress(OSError):
            while chunk := os.read(ours, 1 << 16):
                shown += re.sub(r"\x1b\[[\d;?]*[a-zA-Z]", "", chunk.decode(errors="replace"))
                if not is_stopped and (all(re.search(x, shown) for x in wanted) or time.monotonic() > deadline):
                    os.killpg(run.pid, signal.SIGINT)
                    is_stopped = True
    os.close(ours)
    assert all(re.search(x, shown) for x in wanted), shown[-3000:]
    assert "Traceback" not in shown and "Finished steps are kept. Go on with" in shown[-600:], shown[-3000:]
    assert len(Store(tmp_path / "out/store").ids()) == 4
