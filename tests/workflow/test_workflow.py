"""The real workflow, through bin/snakemake."""

import shutil
import subprocess

import pytest
from support import (
    ROOT,
    agenda_of,
    build,
    checksums,
    compute,
    jobs_in,
    jobs_of,
    plan_of,
    read_csv,
    snakemake,
    steps_of,
    text_config,
    vision_config,
)

from cl_core.store.store import Store

REPORTING = {"score_study": 1, "tables": 1, "html_report": 1, "all_tables": 1}


@pytest.mark.slow
def test_a_text_study_costs_only_what_is_new(tmp_path):
    folder = tmp_path / "it's a folder"
    folder.mkdir()
    config = text_config(folder, ["pcgr"], settings={"epochs": 3})
    tables, study = folder / "out/tables/s", config["studies"]["s"]

    output = snakemake(config, "-p", cores=4)
    assert (
        jobs_in(output)
        == {"prepare_text": 4, "train_task": 2, "generate_replay": 1, "update_prototypes": 2, "evaluate_text": 2}
        | REPORTING
    )
    assert "running on the CPU" in output and f"Tables: {tables}" in output and "Forgetting" in output
    columns = {name: list(read_csv(tables / f"{name}.csv")[0]) for name in ("scores", "runs", "summary")}
    assert columns["scores"] == ["order", "method", "seed", "step", "task", "split", "metric", "n_items", "score"]
    assert columns["runs"][:7] == ["order", "method", "seed", "ap", "fwt", "bwt", "forgetting"]
    assert columns["summary"][:6] == ["group", "method", "metric", "mean", "std", "n"]
    view = folder / "out/runs/s/o/pcgr/seed0"
    assert {"settings.yaml", "run.json", "predictions/step2.jsonl", "samples/step2.jsonl"} < {
        str(x.relative_to(view)) for x in view.rglob("*")
    }

    one_at_a_time = compute(config | {"output": str(folder / "serial")}).store
    assert checksums(Store(folder / "out/store")) == checksums(one_at_a_time)

    study["settings"]["mem_mb"] = 3000
    output = snakemake(config)
    assert "Nothing to be done" in output and f"Tables: {tables}" in output

    study["orders"]["new"] = ["colours", "days"]
    assert (
        jobs_of(config)
        == {"prepare_text": 2, "generate_replay": 1, "train_task": 1, "update_prototypes": 1, "evaluate_text": 1}
        | REPORTING
    )

    study |= {
        "orders": {"renamed": study["orders"]["new"]},
        "caption": "Later.",
        "tables": {"mine": {"kind": "scores"}},
    }
    config["tasks"]["days"]["metric"] = "bleu"
    assert jobs_of(config, target="mine") == {"score_study": 1, "tables": 1, "mine": 1}
    assert {(row["order"], row["metric"]) for row in read_csv(tables / "scores.csv")} == {
        ("renamed", "exact_match"),
        ("renamed", "bleu"),
    }
    assert [path.name for path in (folder / "out/runs/s").iterdir()] == ["renamed"]
    assert jobs_of(config, "-n") == {"html_report": 1, "all_tables": 1}


def test_a_vision_study_shares_its_encoders_and_trains_the_decoder_beside_them(tmp_path):
    config = vision_config(tmp_path, ["ldc", "pdr"], settings={"epochs": 40, "first_epochs": 2, "decoder_steps": 100})
    jobs = jobs_of(config)
    assert (jobs["train_encoder"], jobs["train_decoder"], jobs["reencode_prototypes"]) == (2, 1, 3)
    plan, store = plan_of(config), Store(tmp_path / "out/store")
    records = [store.record(steps_of(plan, kind)[-1].id) for kind in ("train_encoder", "train_decoder")]
    assert max(x["finished"] - x["seconds"] for x in records) < min(x["finished"] for x in records)
    assert list(read_csv(tmp_path / "out/tables/s/runs.csv")[0])[:6] == [
        "order",
        "method",
        "seed",
        "a_last",
        "a_inc",
        "forgetting",
    ]

    config["output"] = str(shutil.copytree(tmp_path / "out", tmp_path / "copy", copy_function=shutil.copyfile))
    assert jobs_of(config, "-n").keys() <= REPORTING.keys()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"methods": ["pcrg"]}, "studies.s.methods[0]: unknown method 'pcrg'. Did you mean 'pcgr'?"),
        ({"needs_gpu": True}, "allow_cpu=true"),
    ],
)
@pytest.mark.slow
def test_a_fault_stops_it_before_any_job_and_without_a_traceback(tmp_path, change, message):
    config = text_config(tmp_path) | {"use_gpu": True}
    config["studies"]["s"] |= change
    output = snakemake(config, check=False, env={"CUDA_VISIBLE_DEVICES": ""})
    assert message in output and "Traceback" not in output and not Store(tmp_path / "out/store").ids()


@pytest.mark.parametrize(
    ("content", "message"), [(None, "my.yaml: cannot read"), ("run: [s\nx: 1\n", "my.yaml:2: this is not valid")]
)
def test_a_config_file_that_snakemake_cannot_open_is_named(tmp_path, content, message):
    if content:
        (tmp_path / "my.yaml").write_text(content)
    done = subprocess.run(
        [ROOT / "bin/snakemake", "--configfile", "my.yaml"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 1 and done.stderr.startswith(f"Error: {message}")


@pytest.mark.slow
def test_a_study_on_two_ranks_has_the_same_scores_and_is_not_made_again_for_other_devices(tmp_path):
    config = text_config(tmp_path, ["lamol_t"], settings={"epochs": 6, "lr": 3e-3})
    alone = read_csv(build(config | {"output": str(tmp_path / "alone")}) / "scores.csv")
    config["studies"]["s"]["settings"] |= {"devices_per_job": 2, "sharded": True}
    snakemake(config)
    assert ["starting 2 ranks" in x.read_text() for x in tmp_path.glob("out/logs/train_task/*.log")] == [True] * 2
    assert read_csv(tmp_path / "out/tables/s/scores.csv") == alone
    config["studies"]["s"]["settings"] |= {"devices_per_job": 3, "sharded": False}
    assert not agenda_of(config).pending
