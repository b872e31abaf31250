"""Tells whether a text repeats private ones. A model may answer with what it was trained on."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from cl_core.report.scores.results import Row

FEWEST_WORDS, FEWEST_BYTES = 3, 10
FRAGMENT_BYTES = 6
"""A word that shares so much with a private one may be a model's slip in repeating it."""
START = 4


def words_of(text: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", text).casefold()))


def is_distinctive(text: str) -> bool:
    """A short text may be part of any other, so it counts only where it stands alone."""
    return len(text) >= START and (
        len(text.split()) >= FEWEST_WORDS or len(text.encode(errors="replace")) >= FEWEST_BYTES
    )


class Quotes:
    def __init__(self, private: Iterable[str], public: Iterable[str] = (), is_complete: bool = True) -> None:
        """Unless `private` is complete, any word that is not public counts as private."""
        self.public, self.is_complete = frozenset(public), is_complete
        self.private = frozenset(private) - self.public - {""}

    def found_in(self, text: str) -> Iterator[str]:
        """The distinctive private texts that it holds whole, the longest first."""
        starts = {text[at : at + START] for at in range(len(text))} & self._by_start.keys()
        found = (x for start in starts for x in self._by_start[start] if x in text)
        return iter(sorted(found, key=lambda x: (-len(x), x)))

    def phrases_in(self, text: str) -> Iterator[str]:
        """Of those, the ones that are more than a plain word or two, which anyone might write."""
        return (x for x in self.found_in(text) if len(x.split()) >= FEWEST_WORDS or not re.fullmatch(r"[A-Za-z_ ]+", x))

    def may_quote(self, text: str) -> bool:
        """It holds a private text, or a word or a fragment that only private texts have."""
        if text in self.public:
            return False
        new = words_of(text) - self._public_words
        if text in self.private or any(self.phrases_in(text)) or (new and not self.is_complete):
            return True
        return not self._private_fragments.isdisjoint(_fragments(new))

    def withheld_from(self, rows: Sequence[Row]) -> list[Row]:
        """With None for each prediction that may repeat a private text. The rows' own references are no secret."""
        answers = {row["prediction"] for row in rows} - {None} - {x for row in rows for x in row["references"]}
        quoting = set(filter(self.may_quote, answers))
        return [row | {"prediction": None} if row["prediction"] in quoting else row for row in rows]

    @cached_property
    def _by_start(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for text in filter(is_distinctive, self.private):
            found.setdefault(text[:START], []).append(text)
        return found

    @cached_property
    def _public_words(self) -> set[str]:
        return {word for text in self.public for word in words_of(text)}

    @cached_property
    def _private_fragments(self) -> set[bytes]:
        words = {word for text in self.private for word in words_of(text)} - self._public_words
        return _fragments(words) - _fragments(self._public_words) | {word.encode() for word in words}


def _fragments(words: Iterable[str]) -> set[bytes]:
    """With each word whole."""
    encoded = {word.encode() for word in words}
    return encoded | {x[at : at + FRAGMENT_BYTES] for x in encoded for at in range(len(x) - FRAGMENT_BYTES + 1)}
