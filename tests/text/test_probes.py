"""Probes of language models, against transformers and the harness's own command."""

import json
import math
import subprocess
import sys

import pytest
import torch
import transformers
import yaml
from support import (
    agenda_of,
    build,
    command,
    compute,
    plan_of,
    read_csv,
    run_jobs,
    small_backbone,
    small_encoder,
    steps_of,
    text_config,
    write_csv,
)

from cl_core import cli
from cl_core.api import load_predictor, save
from cl_core.errors import UserError

TEXTS = ["the water is cold in the morning", "we walk to work", "people like music, and they play it " * 12]
QUIZ = [
    {"input": f"what is {subject}", "options": ["hot", "very cold", "water", "home"], "target": target}
    for subject in ("red", "blue", "green", "a dog", "a cat", "sunday")
    for target in ("hot", "water", "home")[: 1 + len(subject) % 3]
]


def with_probes(folder, methods, probes=("prose", "quiz"), **study):
    config = text_config(folder, methods, probes=list(probes), **study)
    backbone = str(small_backbone(folder / "backbone", "llama"))
    config["recipes"]["small"] = {"base": "gpt2", "backbone": backbone, "epochs": 3, "lr": 3e-3, "prompt": "{task}:"}
    (folder / "quiz.jsonl").write_text("".join(json.dumps(row) + "\n" for row in QUIZ))
    prose = write_csv(folder / "prose.csv", [[text] for text in TEXTS], header=["input"])
    config["tasks"]["prose"] = {"test": prose, "metric": "perplexity"}
    config["tasks"]["quiz"] = {"test": str(folder / "quiz.jsonl"), "metric": "choice", "choices": "options"}
    return config


def scores_in(tables):
    return {(x["method"], int(x["step"]), x["probe"]): float(x["score"]) for x in read_csv(tables / "probes.csv")}


@torch.no_grad()
def by_transformers(folder):
    model, tokenizer = (
        x.from_pretrained(folder) for x in (transformers.AutoModelForCausalLM, transformers.AutoTokenizer)
    )

    def ids(*texts):
        return [token for text in texts for token in tokenizer(text, add_special_tokens=False).input_ids]

    def loss(before, scored):
        tokens = torch.tensor([[tokenizer.bos_token_id, *before, *scored]])
        labels = torch.tensor([[-100] * (1 + len(before)) + scored])
        return float(model(tokens, labels=labels).loss) * len(scored)

    pieces = [own[at : at + 63] for own in map(ids, map(str.strip, TEXTS)) for at in range(0, len(own), 63)]
    assert len(pieces) > len(TEXTS)
    chosen = [
        min(x["options"], key=lambda y: loss(ids("quiz:", f" {x['input']}", "\nAnswer:"), ids(f" {y}"))) for x in QUIZ
    ]
    return {
        "prose": math.exp(sum(loss([], piece) for piece in pieces) / sum(map(len, pieces))),
        "quiz": 100 * sum(x["target"] == own for x, own in zip(QUIZ, chosen, strict=True)) / len(QUIZ),
    }


@pytest.fixture(scope="module")
def probed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("probed")
    config = with_probes(folder, ["finetune", "lora", "o_lora", "adapter", "sapt", "acm", "pcgr", "ties", "zero_shot"])
    config["methods"] = {"lora": {"base": "finetune", "peft_rank": 2}, "acm": {"decision_epochs": 1}}
    return folder, config, build(config)


def test_step_0_is_the_untouched_model_and_is_computed_once(probed):
    folder, config, tables = probed
    expected, scores = by_transformers(folder / "backbone"), scores_in(tables)
    assert list(read_csv(tables / "probes.csv")[0]) == [
        "order",
        "method",
        "seed",
        "step",
        "probe",
        "metric",
        "n_items",
        "score",
    ]
    for (method, step, probe), score in scores.items():
        if step == 0 or method == "zero_shot":
            assert score == pytest.approx(expected[probe], rel=1e-4)
        elif probe == "prose":
            assert score != pytest.approx(expected[probe], rel=1e-4), method
    config = config | {"studies": {"s": config["studies"]["s"] | {"seeds": [0, 1]}}}
    assert sum("model" not in step.roles for step in steps_of(plan_of(config), "probe_text")) == 2


@pytest.mark.parametrize("method", ["finetune", "o_lora", "ties"])
def test_the_last_scores_are_those_of_the_exported_model(probed, tmp_path, method):
    folder, _, tables = probed
    load_predictor(folder / "out/runs/s/o" / method / "seed0").export(tmp_path / "model")
    expected, scores = by_transformers(tmp_path / "model"), scores_in(tables)
    [run] = (row for row in read_csv(tables / "runs.csv") if row["method"] == method)
    for probe, score in expected.items():
        assert scores[method, 2, probe] == pytest.approx(score, rel=1e-3)
        assert float(run[f"{probe}_change"]) == pytest.approx(scores[method, 2, probe] - scores[method, 0, probe])


def test_the_tables_and_the_report_show_them(probed):
    folder, _, tables = probed
    summary = (tables / "summary.md").read_text()
    assert (
        "prose change" in summary
        and "this method cannot be scored on the probe prose, since it chooses its modules" in summary
    )
    assert "acm" not in {method for method, *_ in scores_in(tables)}
    changes = {x["method"]: float(x["prose_change"]) for x in read_csv(tables / "runs.csv") if x["prose_change"]}
    assert f"**{min(changes.values()):z.1f}**" in summary
    assert any('alt="Probes"' in page.read_text() for page in (folder / "out").rglob("*.html"))


def test_a_pack_rebuilds_them_without_their_texts(probed, tmp_path):
    _, config, tables = probed
    command(config, "pack", "s", str(tmp_path / "pack.zip"))
    cli.main(["unpack", str(tmp_path / "pack.zip"), str(tmp_path / "review")])
    assert scores_in(tmp_path / "review/rebuilt/tables/s") == scores_in(tables)
    assert not any(TEXTS[0].encode() in x.read_bytes() for x in (tmp_path / "review").rglob("*") if x.is_file())


@pytest.mark.parametrize(("keep", "steps"), [("all", [0, 1, 2]), ("final", [0, 2])])
def test_adding_one_to_a_finished_study_trains_nothing(tmp_path, keep, steps):
    config = with_probes(tmp_path, ["finetune"], probes=[]) | {"keep_checkpoints": keep}
    compute(config)
    config["studies"]["s"]["probes"] = ["prose", "days"]
    assert {step.partition("/")[0] for step in agenda_of(config).pending} == {"prepare_text", "probe_text"}
    tables = build(config)
    assert sorted(step for _, step, probe in scores_in(tables) if probe == "days") == steps
    assert ("checkpoints were deleted" in (tables / "summary.md").read_text()) == (keep == "final")


def test_a_run_that_goes_on_starts_from_the_saved_models_score(tmp_path):
    config = with_probes(tmp_path, ["magmax"], probes=["prose"])
    whole = scores_in(build(config))
    config["studies"]["s"]["orders"] = {"o": ["colours"]}
    build(config)
    save(tmp_path / "out/runs/s/o/magmax/seed0", tmp_path / "state")
    config["studies"]["s"] |= {"orders": {"o": ["pets"]}, "continue_from": str(tmp_path / "state")}
    agenda = run_jobs(agenda_of(config | {"output": str(tmp_path / "later")}))
    assert scores_in(agenda.root / "tables/s") == {place: score for place, score in whole.items() if place[1]}


def test_check_shows_how_they_were_read(tmp_path, capsys):
    command(with_probes(tmp_path, ["finetune"]), "check")
    shown = capsys.readouterr().out
    assert "prose, a probe that is scored by perplexity on 3 items" in shown
    assert "Right: 'hot'. Wrong: ['very cold', 'water', 'home']." in shown


def test_options_may_be_a_list_in_a_cell_or_columns(tmp_path):
    config = with_probes(tmp_path, ["finetune"], probes=["quiz"])
    keys = {x.id for x in steps_of(plan_of(config), "probe_text")}
    listed = write_csv(tmp_path / "a.csv", [x.values() for x in QUIZ], header=QUIZ[0])
    apart = write_csv(
        tmp_path / "b.csv", [(x["input"], x["target"], *x["options"]) for x in QUIZ], ["input", "target", *"ABCD"]
    )
    dumped = [(x["input"], json.dumps(x["options"]).replace("h", "\\u0068"), x["target"]) for x in QUIZ]
    for given in (
        {"test": listed},
        {"test": write_csv(tmp_path / "c.csv", dumped, QUIZ[0])},
        {"test": apart, "choices": list("ABCD")},
    ):
        config["tasks"]["quiz"] |= given
        assert {x.id for x in steps_of(plan_of(config), "probe_text")} == keys


@pytest.mark.parametrize(
    ("rows", "task", "study", "message"),
    [
        ([("a", "B", "['x', 'y']")], {}, {}, r"odd.csv:2: the answer 'B' is none of the options"),
        ([("a", "x", "x or y")], {}, {}, r"odd.csv:2: the options 'x or y' are not a list"),
        ([("a", "x", "['x']")], {}, {}, "only one option"),
        ([("a big red", "x", "['x', 'y']")], {}, {}, "1 of 1 probe inputs are also training inputs of colours"),
        ([], {"choices": None}, {}, "go together"),
        ([], {"test": "absent.csv"}, {}, "absent.csv"),
        ([], {}, {"probes": ["pets"]}, "pets is learned, and a probe never is"),
        ([], {"test": None, "choices": None, "base": "banking"}, {}, "banking cannot be scored by choice"),
        ([], {"metric": "perplexty", "choices": None}, {}, "Did you mean 'perplexity'"),
        ([], {"test": "prose.txt", "metric": None, "choices": None}, {}, "Add `metric: perplexity`"),
        ([], {"train": "prose.csv"}, {}, "Rename `train` to `test`"),
        ([], {}, {"probes": ["prose"], "pick": "prose_change"}, "cannot be picked by a probe"),
        ([], {}, {"probes": ["prosa"]}, "prose"),
        ([], {}, {"orders": {"o": ["prose"]}}, "List it under `probes`"),
    ],
)
def test_planning_stops_at_a_probe_that_cannot_be_right(tmp_path, rows, task, study, message):
    config = with_probes(tmp_path, ["finetune"])
    config["tasks"]["quiz"] |= {"test": write_csv(tmp_path / "odd.csv", rows, ["input", "target", "options"])} | task
    config["tasks"]["quiz"] = {key: value for key, value in config["tasks"]["quiz"].items() if value}
    config["studies"]["s"] |= study
    with pytest.raises(UserError, match=message):
        plan_of(config)


def test_a_method_without_a_language_model_says_so_at_planning(tmp_path):
    config = with_probes(tmp_path, ["finetune", "nearest_embedding"])
    config["recipes"]["small"]["sentence_encoder"] = str(small_encoder(tmp_path / "encoder"))
    study = plan_of(config).studies["s"]
    assert (
        "nearest_embedding: this method cannot be scored on the probe quiz, since it has no language model."
        in study.notes
    )
    assert [len(run.probes) for run in study.runs] == [6, 0]


def with_harness(folder, methods):
    config = with_probes(folder, methods, probes=["picked", "written"], orders={"o": ["colours"]})
    task = {"dataset_path": "json", "dataset_kwargs": {"data_files": {"test": str(folder / "quiz.jsonl")}}}
    task |= {"test_split": "test", "doc_to_text": "{{input}}:", "doc_to_target": "target"}
    kinds = {
        "picked": {"output_type": "multiple_choice", "doc_to_choice": "options"},
        "likely": {"output_type": "loglikelihood"},
        "written": {"output_type": "generate_until", "generation_kwargs": {"max_gen_toks": 2, "until": ["."]}},
    }
    for (name, kind), metric in zip(kinds.items(), ["acc", "perplexity", "exact_match"], strict=True):
        (folder / f"{name}.yaml").write_text(
            yaml.safe_dump(task | kind | {"task": name, "metric_list": [{"metric": metric}]})
        )
        config["tasks"][name] = {"lm_eval": str(folder / f"{name}.yaml"), "limit": 10}
    config["studies"]["s"]["probes"] = list(kinds)
    return config


def test_a_harness_task_is_keyed_by_its_data(tmp_path):
    config = with_harness(tmp_path, ["finetune"])
    before = {x.id for x in steps_of(plan_of(config), "probe_text")}
    (tmp_path / "quiz.jsonl").write_text(json.dumps(QUIZ[0]))
    assert before.isdisjoint(x.id for x in steps_of(plan_of(config), "probe_text"))
    (tmp_path / "quiz.jsonl").unlink()
    with pytest.raises(UserError, match=r"names the data file .*quiz\.jsonl, which does not exist"):
        plan_of(config)


@pytest.mark.slow
def test_the_harness_scores_every_kind_of_method_as_its_own_command_scores_an_export(tmp_path):
    methods = ["finetune", "o_lora", "adapter", "sapt", "pcgr", "magmax"]
    scores = scores_in(build(with_harness(tmp_path, methods)))
    assert len({scores[method, 1, "likely"] for method in methods} | {scores["pcgr", 0, "likely"]}) == 1 + len(methods)
    load_predictor(tmp_path / "out/runs/s/o/o_lora/seed0").export(tmp_path / "model")
    words = ["--model", "hf", "--model_args", "pretrained=model", "--device", "cpu", "--limit", "10"]
    words += ["--tasks", "picked.yaml,likely.yaml,written.yaml", "--output_path", "theirs"]
    subprocess.run([sys.executable, "-m", "lm_eval", *words], cwd=tmp_path, check=True, capture_output=True)
    theirs = json.loads(next((tmp_path / "theirs").rglob("results*.json")).read_text())["results"]
    assert scores["o_lora", 1, "picked"] == pytest.approx(100 * theirs["picked"]["acc,none"])
    assert scores["o_lora", 1, "written"] == pytest.approx(100 * theirs["written"]["exact_match,none"])
    assert scores["o_lora", 1, "likely"] == pytest.approx(theirs["likely"]["perplexity,none"], rel=1e-3)


def test_the_guard_holds_the_model_near_the_backbone(tmp_path):
    config = with_probes(tmp_path, ["pcgr_plus", "pcgr_guarded", "unguarded"], probes=["prose"])
    config["methods"] = {"unguarded": {"base": "pcgr_guarded", "guard_weight": 0}}
    scores = scores_in(build(config))
    assert scores["unguarded", 2, "prose"] == pytest.approx(scores["pcgr_plus", 2, "prose"], rel=1e-3)
    agenda = agenda_of(config)
    last = {run.method: agenda.store.facts(run.final_model)["curves"]["train"] for run in agenda.plan.studies["s"].runs}
    assert 0 < last["pcgr_guarded"][-1]["guard"] < 0.7 * last["unguarded"][-1]["guard"]
