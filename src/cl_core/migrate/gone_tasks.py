"""Commit b6ab98f did not note what it read from a task's files. If they are gone, its run folders say that."""

from pathlib import Path

import yaml

from cl_core.config.schema import Config
from cl_core.data.task_files import files_of, identity_of
from cl_core.files import read_note
from cl_core.migrate.stores import ConvertedStore
from cl_core.store.inputs import KnownInputs
from cl_core.store.store import Store

READERS = {"train_task": "train_examples", "evaluate_text": "eval_examples"}


def known_inputs(config: Config, store: Store) -> KnownInputs:
    known = KnownInputs(store)
    for name, task in config.tasks.items():
        is_gone = not all(map(Path.exists, files_of(task).values()))
        # Commit eaa9af0 noted the name of each task that it read.
        if is_gone and not known.recall(identity := identity_of(name, task)) and not known.recall(name):
            found = _contents(config.output, name, store)
            known.remember(identity, {use: contents.pop() for use, contents in found.items() if len(contents) == 1})
    return known


def _contents(output: Path, task: str, store: Store) -> dict[str, set[str]]:
    """By split, scored split and limit, the examples that runs of format 1 read."""
    found: dict[str, set[str]] = {}
    ids = store.former_ids if isinstance(store, ConvertedStore) else {}
    for file in sorted(output.glob("runs/*/*/*/seed*/run.json")):
        if (view := read_note(file)).get("format") != 1 or not file.with_name("settings.yaml").is_file():
            continue
        given, study = yaml.safe_load(file.with_name("settings.yaml").read_bytes()), file.parts[-5]
        scored = "validation" if (output / "tables" / study / "picks.csv").exists() else given["split"]
        for record in (store.record(x) for x in (ids.get(x, x) for x in view["steps"]) if store.is_finished(x)):
            data = record["parents"].get(f"data {task}")
            if data and store.is_finished(data) and (content := store.record(data)["settings"].get("content")):
                split = "train" if record["kind"] == "train_task" else given["split"]
                found.setdefault(f"{split} {scored} {given['settings'][READERS[record['kind']]]}", set()).add(content)
    return found
