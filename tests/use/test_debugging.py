"""A plug-in that fails, and `cl-core debug`."""

import os
import re
import shlex
import subprocess
import sys

import pytest
from support import ROOT, agenda_of, contents, save_config, snakemake, text_config

from cl_core.jobs.execute import preload
from cl_core.jobs.logs import messages
from cl_core.launch.specs import run_here

CODE = """\
import torch
from cl_core.text.method import TextMethod


class Mine(TextMethod):
    def loss(self, lesson, batch):
        width = 6 * 7
        if not lesson.is_first:
            LINE
        return {"loss": self.lm.mean_loss(batch, "answer")}
"""


def config_with(folder, line, package="lab"):
    (folder / package).mkdir(exist_ok=True)
    (folder / package / "methods.yaml").write_text(f"text: {{mine: {{doc: x, part: {{class: {package}.mine.Mine}}}}}}")
    (folder / package / "mine.py").write_text(CODE.replace("LINE", line))
    return text_config(folder, ["mine"], settings={"epochs": 1}) | {"plugins": [str(folder / package)]}


def typed(words, folder, keys=""):
    env = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    done = subprocess.run(words, cwd=folder, input=keys, capture_output=True, text=True, env=env)
    return done.returncode, done.stdout + done.stderr


def test_a_failure_names_its_line_and_a_command_that_outlives_an_edit(tmp_path):
    output = snakemake(config_with(tmp_path, "torch.nn.Linear(2, 2)(torch.ones(width))"), check=False)
    assert f"At {tmp_path}/lab/mine.py:9, in Mine.loss." in output
    words, before = shlex.split(re.search("Debug: (.*)", output)[1]), contents(tmp_path / "out")
    status, shown = typed(words, tmp_path, "p width + 1\nq\n")
    assert status == 1 and "RuntimeError" in shown and "(Pdb) 43" in shown

    config_with(tmp_path, 'print("seen", flush=True); breakpoint()')
    status, shown = typed(words, tmp_path, "p width + 2\n" + "c\n" * 9)
    assert status == 0 and "seen" in shown and "(Pdb) 44" in shown and "First making" not in shown
    assert contents(tmp_path / "out") == before


def test_a_step_is_found_by_the_start_of_its_key_and_its_parents_are_made_aside(tmp_path):
    config = config_with(tmp_path, "pass")
    (tmp_path / "lab/mine.py").write_text(
        CODE.replace("if not lesson.is_first", "if True").replace("LINE", "breakpoint()")
    )
    words = [sys.executable, "-m", "cl_core.cli", "--workflow", ROOT, "debug"]
    options = ["--configfile", save_config(config)]
    status, shown = typed(
        [*words, "train_task/mine-t2-pets-seed0-0123456789abcdef", *options], tmp_path, "p lesson.task\nq\n"
    )
    assert status == 1 and "First making train_task/mine-t1-colours" in shown and "(Pdb) 'pets'" in shown
    assert "Traceback" not in shown and not (tmp_path / "out").exists()
    status, shown = typed([*words, "train_task", *options], tmp_path)
    assert status == 1 and "2 steps start with 'train_task'" in shown and "\n  train_task/mine-t2-pets" in shown


@pytest.mark.parametrize(
    ("package", "line", "cause", "place"),
    [
        ("pausing", "breakpoint()", "a breakpoint needs a terminal", "At .*mine.py:9, in Mine.loss"),
        ("asking", "input()", "EOFError", "At .*mine.py:9, in Mine.loss"),
        ("returning", "return None", "", "While running Mine, from .*mine.py:5"),
    ],
)
def test_a_job_never_waits_for_a_key_and_always_points_into_the_plug_in(tmp_path, package, line, cause, place):
    agenda = agenda_of(config_with(tmp_path, line, package))
    agenda.prepare(local=False)
    failed = next(x for x in agenda.plan.steps if run_here(agenda.spec(x), agenda.log(x), 1))
    log = tmp_path / f"out/logs/{failed}.log"
    assert re.fullmatch(f"error: {cause}.*\n{place}\\.", messages(log)[-1]) and f" debug {failed} " in log.read_text()
    assert list(tmp_path.glob("out/logs/*/*.json")) == [log.with_suffix(".json")]


def test_a_breakpoint_at_import_does_not_hold_up_the_warm_process(tmp_path, monkeypatch):
    config = config_with(tmp_path, "pass", "importing")
    (tmp_path / "importing/mine.py").write_text(f"breakpoint()\n{CODE}")
    monkeypatch.setattr(sys, "breakpointhook", lambda: pytest.fail("it would wait for a key"))
    preload(agenda_of(config).pending.values())
    assert "importing.mine" not in sys.modules
