import os
import socket
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from support import compute, in_new_process, plan_of, steps_of, text_config

from cl_core.errors import UserError
from cl_core.jobs import devices, placing
from cl_core.jobs.devices import lease_cards, tune_cpu
from cl_core.jobs.job import Job
from cl_core.launch.owners import clear_dead_lock
from cl_core.store.store import Store

CARDS = ["GPU-two", "GPU-five"]


@pytest.mark.parametrize("share", [1, 2])
def test_six_jobs_fill_both_cards_and_exceed_no_share(tmp_path, share):
    using, most, guard = Counter(), Counter(), threading.Lock()

    def job(_):
        with lease_cards(CARDS, 1, share, print, tmp_path) as [card]:
            with guard:
                using[card] += 1
                most[card] = max(most[card], using[card])
            time.sleep(0.4)
            with guard:
                using[card] -= 1

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(job, range(6)))
    assert most == {0: share, 1: share}


def test_jobs_spread_before_they_share(tmp_path):
    with ExitStack() as stack:
        assert [stack.enter_context(lease_cards(CARDS, 1, 2, print, tmp_path))[0] for _ in range(4)] == [0, 1, 0, 1]


def test_a_job_takes_all_its_cards_or_none(tmp_path):
    cards, seen = [*CARDS, "GPU-six"], []
    with ExitStack() as first:
        assert first.enter_context(lease_cards(cards, 2, 1, print, tmp_path)) == [0, 1]

        def meanwhile(message):
            with lease_cards(cards, 1, 1, pytest.fail, tmp_path) as free:
                seen.extend([message, free])
            first.close()

        with lease_cards(cards, 2, 1, meanwhile, tmp_path) as second:
            assert (seen, second) == (["waiting for 2 free GPUs", [2]], [0, 1])


def test_a_job_never_gets_two_slots_of_one_card(tmp_path):
    with lease_cards(CARDS, 1, 2, print, tmp_path), lease_cards(CARDS, 2, 2, print, tmp_path) as both:
        assert sorted(both) == [0, 1]


def holding(script):
    process = subprocess.Popen(
        [sys.executable, "-c", f"import pathlib\n{script}; print(flush=True); input()"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    )
    process.stdout.readline()
    return process


def test_a_killed_job_frees_its_slot(tmp_path):
    script = (
        f"from cl_core.jobs.devices import *\nwith lease_cards({CARDS[:1]}, 1, 1, print, Path({str(tmp_path)!r})): pass"
    )
    said = []
    with holding(script) as holder:

        def kill_holder(message):
            said.append(message)
            holder.kill()

        with lease_cards(CARDS[:1], 1, 1, kill_holder, tmp_path) as [card]:
            assert (card, said) == (0, ["waiting for a free GPU"])


def test_the_device_list_is_left_alone_and_running_out_of_memory_names_settings(tmp_path, monkeypatch):
    chosen, cards = [], [SimpleNamespace(uuid=f"{tmp_path.name}-{card}", major=9, minor=0) for card in CARDS]
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2,5")
    monkeypatch.setenv("SLURM_JOB_ID", "1")
    fakes = {"is_available": lambda: True, "device_count": lambda: 2, "get_device_properties": cards.__getitem__}
    for name, fake in (fakes | {"set_device": chosen.append, "get_device_name": lambda index: "A card"}).items():
        monkeypatch.setattr(torch.cuda, name, fake)
    step = steps_of(plan_of(text_config(tmp_path) | {"use_gpu": True}), "train_task")[0]
    jobs = [Job(step, Store(tmp_path), tmp_path, print) for _ in range(2)]
    with (
        pytest.raises(UserError, match="`activation_checkpointing: true` or lower `micro_batch_size`"),
        ExitStack() as stack,
    ):
        for job in jobs:
            stack.enter_context(placing.on_device(job, 1))
        raise torch.OutOfMemoryError
    assert ([job.device for job in jobs], chosen) == (["cuda:0", "cuda:1"], [0, 1])
    assert os.environ["CUDA_VISIBLE_DEVICES"] == "2,5"


def test_snakemakes_lock_is_cleared_only_if_its_owner_is_provably_dead(tmp_path):
    lock = tmp_path / "locks" / "0.output.lock"
    lock.parent.mkdir()
    script = f"from cl_core.launch.owners import *\nclear_dead_lock(Path({str(tmp_path)!r}))"

    def survives_a_new_run():
        subprocess.run([sys.executable, "-c", script], check=True)
        return lock.exists()

    lock.touch()
    assert survives_a_new_run(), "its owner is unknown"
    with holding(script) as owner:
        assert survives_a_new_run(), "its owner is alive"
        owner.kill()
    remote = tmp_path / "cl-core-owners" / f"not-{socket.gethostname()}@1.owner"
    remote.touch()
    assert survives_a_new_run(), "another host may own it"
    remote.unlink()
    clear_dead_lock(tmp_path)
    assert not lock.exists()


def free_large_blocks():
    def resident():
        return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")

    tune_cpu()
    before, small = resident(), []
    # As logits do, they differ in size, and what outlives a step lies between them.
    for size in range(40, 52):
        block = torch.ones(size * 2**20, dtype=torch.uint8)
        small.append(torch.ones(2**20, dtype=torch.uint8))
        del block
    assert resident() - before < 32 * 2**20


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_a_tuned_process_gives_large_tensors_back():
    in_new_process(free_large_blocks)


def test_jobs_keep_away_from_tf32_and_cudnns_attention_and_leave_no_trace(tmp_path, monkeypatch):
    def flags():
        return torch.backends.cudnn.conv.fp32_precision == "tf32", torch.backends.cuda.cudnn_sdp_enabled()

    seen = set()
    monkeypatch.setattr(Job, "progress", lambda *arguments: seen.add(flags()))
    compute(text_config(tmp_path, settings={"epochs": 1}))
    assert seen == {(False, False)} and flags() == (True, True)


def tf32_stays_off_whatever_the_caller_chose():
    backends = torch.backends
    operators = [backends.cuda.matmul, backends.cudnn.conv, backends.cudnn.rnn, backends.mkldnn.matmul]
    choices = [
        lambda: None,
        lambda: torch.set_float32_matmul_precision("medium"),
        lambda: setattr(backends.cudnn.conv, "fp32_precision", "ieee"),
        lambda: setattr(backends, "fp32_precision", "tf32"),
    ]
    for choose in choices:
        choose()
        before = [x.fp32_precision for x in operators]
        with devices.sound_kernels():
            assert {x.fp32_precision for x in operators} == {"ieee"}
            assert not backends.cuda.matmul.allow_tf32 and not backends.cudnn.allow_tf32
        assert [x.fp32_precision for x in operators] == before


def test_tf32_stays_off_under_nvidias_variable_and_under_either_kind_of_flag(monkeypatch):
    monkeypatch.setenv("TORCH_ALLOW_TF32_CUBLAS_OVERRIDE", "1")
    in_new_process(tf32_stays_off_whatever_the_caller_chose)


def test_a_step_does_not_inherit_the_peak_of_the_one_before():
    block = torch.ones(2**28, dtype=torch.uint8)
    del block
    earlier = devices.peak_bytes("cpu")
    devices.reset_peak("cpu")
    assert devices.peak_bytes("cpu") < earlier - 2**27
