"""What planning finds in one task or image set. A number that would mislead stops it, unless the config allows that."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from cl_core.config.schema import Split
from cl_core.errors import UserError

FROM_TRAINING = "draw from the training data"
Note = Callable[[str], None]


@dataclass
class Findings:
    name: str = ""
    allowed: Collection[str] | None = None
    """The words under `allow`. None allows all, for a job whose data planning has already judged."""
    warnings: list[str] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)
    """Every caption repeats these, so they quote no example."""
    origins: dict[Split, str] = field(default_factory=dict)
    """Where each scored split came from, as a caption says it."""

    @property
    def cuts_validation(self) -> bool:
        return self.origins.get("validation", "").endswith(FROM_TRAINING)

    def warn(self, message: str) -> None:
        self.warnings.append(message)

    def caution(self, finding: str) -> None:
        self.cautions.append(f"{self.name}: {finding}.")

    def doubt(self, word: str, finding: str, cure: str) -> None:
        if self.allowed is not None and word not in self.allowed:
            raise UserError(
                f"{finding}. {cure} If this is intended, add `allow: [{word}]`, and the captions will mention it."
            )
        self.caution(finding)

    def count(self, word: str, found: int, total: int, finding: str, cure: str) -> None:
        """A minority is a blemish, which the captions mention. A majority decides the score."""
        if found > total / 2:
            self.doubt(word, f"{found} of {total} {finding}", cure)
        elif found:
            self.caution(f"{found} of {total} {finding}")


def own_split(split: Split) -> str:
    return f"the source's own {split} split"


def drawn_split(share: float) -> str:
    return f"a {share:.0%} {FROM_TRAINING}"
