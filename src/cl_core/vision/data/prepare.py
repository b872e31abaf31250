"""Chooses a split's images."""

from collections import defaultdict

from cl_core.config.schema import Split
from cl_core.data.splits import fixed_shuffle, hold_out
from cl_core.errors import UserError
from cl_core.files import digest
from cl_core.store.steps import Value
from cl_core.vision.data.overlap import NOT_COPIES
from cl_core.vision.data.relatives import Likeness, copies
from cl_core.vision.data.scanning import Scan

Selection = dict[str, list[int]]
"""Each class's images, as positions in a scan."""


class Choice(Value):
    """With `held_out`, the source is the training one, and `split` is one of the parts that it is cut into."""

    split: Split
    held_out: list[Split]
    share: float
    limit: int | None


def select(found: Scan, choice: Choice, likeness: Likeness | None) -> Selection:
    split, held_out, share, limit = choice.split, choice.held_out, choice.share, choice.limit
    by_class: Selection = defaultdict(list)
    for position, image in enumerate(found):
        by_class[image.label].append(position)
    family = copies(found, likeness, with_groups=True) if held_out and likeness else [x.digest for x in found]
    selection, owners = {}, dict[str, Split]() if likeness else None
    for label, positions in sorted(by_class.items()):
        part = hold_out(positions, held_out, share, family.__getitem__, owners)[split] if held_out else positions
        if not part:
            distinct = len({family[at] for at in positions})
            related = f" Copies and groups stay together, which leaves {distinct}. {NOT_COPIES}" * (
                distinct < len(positions)
            )
            raise UserError(
                f"the class {label!r} has {len(positions)} image(s), too few to hold out {' and '.join(held_out)} "
                f"data.{related} Add images, or leave the class out with `classes`."
            )
        selection[label] = fixed_shuffle(part, "sample", lambda at: found[at].digest)[:limit]
    return selection


def selection_digest(found: Scan, selection: Selection) -> str:
    return digest({label: [found[position].digest for position in positions] for label, positions in selection.items()})
