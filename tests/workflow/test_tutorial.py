import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from installing import installed, repository_in, wheel_of
from support import ROOT, read_csv, skip_without

from cl_core.config.text import Embedding


def follow(pages, folder, env=None):
    text = "".join((ROOT / "docs" / f"{page}.md").read_text() for page in pages)
    script = "".join(re.findall(r"```bash\n(.*?)```", text, re.DOTALL))
    env = env or os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    done = subprocess.run(["bash", "-euc", script], cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


@pytest.fixture(scope="module")
def from_a_wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    return installed(folder / "venv", wheel_of(repository_in(folder)))


@pytest.mark.slow
def test_a_method_is_debugged_packed_and_merged_as_the_page_says(tmp_path, from_a_wheel):
    shown = follow(["how-to/debug", "how-to/share"], tmp_path, from_a_wheel)
    assert re.search(r"At \S+/idea/method\.py:\d+, in IdeaTextMethod\.loss", shown) and "(Pdb) torch.Size([" in shown
    assert "Nothing was stored." in shown and "Took in 6 steps. 10 were here already." in shown
    lab, review = (
        {x.name for x in tmp_path.glob(f"{name}/results/logs/train_task/*.log")} for name in ("lab", "review")
    )
    assert not [x for x in lab if "seed1" in x] and len(review) == 6
    assert len(read_csv(tmp_path / "lab/results/tables/try_idea/runs.csv")) == 4


@pytest.mark.slow
def test_intents_are_learned_ranked_and_gated_as_the_page_says(tmp_path, from_a_wheel):
    skip_without(Embedding().sentence_encoder)
    shown = follow(["how-to/predict"], tmp_path, from_a_wheel)
    best, second = read_csv(tmp_path / "desk/ranked.csv")
    assert best["label"] == "parcel" and float(best["probability"]) > 0.5 > float(second["probability"])
    assert "No old class in the data fell" in shown and re.search("mended +the package never came", shown)


@pytest.mark.slow
def test_three_months_are_learned_and_deleted_as_the_page_says(tmp_path):
    follow(["how-to/continue"], tmp_path)
    shop = tmp_path / "shop"
    for study, first in (("tickets", "june"), ("photos", "task1")):
        rows = read_csv(shop / "results/tables" / study / "scores.csv")
        assert [(row["step"], row["task"]) for row in rows if not row["score"]] == [("3", first)] and len(rows) == 6
    assert read_csv(shop / "answer.csv")[0]["prediction"] in ("sales", "support")
    kept = [file for name in ("results", "states") for file in (shop / name).rglob("*") if file.is_file()]
    assert not [file for file in kept if re.search(rb"(my|the|our) (card|parcel|phone|music)", file.read_bytes())]
    assert not [file for file in kept if file.suffix == ".npy" and "train-" in file.parent.name]


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_the_tutorials_commands_lead_to_the_pdf_that_it_promises(tmp_path):
    shown = follow(["tutorials/images", "how-to/analyse"], tmp_path)
    study = tmp_path / "my_study"
    rows = read_csv(study / "results/tables/my_images/summary.csv")
    scores = {row["method"]: float(row["mean"]) for row in rows if row["metric"] == "a_last"}
    assert min(scores, key=scores.get) == "finetune"
    text = subprocess.check_output(["pdftotext", study / "paper.pdf", "-"], text=True)
    assert "Three tasks of two classes" in text and f"{scores['pdr']:.1f}" in text
    assert len(read_csv(study / "predictions.csv")) == len(list((study / "images/digit_3").iterdir()))
    moves = re.findall(r"drifted by (\S+), and its prototype is off by (\S+)", shown)
    assert len(moves) == 2 and sum(float(error) - float(drift) for drift, error in moves) < 0
    assert (study / "drift.png").exists()


@pytest.mark.slow
def test_the_text_tutorial_shows_forgetting_and_its_cure(tmp_path):
    shown = follow(["tutorials/text"], tmp_path)
    scores = {row["method"]: float(row["ap"]) for row in read_csv(tmp_path / "tickets/results/tables/routing/runs.csv")}
    assert 45 < scores["finetune"] < 55 and min(scores["er"], scores["pcgr"]) > 75
    assert shown.endswith("kindly check my loan,lending\n")


@pytest.mark.slow
def test_a_method_with_lora_is_compared_with_a_baseline_as_the_page_says(tmp_path):
    skip_without("distilbert/distilgpt2")
    follow(["how-to/write-a-method"], tmp_path)
    baseline, own = read_csv(tmp_path / "lora_lab/results/tables/adapters/runs.csv")
    assert own["trained_parameters"] == baseline["trained_parameters"]
    assert int(own["parameters"]) == int(baseline["parameters"]) + int(own["trained_parameters"])
    assert "Separate LoRAs" in (tmp_path / "lora_lab/results/tables/adapters/gains.md").read_text()
