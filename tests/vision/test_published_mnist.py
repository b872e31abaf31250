"""Some cells of Buzzega et al.'s table, from the shipped studies and the real data."""

import shutil

import pytest
import yaml
from support import ROOT, SHARED, build, needs_shared, plan_of, read_csv

from cl_core.report.captions import notes
from cl_core.report.printed import is_printed_method

SHIPPED = yaml.safe_load((ROOT / "config" / "mnist.yaml").read_text())


def test_every_printed_cell_has_a_run_with_its_settings(tmp_path):
    for study in plan_of(SHIPPED | {"output": str(tmp_path / "out"), "only": {"seeds": [0]}}).studies.values():
        [printed] = study.printed.values()
        matches = [sum(is_printed_method(method, cell) for method in study.methods.values()) for cell in printed]
        assert set(matches) == {1} and study.paper_orders == [printed[0]["orders"]]


@pytest.mark.parametrize(
    ("overlay", "comparable"),
    [
        ({"orders": {"split5": "split5", "mine": {"permutations": 2}}}, ["split5"]),
        ({"orders": {"split5": "split5", "permuted20": "permuted20"}, "scenario": "class"}, ["split5"]),
        ({"scenario": "task"}, []),
    ],
)
def test_an_order_is_the_papers_only_under_its_own_scenario(tmp_path, overlay, comparable):
    study = SHIPPED["studies"]["mnist_split"] | {"methods": ["split_finetune"], "seeds": [0], "names": {}} | overlay
    plan = plan_of(SHIPPED | {"output": str(tmp_path / "out"), "run": ["s"], "studies": {"s": study}})
    assert plan.studies["s"].paper_orders == comparable


@pytest.mark.parametrize(
    ("others", "recipe"),
    [
        ([], "are the published ones. They include what the paper sets for each method."),
        (["lwf"], "are the published ones. They include what the paper sets for ER 500."),
        (["hasty"], "differ from the published ones: lr = 0.5 for hasty. They include what the paper sets for ER 500."),
    ],
)
def test_a_caption_does_not_call_the_papers_own_settings_a_change(tmp_path, others, recipe):
    study = SHIPPED["studies"]["mnist_split"] | {"methods": ["split_er_500", *others], "seeds": [0]}
    config = {
        "output": str(tmp_path / "out"),
        "methods": SHIPPED["methods"] | {"hasty": {"base": "finetune", "lr": 0.5}},
        "run": ["s"],
        "studies": {"s": study | {"names": {"split_er_500": "ER 500"}}},
    }
    assert notes(plan_of(config).studies["s"]).endswith(f"The settings (recipe mlp_mnist) {recipe}")


@pytest.mark.slow
@needs_shared
@pytest.mark.parametrize(("name", "methods"), [("split", ["joint", "der_5120"]), ("permuted", ["er_5120"])])
def test_cells_lie_within_two_points_of_the_published_ones(tmp_path, name, methods):
    shutil.copytree(SHARED / "data/images/mnist", tmp_path / "out/data/mnist")
    methods = [f"{name}_{method}" for method in methods]
    study = SHIPPED["studies"][f"mnist_{name}"] | {"methods": methods, "seeds": [0], "names": {}}
    folder = build(SHIPPED | {"output": str(tmp_path / "out"), "run": ["s"], "studies": {"s": study}})
    cells = [float(row["difference"]) for row in read_csv(folder / f"{name}_vs_paper.csv") if row["difference"]]
    assert len(cells) == {"split": 4, "permuted": 1}[name] and max(map(abs, cells)) < 2
