"""The warm process beside a GPU's driver, and jobs on a node without a network."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
import transformers
from support import compute, small_backbone, text_config

from cl_core.files import temporary_folder
from cl_core.jobs import warm
from cl_core.launch.owners import clear_dead_lock

DRIVER = """
static int started;
int cuInit(int flags) { started = 1; return 0; }
int cuDeviceGetCount(int *count) { *count = 1; return started ? 0 : 3; }
"""
PREPARATION = """
import ctypes

def prepare(driver, starts):
    library = ctypes.CDLL(driver)
    if starts == "True":
        library.cuInit(0)

def work():
    return 7
"""


@pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler to build a stand-in for the driver")
@pytest.mark.parametrize("starts_cuda", [False, True])
def test_the_warm_process_forks_beside_a_driver_unless_cuda_has_started(tmp_path, monkeypatch, starts_cuda):
    driver = tmp_path / "libcuda.so.1"
    build = ["cc", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-o", driver, "-xc", "-"]
    subprocess.run(build, input=DRIVER, text=True, check=True)
    (tmp_path / "preparation.py").write_text(PREPARATION)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    monkeypatch.setenv(warm.ADDRESS, "")
    with warm.start("preparation:prepare", str(driver), str(starts_cuda)):
        assert warm.call("preparation:work") == (None if starts_cuda else 7)


def test_a_job_reaches_the_warm_process_without_importing_a_library():
    script = "import sys; known = {*sys.modules}; import cl_core.launch.entry; print(*sys.modules.keys() - known)"
    imported = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {name.partition(".")[0] for name in imported} - sys.stdlib_module_names == {"cl_core"}


def test_a_warm_process_that_is_killed_starts_again(monkeypatch):
    monkeypatch.setenv(warm.ADDRESS, "")
    with warm.start("os:getpid") as server:
        for _ in range(2):
            assert warm.call("builtins:abs", -7) == 7
            (killed := server.process).kill()
            killed.wait()
        assert warm.call("builtins:abs", -7) == 7
    assert server.process.returncode == 0 and not Path(os.environ[warm.ADDRESS]).exists()


def test_the_next_run_clears_the_temporary_folder_of_a_killed_one_and_no_other(tmp_path, monkeypatch):
    (place := tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(place))
    monkeypatch.setattr(tempfile, "tempdir", str(place))
    (users := place / "cl-core-checkout").mkdir()
    script = "import os; from cl_core.files import *\nwith temporary_folder(): os.kill(os.getpid(), 9)"
    subprocess.run([sys.executable, "-c", script], check=False)
    with temporary_folder() as in_use:
        assert len(list(place.iterdir())) == 3
        clear_dead_lock(tmp_path / ".snakemake")
        assert set(place.iterdir()) == {users, in_use}


@pytest.mark.slow
def test_a_pretrained_backbone_trains_without_a_network_and_without_the_hubs_kernels(tmp_path, monkeypatch):
    attempts, models, load = [], [], transformers.AutoModelForCausalLM.from_pretrained

    def refuse(*arguments, **keywords):
        attempts.append(arguments)
        raise OSError("no network")

    def remember(*arguments, **keywords):
        models.append(load(*arguments, **keywords))
        return models[-1]

    settings = {"backbone": str(small_backbone(tmp_path / "model", "gpt2")), "epochs": 1, "peft_rank": 2}
    monkeypatch.setattr(socket.socket, "connect", refuse)
    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(transformers.AutoModelForCausalLM, "from_pretrained", remember)
    compute(text_config(tmp_path, ["pcgr"], settings=settings))
    assert not attempts and models and not any(model.use_kernels for model, _ in models)
