"""What pooled readings and a kernel say about every place: a mean, and its variance."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import linalg, stats

from smartair.blocks import Array, Index
from smartair.field.smooth.covariance import gram, superpose, whitener
from smartair.field.smooth.kernel import Kernel, observed_covariance
from smartair.field.smooth.pools import Pools

CHUNK = 256  # places at a time, so that the work stays in the processor's cache
CONTINUITY_POINTS, CONTINUITY_SLACK, DIFFERENCE = 500, 0.2, 0.01


def chunks(count: int, size: int = CHUNK) -> list[slice]:
    return [slice(first, first + size) for first in range(0, count, size)]


def overshot(unit: Array, overshoot: float) -> Array:
    """Stretch points of the unit cube past its faces and clip them, so that some land on the faces."""
    return np.clip(unit * (1 + 2 * overshoot) - overshoot, 0, 1)


def scatter(
    kernel: Kernel, count: int, power: float, overshoot: float, random: np.random.Generator
) -> tuple[Array, Array]:
    """Well-spread points, denser where the structure is fine, and the volume that each stands for."""
    unit = stats.qmc.Halton(4, rng=random).random(8 * count)
    x = overshot(unit[:, :3], overshoot) * kernel.span
    density = (kernel.embed(x).a[:, 1:] ** 2).sum((0, 1)) ** power
    rank = unit[:, 3] / density  # not every eighth: a stride through a Halton sequence misses most of the box
    picked = np.argsort(rank)[:count]
    return x[picked], 1 / np.minimum(1, density[picked] * rank[picked[-1]])


@dataclass(frozen=True)
class Mean:
    """A weighted sum of the kernel about some centres. Several outputs may follow one channel."""

    kernel: Kernel
    centres: Array
    weights: Array  # (output, centre)
    channels: Index  # (output,)

    def __call__(self, x: Array, outputs: list[int] | slice = slice(None)) -> Array:
        """(n, output)"""
        weights, channels = self.weights[outputs], self.channels[outputs]
        used = weights.any(0)
        z, a = self.kernel.embed(self.centres[used]).of(channels)
        a, out = a * weights[:, None, used], np.empty((len(x), len(weights)))
        for rows in chunks(len(x), 2048):
            out[rows] = superpose(*self.kernel.embed(x[rows]).of(channels), z, np.ascontiguousarray(a))
        return np.asarray(out + weights.sum(1))


class Solver:
    """The factors of the pools' covariance. If all would not fit in `memory` bytes, one is held at a time."""

    def __init__(self, kernel: Kernel, pools: Pools, memory: float = np.inf) -> None:
        self.kernel, self.x, self.places = kernel, pools.x, kernel.embed(pools.x)
        self._pairs, self._noise = pools.pairs, kernel.noise(pools)
        self._all_fit = 8 * len(self._noise) * len(self.x) ** 2 <= memory
        self._factors: dict[int, Array] = {}

    def factor(self, channel: int) -> Array:
        if channel not in self._factors:
            self._factors.clear()
            held = list(range(len(self._noise))) if self._all_fit else [channel]
            for c, matrix in zip(
                held, observed_covariance(self.places.of(held), self._pairs, self._noise[held]), strict=True
            ):
                self._factors[c] = linalg.cholesky(matrix.T, True, overwrite_a=True, check_finite=False)
        return self._factors[channel]

    def solve(self, channel: int, y: Array) -> Array:
        return np.asarray(linalg.cho_solve((self.factor(channel), True), y, check_finite=False))

    def mean(self, y: Array, channels: Index | None = None) -> Mean:
        if channels is None:
            channels = np.arange(y.shape[1]) * len(self._noise) // y.shape[1]
        weights = np.array([self.solve(c, column) for c, column in zip(channels, y.T, strict=True)])
        return Mean(self.kernel, self.x, weights, channels)

    def solenoidal(self, mean: Mean, axes: dict[int, int]) -> Mean:
        """The mean, given also that the divergence is small. `axes` maps velocity channels to their axes."""
        points = scatter(self.kernel, CONTINUITY_POINTS, 0.25, 0, np.random.default_rng(0))[0]
        divergence, covariance = np.zeros(len(points)), np.zeros((len(points), len(points)))
        centres, known = [self.x], []
        for c, axis in axes.items():
            centres += [points + step * np.eye(3)[axis] for step in (DIFFERENCE, -DIFFERENCE)]
            (ahead, behind), pools = (self.kernel.embed(x).of([c]) for x in centres[-2:]), self.places.of([c])
            to_pools, mixed = (gram(*ahead, *pools) - gram(*behind, *pools))[0], gram(*ahead, *behind)[0]
            v = linalg.solve_triangular(self.factor(c), to_pools.T, lower=True, check_finite=False)
            divergence += to_pools @ mean.weights[c]
            covariance += (gram(*ahead, *ahead) + gram(*behind, *behind))[0] - mixed - mixed.T - v.T @ v
            known.append(to_pools.T)
        slack = np.diag(CONTINUITY_SLACK**2 * covariance.diagonal() + 1e-10)
        pull = -np.linalg.solve(covariance + slack, divergence)
        extra, weights = np.zeros((len(mean.weights), len(axes), 2 * len(points))), mean.weights.copy()
        for k, c in enumerate(axes):
            weights[c] -= self.solve(c, known[k] @ pull)
            extra[c, k] = np.r_[pull, -pull]
        weights = np.c_[weights, extra.reshape(len(weights), -1)]
        return Mean(self.kernel, np.concatenate(centres), weights, mean.channels)


@dataclass(frozen=True)
class Doubt:
    """The posterior variance. Its factors are built when first needed, and never pickled."""

    kernel: Kernel
    x: Array
    pairs: Index
    noise: Array
    _whiteners: dict[int, Array] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, kernel: Kernel, pools: Pools) -> "Doubt":
        return cls(kernel, pools.x, pools.pairs, kernel.noise(pools))

    def __reduce__(self) -> tuple[Any, ...]:
        return Doubt, (self.kernel, self.x, self.pairs, self.noise)

    def whitener(self, c: int) -> Array:
        if c not in self._whiteners:
            known = self.kernel.embed(self.x).of([c])
            self._whiteners[c] = whitener(observed_covariance(known, self.pairs, self.noise[[c]])[0])
        return self._whiteners[c]

    def __call__(self, x: Array, channels: list[int]) -> Array:
        """(n, channel)"""
        known, out = self.kernel.embed(self.x), np.empty((len(x), len(channels)))
        factors, height = [self.whitener(c) for c in channels], len(self.x) // 6 + 1
        for rows in chunks(len(x)):
            here = self.kernel.embed(x[rows]).of(channels)
            left = here.variance
            for c, to_pools in enumerate(gram(*here, *known.of(channels))):
                for band in chunks(len(self.x), height):  # in bands, to skip most of the triangle's zeros
                    v = to_pools[:, : band.stop] @ factors[c][band, : band.stop].T
                    left[c] -= np.einsum("ij,ij->i", v, v)
            out[rows] = left.T
        return np.maximum(out, 0)
