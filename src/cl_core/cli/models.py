"""The commands that use a finished run's model."""

import argparse
import json
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from cl_core import api
from cl_core.api import load_predictor, predictor_of
from cl_core.errors import UserError
from cl_core.report.tables.render import csv_text
from cl_core.use.finished import FinishedRun

TABLES = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".parquet", ".xlsx")


def predict(arguments: argparse.Namespace) -> None:
    """Label new images, or answer new texts, with a finished run."""
    run = FinishedRun(arguments.run, arguments.store)
    inputs = _texts(run, arguments) if run.is_text else _images(arguments)
    if not inputs:
        raise UserError(
            f"there is nothing to predict. Give {'texts or --file' if run.is_text else 'images'} after RUN."
        )
    predictor = predictor_of(run, arguments.device, arguments.backbone)
    rows: Any
    with warnings_as_notes():
        if arguments.top_k is None:
            answers = predictor.predict(inputs, arguments.task)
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


def _texts(run: FinishedRun, arguments: argparse.Namespace) -> list[str]:
    from cl_core.text.data.user_tasks import read_inputs

    if arguments.column and not arguments.file:
        raise UserError("--column names a column of --file. Add that, or remove --column.")
    if text := next((text for text in arguments.inputs if text.endswith(TABLES) and Path(text).is_file()), None):
        raise UserError(f"{text} is a file, and its name would be taken for a text. Write --file before it.")
    if not (file := arguments.file):
        return list(arguments.inputs)
    if arguments.column or file.suffix.lower() == ".txt":
        return [*arguments.inputs, *read_inputs(file, arguments.column, note)]
    return [*arguments.inputs, *run.with_columns(arguments.task, lambda own, _: read_inputs(file, own, note))]


def _images(arguments: argparse.Namespace) -> list[str]:
    from cl_core.vision.data.folders import picture_files

    if arguments.file or arguments.column:
        raise UserError("--file and --column are for text runs. List image files or folders after RUN.")
    return [str(file) for name in arguments.inputs for file in picture_files(Path(name), note)]
