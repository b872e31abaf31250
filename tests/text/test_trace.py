"""TRACE's metrics, and its study on files of its layout."""

import json

import pytest
import yaml
from support import ROOT, build, command, read_csv, text_config

from cl_core import cli
from cl_core.errors import UserError
from cl_core.metrics.text import score
from cl_core.text.planning.harness import check_name


def test_sari_gives_the_value_that_hugging_face_documents():
    known = ["About 95 species are currently known .", "About 95 species are now accepted ."]
    references, source = [[*known, "95 species are now accepted ."]], ["About 95 species are currently accepted ."]
    assert score("sari", ["About 95 you now get in ."], references, source) == pytest.approx(26.953601953601954)


def test_code_is_compared_with_its_literals_and_a_reasoned_answer_by_its_letter():
    assert score("edit_similarity", ["x = <NUM_LIT> + <STR_LIT:a>", "abcd", ""], [["x = 0 + a"], ["abxy"], ["a"]]) == 50
    assert score("first_character", ["B\nSince", "A\nSince"], [["B\nBecause"], ["B\nSince"]]) == 50


def test_its_tasks_are_read_and_scored_and_a_pack_keeps_the_scores(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tracks = yaml.safe_load((ROOT / "config/tracks.yaml").read_text())
    order = tracks["studies"]["trace"]["orders"]["trace"]
    tasks = {name: tracks["tasks"][name] for name in order}
    for name, task in tasks.items():
        for split in ("train", "valid", "test"):
            (file := tmp_path / task[split]).parent.mkdir(parents=True, exist_ok=True)
            rows = [{"prompt": f"{name[6:]} {split} {n}", "answer": "AB"[n % 2]} for n in range(4)]
            file.write_text(json.dumps(rows))
    config = text_config(tmp_path, orders={"o": order}, settings={"epochs": 2, "prompt": ""}) | {"tasks": tasks}
    scores = read_csv(build(config) / "scores.csv")
    assert [row["metric"] for row in scores[-8:]] == [task["metric"] for task in tasks.values()]
    command(config, "pack", "s", "pack.zip")
    cli.main(["unpack", "pack.zip", "review"])
    assert read_csv(tmp_path / "review/rebuilt/tables/s/scores.csv") == scores


@pytest.mark.slow
def test_the_harness_knows_its_probes_and_suggests_a_name():
    tracks = yaml.safe_load((ROOT / "config/tracks.yaml").read_text())
    for probe in tracks["studies"]["trace"]["probes"]:
        check_name(tracks["tasks"][probe]["lm_eval"])
    with pytest.raises(UserError, match=r"Did you mean 'arc_easy'\? Or give the path"):
        check_name("arc_eazy")
