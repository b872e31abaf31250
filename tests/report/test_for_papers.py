"""Names, the order of rows, LaTeX that fits, figures that can be read, and the report in a browser."""

import html
import json
import re

import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from reporting import in_browser, needs, results_with, texts, typeset
from support import ROOT, agenda_of, build, plan_of, read_csv, text_config, vision_config

from cl_core.config import views
from cl_core.config.load import load_project
from cl_core.errors import UserError
from cl_core.plan.planner import make_plan
from cl_core.report.figures.drawing import styled
from cl_core.report.figures.studies import DRAW
from cl_core.report.page.whole import write_page
from cl_core.report.tables.costs import cost_table
from cl_core.report.tables.latex import latex
from cl_core.report.tables.paper import paper_table
from cl_core.report.tables.scores import scores_table
from cl_core.report.tables.summary import summary_table


def papers_study(folder, name, **only):
    overrides = {"output": str(folder), "run": [name], "only": only}
    return make_plan(load_project(ROOT, [ROOT / "config/papers.yaml"], overrides)).studies[name]


def test_rows_follow_their_sections_and_bounds_stand_apart(tmp_path):
    sections = {"Prototypes": ["pdr", "ldc"], "Others": ["r_dfcil", "joint", "lwf"]}
    config = vision_config(
        tmp_path, ["joint", "lwf", "ldc", "r_dfcil", "pdr"], sections=sections, names={"pdr": "Ours"}
    )
    scores = {"joint": 90, "lwf": 20, "ldc": 40, "r_dfcil": 30, "pdr": 45}
    table = summary_table(results_with(plan_of(config).studies["s"], lambda run: scores[run.method]), []).for_paper
    expected = [["Ours", "*45.0*"], ["LDC", "40.0"], ["R-DFCIL", "30.0"], ["LwF", "20.0"], ["Joint†", "90.0"]]
    assert [row[:2] for row in texts(table)] == expected
    assert table.breaks == {0: "Prototypes", 2: "Others", 4: ""}


@pytest.mark.parametrize(
    ("names", "message"), [({"lfw": "x"}, "Did you mean 'lwf'"), ({"lwf": "x", "ldc": "x"}, "2 rows would be called")]
)
def test_a_faulty_name_is_refused(tmp_path, names, message):
    with pytest.raises(UserError, match=message):
        plan_of(vision_config(tmp_path, ["lwf", "ldc"], names=names))


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    config = vision_config(tmp_path_factory.mktemp("built"), ["lwf", "pdr", "joint"], figures={"f": {"kind": "curve"}})
    return config, build(config)


def test_the_costs_are_those_of_the_stored_model(built):
    from safetensors.torch import load_file

    config, folder = built
    agenda = agenda_of(config)
    last = agenda.plan.steps[agenda.plan.studies["s"].runs[0].evaluations[-1][1]].parents.encoder
    file = agenda.store.folder(last) / "weights.safetensors"
    weights = [x for name, x in load_file(file).items() if "running" not in name and "tracked" not in name]
    lwf = read_csv(folder / "cost.csv")[0]
    assert float(lwf["parameters"]) == sum(x.numel() for x in weights)
    assert float(lwf["stored_bytes"]) == file.stat().st_size
    assert 1e8 < float(lwf["peak_memory_bytes"]) < 2e10


def test_renaming_trains_nothing(built):
    config, folder = built
    config["studies"]["s"]["names"] = {"pdr": "PDR (ours)", "lwf": "Theirs", "o": "T=2"}
    assert not agenda_of(config).pending and agenda_of(config).stale == ["s"]
    build(config)
    # The decoder trains for four steps, and no name takes the mark away.
    assert all(x in (folder / "summary.tex").read_text() for x in ("Theirs &", "PDR (ours) (replay failed)"))
    assert r"\label{tab:s:summary}" in (folder / "summary.tex").read_text()
    assert read_csv(folder / "runs.csv")[1]["method"] == "pdr"


@pytest.mark.slow
@needs("pdflatex")
@pytest.mark.parametrize("options", ["twocolumn", "twocolumn,11pt,a4paper", "onecolumn"])
def test_the_papers_tables_fit_their_page(tmp_path, options):
    tables = {}
    for name in ("pcgr_dissimilar", "pcgr_ratio", "pdr_cifar100"):
        results = results_with(papers_study(tmp_path, name), lambda run: -18.8 - 3 * run.seed - len(run.order) * 3)
        for row in results.rows["runs"]:
            row |= dict.fromkeys(["fwt", "bwt", "a_inc"], row["ap"] - int(row["order"][-1]))
        tables[f"{name}:summary"] = summary_table(results, [])
        for title, value in (results.study.tables | {"cost": {"kind": "cost"}}).items():
            if make := {"scores": scores_table, "paper": paper_table, "cost": cost_table}.get(value["kind"]):
                tables[f"{name}:{title}"] = make(results, f"{name}:{title}", views.read_view(views.TABLES, value))
    written = {name: latex(table) for name, table in tables.items()}
    assert all(r"\begin{table}" in text for name, text in written.items() if name.endswith("summary"))
    assert r"\begin{table*}" in written["pcgr_dissimilar:pcgr_table7_dissimilar"]
    assert "R-DFCIL" in typeset(tmp_path, "\n".join(written.values()), options)


def drawn(results, **value):
    with styled(view := views.read_view(views.FIGURES, value)):
        figure = DRAW[view.kind](results.narrowed(view), view).figure
        FigureCanvasAgg(figure).draw()
    return figure


@pytest.fixture(scope="module")
def twenty_tasks(tmp_path_factory):
    study = papers_study(tmp_path_factory.mktemp("twenty"), "pdr_cifar100", orders=["cold20"], seeds=[0])
    results = results_with(study, lambda run: 50)
    results.rows["scores"] = [
        {
            "order": run.order,
            "method": run.method,
            "seed": 0,
            "step": i,
            "task": f"task{j}",
            "score": 90 - 3 * (i - j) - n,
        }
        for n, run in enumerate(study.runs)
        for i in range(1, 21)
        for j in range(1, i + 1)
    ]
    return results


@pytest.mark.parametrize(
    "value",
    [
        {"kind": "curve"},
        {"kind": "curve", "size": [3.2, 2.8]},
        {"kind": "matrix"},
        {"kind": "matrix", "methods": ["lwf", "ldc", "pdr"]},
    ],
)
def test_nothing_is_clipped_at_twenty_tasks(twenty_tasks, value):
    figure = drawn(twenty_tasks, **value)
    box, (width, height) = figure.get_tightbbox(), figure.get_size_inches()
    assert box.x0 > -0.01 < box.y0 and box.x1 < width + 0.01 and box.y1 < height + 0.01
    assert [width, height] == value.get("size", [width, height])


def test_a_method_keeps_its_colour_and_differs_from_the_others_without_it(twenty_tasks):
    whole = {x.get_label(): x for x in drawn(twenty_tasks, kind="curve").axes[0].lines}
    assert len({x.get_marker() for x in whole.values()}) == len({x.get_color() for x in whole.values()}) == 10
    [axes] = drawn(twenty_tasks, kind="curve", methods=["pdr", "lwf"], y_range=[40, 95], font_size=12).axes
    assert [(x.get_label(), x.get_color()) for x in axes.lines] == [(x, whole[x].get_color()) for x in ("PDR", "LwF")]
    assert (axes.get_ylim(), axes.xaxis.label.get_fontsize()) == ((40, 95), 12)


@pytest.mark.slow
@needs("chromium")
@pytest.mark.parametrize("width", [375, 1280])
def test_the_report_opens_with_the_result_and_fits_the_screen(built, tmp_path, width):
    write_page(report := built[1].parent.parent / "report.html", ["s"])
    measure = """const page = this.contentDocument;
    document.title = JSON.stringify([page.documentElement.scrollWidth,
        page.querySelector('table').getBoundingClientRect().bottom, page.querySelector('.finding').textContent])"""
    frame = f'<iframe width={width} height=667 onload="{measure}" srcdoc="{html.escape(report.read_text())}"></iframe>'
    (tmp_path / "frame.html").write_text(f"<meta charset=utf-8><title></title>{frame}")
    needed, bottom, finding = json.loads(re.search("<title>(.*?)<", in_browser(tmp_path / "frame.html", tmp_path))[1])
    assert needed <= width and bottom < 667 and finding.startswith("The best A_last is")


@pytest.mark.parametrize("name", ["<word>", "a<b1>c"])
def test_a_name_that_snakemake_takes_for_a_variable_is_refused(tmp_path, name):
    config = text_config(tmp_path)
    for change in ({"run": [name], "studies": {name: config["studies"]["s"]}}, {"output": str(tmp_path / name)}):
        with pytest.raises(UserError, match="between < and >"):
            plan_of(config | change)
