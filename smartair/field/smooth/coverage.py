"""Where samples were valid, where they keep being rejected, and where the probe has not been."""

from dataclasses import dataclass

import numpy as np
from scipy import spatial

from smartair.blocks import Array, Index, Mask
from smartair.field.smooth.store import Visits

MOST_SITES, NEIGHBOURS = 3000, 6
NEAR = 0.05  # sizes: a place this close to a valid sample counts as measured


@dataclass(frozen=True)
class Coverage:
    x: Array
    share: Array  # of valid samples at each site
    metric: Array  # (3,): holes are taken to be drawn out as the flow is

    @classmethod
    def of(cls, visits: Visits, metric: Array) -> "Coverage":
        sites = visits.merged(MOST_SITES)
        return cls(sites.x, sites.share, metric)

    @property
    def least_share(self) -> float:
        """Below this a place is a hole: the few samples that get through there are not typical of it."""
        return 0.5 * float(np.median(self.share[self.share > 0]))

    def valid_share(self, x: Array) -> Array:
        if self.share.min() == 1:
            return np.ones(len(x))
        distance, site = self._nearest(self.x, x, min(NEIGHBOURS, len(self.x)))
        weight = 1 / (distance**2 + (NEAR / 4) ** 2) ** 2
        return np.asarray((weight * self.share[site]).sum(1) / weight.sum(1))

    def holes(self, x: Array) -> Mask:
        if self.share.min() >= self.least_share:
            return np.zeros(len(x), bool)
        return self.valid_share(x) < self.least_share

    def given_up(self, x: Array) -> Mask:
        """Holes that the probe has tried nearby. The others are only guessed, and still worth a visit."""
        holes = self.holes(x)
        if holes.any():
            holes[holes] = self._nearest(self.x, x[holes], 1)[0][:, 0] < 3 * NEAR
        return holes

    def measured(self, x: Array) -> Mask:
        tree = spatial.KDTree(self.x[self.share >= self.least_share])
        return np.asarray(np.isfinite(tree.query(x, distance_upper_bound=NEAR)[0]))

    def _nearest(self, sites: Array, x: Array, count: int) -> tuple[Array, Index]:
        distance, site = spatial.KDTree(sites * self.metric).query(x * self.metric, range(1, count + 1))
        return distance, site
