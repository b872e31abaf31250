"""An example, and how a prepared split is stored."""

import unicodedata
from dataclasses import dataclass, field
from pathlib import Path

from cl_core.files import read_jsonl
from cl_core.metrics.text import NO_SLOTS
from cl_core.store.records import checked
from cl_core.store.steps import EXAMPLES

PUNCTUATION = ".,;:!?'\"\u201c\u201d\u201e\u3002"
INVISIBLE = str.maketrans("\u2018\u2019", "''", "\u200b\u00ad\u2060")


@dataclass(frozen=True)
class Example:
    input: str
    targets: tuple[str, ...]
    """One or more references."""
    edges: tuple[tuple[str, int], ...] = field(default=(), compare=False)
    """If the input joins several columns, the name and the length of the first and of the last."""
    group: str | None = field(default=None, compare=False)

    def as_json(self) -> dict[str, object]:
        return {"input": self.input, "targets": self.targets}


def normalised(text: str) -> str:
    """Inputs count as the same if they differ only in letter case, width, spaces or the punctuation around words."""
    words = unicodedata.normalize("NFKC", text).translate(INVISIBLE).casefold().split()
    return " ".join(filter(None, (word.strip(PUNCTUATION) for word in words))) or text


def read_examples(folder: Path) -> list[Example]:
    return [Example(row["input"], tuple(row["targets"])) for row in read_jsonl(checked(folder, EXAMPLES))]


def training_pairs(folder: Path) -> list[tuple[str, str]]:
    """Each reference is a pair to train on."""
    return [(example.input, target) for example in read_examples(folder) for target in example.targets]


def slot_text(slots: dict[str, str]) -> str:
    return "; ".join(f"{slot}: {value}" for slot, value in slots.items()) or NO_SLOTS
