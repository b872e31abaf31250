"""Tasks whose pairs stand in the files as they are: intents, E2E and RNNLG."""

import csv
import json
import re
from pathlib import Path

from cl_core.files import read_json
from cl_core.text.data.converters import SPLITS, Files, Pairs, by_split, examples_of, lines_of
from cl_core.text.data.selection import Pools


def two_columns(files: Files) -> Pools:
    """BANKING77 and E2E. Some cells hold line breaks."""

    def read(path: Path) -> Pairs:
        with path.open(encoding="utf-8", newline="") as file:
            return [(" ".join(text.split()), " ".join(target.split())) for text, target in list(csv.reader(file))[1:]]

    return by_split(files, read)


def rnnlg(files: Files) -> Pools:
    """The target is the human sentence, not the template's."""

    def read(path: Path) -> Pairs:
        records = json.loads("".join(line for line in lines_of(path) if not line.startswith("#")))
        return [(act, sentence) for act, sentence, _ in records]

    return by_split(files, read)


def clinc(files: Files) -> Pools:
    """Without the out-of-scope lists."""
    data = read_json(files["all"][0])
    return {split: examples_of(data[name]) for split, name in zip(SPLITS, ("train", "val", "test"), strict=True)}


def top(files: Files) -> Pools:
    """The raw utterance and the tree's outermost intent. Quotes in these files are plain text."""

    def read(path: Path) -> Pairs:
        rows = (line.split("\t") for line in lines_of(path))
        return [(utterance, re.findall(r"\[IN:(\S+)", tree)[0]) for utterance, _, tree in rows]

    return by_split(files, read)
