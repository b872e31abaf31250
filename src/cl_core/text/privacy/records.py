"""What of a step's record may leave the machine, or outlast its examples."""

import json
from collections.abc import Callable, Collection
from functools import cache, cached_property
from typing import Any

from cl_core.store.records import Record
from cl_core.store.steps import KINDS, AnyStep, Ref
from cl_core.text.privacy.corpus import Corpus
from cl_core.text.privacy.memories import Scrubber

SHARED_FIELDS = (
    *("format", "kind", "key", "version", "settings", "parents", "code", "made_as", "saved"),
    *("finished", "seconds", "device", "shared_card", "threads", "versions", "peak_bytes"),
    *("scrubbed", "cut_together", "one_shot_labels"),
)
"""They hold neither an example nor a place."""
NAMED_BY_METHODS = ("by_task", "curves", "traces", "latent", "failure")
"""The facts whose texts a plug-in chooses."""
WARNINGS_LEFT_OUT = "the warnings of a plug-in's step are left out, since they can quote data."


class RecordFilter:
    def __init__(self, corpus: Corpus, private: Collection[str], is_complete: bool) -> None:
        """The examples of the steps `private` must not show."""
        self.corpus, self._private, self._is_complete = corpus, private, is_complete
        self.renamed: dict[str, str] = {}
        """The names that a plug-in made from data, each with the one that takes its place."""

    def shared(self, step: str) -> dict[str, Any]:
        record = self.corpus.store.record(step)
        kept = {name: value for name, value in record.items() if name in SHARED_FIELDS}
        return kept | {"facts": self.facts(record), "warnings": self.warnings(step)}

    def warnings(self, step: str) -> list[str]:
        """cl-core's own quote no data."""
        said = self.corpus.store.record(step)["warnings"]
        return (
            [WARNINGS_LEFT_OUT]
            if said and any(part.code for part in self.corpus.store.step(Ref[AnyStep](step)).parts)
            else said
        )

    def facts(self, record: Record) -> dict[str, Any]:
        """Those that its kind of step declares."""
        facts = {name: x for name, x in record["facts"].items() if name in KINDS[record["kind"]].facts.__annotations__}
        if not self.corpus.plugins:
            return facts
        if "attributes" in facts:
            facts["attributes"] = self._scrubber.scrubbed(facts["attributes"])
        return facts | {name: self._without_quotes(facts[name]) for name in NAMED_BY_METHODS if name in facts}

    def _without_quotes(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self._without_quotes(name): self._without_quotes(x) for name, x in value.items()}
        if isinstance(value, list):
            return list(map(self._without_quotes, value))
        if isinstance(value, str) and value not in self.renamed and self._may_quote(value):
            self.renamed[value] = f"unnamed {len(self.renamed) + 1}"
        return self.renamed.get(value, value) if isinstance(value, str) else value

    @cached_property
    def _scrubber(self) -> Scrubber:
        return Scrubber(self.corpus.secrets(self._private), self.corpus.names)

    @cached_property
    def _may_quote(self) -> Callable[[str], bool]:
        """A name is put together from the code, the settings and small numbers."""
        settings = {json.dumps(x["settings"], ensure_ascii=False) for x in self.corpus.models.values()}
        public = [*settings, *self.corpus.names, "unnamed", " ".join(map(str, range(100)))]
        return cache(self.corpus.quotes(self._private, public, self._is_complete).may_quote)
