"""config/papers.yaml with small recipes, small data and short orders, and otherwise as it ships."""

import re

import pytest
from support import (
    CATALOG,
    CLASSES,
    RECIPES,
    ROOT,
    VARIANTS,
    build,
    compute,
    image_folders,
    read_csv,
    snakemake,
    text_tasks,
)

from cl_core.config.yaml_file import read_document

pytestmark = pytest.mark.shallow
PAPERS = ("pcgr_", "pdr_")


def twin(folder):
    config = read_document(ROOT / "config" / "papers.yaml").values
    tasks = text_tasks(folder)
    tasks["banking"] = tasks.pop("colours")
    images = image_folders(folder / "images", CLASSES)
    for study in config["studies"].values():
        is_text = study["recipe"] == "gpt2"
        study |= {
            "recipe": "text" if is_text else "vision",
            "needs_gpu": False,
            "seeds": [0] if is_text else study["seeds"][:2],
        }
        for name in study["orders"]:
            text_order = ["banking", "pets" if name[-1] in "02" else "days"]
            study["orders"][name] = (
                text_order
                if is_text
                else {"first": 2, "then": 2}
                if "warm" in name
                else {"tasks": 3 if name == "cold10" else 2}
            )
        if "backbone" in study.get("sweep", {}):
            study["sweep"] = {"layers": [1, 2]}
        study |= {} if is_text else {"dataset": "zoo"}
    recipes = {"text": RECIPES["text"] | {"layers": 1, "epochs": 2, "batch_size": 24, "decision_epochs": 1}}
    recipes["vision"] = RECIPES["vision"] | {"epochs": 1, "batch_size": 18, "transfer_epochs": 1}
    config["methods"] |= {"pdr_max": VARIANTS["vision"]["pdr_max"], "apr": {"apr_images": 8, "apr_steps": 1}}
    return config | {
        "output": str(folder / "out"),
        "use_gpu": False,
        "allow_failed_replay": True,
        "tasks": tasks,
        "datasets": {"zoo": {"path": images}},
        "recipes": recipes,
    }


@pytest.mark.slow
def test_a_twin_of_the_paper_studies_builds_every_table_and_figure(tmp_path):
    config = twin(tmp_path)
    # Some 600 jobs would mostly test process start-up, so the workflow is left one study of each paper, and the report.
    compute(config)
    build(config | {"run": config["run"][1:-1]})
    snakemake(config)
    page = (tmp_path / "out/report.html").read_text()
    for name, study in config["studies"].items():
        assert f"<h2>{name}</h2>" in page
        for table, view in study.get("tables", {}).items():
            rows = read_csv(tmp_path / "out/tables" / name / f"{table}.csv")
            assert rows, table
            texts = [(tmp_path / "out/tables" / name / f"{table}.{suffix}").read_text() for suffix in ("md", "tex")]
            assert not any(re.search(r"\bnan\b", text) for text in texts) and "\\bottomrule" in texts[1]
            if view["kind"] == "scores":
                assert any(
                    row["mean"] and f"{float(row['mean']):.{view.get('digits', 1)}f}" in texts[0] for row in rows
                )
            if view["kind"] == "paper":
                assert {row["our_mean"] for row in rows} == {""}
        for figure in study.get("figures", {}):
            assert read_csv(tmp_path / "out/figures" / name / f"{figure}.csv")
            assert (tmp_path / "out/figures" / name / f"{figure}.pdf").read_bytes().startswith(b"%PDF")
            assert (tmp_path / "out/figures" / name / f"{figure}.png").read_bytes().startswith(b"\x89PNG")
    snakemake(config, "--report", str(tmp_path / "snakemake.html"), "--quiet")
    assert "summary.md" in (tmp_path / "snakemake.html").read_text()
    assert {row["source"] for row in read_csv(ROOT / "config/printed.csv") if row["source"].startswith(PAPERS)} == {
        view["source"]
        for study in config["studies"].values()
        for view in study.get("tables", {}).values()
        if "source" in view
    }
    assert CATALOG.orders.keys() >= {order for study in config["studies"].values() for order in study["orders"]}
