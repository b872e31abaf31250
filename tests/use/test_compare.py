"""`cl-core compare`, as a gate before a release."""

import pytest
from support import WORDS, build, read_csv, text_config, vision_config, with_own_columns, write_csv

from cl_core import cli
from cl_core.api import load_predictor


def compared(capsys, *words):
    cli.main(["compare", *map(str, words)])
    return [line.split() for line in capsys.readouterr().out.splitlines()]


def test_compare_shows_each_class_and_gates_on_the_old_ones(tmp_path, capsys):
    config = with_own_columns(
        text_config(tmp_path, ["nearest_embedding"], orders={"old": ["colours"], "new": ["colours", "pets"]})
    )
    build(config)
    old, new = (tmp_path / "out/runs/s" / order / "nearest_embedding/seed0" for order in ("old", "new"))
    # The new model takes the second row for a pet, where the old one had only colours to choose from.
    [guess] = load_predictor(old).predict(["some dog"])
    word, label = next(x for x in zip(*WORDS["colours"], strict=True) if x[1] == guess)
    rows = [(f"some {word}", label.upper()), ("some dog", label), ("my big cat", "eat")]
    data = write_csv(tmp_path / "data.csv", rows, header=("text", "intent"))
    lines = compared(capsys, old, new, "--data", data, "--max-drop", 50, "--flips", tmp_path / "flips.csv")
    assert lines[1:4] == [
        [label, "2", "100.0", "50.0", "-50.0"],
        ["eat", "1", "0.0", "100.0", "+100.0", "new"],
        ["All", "inputs", "3", "66.7", "66.7", "+0.0"],
    ]
    assert ["broken", "some", "dog", label, label, "walk"] in lines and lines[-2][:3] == ["Time", "per", "input:"]
    assert [row["change"] for row in read_csv(tmp_path / "flips.csv")] == ["broken", "mended"]
    with pytest.raises(SystemExit, match=rf"fell by more than 49.9 points: {label} \(-50.0\)\.$"):
        compared(capsys, old, new, "--data", data, "--max-drop", 49.9)
    with pytest.raises(SystemExit, match="no class that the old model knows"):
        compared(capsys, old, new, "--data", write_csv(tmp_path / "new.csv", rows[2:]), "--max-drop", 5)


def test_compare_reads_a_folder_or_a_table_of_images(tmp_path, capsys):
    build(vision_config(images := tmp_path, ["ncm", "ranpac"]))
    old, new = (images / "out/runs/s/o" / method / "seed0" for method in ("ncm", "ranpac"))
    files = sorted(images.glob("images/test/*/*"))
    table = write_csv(tmp_path / "list.csv", [(x, x.parent.name) for x in files], header=("path", "label"))
    scores = {row["method"]: f"{float(row['a_last']):.1f}" for row in read_csv(images / "out/tables/s/runs.csv")}
    for data in (images / "images", images / "images/test", table):
        assert compared(capsys, old, new, "--data", data)[7][:5] == ["All", "inputs", "18", *scores.values()]
