"""The commands that use a finished run's model."""

import argparse
import json
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from cl_core import api
from cl_core.api import load_predictor
from cl_core.report.tables.render import csv_text
from cl_core.use.family import Reading, tools_of
from cl_core.use.finished import FinishedRun


def predict(arguments: argparse.Namespace) -> None:
    """Label new images, or answer new texts, with a finished run."""
    run = FinishedRun(arguments.run, arguments.store, arguments.step)
    tools = tools_of(run.family)
    inputs = tools.read_inputs(run, arguments.inputs, arguments.file, Reading(arguments.column, arguments.task, note))
    predictor = tools.predictor(run, arguments.device, arguments.backbone)
    rows: Any
    with warnings_as_notes():
        if arguments.top_k is None:
            answers = predictor.predict(inputs, arguments.task, keep=arguments.keep)
            rows = [{"input": item, "prediction": answer} for item, answer in zip(inputs, answers, strict=True)]
        else:
            rows = predictor.rank(inputs, arguments.top_k, arguments.task).round({"probability": 6}).to_dict("records")
    # A file's name may hold bytes that are no UTF-8.
    text = (
        csv_text(rows) if arguments.format == "csv" else "".join(json.dumps(x, ensure_ascii=False) + "\n" for x in rows)
    )
    sys.stdout.buffer.write(text.encode(errors="surrogateescape"))


def export(arguments: argparse.Namespace) -> None:
    """Write a finished run's model as files that need no cl-core."""
    predictor = load_predictor(arguments.run, store=arguments.store, backbone=arguments.backbone)
    with warnings_as_notes():
        predictor.export(arguments.folder)
    print(f"Wrote {arguments.folder}. Its README.md shows how to load it.")


def save(arguments: argparse.Namespace) -> None:
    """Write all that a finished run needs in order to predict and to go on, without its training data."""
    places = {"store": arguments.store, "backbone": arguments.backbone}
    for warning in api.save(arguments.run, arguments.folder, allow_old_data=arguments.allow_old_data, **places):
        note(warning)
    print(f"Wrote {arguments.folder}. Name it as a study's `continue_from`, or give it to `predict`.")


def note(message: str) -> None:
    print(f"Warning: {message}", file=sys.stderr)


@contextmanager
def warnings_as_notes() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_: note(str(message))
        yield
