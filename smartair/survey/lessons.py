"""What a path would teach: by how much it would lower the field's variance, summed over the region."""

from dataclasses import dataclass

import numpy as np
from scipy import spatial

from smartair.blocks import Array
from smartair.field.smooth.covariance import gram, whitener
from smartair.field.smooth.field import SmoothField
from smartair.field.smooth.kernel import JITTER, Places, observed_covariance
from smartair.field.smooth.pools import Pools, Readings, pool
from smartair.motion.legs import Leg

PATH_POINTS, POOLS = 20, 650
PRESSURE = 2.0  # its weight beside a velocity component, as continuity does not help it
AVERSION = 2.0  # to time in a hole: the gain at its edge is overrated, as samples fail there too


@dataclass(frozen=True)
class Path:
    """A leg as it would be flown, detours included."""

    leg: Leg
    x: Array  # (PATH_POINTS, 3), at equal steps of time
    seconds: float


def _variance_near(x: Array, known: Readings | Pools) -> Array:
    nearest = spatial.KDTree(known.x).query(x, range(1, min(4, len(known.x)) + 1))[1]
    return np.asarray(np.exp(np.log(known.variance)[nearest].mean(-2)))


def foreseen(readings: Readings, path: Path, hop: float) -> Readings:
    """With the readings that a pending leg will bring. Variance depends on their places, not their values."""
    return Readings(
        np.r_[readings.x, path.x],
        np.r_[readings.y, np.zeros((PATH_POINTS, readings.y.shape[1]))],
        np.r_[readings.variance, _variance_near(path.x, readings)],
        np.r_[readings.clock, np.full(PATH_POINTS, np.nan)],
        np.r_[readings.hops, np.full(PATH_POINTS, path.seconds / hop / PATH_POINTS)],
        readings.floor,
    )


class Lessons:
    """The channels differ only in their weights, so one blend of them stands for all."""

    def __init__(self, field: SmoothField, readings: Readings, targets: Array, volume: Array) -> None:
        self._field, self._kernel, self._floor = field, field.mean.kernel, readings.floor
        typical = self._kernel.embed(targets).a ** 2 @ volume / volume.sum()
        detail, noise = typical[:, 1:].sum(1), self._kernel.noise_weights.sum(1) * readings.floor
        weights = np.zeros(len(field.channels))  # the activity is no part of the field
        weights[: len(field.channels.live)] = [
            PRESSURE if name == "p" else 1 for name in field.channels.names
        ]
        self._blend = weights * detail / (detail + noise)  # a channel of mere noise must not drown the rest
        self._blend /= self._blend.sum()
        self._pools = pool(readings, readings.labels(POOLS))
        self._known, self._aims, self._volume = self._embed(self._pools.x), self._embed(targets), volume
        noise = self._blend @ self._kernel.noise(self._pools)
        self._whitener = whitener(observed_covariance(self._known, self._pools.pairs, noise[None])[0])
        self._explained = self._whitener @ gram(*self._known, *self._aims)[0]

    def _embed(self, x: Array) -> Places:
        places = self._kernel.embed(x)
        return Places(places.z, np.sqrt(np.tensordot(self._blend, places.a**2, 1))[None])

    def _noise(self, x: Array, seconds: Array) -> Array:
        """Of a mean over so many seconds at each place."""
        weights = self._kernel.noise_weights
        per_hop = _variance_near(x, self._pools) * weights[:, :-1].sum(1) + weights[:, -1] * self._floor
        return np.asarray(per_hop @ self._blend * self._field.hop / seconds + JITTER)

    def per_second(self, paths: list[Path]) -> Array:
        x, seconds = np.concatenate([path.x for path in paths]), np.array([path.seconds for path in paths])
        along, shape = self._embed(x), (len(paths), PATH_POINTS, -1)
        v = gram(*along, *self._known)[0] @ self._whitener.T
        cross = ((gram(*along, *self._aims)[0] - v @ self._explained) * np.sqrt(self._volume)).reshape(shape)
        parts = (along.part(slice(first, first + PATH_POINTS)) for first in range(0, len(x), PATH_POINTS))
        seen = np.concatenate([gram(*part, *part) for part in parts]) - v.reshape(shape) @ v.reshape(shape).mT
        lost = self._field.coverage.given_up(x).reshape(shape)
        noise = self._noise(x, np.repeat(seconds / PATH_POINTS, PATH_POINTS)).reshape(shape)
        seen += np.where(lost, 1e6, noise) * np.eye(PATH_POINTS)
        gain = np.trace(np.linalg.solve(seen, cross @ cross.mT), axis1=1, axis2=2)
        return np.asarray(gain / seconds / (1 + AVERSION * lost.mean((1, 2))))
