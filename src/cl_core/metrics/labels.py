"""The identity of a label. Spellings are one label if the metric cannot tell them apart, or `rename` joins them."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from dataclasses import field
from functools import cached_property

from cl_core.errors import UserError
from cl_core.metrics.text import METRICS, SET_METRICS, TAG_SEPARATORS, tags_of, unpunctuated
from cl_core.store.steps import Value

CASED, USUAL, TAGS = "cased_match", "exact_match", "set_match"
READINGS: dict[str, Callable[[str], str]] = {
    CASED: str.strip,
    USUAL: lambda text: text.strip().lower(),
    TAGS: lambda text: ", ".join(sorted(tags_of(text))),
    "label_match": lambda text: " ".join(unpunctuated(text)),
}
"""What each of these metrics sees of an answer. The strictest comes first."""
ID = re.compile(r"(?:label|class)?[ _]?-?\d+(?:\.0+)?", re.IGNORECASE)
"""A label that says nothing of its meaning."""
LETTER, GAP = r"[^\W\d_]", r"(?:\s+|[_-])"


def reading_of(metric: str) -> str:
    """The nearest of `READINGS`. A user's own metric may tell any two spellings apart."""
    return metric if metric in READINGS else TAGS if metric in SET_METRICS else USUAL if metric in METRICS else CASED


def composed(label: str) -> str:
    return unicodedata.normalize("NFC", label)


def loosely(label: str) -> str:
    """Equal for the spellings that a reader would take for one label, whatever a metric does."""
    text = unicodedata.normalize("NFKC", label).casefold().strip()
    if number := re.fullmatch(r"(-?)0*(\d+)(?:\.0+)?", text):
        return number[1] + number[2]
    text = text.rstrip(".") or text
    # A gap between two digits, or a sign at either end, may be meant.
    return re.sub(rf"(?<={LETTER}){GAP}(?=[^\W_])|(?<=\d){GAP}(?={LETTER})", "", text)


def renamer(rename: Mapping[str, str], reading: str = CASED) -> Callable[[str], str]:
    """Gives an answer its last name, however often it was renamed."""
    read = READINGS[USUAL if reading == TAGS else reading]
    next_names, last_names = dict[str, str](), dict[str, str]()
    for old, new in rename.items():
        if read(other := next_names.setdefault(read(old), new)) != read(new):
            raise UserError(f"{old!r} would become both {other!r} and {new!r}. Remove one.")
    for start, name in next_names.items():
        passed = [start]
        while (key := read(name)) in next_names and key != passed[-1]:
            if key in passed:
                raise UserError(f"{name!r} is renamed back to itself. List only old names on the left.")
            passed.append(key)
            name = next_names[key]
        last_names[start] = name

    def whole(answer: str) -> str:
        return last_names.get(read(answer := composed(answer)), answer)

    def by_tag(answer: str) -> str:
        tags = [tag.strip() for tag in re.split(TAG_SEPARATORS, answer)]
        return ", ".join(sorted(set(renamed))) if (renamed := list(map(whole, tags))) != tags else answer

    return by_tag if reading == TAGS else whole


class Naming(Value):
    """Which answers of a run's tasks are one label, and what that label is called."""

    rename: dict[str, str] = field(default_factory=dict)
    readings: dict[str, str] = field(default_factory=dict)
    """For each task. Without any, all have the usual one."""

    @classmethod
    def of(cls, rename: Mapping[str, str], metrics: Mapping[str, str]) -> "Naming":
        return cls(rename=dict(rename), readings={task: reading_of(x) for task, x in metrics.items()})

    @cached_property
    def _renamers(self) -> dict[str, Callable[[str], str]]:
        return {x: renamer(self.rename, x) for x in {*self.readings.values()} or [USUAL]}

    @cached_property
    def strictest(self) -> str:
        return next(x for x in READINGS if x in self._renamers)

    def reading(self, task: str | None) -> str:
        return self.readings.get(task or "", self.strictest)

    def renamed(self, answer: str, task: str | None = None) -> str:
        return self._renamers[self.reading(task)](answer) if self.rename else answer

    def identity(self, answer: str, task: str | None = None) -> str:
        """Equal for the answers that are one label of `task`, or of every task."""
        return READINGS[self.reading(task)](self.renamed(answer, task))

    def names(
        self, answers: Mapping[str, Iterable[str]], weight: Callable[[str], float] | None = None
    ) -> dict[str, str]:
        """The label of each of the tasks' answers. Spellings stay apart if a task that has one tells them apart.

        A label is spelt as `rename` has it, or else as its first task mostly does, by `weight`.
        """
        renamed, readers = dict[str, str](), dict[str, set[str]]()
        for task, own in answers.items():
            for answer in sorted(own, key=lambda x: (weight(x) if weight else 0, x), reverse=True):
                spelling = renamed.setdefault(answer, self.renamed(answer, task))
                readers.setdefault(spelling, set()).add(self.reading(task))
        names, by_letters, given = {}, dict[str, list[str]](), set(self.rename.values())
        for spelling in sorted(readers, key=lambda x: x not in given):
            rivals = by_letters.setdefault("".join(sorted(filter(str.isalnum, spelling.lower()))), [])
            same = (x for x in rivals if _are_read_alike(x, spelling, readers[x] | readers[spelling]))
            names[spelling] = next(same, spelling)
            rivals += [spelling] * (names[spelling] == spelling)
        return {answer: names[spelling] for answer, spelling in renamed.items()}

    def joins_any(self, answers: Mapping[str, Iterable[str]]) -> bool:
        return len(set((names := self.names(answers)).values())) < len(names)


def _are_read_alike(first: str, second: str, readings: Iterable[str]) -> bool:
    return all(READINGS[x](first) == READINGS[x](second) for x in readings)


def lookalikes(labels: Iterable[str]) -> list[list[str]]:
    """The groups of labels that differ only in how they are written. Single letters are told apart by their case."""
    groups: dict[str, list[str]] = {}
    for label in sorted(set(labels)):
        groups.setdefault(label if len(label) == 1 and label.isalpha() else loosely(label), []).append(label)
    return [group for group in groups.values() if len(group) > 1]


def with_later(earlier: Mapping[str, str], later: Mapping[str, str]) -> dict[str, str]:
    """Two mappings of `rename` as one. The later one may take a change back."""
    return {old: new for old, new in earlier.items() if old not in later.values()} | dict(later)
