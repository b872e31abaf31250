"""What a run cost in time, operations, memory and bytes, from the records of its steps."""

from cl_core.plan.model import Run
from cl_core.report.family import Reporter
from cl_core.report.scores.results import Row
from cl_core.store.records import Record
from cl_core.store.steps import kind_of

CHECKS = ("replays_checked", "replays_rejected")


def costs(reporter: Reporter, run: Run, records: dict[str, Record]) -> Row:
    """A shared step counts in full for each run.

    Stored bytes are all that the method needs for a further task. Its whole network counts, wherever the store keeps
    the frozen part of that.
    """
    last = {record["kind"]: step for step, record in records.items()}
    carried = (records[step]["bytes"].get(name, 0) for kind, step in last.items() for name in kind_of(kind).carries)
    stored = sum(carried) + reporter.left_out_bytes(_model(records)) + reporter.old_data_bytes(run, records)
    work = _work(run, records)
    modes = {x["facts"].get("step_mode", "eager") for x in work.values() if {"curves", "step_mode"} & x["facts"].keys()}
    ends: dict[str, float] = {}
    for step, record in work.items():
        ends[step] = record["seconds"] + max((ends.get(x, 0.0) for x in record["parents"].values()), default=0.0)
    return {
        "stored_bytes": stored,
        "train_seconds": round(run.history.get("train_seconds", 0) + sum(x["seconds"] for x in work.values()), 2),
        "critical_path_seconds": round(run.history.get("critical_path_seconds", 0) + max(ends.values()), 2),
        "devices": "; ".join(sorted(set(map(_hardware, work.values())))),
        "shared_card": any(record["shared_card"] for record in work.values()),
        "step_mode": "recorded" if modes == {"recorded"} else "eager",
    } | {name: sum(x["facts"].get(name, 0) for x in records.values()) for name in CHECKS}


def sizes(records: dict[str, Record]) -> Row:
    """Empty where a step is older than these measurements."""
    peaks = [x.get("peak_bytes") for x in records.values() if kind_of(x["kind"]).is_learning]
    facts = records[_model(records)]["facts"]
    return {
        "peak_memory_bytes": None if None in peaks else max(filter(None, peaks), default=0),
        "parameters": facts.get("parameters"),
        "buffered_images": sum(facts.get("buffered", {}).values()),
    }


def operations(run: Run, records: dict[str, Record]) -> Row:
    """Empty likewise."""
    counts = [x["facts"].get("flop") for x in _work(run, records).values()]
    counts += [run.history.get("train_flop")] * bool(run.saved)
    return {
        "trained_parameters": records[_model(records)]["facts"].get("trained_parameters"),
        "train_flop": None if None in counts else sum(counts),
        "inference_flop": records[run.evaluations[-1][1]]["facts"].get("inference_flop"),
    }


def _model(records: dict[str, Record]) -> str:
    """The step that trained it last."""
    return [
        step for step, x in records.items() if kind_of(step).is_learning and kind_of(step).tasks_learned(x["facts"])
    ][-1]


def _work(run: Run, records: dict[str, Record]) -> dict[str, Record]:
    roles = (x for _, step in run.evaluations for x in records[step]["parents"].items())
    elsewhere = {step for role, step in roles if role.startswith("features")} | set(run.saved)
    return {step: x for step, x in records.items() if kind_of(step).is_learning and step not in elsewhere}


def _hardware(record: Record) -> str:
    return f"{record['devices']} x {record['device']}" if "devices" in record else record["device"]
