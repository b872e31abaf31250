"""The table of costs: counts of operations against arithmetic, and one rule for what a method keeps."""

import numpy as np
import pytest
from support import build, compute, read_csv, small_backbone, text_config

from cl_core.report.jobs import score_study, write_tables
from cl_core.store.store import Store

pytestmark = pytest.mark.counted
# Multiplications in the layers 784 -> 100 -> 100 -> 10 for one image. Each comes with an addition.
FIRST, LATER = 784 * 100, 100 * 100 + 100 * 10
FORWARD = 2 * (FIRST + LATER)
# The first layer needs no gradient for its input.
UPDATE = FORWARD + 2 * FIRST + 4 * LATER
IMAGES = 2 * 45
"""Of one task. They make nine updates, of which four are counted."""


def mlp_config(folder, methods):
    labels = np.arange(470) % 10
    pixels = np.random.RandomState(0).randint(0, 255, (470, 28, 28), dtype=np.uint8)
    np.savez(folder / "set.npz", x_train=pixels[:450], y_train=labels[:450], x_test=pixels[450:], y_test=labels[450:])
    study = {"recipe": "mlp_mnist", "dataset": "set", "methods": methods, "orders": {"o": "split5"}, "stop_after": 2}
    config = {"output": str(folder / "out"), "use_gpu": False, "datasets": {"set": {"path": str(folder / "set.npz")}}}
    return config | {"run": ["s"], "studies": {"s": study}}


def runs_in(tables):
    return {row["method"]: row for row in read_csv(tables / "runs.csv")}


def test_an_mlps_operations_are_those_of_arithmetic(tmp_path):
    runs = runs_in(build(mlp_config(tmp_path, ["finetune", "lwf"])))
    assert int(runs["finetune"]["trained_parameters"]) == FIRST + LATER + 100 + 100 + 10
    # Six classes are still to come, and are not scored.
    assert int(runs["finetune"]["inference_flop"]) == FORWARD - 2 * 100 * 6
    assert float(runs["finetune"]["train_flop"]) == 2 * IMAGES * UPDATE
    # LwF's teacher sees each image of the second task once, and scores the two old classes.
    assert float(runs["lwf"]["train_flop"]) == 2 * IMAGES * UPDATE + IMAGES * (FORWARD - 2 * 100 * 8)


def test_an_older_step_has_no_count_and_is_not_trained_again(tmp_path, monkeypatch):
    compute(config := mlp_config(tmp_path, ["finetune"]))
    record = Store.record

    def older(store, step):
        found = record(store, step)
        return found | {"facts": {name: x for name, x in found["facts"].items() if "flop" not in name}}

    monkeypatch.setattr(Store, "record", older)
    agenda = compute(config, lambda *arguments: pytest.fail("a finished step was made again"))
    for job in (score_study, write_tables):
        job(agenda.output, agenda.store, agenda.plan.studies["s"])
    tables = agenda.root / "tables/s"
    assert runs_in(tables)["finetune"]["train_flop"] == ""
    assert "A dash marks a cost" in (tables / "cost.md").read_text()


def test_every_method_with_adapters_keeps_the_backbone_and_its_adapters(tmp_path):
    backbone = small_backbone(tmp_path / "model", "llama")
    settings = {"backbone": str(backbone), "epochs": 1, "lora_rank": 4, "peft_rank": 4, "peft_layers": "query_value"}
    runs = runs_in(build(text_config(tmp_path, ["finetune", "o_lora"], settings=settings, orders={"o": ["colours"]})))
    # Two blocks, each with two adapted matrices of 32 x 32.
    adapters = 2 * 2 * 4 * (32 + 32)
    expected = (backbone / "model.safetensors").stat().st_size + 4 * adapters
    for row in runs.values():
        assert int(row["trained_parameters"]) == adapters
        assert int(row["stored_bytes"]) == pytest.approx(expected, rel=0.01)
