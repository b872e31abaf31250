"""Finds the split that came with the data: in the names of folders, files and arrays, or in a column."""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any, TypeVar

from cl_core.config.schema import OFF, Split
from cl_core.data.tables.objects import locate, plain
from cl_core.errors import UserError

T = TypeVar("T")
SPLIT_WORDS: dict[str, Split] = {
    **dict.fromkeys(("train", "training", "trainset", "trainval", "trn"), "train"),
    **dict.fromkeys(("val", "valid", "validate", "validation", "valset", "dev", "development"), "validation"),
    **dict.fromkeys(("test", "testing", "testset", "eval", "evaluation", "holdout", "heldout"), "test"),
}
FLAGS: dict[str, tuple[Split, Split]] = {
    **dict.fromkeys(("is_train", "is_training", "is_training_image", "is_training_img"), ("test", "train")),
    **dict.fromkeys(("is_val", "is_validation", "is_valid"), ("train", "validation")),
    "is_test": ("train", "test"),
}
"""Columns of truth values, with what false and true mean."""
TRUTHS = dict.fromkeys(("0", "0.0", "false", "no"), 0) | dict.fromkeys(("1", "1.0", "true", "yes"), 1)


def words_of(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]


def split_of(name: str) -> Split | None:
    """For names such as `test`, `seg_train`, `Training Set` and `PublicTest`."""
    words = words_of(name)
    found = {SPLIT_WORDS[word] for word in words if word in SPLIT_WORDS}
    return found.pop() if len(found) == 1 and len(words) <= 3 else None


def by_split(names: Iterable[str], place: object) -> dict[Split, str]:
    """A name that is only the split's word wins over a longer one."""
    found: dict[Split, list[str]] = {}
    for name in sorted(names):
        if split := split_of(name):
            found.setdefault(split, []).append(name)
    found = {split: [x for x in own if x.lower() in SPLIT_WORDS] or own for split, own in found.items()}
    for split, own in found.items():
        if len(own) > 1 and "train" in found:
            raise UserError(
                f"{place}: both {own[0]} and {own[1]} could be the {split} split. Name the splits with `train`, "
                "`valid` and `test`."
            )
    return {split: own[0] for split, own in found.items()}


def scoring_validation(found: Mapping[Split, T], named: Collection[Split] = ()) -> dict[Split, T]:
    """Data that comes with a validation split and no test split is scored on that, as ImageNet is."""
    has_test = "test" in found or "test" in named
    return {"test" if split == "validation" and not has_test else split: item for split, item in found.items()}


def shares_of(
    marks: Collection[Split], role: Split, files: Mapping[Split, object], place: object
) -> dict[Split, Split | None]:
    """The splits that the file `files[role]` gives, each with the mark of its rows. None takes every row."""
    named = [split for split in files if split == "train" or files[split] != files.get("train")]
    if len(marks) < 2:
        return {role: None}
    if role not in named:
        return {}
    if role != "train":
        return {role: role if role in marks else min(set(marks) - {"train"})}
    if "train" not in marks:
        raise UserError(f"{place}: no row is marked as training data. Correct that, or set `split: {OFF}`.")
    return scoring_validation({x: x for x in sorted(marks) if x == "train" or x not in named}, named)


class SplitColumn:
    """Sees a table's rows, and then says to which split each belongs."""

    def __init__(self, given: str | None, used: Collection[str]) -> None:
        self.given, self.used = given, set(map(plain, used))
        self._marks: dict[str, list[Split]] | None = None
        self._meanings: dict[tuple[str, str], Split | None] = {}

    def candidates(self, place: str, row: Mapping[str, Any]) -> list[str]:
        if self.given == OFF:
            return []
        if self.given:
            return [list(row)[locate(place, list(row), [self.given])[0]]]
        others = [name for name in row if plain(name) not in self.used]
        return [x for x in others if plain(x) == "split"] or [x for x in others if self._meaning(x, row[x])]

    def see(self, place: str, row: Mapping[str, Any]) -> None:
        if self._marks is None:
            self._marks = {name: [] for name in self.candidates(place, row)}
        for name in list(self._marks):
            if split := self._meaning(name, row.get(name)):
                self._marks[name].append(split)
            elif self.given or plain(name) == "split":
                raise UserError(
                    f"{place}: the column {name!r} holds {row.get(name)!r:.30}, which names no split. Write train, "
                    f"validation or test there, or set `split: {OFF}` to ignore the column."
                )
            else:
                del self._marks[name]

    def marks(self, place: object) -> list[Split]:
        """Empty if no column divides the rows."""
        found = {name: own for name, own in (self._marks or {}).items() if len(set(own)) > 1}
        if len(set(map(tuple, found.values()))) > 1:
            raise UserError(f"{place}: the columns {' and '.join(map(repr, found))} each divide the rows. Set `split`.")
        return next(iter(found.values()), [])

    def _meaning(self, name: str, value: Any) -> Split | None:
        text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
        if len(text) > 30:
            return None
        if (name, text) not in self._meanings:
            flag, truth = FLAGS.get(plain(name)), TRUTHS.get(plain(text))
            self._meanings[name, text] = flag[truth] if flag and truth is not None else split_of(text)
        return self._meanings[name, text]
