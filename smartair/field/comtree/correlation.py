"""How long to average, so that one block's fluctuation says little about the next one's.

The Hadamard variance of block means ignores a steady drift, such as a probe's way through a gradient.
Against the blocks' length it peaks at about 1.5 integral times, or 0.4 of a shedding period, and it
vanishes at a whole period. Rows here and in `averaging` are (time, x, y, z, targets...).
"""

import numpy as np

from smartair.blocks import Array, Index
from smartair.compiled import kernel

LENGTHS = np.unique(np.round(2 ** np.arange(0, 13, 1 / 12))).astype(np.intp)  # in samples
FIRST_REVIEW, STRETCH = 2**10, 2**16  # samples
FEWEST_TRIPLES = 128  # with fewer, their scatter lets a bend in the mean flow pass for an eddy
SHORTEST, LONGEST = 2, 4.5  # a block's length, over the length at which the rise ends
RISE = 0.05  # a smaller slope is no sign of memory
LONGEST_WITHOUT_MEMORY = 0.01  # s; averaging white noise only saves room


@kernel()
def _hadamard(rows: Array, sums: Array, lengths: Index, step: float, reach: float) -> Array:
    """Per length: how many triples of blocks lie within reach, and each target's sum of |second difference|.

    Absolute values, as squares would hear only the few triples that cross a vortex's core.
    """
    totals = np.zeros((len(lengths), 1 + sums.shape[1]))
    for scale, m in enumerate(lengths):
        for i in range(0, len(rows) - 3 * m, max(m // 2, 7)):
            travel = 0.0
            for axis in range(1, 4):
                travel += (rows[i + 2 * m, axis] - rows[i + m, axis]) ** 2
            if travel <= reach**2 and rows[i + 3 * m, 0] - rows[i, 0] <= 3.6 * m * step:
                totals[scale, 0] += 1
                for k in range(sums.shape[1]):
                    bend = sums[i + 3 * m, k] - 3 * sums[i + 2 * m, k] + 3 * sums[i + m, k] - sums[i, k]
                    totals[scale, 1 + k] += abs(bend) / m
    return totals


class Correlation:
    """Learns from one stretch of samples after another. `reach` is the furthest that a block may travel.

    The first stretch is reviewed each time it doubles, so that an answer comes early.
    """

    def __init__(self, columns: int, reach: float) -> None:
        self._reach, self._taken = reach, 0
        self._stretch = np.zeros((STRETCH, columns))
        self._totals = np.zeros((len(LENGTHS), columns - 3))

    @property
    def room(self) -> int:
        """Samples until the next review."""
        if self._taken < STRETCH:
            return max(FIRST_REVIEW, 1 << self._taken.bit_length()) - self._taken
        return STRETCH - self._taken % STRETCH

    @property
    def everything(self) -> Array | None:
        """All samples so far, while they still fit in one stretch."""
        return self._stretch[: self._taken] if self._taken <= STRETCH else None

    def add(self, rows: Array) -> float | None:
        """Take at most `room` rows. After a review, returns the seconds that a block should last."""
        due, start = len(rows) == self.room, self._taken % STRETCH
        self._stretch[start : start + len(rows)] = rows
        self._taken += len(rows)
        return self._review(self._stretch[: start + len(rows)]) if due else None

    def _review(self, rows: Array) -> float:
        step = float(np.median(np.diff(rows[:, 0])))
        totals = _hadamard(rows, rows[:, 4:].cumsum(0), LENGTHS, step, self._reach)
        self._totals = totals = totals + self._totals if self._taken > STRETCH else totals
        # A length counts only while a fair share of its triples is within reach.
        covered = totals[:, 0] * np.maximum(LENGTHS // 2, 7)
        usable = int(((totals[:, 0] >= FEWEST_TRIPLES) & (covered >= covered[0] / 3)).cumprod().sum())
        deviation = totals[:usable, 1:] / totals[:usable, :1]
        varying = deviation[:, (deviation > 0).all(0)]
        if step <= 0 or not varying.size:
            return 0.0
        level = np.log(varying).mean(1)
        # Half a step short, so that rounding in the times cannot add a sample to a block.
        return (_best_length(LENGTHS[:usable], level, step) - 0.5) * step


def _best_length(lengths: Index, level: Array, step: float) -> int:
    """`level` is the logarithm of the Hadamard deviation at each length.

    Its slope is -1/2 for white noise, +1/2 within an eddy, and 2 through the mean flow's curvature.
    """
    ln, halves = np.log(lengths), lengths[2 * lengths <= lengths[-1]]
    slope = (np.interp(np.log(2 * halves), ln, level) - level[: len(halves)]) / np.log(2)
    risen = np.maximum.accumulate(slope)
    # Curvature may hide the peak itself, and leave only a shoulder.
    flattening = np.flatnonzero((risen > RISE) & (slope < risen) & (slope < 0.6))
    if not len(flattening):
        quietest = lengths[np.argmin(level)]
        return int(min(quietest, max(3, LONGEST_WITHOUT_MEMORY / step)))
    flattest = max(0.0, slope[flattening].min())
    peak = halves[flattening[np.argmax(slope[flattening] <= flattest + RISE)]]
    later = (lengths >= SHORTEST * peak) & (lengths <= LONGEST * peak)
    if not later.any():
        return int(lengths[-1])
    # A long mean's variance is least at a whole period; without one, at the shortest length.
    return int(lengths[later][np.argmin((level + ln / 2)[later])])
