"""Finds the rank that hangs, while the others wait for it."""

import time
from collections.abc import Mapping

from cl_core.jobs.several.mail import RankStatus

SECONDS_OF_PATIENCE = 40.0


class HangWatch:
    """All ranks do like work between two exchanges, so one that takes far longer than another is stuck."""

    def __init__(self, ranks: int) -> None:
        self.ranks = ranks
        self._moved: dict[int, tuple[int, float]] = {}
        """For each rank, its number of exchanges and since when it has had that."""

    def verdict(self, statuses: Mapping[int, RankStatus], now: float | None = None) -> str | None:
        now = time.monotonic() if now is None else now
        for rank, status in statuses.items():
            if self._moved.get(rank, (None,))[0] != status.exchanges:
                self._moved[rank] = status.exchanges, now
        if not statuses or any(x.is_writing and now - x.time < SECONDS_OF_PATIENCE for x in statuses.values()):
            self._moved = {rank: (count, now) for rank, (count, _) in self._moved.items()}
            return None
        most, since = max(self._moved.values())
        is_one_alive = any(now - x.time < SECONDS_OF_PATIENCE / 2 for x in statuses.values())
        for rank, status in statuses.items():
            count, own = self._moved[rank]
            # A rank may have twice as many rows as another.
            lags = count < most and now - max(since, own) > SECONDS_OF_PATIENCE + 2 * max(0, since - own)
            if lags or (is_one_alive and now - status.time > SECONDS_OF_PATIENCE):
                return f"rank {rank} of {self.ranks} hung at {status.place}."
        return None
