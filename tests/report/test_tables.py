"""Tables from predictions and scores that the tests write, so that every cell can be worked out on paper."""

import hashlib
import re

import pytest
from reporting import in_browser, needs, results_with, texts, typeset
from support import ROOT, build, compute, image_folders, plan_of, read_csv, steps_of, text_config, vision_config

from cl_core.config.load import load_project
from cl_core.config.views import FigureView, PairedTable, PaperTable, ScoresTable
from cl_core.errors import UserError
from cl_core.files import read_json, read_jsonl, write_json, write_jsonl
from cl_core.launch.planned import PlannedAgenda
from cl_core.plan.planner import make_plan
from cl_core.report.figures.studies import curve_figure, time_figure
from cl_core.report.page.whole import write_page
from cl_core.report.scores.results import Results
from cl_core.report.tables.latex import latex
from cl_core.report.tables.paper import paper_table
from cl_core.report.tables.render import Cell, Table
from cl_core.report.tables.scores import paired_table, scores_table
from cl_core.report.tables.summary import summary_table

NASTY = "a_b & 50% <i>#$^~[*|é"
SCRIPT = "<script>document.title='ran'</script><b>x</b> \\input{y} 中"


def overwrite(store, step, name, rows):
    write_jsonl(store.folder(step) / name, rows)
    record = store.record(step)
    record["bytes"][name] = (store.folder(step) / name).stat().st_size
    record["sha256"][name] = hashlib.sha256((store.folder(step) / name).read_bytes()).hexdigest()
    write_json(store.folder(step) / "step.json", record)


def test_the_summary(tmp_path):
    study = plan_of(text_config(tmp_path, ["finetune", "pcgr", "multi"], seeds=[0, 1, 2], fwt=True)).studies["s"]
    results = results_with(study, lambda run: {"finetune": 50, "pcgr": 70, "multi": 90}[run.method] + 2 * run.seed)
    table = summary_table(results, [])
    assert [row[1:7] for row in texts(table)] == [
        ["Finetune", "52.0 ± 2.0", "-", "-", "*52.0 ± 2.0*", "3"],
        ["PCGR", "*72.0 ± 2.0*", "-", "-", "72.0 ± 2.0", "3"],
        ["Multi", "92.0 ± 2.0", "-", "-", "92.0 ± 2.0", "3"],
    ]
    assert [row[-1] for row in texts(table)] == ["", "task id", "old data"]
    for words in ("one for each seed", "each task counts equally", "not those of a published paper", "width = 32"):
        assert words in table.notes
    assert "needs task id is told" in table.notes and "growth" not in table.notes
    assert "over n = 3 runs" in table.for_paper.notes and "Stored MB" not in table.for_paper.notes
    del results.rows["runs"][0]
    with pytest.raises(UserError, match="a mean without it would mislead"):
        summary_table(Results(study, None, results.rows), [])


def test_one_run_has_no_spread(tmp_path):
    table = summary_table(results_with(plan_of(text_config(tmp_path)).studies["s"], lambda run: 70), [])
    assert texts(table)[0][2] == "70.0"
    assert table.data[0] == {"group": "all", "method": "finetune", "metric": "ap", "mean": 70, "std": None, "n": 1}


@pytest.mark.parametrize("fwt", [True, False])
def test_forward_transfer_has_a_column_only_if_it_was_asked_for(tmp_path, fwt):
    results = results_with(plan_of(text_config(tmp_path, fwt=fwt)).studies["s"], lambda run: 70)
    for table in (summary_table(results, []), scores_table(results, "t", ScoresTable(kind="scores"))):
        assert ("FWT" in table.columns) == fwt
        assert len(table.columns) == len(table.alignment) == len(table.rows[0])
        assert "fwt" in {row["metric"] for row in table.data}
    named = ScoresTable(kind="scores", metrics=["fwt"])
    assert scores_table(results, "t", named).columns == ["Method", "FWT"]


def test_a_sweep_laid_out_as_the_papers_table_4(tmp_path):
    orders = {"a": ["colours", "pets"], "b": ["pets", "colours"]}
    study = plan_of(
        text_config(tmp_path, ["lamol_t", "pcgr"], orders=orders, sweep={"replay_ratio": [0.1, 0.5]})
    ).studies["s"]

    def score(run):
        method = study.methods[run.method]
        return (100 * method.settings["replay_ratio"] if method.base == "pcgr" else 30) + (run.order == "b")

    view = ScoresTable(kind="scores", rows=["order", "sweep"], columns=["method"], metrics=["ap"])
    table = scores_table(results_with(study, score), "t", view)
    assert table.columns == ["Order", "replay_ratio", "LAMOL-t\nAP", "PCGR\nAP"]
    assert texts(table) == [
        ["a", "0.1", "*30.0*", "10.0"],
        ["a", "0.5", "30.0", "*50.0*"],
        ["b", "0.1", "*31.0*", "11.0"],
        ["b", "0.5", "31.0", "*51.0*"],
    ]


def test_paired_differences(tmp_path):
    study = plan_of(text_config(tmp_path, ["finetune", "pcgr"], seeds=[0, 1, 2])).studies["s"]
    results = results_with(study, lambda run: 30 * run.seed + (1 + run.seed) * (run.method == "pcgr"))
    view = PairedTable(kind="paired", baseline="finetune", methods=["pcgr"])
    # The differences are 1, 2 and 3. With two degrees of freedom t is 4.303, and 4.303 / sqrt(3) = 2.484.
    assert texts(paired_table(results.narrowed(view), "t", view, results)) == [
        ["all", "PCGR", "AP", "+2.0", "-0.5 to +4.5", "3"]
    ]


def test_curves_and_times_plot_the_means_and_flag_mixed_devices(tmp_path):
    results = results_with(plan_of(text_config(tmp_path, seeds=[0, 1])).studies["s"], lambda run: 50)
    scores = [(0, 1, 90), (0, 2, 60), (0, 2, 80), (1, 1, 70), (1, 2, 0), (1, 2, 20)]
    results.rows["scores"] = [
        {"order": "o", "method": "finetune", "seed": x, "step": y, "score": z} for x, y, z in scores
    ]
    assert curve_figure(results, FigureView(kind="curve")).figure.axes[0].lines[0].get_xydata().tolist() == [
        [1, 80],
        [2, 40],
    ]
    results.rows["runs"][1] |= {"devices": "H100", "shared_card": True}
    drawing = time_figure(results, FigureView(kind="time"))
    assert [line.get_xdata()[0] for line in drawing.figure.axes[0].lines] == [10, 6]
    assert "different devices (CPU; H100). Caution: some jobs may have shared a GPU" in drawing.caption


@pytest.mark.parametrize(
    ("overlay", "ours"),
    [
        ({}, True),
        ({"settings": {"epochs": 1}}, False),
        ({"recipe": "gpt2_tiny"}, False),
        ({"split": "validation"}, False),
        ({"orders": {"similar_2": "similar_1"}}, False),
    ],
)
def test_ours_stands_beside_the_printed_value_only_for_the_papers_experiment(tmp_path, overlay, ours):
    overrides = {
        "output": str(tmp_path),
        "run": ["pcgr_ablation"],
        "studies": {"pcgr_ablation": overlay | {"methods": ["pcgr"], "fwt": False}},
    }
    study = make_plan(load_project(ROOT, [ROOT / "config/papers.yaml"], overrides)).studies["pcgr_ablation"]
    table = paper_table(results_with(study, lambda run: 45), "t", PaperTable(kind="paper", source="pcgr_table2"))
    assert texts(table)[0] == [
        "similar",
        "PCGR",
        "AP",
        "46.10 ± 0.86",
        *(["45.00 ± 0.00", "4", "-1.10"] if ours else ["-", "0", "-"]),
    ]


def test_a_swept_value_meets_its_own_printed_one_and_misprints_are_noted(tmp_path):
    overrides = {"output": str(tmp_path), "run": ["pcgr_ratio"]}
    study = make_plan(load_project(ROOT, [ROOT / "config/papers.yaml"], overrides)).studies["pcgr_ratio"]
    results = results_with(study, lambda run: 100 * study.methods[run.method].settings.get("replay_ratio", 0))
    table = paper_table(results, "t", PaperTable(kind="paper", source="pcgr_table4"))
    assert len(table.data) == 40
    assert all(row["our_mean"] == pytest.approx(100 * float(row["setting"].partition("=")[2])) for row in table.data)
    assert "48.03 is LAMOL-g's" in table.notes


def test_tasks_of_4_3_and_3_classes_give_the_matrix_worked_out_on_paper(tmp_path):
    classes = list("abcdefghij")
    image_folders(tmp_path / "images", classes, [("train", 2), ("test", 1)])
    config = vision_config(tmp_path, ["pdr"], orders={"o": {"first": 4, "then": 2, "shuffle": "false"}})
    agenda = compute(config)
    for step, answers in zip(steps_of(agenda.plan, "evaluate_vision"), ["aaaa", "abceefg", "abjjejjhia"], strict=True):
        overwrite(
            agenda.store,
            step.id,
            "predictions.jsonl",
            [{"label": x, "prediction": y} for x, y in zip(classes, answers, strict=False)],
        )
    folder = build(config)
    rows = [
        (row["step"], row["task"], row["n_items"], round(float(row["score"]), 1))
        for row in read_csv(folder / "scores.csv")
    ]
    assert rows == [
        ("1", "task1", "4", 25),
        ("2", "task1", "4", 75),
        ("2", "task2", "3", 100),
        ("3", "task1", "4", 50),
        ("3", "task2", "3", 33.3),
        ("3", "task3", "3", 66.7),
    ]
    [run] = read_csv(folder / "runs.csv")
    values = [float(run[name]) for name in ("a_last", "a_inc", "forgetting", "a_last_by_item")]
    assert values == pytest.approx([50, (25 + 87.5 + 50) / 3, (25 + 200 / 3) / 2, 50])
    assert "the first task scores 25.0, near chance (25.0)" in (folder / "summary.md").read_text()

    seconds = {
        kind: [agenda.store.record(x.id)["seconds"] for x in steps_of(agenda.plan, kind)]
        for kind in ("train_encoder", "train_decoder", "reencode_prototypes")
    }
    encoders, decoders, updates = seconds.values()
    second = encoders[0] + max(encoders[1], updates[0] + decoders[0]) + updates[1]
    assert float(run["critical_path_seconds"]) == pytest.approx(
        max(sum(encoders), second + decoders[1]) + updates[2], abs=0.01
    )
    assert float(run["train_seconds"]) == pytest.approx(sum(map(sum, seconds.values())), abs=0.01)


def test_a_pick_goes_by_validation_data_and_hides_the_other_test_scores(tmp_path):
    config = text_config(tmp_path, orders={"o": ["pets"]}, sweep={"epochs": [1, 2]}, pick="ap")
    agenda = compute(config)
    for run, good_on_validation in zip(agenda.plan.studies["s"].runs, (False, True), strict=True):
        for (_, step), good in ((run.selection[0], good_on_validation), (run.evaluations[0], not good_on_validation)):
            overwrite(
                agenda.store,
                step,
                "predictions.jsonl",
                [{"task": "pets", "references": ["x"], "prediction": "x" * good}],
            )
    folder = build(config)
    assert [(row["method"], row["split"], row["score"]) for row in read_csv(folder / "scores.csv")] == [
        ("finetune (epochs=2)", "test", "0.0")
    ]
    assert [(row["validation_mean"], row["picked"]) for row in read_csv(folder / "picks.csv")] == [
        ("0.0", "False"),
        ("100.0", "True"),
    ]


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    """A built study with markup in its names, its caption and its samples."""
    folder = tmp_path_factory.mktemp("hostile")
    tables = {
        "wide": {"kind": "scores", "columns": ["order"]},
        "listing": {"kind": "samples", "task": "colours"},
        "dist": {"kind": "diversity"},
    }
    orders = {NASTY: ["colours", "pets"], "[b]": ["colours", "days"]}
    config = text_config(
        folder, [NASTY], orders=orders, caption=SCRIPT, tables=tables, figures={"f": {"kind": "curve"}}
    )
    config["studies"]["s"]["groups"] = {"all": list(orders)}
    config["methods"] = {NASTY: {"base": "lamol_t", "epochs": 1}}
    agenda = compute(config)
    samples = [{"task": "colours", "status": "kept", "input": text, "target": "=1+1"} for text in (SCRIPT, "x x")]
    overwrite(agenda.store, steps_of(agenda.plan, "generate_replay")[0].id, "samples.jsonl", samples)
    tables = build(config)
    write_page(folder / "out/report.html", ["s"])
    return config, tables


def test_users_text_stays_text(hostile):
    config, folder = hostile
    assert read_csv(folder / "runs.csv")[0]["method"] == NASTY
    expected = {"method": NASTY, "order": NASTY, "input": SCRIPT, "target": "'=1+1", "replay_failed": "1"}
    assert read_csv(folder / "listing.csv")[0] == expected
    assert r"a_b &amp; 50% &lt;i&gt;\#\$^\~\[\*\|é" in (folder / "summary.md").read_text()
    page = (folder.parent.parent / "report.html").read_text()
    assert "<script" not in page and "<i>" not in page and "&lt;script&gt;" in page
    assert not re.search(r'(src|href)="(?!data:|#)', page)
    assert read_json(folder.parent.parent / "runs/s" / NASTY / NASTY / "seed0/run.json")["format"] == 2
    assert PlannedAgenda(plan_of(config)).stale == []


def test_without_fwt_only_the_csv_files_name_it(hostile):
    _, folder = hostile
    shown = [folder / f"{name}.{suffix}" for name in ("summary", "wide") for suffix in ("md", "tex")]
    for file in (*shown, folder / "summary.txt"):
        assert "FWT" not in file.read_text()
    assert not re.search("<th[^>]*>[^<]*FWT", (folder.parent.parent / "report.html").read_text())
    assert read_csv(folder / "runs.csv")[0]["fwt"] == ""


def test_diversity_compares_equal_numbers_of_samples(hostile):
    config, folder = hostile
    found = {
        (row["method"], row["metric"]): float(row["mean"])
        for row in read_csv(folder / "dist.csv")
        if row["order"] == NASTY
    }
    # The stream is the three words of SCRIPT, then x and x.
    assert (found[NASTY, "dist1"], found[NASTY, "dist4"]) == (4 / 5, 2 / 5)
    agenda = PlannedAgenda(plan_of(config))
    real = read_jsonl(agenda.store.folder(steps_of(agenda.plan, "prepare_text")[0].id) / "examples.jsonl")
    assert found["real data", "dist1"] == len({word for row in real[:2] for word in row["input"].split()}) / 6


@pytest.mark.slow
@needs("pdflatex")
def test_the_latex_compiles_and_shows_the_names(hostile, tmp_path):
    long = Table("t", "Long.", ["A"], "l", [[Cell(f"[{number}")] for number in range(99)], [])
    text = typeset(tmp_path, "".join(file.read_text() for file in hostile[1].glob("*.tex")) + latex(long))
    assert "b & 50% <i>#$" in text and "[98" in text


@pytest.mark.slow
@needs("chromium")
def test_a_browser_shows_markup_in_a_sample_as_text(hostile, tmp_path):
    shown = in_browser(hostile[1].parent.parent / "report.html", tmp_path)
    assert "<title>cl-core report</title>" in shown
    assert """<td class="p">&lt;script&gt;document.title='ran'&lt;/script&gt;&lt;b&gt;x&lt;/b&gt;""" in shown
