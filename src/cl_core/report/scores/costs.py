"""What a run cost in time, memory and stored bytes, from the records of its steps."""

from cl_core.plan.model import Run
from cl_core.report.family import Reporter
from cl_core.report.scores.results import Row
from cl_core.store.records import Record
from cl_core.store.steps import WEIGHTS, kind_of

CHECKS = ("replays_checked", "replays_rejected")


def costs(reporter: Reporter, run: Run, records: dict[str, Record]) -> Row:
    """A shared step counts in full for each run. Stored bytes are what the method carries to a further task."""
    last = {record["kind"]: record for record in records.values()}
    stored = sum(record["bytes"].get(name, 0) for kind, record in last.items() for name in kind_of(kind).carries)
    frozen = filter(None, (record["facts"].get("frozen_in") for record in last.values()))
    stored += sum(reporter.store.record(step)["bytes"][WEIGHTS] for step in frozen)
    for_scoring = {
        x for _, step in run.evaluations for role, x in records[step]["parents"].items() if role.startswith("features")
    }
    work = {
        step: record
        for step, record in records.items()
        if kind_of(record["kind"]).is_learning and step not in run.saved and step not in for_scoring
    }
    modes = {x["facts"].get("step_mode", "eager") for x in work.values() if {"curves", "step_mode"} & x["facts"].keys()}
    ends: dict[str, float] = {}
    for step, record in work.items():
        ends[step] = record["seconds"] + max((ends.get(x, 0.0) for x in record["parents"].values()), default=0.0)
    return {
        "stored_bytes": stored + reporter.old_data_bytes(run, records),
        "train_seconds": round(run.history.get("train_seconds", 0) + sum(x["seconds"] for x in work.values()), 2),
        "critical_path_seconds": round(run.history.get("critical_path_seconds", 0) + max(ends.values()), 2),
        "devices": "; ".join(sorted({record["device"] for record in work.values()})),
        "shared_card": any(record["shared_card"] for record in work.values()),
        "step_mode": "recorded" if modes == {"recorded"} else "eager",
    } | {name: sum(x["facts"].get(name, 0) for x in records.values()) for name in CHECKS}


def sizes(records: dict[str, Record]) -> Row:
    """Empty where a step is older than these measurements."""
    work = [x for x in records.values() if kind_of(x["kind"]).is_learning]
    peaks = [x["peak_bytes"] for x in work if "peak_bytes" in x]
    models = [x for x in work if kind_of(x["kind"]).tasks_learned(x["facts"])]
    return {
        "peak_memory_bytes": max(peaks) if len(peaks) == len(work) else None,
        "parameters": models[-1]["facts"].get("parameters"),
        "buffered_images": sum(models[-1]["facts"].get("buffered", {}).values()),
    }
