"""Probes. They have no training split."""

import json

from cl_core.text.data.converters import SPLITS, Files, lines_of
from cl_core.text.data.examples import Example
from cl_core.text.data.selection import Pools


def wikipedia_sentences(files: Files) -> Pools:
    """Those that QA-SRL asks about. Each follows the line with its id."""
    pools: Pools = {"train": []}
    for split in (x for x in SPLITS if x in files):
        lines = lines_of(files[split][0])
        pools[split] = [Example(lines[at + 1].strip(), ()) for at, x in enumerate(lines) if x.startswith("WIKI")]
    return pools


def piqa(files: Files) -> Pools:
    """Its validation set, since the test set's labels are not public."""
    rows, labels = map(lines_of, files["test"])
    found = ((json.loads(row), int(label)) for row, label in zip(rows, labels, strict=True))
    examples = [Example(x["goal"].strip(), (x[f"sol{1 + y}"].strip(), x[f"sol{2 - y}"].strip())) for x, y in found]
    return {"train": [], "validation": [], "test": examples}
