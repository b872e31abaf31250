"""The two jobs that end a study: scoring its runs, and writing its tables and figures."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from cl_core.config import views
from cl_core.config.code import import_object
from cl_core.deleting import delete_files
from cl_core.files import read_note, replacing, write_json
from cl_core.plan.model import StudyPlan
from cl_core.report.family import reporter_of
from cl_core.report.freshness import mark_current, run_folders_before, scores_file, stamp_of, written_before
from cl_core.report.page.whole import section_file
from cl_core.report.scores.collect import collect, without_unpicked
from cl_core.report.scores.commits import mixed_commits
from cl_core.report.scores.results import Results, Row
from cl_core.report.scores.run_view import run_folder, view_files, write_run_view
from cl_core.report.scores.scoring import Scorer
from cl_core.report.tables import render
from cl_core.report.tables.classes import classes_table
from cl_core.report.tables.costs import cost_table
from cl_core.report.tables.latex import latex
from cl_core.report.tables.paper import paper_table
from cl_core.report.tables.scores import paired_table, scores_table
from cl_core.report.tables.summary import summary_table
from cl_core.store.store import Store

TABLES: dict[str, Callable[..., render.Table]] = {
    "scores": scores_table,
    "cost": cost_table,
    "paper": paper_table,
    "classes": classes_table,
}


def score_study(output: Path, store: Store, study: StudyPlan) -> None:
    # The stamp comes first, so that whatever changes during the scoring makes it count as old.
    stamp, scorer = stamp_of(store, study), Scorer(store, study)
    delete_files([scores_file(study.root(output), study.name)])
    results, scored = collect(scorer)
    folders = [run_folder(output, study.name, run) for run in results.study.runs]
    for dropped in () if study.is_part else run_folders_before(output, study.name).difference(folders):
        delete_files(view_files(dropped), output / "runs")
    for folder, run, details in zip(folders, results.study.runs, scored, strict=True):
        write_run_view(folder, run, details, scorer)
    write_json(scores_file(study.root(output), study.name), {"stamp": stamp, "rows": results.rows})


def write_tables(output: Path, store: Store, study: StudyPlan) -> None:
    from cl_core.report.figures.drawing import styled
    from cl_core.report.figures.studies import DRAW
    from cl_core.report.page.section import Image, render_section

    if (scored := read_note(scores_file(study.root(output), study.name))).get("stamp") != stamp_of(store, study):
        score_study(output, store, study)
        scored = read_note(scores_file(study.root(output), study.name))
    root = study.root(output)
    rows, folder = scored["rows"], root / "tables" / study.name
    study = replace(study, cautions=[*study.cautions, *mixed_commits(study.records(store).values())])
    failed = Counter(row["method"] for row in rows["runs"] if row["replay_failed"])
    results = Results(replace(without_unpicked(study, rows["picks"]), failed_replays=failed), store, rows)
    summary = summary_table(
        results, [*(x for x in study.notes if x not in study.cautions), *condensed(rows["warnings"])]
    )
    asked = study.tables | {"cost": study.tables.get("cost", {"kind": "cost"})}
    tables = {"summary": summary} | {name: _table(results, name, view) for name, view in asked.items()}
    files = {folder / f"{name}.csv": render.csv_text(content).encode() for name, content in rows.items() if content}
    files[folder / "summary.txt"] = render.plain(summary).encode()
    for name, table in tables.items():
        files[folder / f"{name}.csv"] = _csv(table.data, results.study).encode()
        files[folder / f"{name}.md"] = render.markdown(table).encode()
        label = asked.get(name, {}).get("label") or _label(study, name)
        files[folder / f"{name}.tex"] = latex(table, label).encode()
    images = {}
    for name, value in study.figures.items():
        with styled(view := views.read_view(views.FIGURES, value)):
            drawing = (DRAW.get(view.kind) or _own_view(study, view.kind))(results.narrowed(view), view)
            contents = {suffix: drawing.encoded(suffix) for suffix in ("png", "pdf")}
        contents |= {"csv": _csv(drawing.data, results.study).encode(), "txt": f"{drawing.caption}\n".encode()}
        files |= {root / "figures" / study.name / f"{name}.{suffix}": data for suffix, data in contents.items()}
        images[name] = Image(name, drawing.caption, contents["png"], drawing.figure.get_figwidth())
    with styled():
        files[section_file(root, study.name)] = render_section(results, list(tables.values()), images).encode()

    delete_files(filter(Path.is_file, set(written_before(root, study.name)) - files.keys()))
    for path, data in files.items():
        with replacing(path) as temporary:
            temporary.write_bytes(data)
    run_views = [run_folder(output, study.name, run) for run in results.study.runs]
    mark_current(root, study.name, scored["stamp"], files, run_views)


def _csv(rows: Sequence[Row], study: StudyPlan) -> str:
    """A CSV file keeps the config's names, so where replay failed it gains a column."""
    if study.failed_replays:
        rows = [
            row | {"replay_failed": int(study.has_failed_replay(row["method"]))} if "method" in row else row
            for row in rows
        ]
    return render.csv_text(rows)


def _label(study: StudyPlan, table: str) -> str:
    """LaTeX allows few signs in one. The others go by their numbers, so that no two names share a label."""
    return re.sub(r"[^A-Za-z0-9:._-]", lambda found: f"-{ord(found[0]):x}-", f"tab:{study.name}:{table}")


def _table(results: Results, name: str, value: Row) -> render.Table:
    view = views.read_view(views.TABLES, value)
    if isinstance(view, views.PairedTable):
        return paired_table(results.narrowed(view), name, view, results)
    return (TABLES.get(view.kind) or _own_view(results.study, view.kind))(results.narrowed(view), name, view)


def _own_view(study: StudyPlan, kind: str) -> Any:
    return import_object(reporter_of(study).views[kind])


def condensed(warnings: Sequence[Row]) -> list[str]:
    """One line for the warnings that begin alike, whatever their figures."""
    alike: dict[str, list[Row]] = {}
    for row in warnings:
        alike.setdefault(" ".join([word for word in row["warning"].split() if word.isalpha()][:4]), []).append(row)
    lines = []
    for first, *rest in alike.values():
        methods = ", ".join(dict.fromkeys(row["method"] for row in rest))
        more = f" ({len(rest)} more like it in warnings.csv, for {methods}.)" if rest else ""
        lines.append(f"{first['method']}, {first['order']}, seed {first['seed']}: {first['warning']}{more}")
    return lines
