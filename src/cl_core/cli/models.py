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
    """Classify new images, or answer new texts, with a finished run's model.

    The answers are printed to standard output, with one row for each input.
    """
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
    """Write a finished run's model in a form that loads without cl-core.

    The folder's README.md shows how to load the model.
    """
    predictor = load_predictor(arguments.run, store=arguments.store, backbone=arguments.backbone)
    with warnings_as_notes():
        predictor.export(arguments.folder)
    print(f"Wrote {arguments.folder}. Its README.md shows how to load it.")


def save(arguments: argparse.Namespace) -> None:
    """Write a saved state, from which a run can predict and learn further tasks without the store.

    A saved state holds no training data. A method that keeps real examples, such as ER, is therefore refused unless you
    pass --allow-old-data.
    """
    places = {"store": arguments.store, "backbone": arguments.backbone}
    for warning in api.save(arguments.run, arguments.folder, allow_old_data=arguments.allow_old_data, **places):
        note(warning)
    print(f"Wrote {arguments.folder}. Use it as a study's `continue_from`, or with `cl-core predict`.")


def note(message: str) -> None:
    print(f"Warning: {message}", file=sys.stderr)


@contextmanager
def warnings_as_notes() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_: note(str(message))
        yield
