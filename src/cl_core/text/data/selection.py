"""The choices that apply to any task: which labels, how they are spelled, and how references are grouped."""

import unicodedata
from collections.abc import Callable
from dataclasses import dataclass

from cl_core.config.schema import Split, Task
from cl_core.data.splits import fixed_shuffle
from cl_core.errors import UserError, unknown
from cl_core.text.data.examples import Example

Pools = dict[Split, list[Example]]


@dataclass(frozen=True)
class Selection:
    labels: int | list[str] | None
    underscores: str
    group_references: bool

    @classmethod
    def of(cls, task: Task) -> "Selection":
        labels = task.labels
        labels = [unicodedata.normalize("NFC", label) for label in labels] if isinstance(labels, list) else labels
        return cls(labels, task.underscores, task.group_references)

    def filtered(self, pools: Pools, read: Callable[[str], str] = str) -> Pools:
        """`read` gives the same for all spellings of a label."""
        if self.labels is None:
            return pools
        kept = set(map(read, self._kept(pools["train"], read) if "train" in pools else self._listed))
        return {split: [x for x in pool if read(x.targets[0]) in kept] for split, pool in pools.items()}

    @property
    def _listed(self) -> list[str]:
        return self.labels if isinstance(self.labels, list) else []

    def _kept(self, train: list[Example], read: Callable[[str], str]) -> list[str]:
        present = {read(x): x for x in sorted({example.targets[0] for example in train})}
        if isinstance(self.labels, int):
            if self.labels > len(present):
                raise UserError(
                    f"`labels` asks for {self.labels}, and there are {len(present)}. To name one, use a list."
                )
            return fixed_shuffle(present.values(), "labels")[: self.labels]
        if (label := min((x for x in self._listed if read(x) not in present), default=None)) is not None:
            raise UserError(f"`labels`: {unknown('label', label, present.values())}")
        return self._listed

    def spelt(self, answer: str) -> str:
        return answer.replace("_", " ") if self.underscores == "spaces" else answer

    def finished(self, examples: list[Example], split: Split, limit: int | None) -> list[Example]:
        """`examples` are already shuffled, so a smaller `limit` takes a part of a larger one's."""
        if self.underscores == "spaces":
            examples = [Example(x.input, tuple(map(self.spelt, x.targets))) for x in examples]
        if self.group_references and split != "train":
            references: dict[str, dict[str, None]] = {}
            for example in examples:
                references.setdefault(example.input, {}).update(dict.fromkeys(example.targets))
            examples = [Example(text, tuple(targets)) for text, targets in references.items()]
        return examples[:limit]


def shuffled(examples: list[Example]) -> list[Example]:
    """The order depends on the content alone, so sorting a file changes nothing. Copies of a row are spread out."""
    copies: dict[Example, int] = {}
    numbered = []
    for example in examples:
        copies[example] = copies.get(example, 0) + 1
        numbered.append((example, copies[example]))
    return [x for x, _ in fixed_shuffle(numbered, "examples", lambda item: [item[0].as_json(), item[1]])]
