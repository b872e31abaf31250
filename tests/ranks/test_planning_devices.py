"""What planning says of devices, before anything runs."""

from types import SimpleNamespace

import pytest
from support import agenda_of, plan_of, small_backbone, steps_of, text_config

from cl_core.errors import UserError
from cl_core.jobs.placing import Cards
from cl_core.launch import hardware

QWEN = 7e9


def large_config(folder, methods=("pcgr",), **settings):
    return text_config(folder, methods, recipe="chat_7b", settings=settings) | {"use_gpu": True}


def test_the_number_of_devices_is_in_no_key_and_multiplies_the_requests(tmp_path):
    usual = plan_of(text_config(tmp_path, ["pcgr"])).steps.keys()
    settings = {"devices_per_job": 3, "sharded": True, "threads": 2, "mem_mb": 1000}
    agenda = agenda_of(text_config(tmp_path, ["pcgr"], settings=settings) | {"use_gpu": True})
    assert agenda.plan.steps.keys() == usual
    for kind in ("train_task", "generate_replay", "evaluate_text"):
        job = SimpleNamespace(kind=kind, key=steps_of(agenda.plan, kind)[0].key)
        assert [agenda.resource(name)(job) for name in ("gpu", "threads", "mem_mb")] == [3, 6, 3000]


def test_the_estimate_counts_weights_gradients_moments_and_the_teacher(tmp_path):
    def estimates(**settings):
        return [x.device_bytes() for x in steps_of(plan_of(large_config(tmp_path, **settings)), "train_task")]

    assert estimates(devices_per_job=1) == [16 * QWEN, 20 * QWEN]
    assert estimates(sharded=False) == [16 * QWEN, 20 * QWEN]
    assert estimates() == [(16 / 4 + 1) * QWEN, (20 / 4 + 1) * QWEN]
    assert estimates(devices_per_job=1, peft_rank=8, frozen_base="shared_bf16") == [2 * QWEN, 2 * QWEN]


def test_a_model_on_the_disk_is_counted_and_its_name_is_ignored(tmp_path):
    import transformers

    folder = small_backbone(tmp_path / "my-70B", "llama")
    step = steps_of(plan_of(text_config(tmp_path, settings={"backbone": str(folder)})), "train_task")[0]
    assert step.device_bytes() == 16 * transformers.AutoModelForCausalLM.from_pretrained(folder).num_parameters()


def test_a_model_that_cannot_fit_stops_before_any_job_and_names_both_settings(tmp_path):
    assert not [x for x in agenda_of(large_config(tmp_path)).warnings() if "card" in x]
    agenda = agenda_of(large_config(tmp_path, devices_per_job=1))
    assert "needs 140.0 GB on each device" in agenda.warnings()[-1]
    with pytest.raises(SystemExit, match=r"`devices_per_job: 3` and `sharded: true`, which needs 53\.7 GB"):
        agenda.start(local=False)
    assert not agenda.store.ids()


@pytest.mark.parametrize(
    ("memories", "message"),
    [([24e9] * 4, "a card has 24.0 GB. Even"), ([80e9] * 2, "is 4, and this machine shows 2 GPUs")],
)
def test_a_local_run_asks_its_own_cards(tmp_path, monkeypatch, memories, message):
    monkeypatch.setattr(hardware, "cards_here", lambda: Cards(memories, ""))
    with pytest.raises(SystemExit, match=message):
        agenda_of(large_config(tmp_path, gpu_memory_gb=None)).start(local=True)


def test_more_devices_than_a_node_has_are_warned_of(tmp_path):
    assert any("cannot span nodes" in x for x in agenda_of(large_config(tmp_path, devices_per_job=16)).warnings())


@pytest.mark.parametrize("method", ["ewc", "si", "a_gem", "ties"])
def test_a_method_that_needs_whole_weights_is_refused_under_sharding(tmp_path, method):
    with pytest.raises(UserError, match="`sharded: false`"):
        plan_of(large_config(tmp_path, [method]))
    plan_of(large_config(tmp_path, [method], sharded=False))
