"""What scoring reads, which runs a summary averages, and what its caption says of them."""

from collections import Counter

import pytest
from support import agenda_of, build, command, plan_of, read_csv, text_config

from cl_core.api import UserError, save
from cl_core.report.captions import notes
from cl_core.report.scores.collect import collect, without_unpicked
from cl_core.report.scores.scoring import Scorer
from cl_core.text.reporting import scores as text_scores

HONEST = (
    "def f(answers, references):\n    return 100 * sum(x in y for x, y in zip(answers, references)) / len(answers)\n"
)
GENEROUS = "def f(answers, references):\n    return 100\n"


@pytest.mark.parametrize(
    ("study", "groups"),
    [
        ({"orders": {"a": ["colours", "pets"], "b": ["pets", "colours"]}}, {"all": ["a", "b"]}),
        ({"orders": {"a": ["colours"], "b": ["colours", "pets"]}}, {"a": ["a"], "b": ["b"]}),
        ({"orders": {"a": ["pets", "days"], "b": ["pets"], "c": ["days", "pets"]}}, {"a + c": ["a", "c"], "b": ["b"]}),
        ({"orders": {"a": ["colours", "pets"], "b": ["pets", "colours"]}, "stop_after": 1}, {"a": ["a"], "b": ["b"]}),
        ({"orders": {"a": ["colours"], "b": ["pets"]}, "groups": {"both": ["a", "b"]}}, {"both": ["a", "b"]}),
    ],
)
def test_only_orders_of_the_same_tasks_are_averaged_unless_a_group_asks_for_it(tmp_path, study, groups):
    assert plan_of(text_config(tmp_path, **study)).studies["s"].groups == groups


def test_a_caption_gives_each_methods_number_of_trials(tmp_path):
    config = text_config(tmp_path, ["finetune", "lamol_t"], sweep={"replay_ratio": [0.1, 0.2, 0.5]}, pick="ap")
    study = plan_of(config).studies["s"]
    picks = [{"method": name, "picked": "0.2" in name} for name in study.methods if name != "finetune"]
    said = "picked by ap on validation data, from 3 trials for LAMOL-t. Finetune had 1 trial, so no settings"
    assert said in notes(without_unpicked(study, picks))


def test_each_file_of_predictions_is_read_once_and_kept_scores_serve_only_the_code_that_gave_them(
    tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    (metric := tmp_path / "m.py").write_text(GENEROUS)
    config = text_config(tmp_path, settings={"epochs": 1}, orders={"o": ["colours", "pets", "days"]}, stop_after=2)
    config["tasks"]["colours"]["metric"] = "m.py:f"
    scores, agenda = read_csv(build(config) / "scores.csv"), agenda_of(config)
    reads, read = Counter(), text_scores.read_jsonl
    monkeypatch.setattr(text_scores, "read_jsonl", lambda file: reads.update([file]) or read(file))
    collect(Scorer(agenda.store, agenda.plan.studies["s"]))
    assert list(reads.values()) == [1, 1]

    save("out/runs/s/o/finetune/seed0", "state")
    later = config | {"studies": {"s": config["studies"]["s"] | {"continue_from": "state", "orders": {"o": ["days"]}}}}
    command(config, "forget", "--task", "colours")
    metric.write_text(f"# A comment changes nothing.\n{GENEROUS}")
    assert read_csv(build(config) / "scores.csv") == scores and not plan_of(later).studies["s"].runs[0].unscored
    metric.write_text(HONEST)
    with pytest.raises(UserError, match=r"kept scores come from other code than your m\.py:f"):
        build(config)
    assert plan_of(later).studies["s"].runs[0].unscored == ["colours"]
