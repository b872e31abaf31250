"""The files through which a job and its ranks talk, in a temporary folder."""

import json
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, TypedDict

from cl_core.files import read_json, read_note, write_json


class Order(TypedDict):
    step: dict[str, Any]
    store: str
    out: str
    code: str
    threads: int
    cards: list[int]
    heartbeat: str | None
    parent: int


@dataclass(frozen=True)
class RankStatus:
    pid: int
    time: float
    exchanges: int
    is_writing: bool
    place: str
    """The line that the rank is at."""


@dataclass(frozen=True)
class Failure:
    rank: int
    cause: str
    is_consequence: bool
    """It could not reach another rank."""
    lost: tuple[str, str] | None
    """The file and the problem of a `Lost`."""


class Mail:
    def __init__(self, folder: Path) -> None:
        self.folder, self._read = folder, 0
        self.order_file, self.record_file = folder / "order.json", folder / "record.json"

    def order(self) -> Order:
        order: Order = read_json(self.order_file)
        return order

    def log(self, rank: int) -> Path:
        return self.folder / f"{rank}.log"

    def say(self, message: str) -> None:
        self._append("said", message)

    def news(self) -> list[str]:
        new = self._lines("said")[self._read :]
        self._read += len(new)
        return new

    def beat(self, rank: int, pid: int, exchanges: int, is_writing: bool, place: str) -> None:
        write_json(
            self.folder / f"{rank}.json", asdict(RankStatus(pid, time.monotonic(), exchanges, is_writing, place))
        )

    def statuses(self, ranks: int) -> dict[int, RankStatus]:
        return {rank: RankStatus(**x) for rank in range(ranks) if (x := read_note(self.folder / f"{rank}.json"))}

    def fail(self, failure: Failure) -> None:
        self._append("failures", asdict(failure))

    def failures(self) -> list[Failure]:
        """The earliest first."""
        return [Failure(**x) for x in self._lines("failures")]

    def _append(self, name: str, value: object) -> None:
        with (self.folder / name).open("ab", buffering=0) as file:
            file.write(json.dumps(value).encode() + b"\n")

    def _lines(self, name: str) -> list[Any]:
        file = self.folder / name
        return [json.loads(line) for line in file.read_bytes().split(b"\n")[:-1]] if file.exists() else []
