"""Turns samples (time, x, y, z, targets...) into block means (count, x, y, z, targets...)."""

import numpy as np

from smartair.blocks import Array
from smartair.compiled import kernel


@kernel()
def _average(rows: Array, first: Array, total: Array, seconds: float, reach: float) -> Array:
    means, closed = np.empty(rows.shape), 0
    for row in rows:
        travel = (row[1] - first[1]) ** 2 + (row[2] - first[2]) ** 2 + (row[3] - first[3]) ** 2
        if total[0] and (row[0] - first[0] >= seconds or travel > reach**2):
            means[closed, 0], total[0] = total[0], 0.0
            for column in range(1, len(row)):
                means[closed, column] = first[column] + total[column] / means[closed, 0]
                total[column] = 0.0
            closed += 1
        if not total[0]:
            for column in range(len(row)):
                first[column] = row[column]
        total[0] += 1
        for column in range(1, len(row)):
            total[column] += row[column] - first[column]  # so that a constant stays exactly itself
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
    def unfinished(self) -> Array:
        """The mean so far of the open block, which holds at least the latest sample."""
        mean = self._first + self._total / self._total[0]
        mean[0] = self._total[0]
        return np.asarray(mean)
