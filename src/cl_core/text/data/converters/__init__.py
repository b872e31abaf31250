"""From upstream files to examples. A converter takes the files of each split, and returns each split's examples."""

from collections.abc import Callable, Iterable
from pathlib import Path

from cl_core.config.schema import Split
from cl_core.text.data.examples import Example
from cl_core.text.data.selection import Pools

Files = dict[str, list[Path]]
Pairs = Iterable[tuple[str, str]]
SPLITS: tuple[Split, ...] = ("train", "validation", "test")


def examples_of(pairs: Pairs) -> list[Example]:
    return [Example(text.strip(), (target.strip(),)) for text, target in pairs]


def by_split(files: Files, read: Callable[[Path], Pairs]) -> Pools:
    present = [split for split in SPLITS if split in files]
    return {split: examples_of(pair for path in files[split] for pair in read(path)) for split in present}


def lines_of(path: Path) -> list[str]:
    return path.read_text(encoding="utf-8").removesuffix("\n").split("\n")
