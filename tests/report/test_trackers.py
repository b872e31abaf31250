import socket

import pytest
from support import build, compute, read_csv, snakemake, vision_config

from cl_core.config.trackers import Trackers
from cl_core.report.tracking.ledger import is_sent, send_study

pytestmark = pytest.mark.slow


def wandb_records(file):
    """Its log has a header of 7 bytes, and then blocks of 32 KiB, as LevelDB writes them."""
    from wandb.proto.wandb_internal_pb2 import Record

    content, at, pending = file.read_bytes(), 7, b""
    while at + 7 <= len(content):
        if (room := -at % 32768) < 7:
            at += room
        length, kind = int.from_bytes(content[at + 4 : at + 6], "little"), content[at + 6]
        pending, at = pending + content[at + 7 : at + 7 + length], at + 7 + length
        if kind in (1, 4):
            yield Record.FromString(pending)
            pending = b""


def test_both_trackers_get_each_runs_curves_scores_and_settings_once(tmp_path):
    from mlflow import MlflowClient

    config = vision_config(tmp_path) | {"trackers": {"wandb": {"mode": "offline"}, "mlflow": {}}}
    compute(config)
    assert "did not reach" not in snakemake(config)
    assert "Nothing to be done" in snakemake(config)
    a_last = float(read_csv(tmp_path / "out/tables/s/runs.csv")[0]["a_last"])

    client = MlflowClient(f"sqlite:///{tmp_path}/out/mlflow.db")
    [run] = client.search_runs([client.get_experiment_by_name("s").experiment_id])
    assert (run.data.params["epochs"], run.data.params["method"]) == ("2", "lwf")
    assert run.data.metrics["a_last"] == run.data.metrics["mean_score"] == pytest.approx(a_last)
    assert len(client.get_metric_history(run.info.run_id, "train_encoder/train/loss")) == 4 + 2

    [file] = tmp_path.glob("out/wandb/offline-run-*/*.wandb")
    records = list(wandb_records(file))
    settings = {x.key: x.value_json for record in records for x in record.run.config.update}
    logged = [("/".join(x.nested_key) or x.key, float(x.value_json)) for r in records for x in r.history.item]
    assert settings["epochs"] == "2" and sum(name == "train_encoder/train/loss" for name, _ in logged) == 6
    assert [value for name, value in logged if name == "mean_score"][-1] == pytest.approx(a_last)


def test_a_tracker_that_is_down_fails_nothing_and_gets_the_runs_later(tmp_path):
    compute(config := vision_config(tmp_path))
    with socket.create_server(("127.0.0.1", 0)) as silent:
        down = {"mlflow": {"uri": f"http://127.0.0.1:{silent.getsockname()[1]}"}, "patience": 5}
        output = snakemake(config | {"trackers": down}, env={"no_proxy": "127.0.0.1"})
    assert "did not reach mlflow" in output and not is_sent(tmp_path / "out", "s", Trackers(**down))


def test_a_store_that_cannot_be_opened_is_a_warning(tmp_path):
    build(vision_config(tmp_path))
    said, trackers = [], Trackers(mlflow={"uri": "nothing://here"})
    send_study(tmp_path / "out", "s", trackers, said.append)
    assert len(said) == 1 and said[0].startswith("warning: 1 runs of s did not reach mlflow")
