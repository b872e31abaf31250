"""The choices that apply to any task: which labels, how they are spelled, and how references are grouped."""

import unicodedata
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

    def filtered(self, pools: Pools) -> Pools:
        if self.labels is None:
            return pools
        present = {example.targets[0] for example in pools["train"]}
        if isinstance(self.labels, int):
            if self.labels > len(present):
                raise UserError(
                    f"`labels` asks for {self.labels}, and there are {len(present)}. To name one, use a list."
                )
            kept = set(fixed_shuffle(present, "labels")[: self.labels])
        else:
            kept = set(self.labels)
            if (label := min(kept - present, default=None)) is not None:
                raise UserError(f"`labels`: {unknown('label', label, present)}")
        return {split: [example for example in pool if example.targets[0] in kept] for split, pool in pools.items()}

    def finished(self, examples: list[Example], split: Split, limit: int | None) -> list[Example]:
        """`examples` are already shuffled, so a smaller `limit` takes a part of a larger one's."""
        if self.underscores == "spaces":
            examples = [Example(x.input, tuple(target.replace("_", " ") for target in x.targets)) for x in examples]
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
