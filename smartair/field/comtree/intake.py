"""Which samples a tree takes, and a tally of those that were rejected."""

import math

import numpy as np

from smartair.blocks import Array, Mask, Samples
from smartair.compiled import kernel
from smartair.field.region import Region

MOST_REJECTIONS = 4096


def limits(region: Region) -> Array:
    """(2, 3): the bounds within which a point counts, as poses are noisy and movers overshoot."""
    margin = max(0.002, 0.01 * float(region.span.max()))
    return np.array([region.lower - margin, region.upper + margin])


@kernel()
def _sift(columns: Array, valid: Mask, bounds: Array, free: Mask) -> tuple[Array, Array]:
    width, n = columns.shape
    rows, rejected = np.zeros((n, width)), np.zeros((n, 3))
    taken = refused = 0
    for i in range(n):
        inside, usable = True, valid[i]
        for column in range(width):
            rows[taken, column] = columns[column, i]
            usable &= math.isfinite(columns[column, i])
        for a in range(3):
            inside &= bounds[0, a] <= columns[1 + a, i] <= bounds[1, a]
            place = columns[1 + a, i] if free[a] else (bounds[0, a] + bounds[1, a]) / 2
            rows[taken, 1 + a] = rejected[refused, a] = place
        taken += inside and usable
        refused += inside and not usable
    return rows[:taken], rejected[:refused]


class Intake:
    """Keeps the place of every `stride`-th rejected sample, with the stride doubling as they gather."""

    def __init__(self, region: Region) -> None:
        self._limits, self._free = limits(region), region.free
        self.rejected, self.stride, self._rejections = np.zeros((0, 3)), 1, 0

    def rows(self, samples: Samples, names: tuple[str, ...]) -> Array:
        """(time, x, y, z, targets...) of the valid samples in the region, flattened onto a plane or line."""
        columns = np.array([samples.time, *samples.position.T, *map(samples.values.get, names)], float)
        rows, rejected = _sift(columns, samples.valid, self._limits, self._free)
        if len(rejected):
            kept = np.concatenate([self.rejected, rejected[-self._rejections % self.stride :: self.stride]])
            while len(kept) > MOST_REJECTIONS:
                kept, self.stride = kept[::2].copy(), 2 * self.stride
            self.rejected, self._rejections = kept, self._rejections + len(rejected)
        return rows
