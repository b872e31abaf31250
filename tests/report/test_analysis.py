"""The table of classes and the figure of a sweep, beside counts made from the predictions and the runs."""

from collections import Counter
from statistics import fmean, stdev

import pytest
from support import CLASSES, WORDS, build, read_csv, text_config, vision_config

from cl_core.api import load_predictor


def test_a_class_has_its_score_when_learned_and_at_the_end_and_its_commonest_mistake(tmp_path):
    tables = build(vision_config(tmp_path, ["finetune"], tables={"c": {"kind": "classes"}}, settings={"epochs": 6}))
    rows = {row["class"]: row for row in read_csv(tables / "c.csv")}
    models = [load_predictor(tmp_path / "out/runs/s/o/finetune/seed0", step=step) for step in (1, 2)]
    assert sorted(rows) == CLASSES and len(models[0].labels) == 3
    for name, row in rows.items():
        files = sorted((tmp_path / "images/test" / name).iterdir())
        first = next(model for model in models if name in model.labels)
        before, after = (Counter(model.predict(files)) for model in (first, models[1]))
        assert float(row["when_learned"]) == pytest.approx(100 * before[name] / 3, abs=0.01)
        assert float(row["at_end"]) == pytest.approx(100 * after.pop(name, 0) / 3, abs=0.01)
        assert after[row["mistaken_for"]] == max(after.values(), default=0)
    assert any(float(row["when_learned"]) > float(row["at_end"]) for row in rows.values())


def test_the_labels_of_a_text_task_average_to_its_score(tmp_path):
    tables = build(
        text_config(tmp_path, ["er"], settings={"epochs": 20}, tables={"c": {"kind": "classes", "worst": 2}})
    )
    rows = read_csv(tables / "c.csv")
    assert sorted(row["class"] for row in rows) == sorted(WORDS["colours"][1] + WORDS["pets"][1])
    [run] = read_csv(tables / "runs.csv")
    assert 0 < fmean(float(row["at_end"]) for row in rows) == pytest.approx(float(run["ap"]), abs=0.01)
    assert sum(f"\n| {row['class']} " in (tables / "c.md").read_text() for row in rows) == 2


def test_a_sweeps_points_are_the_means_and_spreads_of_its_runs(tmp_path):
    figures = {"by_width": {"kind": "sweep", "x": "ranpac_features"}}
    config = vision_config(tmp_path, ["ranpac"], seeds=[0, 1], sweep={"ranpac_features": [2, 40]}, figures=figures)
    del config["methods"]
    tables = build(config)
    runs, points = read_csv(tables / "runs.csv"), read_csv(tmp_path / "out/figures/s/by_width.csv")
    assert [point["value"] for point in points] == ["2", "40"]
    for point in points:
        own = [float(run["a_last"]) for run in runs if run["method"] == point["method"]]
        assert (float(point["mean"]), float(point["std"])) == pytest.approx((fmean(own), stdev(own)), abs=0.01)
