"""Slot filling, in PCLL's form: `slot: value` items by position. A repeated slot keeps its last value."""

from collections.abc import Iterable
from itertools import groupby
from pathlib import Path

from cl_core.files import read_json
from cl_core.text.data.converters import SPLITS, Files, Pairs, by_split, examples_of, lines_of
from cl_core.text.data.examples import slot_text
from cl_core.text.data.selection import Pools


def dstc8(files: Files) -> Pools:
    def read(path: Path) -> Pairs:
        for record in read_json(path):
            text = record["userInput"]["text"]
            spans = [
                (x["valueSpan"].get("startIndex", 0), x["valueSpan"]["endIndex"], x["slot"])
                for x in record.get("labels", [])
            ]
            yield text, _target((slot, text[start:end]) for start, end, slot in sorted(spans))

    return by_split(files, read)


def atis(files: Files) -> Pools:
    """Each split has a file of words and a file of tags."""
    lines = {split: zip(*map(lines_of, files[split]), strict=True) for split in SPLITS}
    return {
        split: examples_of(_from_tags(words.split(), tags.split()) for words, tags in lines[split]) for split in SPLITS
    }


def mit_movie(files: Files) -> Pools:
    """Upstream puts the tag first, and the mirror the word."""

    def read(path: Path) -> Pairs:
        rows = [line.split() for line in lines_of(path)]
        tag = 0 if all(row[0] == "O" or row[0][:2] in ("B-", "I-") for row in rows if row) else 1
        sentences = [list(group) for filled, group in groupby(rows, bool) if filled]
        return [_from_tags([row[1 - tag] for row in rows], [row[tag] for row in rows]) for rows in sentences]

    return by_split(files, read)


def _from_tags(words: list[str], tags: list[str]) -> tuple[str, str]:
    spans: list[tuple[str, list[str]]] = []
    for word, tag, previous in zip(words, tags, ["O", *tags[:-1]], strict=True):
        if tag.startswith("I-") and previous[2:] == tag[2:]:
            spans[-1][1].append(word)
        elif tag != "O":
            spans.append((tag[2:], [word]))
    return " ".join(words), _target((slot, " ".join(value)) for slot, value in spans)


def _target(spans: Iterable[tuple[str, str]]) -> str:
    slots: dict[str, str] = {}
    for slot, value in spans:
        slots.pop(slot, None)
        slots[slot] = value
    return slot_text(slots)
