"""Machines that differ from a developer's: no network, an old driver, a read-only store, a partition's limits."""

import errno
import os
from types import SimpleNamespace

import pytest
import torch
from support import ROOT, agenda_of, compute, small_backbone, snakemake, steps_of, text_config, vision_config

from cl_core.config.yaml_file import check_for_snakemake
from cl_core.errors import UserError
from cl_core.jobs.devices import gpu_fault
from cl_core.jobs.execute import execute


def test_offline_a_model_comes_from_the_hugging_face_cache(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "cache"))
    config = text_config(tmp_path, orders={"o": ["pets"]}, settings={"backbone": "a/b", "epochs": 1})
    with pytest.raises(UserError, match=r"gated or private, .* set HF_TOKEN"):
        compute(config)
    small_backbone(tmp_path / "cache/models--a--b/snapshots" / ("c" * 40), "gpt2")
    (tmp_path / "cache/models--a--b/refs").mkdir()
    (tmp_path / "cache/models--a--b/refs/main").write_text("c" * 40)
    agenda = compute(config)
    assert agenda.store.facts(steps_of(agenda.plan, "train_task")[0].id)["backbone"] == {
        "id": "a/b",
        "commit": "c" * 40,
    }


def test_an_old_driver_or_card_is_named(monkeypatch):
    def too_old():
        raise RuntimeError("The NVIDIA driver on your system is too old (found version 12020).")

    card = SimpleNamespace(name="Tesla V100", major=7, minor=0)
    fakes = {"init": too_old, "device_count": lambda: 1, "get_device_properties": lambda index: card}
    for name, fake in (fakes | {"is_available": lambda: False, "get_arch_list": lambda: ["sm_75", "sm_100a"]}).items():
        monkeypatch.setattr(torch.cuda, name, fake)
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    assert "the NVIDIA driver is too old for CUDA 13.0" in gpu_fault()
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert "Tesla V100 is an sm_70 card, and this torch needs sm_75" in gpu_fault()
    card.major = 8
    assert gpu_fault() is None


def test_a_read_only_store_serves_tables_and_refuses_training(tmp_path, monkeypatch):
    def refuse(store, *claim):
        raise OSError(errno.EROFS, os.strerror(errno.EROFS), str(store.root))

    compute(config := text_config(tmp_path, orders={"o": ["pets"]}, settings={"epochs": 1}))
    monkeypatch.setattr("cl_core.launch.planned.claim", refuse)
    agenda_of(config).start(local=False)
    config["studies"]["s"]["seeds"] = [1]
    with pytest.raises(SystemExit, match=r"cannot write .*store \(Read-only file system\)"):
        agenda_of(config).start(local=False)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("run: [s]".encode("utf-16"), "reads a config only as UTF-8"),
        (b"a: &x {b: 1}\nc: {<<: *x}\ncaption: 2024-13-01", r":3: YAML gives '2024-13-01' a meaning .* quotes"),
        (b'labels: [<, =, ">"]', r":1: YAML gives '=' a meaning"),
        (b"a: " + b"[" * 3000 + b"]" * 3000, "nested too deeply"),
    ],
    ids=range(4),
)
def test_yaml_that_snakemake_cannot_open_is_named_first(tmp_path, content, message):
    (tmp_path / "a.yaml").write_bytes(content)
    with pytest.raises(UserError, match=message):
        check_for_snakemake(tmp_path / "a.yaml")


@pytest.mark.slow
def test_the_slurm_profile_sends_cpu_work_to_its_partition_and_asks_for_a_type_of_card(tmp_path):
    (tools := tmp_path / "tools").mkdir()
    for name, body in {
        "sbatch": f'echo "$@" >> {tmp_path}/asked; exit 1',
        "sacct": "",
        "sacctmgr": "",
        "scancel": "",
        "sinfo": "",
        "squeue": "",
    }.items():
        (tools / name).write_text(f"#!/bin/sh\n{body}\n")
        (tools / name).chmod(0o755)
    profile = (ROOT / "profiles/slurm/config.yaml").read_text().replace("retries: 2", "retries: 0")
    (tools / "config.yaml").write_text(
        profile.replace("# slurm_part", "slurm_part").replace("# gpu_model", "gpu_model")
    )
    config = vision_config(tmp_path, ["finetune"], settings={"epochs": 1}) | {"use_gpu": True}

    hurry = ["--slurm-init-seconds-before-status-checks", "1", "--seconds-between-status-checks", "1"]

    def request():
        (tmp_path / "asked").unlink(missing_ok=True)
        snakemake(config, "--profile", str(tools), *hurry, check=False, env={"PATH": f"{tools}:{os.environ['PATH']}"})
        return (tmp_path / "asked").read_text().partition("--wrap")[0]

    assert "-p cpu" in (asked := request()) and "--gpus" not in asked
    compute(config | {"use_gpu": False}, lambda step, *rest: step.uses_torch or execute(step, *rest))
    assert "-p gpu" in (asked := request()) and "--gpus=a100:1" in asked and "--gres" not in asked
