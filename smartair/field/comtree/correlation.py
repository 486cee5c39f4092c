"""How long to average, so that one block's fluctuation says little about the next one's.

The Hadamard variance of block means ignores a steady drift, such as a probe's way through a gradient.
Against the blocks' length it peaks at about 1.5 integral times, or 0.4 of a shedding period, and it
vanishes at a whole period. Rows here and in `averaging` are (time, x, y, z, targets...).
"""

import numpy as np

from smartair.blocks import Array, Index
from smartair.compiled import kernel

LENGTHS = np.unique(np.round(2 ** np.arange(0, 13, 1 / 12))).astype(np.intp)  # in samples
FEWEST_TRIPLES = 12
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
    """Learns from one stretch of samples after another. `reach` is the furthest that a block may travel."""

    def __init__(self, reach: float) -> None:
        self._reach = reach
        self._totals: Array | float = 0.0

    def block_seconds(self, rows: Array) -> float:
        step = float(np.median(np.diff(rows[:, 0])))
        totals = self._totals = self._totals + _hadamard(
            rows, rows[:, 4:].cumsum(0), LENGTHS, step, self._reach
        )
        # A length counts only while a fair share of its triples is within reach.
        covered = totals[:, 0] * np.maximum(LENGTHS // 2, 7)
        usable = int(((totals[:, 0] >= FEWEST_TRIPLES) & (covered >= covered[0] / 3)).cumprod().sum())
        deviation = totals[:usable, 1:] / totals[:usable, :1]
        varying = deviation[:, (deviation > 0).all(0)]
        if usable < 3 or not varying.size:
            return 0.0
        level = np.log(varying).mean(1)
        # Half a step short, so that rounding in the times cannot add a sample to a block.
        return (_best_length(LENGTHS[:usable], level, step) - 0.5) * step


def _best_length(lengths: Index, level: Array, step: float) -> int:
    """`level` is the logarithm of the Hadamard deviation at each length."""
    risen = level - np.minimum.accumulate(level)
    for peak, length in enumerate(lengths):
        later = (lengths >= 1.7 * length) & (lengths <= 3 * length)
        highest = level[peak] >= level[(lengths >= length / 1.5) & (lengths <= 2 * length)].max()
        if highest and risen[peak] > 0.02 and later.any():
            # The variance of a long mean is least at a whole period; without one, at the shortest length.
            return int(lengths[later][np.argmin((level + np.log(lengths) / 2)[later])])
    lowest = int(np.argmin(level))
    growth = np.log(lengths[-1] / lengths[lowest])
    if growth > 1 and risen[-1] < 0.6 * growth:  # as slowly as a random walk: eddies that outlast the reach
        return int(lengths[-1])
    return int(lengths[: lowest + 1][lengths[: lowest + 1] * step <= LONGEST_WITHOUT_MEMORY].max(initial=1))
