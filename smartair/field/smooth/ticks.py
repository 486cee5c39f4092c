"""The first reduction of a stream: its means over short, equal spans of time."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from smartair.blocks import Array, Block
from smartair.compiled import kernel

CAPACITY = 24_576
JUMP = 0.05  # in sizes of the region: no average reaches across a longer step between two samples


@dataclass(frozen=True)
class Ticks(Block):
    stretch: Array  # rises by one at each jump
    count: Array  # of samples
    x: Array  # (n, 3)
    columns: Array  # (n, columns)


@kernel()
def _accumulate(sums: Array, used: int, last: Array, length: float, rows: Array) -> tuple[int, int]:
    """Add rows of (time, x, y, z, ...) to sums of (stretch, count, time, x, y, z, ...) until these are full.

    Returns the number of ticks in use, and of rows taken. `last` is the latest row's time and place.
    """
    for i, row in enumerate(rows):
        jumped = (row[1] - last[1]) ** 2 + (row[2] - last[2]) ** 2 + (row[3] - last[3]) ** 2 > JUMP**2
        if used == 0 or jumped or np.floor(row[0] / length) != np.floor(last[0] / length):
            if used == len(sums):
                return used, i
            sums[used] = 0
            sums[used, 0] = sums[used - 1, 0] + jumped if used else 0
            used += 1
        sums[used - 1, 1] += 1
        for column in range(len(row)):
            sums[used - 1, 2 + column] += row[column]
        for column in range(4):
            last[column] = row[column]
    return used, len(rows)


class Ticker:
    """Holds the latest ticks. They do not depend on how the stream was cut into blocks."""

    def __init__(self, length: float, columns: int, capacity: int = CAPACITY) -> None:
        self._length, self._sums = length, np.zeros((capacity, 6 + columns))
        self._used, self._last = 0, np.zeros(4)

    def __len__(self) -> int:
        return self._used

    def add(self, time: Array, x: Array, columns: Array) -> Iterator[Ticks]:
        """Take samples in, yielding the older half of the ticks whenever there is no more room."""
        rows = np.column_stack([time, x, columns])
        while True:
            self._used, taken = _accumulate(self._sums, self._used, self._last, self._length, rows)
            rows = rows[taken:]
            if not len(rows):
                return
            half = self._used // 2
            yield self.ticks()[:half]
            self._used -= half
            self._sums[: self._used] = self._sums[half:]

    def ticks(self) -> Ticks:
        sums = self._sums[: self._used]
        count = sums[:, 1].copy()
        x, columns = sums[:, 3:6] / count[:, None], sums[:, 6:] / count[:, None]
        return Ticks(sums[:, 2] / count, sums[:, 0].copy(), count, x, columns)
