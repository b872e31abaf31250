"""Takes training texts out of the records of a plug-in's steps."""

import json
from collections.abc import Callable, Collection
from functools import cache, cached_property
from typing import Any

from cl_core.store.records import Record
from cl_core.text.privacy.corpus import Corpus
from cl_core.text.privacy.memories import Scrubber
from cl_core.use.records import RecordFilter

NAMED_BY_METHODS = ("by_task", "curves", "traces", "latent", "failure")
"""The facts whose texts a plug-in chooses."""


class TextFilter(RecordFilter):
    def __init__(self, corpus: Corpus, private: Collection[str], is_complete: bool) -> None:
        """The examples of the steps `private` must not show."""
        super().__init__(corpus.store)
        self.corpus, self._private, self._is_complete = corpus, private, is_complete
        self.renamed: dict[str, str] = {}
        """The names that a plug-in made from data, each with the one that takes its place."""

    def facts(self, record: Record) -> dict[str, Any]:
        facts = super().facts(record)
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
