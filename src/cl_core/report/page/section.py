"""One study's part of the report."""

import base64
from dataclasses import dataclass

from cl_core.plan.model import Run
from cl_core.report.family import Reporter
from cl_core.report.figures.drawing import PLAIN, Drawing
from cl_core.report.figures.runs import drift_figure, first_runs, matrix_figure
from cl_core.report.figures.studies import curve_figure, probes_figure, prototype_error_figure
from cl_core.report.figures.terms import terms_figure
from cl_core.report.page.whole import template
from cl_core.report.scores.results import Results, Row
from cl_core.report.scores.scoring import Scorer
from cl_core.report.tables.render import Table
from cl_core.report.tables.summary import findings
from cl_core.store.records import Record, kept_files
from cl_core.store.steps import IMAGES

SAMPLES_PER_TASK = 3
DPI = 130


@dataclass(frozen=True)
class Image:
    title: str
    caption: str
    png: bytes
    inches: float = 3

    @property
    def source(self) -> str:
        return f"data:image/png;base64,{base64.b64encode(self.png).decode()}"


def render_section(results: Results, tables: list[Table], asked: dict[str, Image]) -> str:
    study, scorer = results.study, Scorer(results.store, results.study)
    runs = first_runs(results)
    records = [scorer.lineage(run) for run in runs]
    kinds = {figure["kind"] for figure in study.figures.values()}
    drawings: dict[str, Drawing | None] = {}
    if "curve" not in kinds:
        drawings["Forgetting curves"] = curve_figure(results, PLAIN)
    if "probes" not in kinds and results.rows.get("probes"):
        drawings["Probes"] = probes_figure(results, PLAIN)
    if "prototype_error" not in kinds and any(len(run.prototype_checks) > 1 for run in runs):
        drawings["Prototype error"] = prototype_error_figure(results, PLAIN)
    of_runs = {
        "Score matrices": None if "matrix" in kinds else matrix_figure(results, PLAIN),
        "Loss curves": terms_figure(results, PLAIN),
        "Prototype drift": drift_figure(results, runs),
    }

    def images(found: dict[str, Drawing | None]) -> list[Image]:
        return [
            Image(title, x.caption, x.encoded("png", DPI), x.figure.get_figwidth()) for title, x in found.items() if x
        ]

    everything = [record for run in study.runs for record in scorer.lineage(run).values()]
    return template("section.html").render(
        study=study,
        tables=tables,
        findings=list(findings(results)),
        figures=[*asked.values(), *images(drawings)],
        first_run=runs[0],
        run_figures=images(of_runs),
        decoded=[image for run, steps in zip(runs, records, strict=True) for image in _decoded(results, run, steps)],
        samples={study.shown(run.method): rows for run in runs if (rows := _few_samples(scorer.reporter, run))},
        versions=sorted({f"{name} {value}" for record in everything for name, value in record["versions"].items()}),
        backbones=sorted(
            {"{id} at {commit}".format(**x["facts"]["backbone"]) for x in everything if "backbone" in x["facts"]}
        ),
        code=sorted({f"{record['kind']} v{record['version']} {record['code']}" for record in everything}),
    )


def _decoded(results: Results, run: Run, records: dict[str, Record]) -> list[Image]:
    steps = [step for step, record in records.items() if IMAGES in kept_files(record)]
    about = (
        "These images come from the method's last decoder, with a row for each old class, or from its last generator."
    )
    return [
        Image(results.study.shown(run.method), about, results.store.file(step, IMAGES).read_bytes())
        for step in steps[-1:]
    ]


def _few_samples(reporter: Reporter, run: Run) -> list[Row]:
    samples = reporter.samples(run)
    return [row for task in run.tasks for row in [x for x in samples if x["task"] == task][:SAMPLES_PER_TASK]]
