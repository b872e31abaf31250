"""Reads a planned split before its step has run, if that takes no download."""

from pathlib import Path

from cl_core.jobs.downloads import check_download
from cl_core.store.store import Store
from cl_core.text.data.examples import Example, read_examples
from cl_core.text.kinds import PrepareText
from cl_core.text.steps.prepare_text import read_split


def split_at_hand(store: Store, step: PrepareText) -> tuple[list[Example], str | None]:
    """As `read_split`. It has no examples if they are gone, or not downloaded yet."""
    if store.is_whole(step.id):
        return read_examples(store.folder(step.id)), store.record(step.id)["facts"].get("instruction")
    files = {Path(step.context.data, path): download for path, download in step.context.downloads.items()}
    if not (step.context.user or step.converter) or not all(file.exists() for file in files):
        return [], None
    for file, download in files.items():
        check_download(file, download)
    return read_split(step)
