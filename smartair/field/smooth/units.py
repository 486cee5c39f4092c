"""The smooth field's own units, which make it blind to the scale of a region and of its quantities."""

from dataclasses import dataclass

import numpy as np

from smartair.blocks import VELOCITY, Array, Index, Mask
from smartair.field.comtree.intake import limits
from smartair.field.region import Region
from smartair.field.smooth.averages import Averages
from smartair.field.smooth.pools import Readings, pooling
from smartair.motion.space import FreeSpace

NEGLIGIBLE_SIDE = 2e-3  # of the longest: a table's plane is seldom exactly flat
PATCH, TINY = 0.07, 1e-10  # the first in sizes


@dataclass(frozen=True)
class Units:
    """Places are measured from the region's lower corner, in units of its size."""

    region: Region
    size: float  # the geometric mean of the region's sides, or a fifth of a line
    span: Array

    @classmethod
    def of(cls, region: Region) -> "Units":
        free = region.span > NEGLIGIBLE_SIDE * region.span.max()
        size = float(np.exp(np.log(region.span[free]).mean())) / (5 if free.sum() == 1 else 1)
        return cls(region, size, region.span * free / size)

    def inward(self, points: Array) -> Array:
        return np.asarray((points - self.region.lower) * ((self.span > 0) / self.size))

    def outward(self, x: Array) -> Array:
        return np.clip(self.region.lower + x * self.size, self.region.lower, self.region.upper)

    def covers(self, points: Array, space: FreeSpace | None = None) -> Mask:
        """Whether each point belongs to the region and, if one is given, to the free space."""
        lower, upper = limits(self.region)
        inside: Mask = np.asarray(((points >= lower) & (points <= upper)).all(1))
        if space is not None:
            inside[inside] = space.contains(points[inside].clip(self.region.lower, self.region.upper))
        return inside


@dataclass(frozen=True)
class Channels:
    """The quantities that vary, each centred and divided by its spread; then, if known, the activity.

    The activity is the rms of the fluctuations. It shows the kernel where wakes and cores are.
    """

    quantities: tuple[str, ...]
    centre: Array
    scale: Array
    live: Index  # the quantities that are channels
    active: bool

    @classmethod
    def of(cls, quantities: tuple[str, ...], averages: Averages) -> "Channels":
        centre, spread = averages.y.mean(0), averages.y.var(0)
        varies = spread > (TINY * centre) ** 2
        varies[0] |= not varies.any()
        spread += np.nan_to_num(averages.variance).mean(0)
        velocity = np.isin(quantities, VELOCITY)
        spread[velocity] = spread[velocity].sum() / 3
        active = bool(np.isfinite(averages.variance).mean() > 0.5)
        return cls(quantities, centre, np.maximum(np.sqrt(spread), 1e-100), np.flatnonzero(varies), active)

    @property
    def names(self) -> list[str]:
        return [self.quantities[q] for q in self.live]

    @property
    def velocity(self) -> list[int]:
        return [c for c, name in enumerate(self.names) if name in VELOCITY]

    def __len__(self) -> int:
        return len(self.live) + self.active

    def scaled_variance(self, variance: Array) -> Array:
        """Where it is unknown, the typical one stands in."""
        if not self.active:
            return np.full((len(variance), len(self.live)), TINY)
        scaled = np.maximum(variance[:, self.live] / self.scale[self.live] ** 2, TINY)
        return np.where(np.isnan(scaled), np.nanmedian(scaled, 0), scaled)

    def readings(self, averages: Averages, hop: float) -> Readings:
        y = ((averages.y - self.centre) / self.scale)[:, self.live]
        variance, floor = self.scaled_variance(averages.variance), np.full(len(self), 0.03)
        if self.active:
            lively = self.velocity or slice(None)
            y = np.c_[y, np.sqrt(self.scaled_variance(averages.burst)[:, lively].sum(1))]
            variance = np.c_[variance, variance[:, lively].sum(1)]
            floor = np.median(variance, 0)
        # Where the probe is slow or comes back, its many estimates of the variance make one steadier one.
        patch = np.unique(np.floor(averages.x / PATCH) @ [1, 1e5, 1e10], return_inverse=True)[1]
        variance = (pooling(patch, averages.seconds) @ variance)[patch]
        return Readings(averages.x, y, variance, averages.time / hop, averages.seconds / hop, floor)
