"""Turns samples (time, x, y, z, targets...) into block means (count, x, y, z, targets...)."""

import numpy as np

from smartair.blocks import Array
from smartair.compiled import kernel


@kernel()
def _close(first: Array, total: Array, mean: Array) -> None:
    mean[0], total[0] = total[0], 0.0
    for column in range(1, len(mean)):
        mean[column], total[column] = first[column] + total[column] / mean[0], 0.0


@kernel()
def _average(rows: Array, first: Array, total: Array, seconds: float, reach: float) -> Array:
    means, closed = np.zeros((len(rows) + 1, rows.shape[1])), 0
    for row in rows:
        travel = (row[1] - first[1]) ** 2 + (row[2] - first[2]) ** 2 + (row[3] - first[3]) ** 2
        if total[0] and (abs(row[0] - first[0]) >= seconds or travel > reach**2):
            _close(first, total, means[closed])
            closed += 1
        if not total[0]:
            for column in range(len(row)):
                first[column] = row[column]
        total[0] += 1
        for column in range(1, len(row)):
            total[column] += row[column] - first[column]  # so that a constant stays exactly itself
        if not seconds:
            _close(first, total, means[closed])
            closed += 1
    return means[:closed]


class Averager:
    """A block ends after `seconds`, or where the probe has gone further than `reach`."""

    def __init__(self, columns: int, seconds: float, reach: float) -> None:
        self.seconds, self._reach = seconds, reach
        self._first, self._total = np.zeros(columns), np.zeros(columns)

    def add(self, rows: Array) -> Array:
        """The blocks that these samples close."""
        return _average(rows, self._first, self._total, self.seconds, self._reach)

    @property
    def unfinished(self) -> tuple[Array, int]:
        """Where the open block began, as (1, 3), and how many samples it holds."""
        return self._first[None, 1:4].copy(), int(self._total[0])
