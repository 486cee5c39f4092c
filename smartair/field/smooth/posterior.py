"""What pooled readings and a kernel say about every place: a mean, and its variance."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg, spatial, stats
from scipy.linalg import blas

from smartair.blas import in_parallel
from smartair.blocks import Array, Index, Mask
from smartair.field.smooth.covariance import gram, superpose
from smartair.field.smooth.kernel import Kernel, Places, observed_covariance
from smartair.field.smooth.pools import Noise, Readings, pairs_among, partition, pooling

CHUNK = 2048  # places at a time, so that the work stays in the processor's cache
TILE, NEAR, FAR = 60, 300, 100  # pools in a tile; those near it, and those beyond, that set its variance
DETAIL = 2  # the kernel's term in whose lengths nearness is measured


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


def _cholesky(matrix: Array) -> Array:
    return np.asarray(linalg.cholesky(matrix.T, True, overwrite_a=True, check_finite=False))


def solve(factor: Array, y: Array) -> Array:
    return np.asarray(linalg.cho_solve((factor, True), y, check_finite=False))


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
        z, a = self.kernel.embed(self.centres).of(channels)
        weighted, out = Places(z, a * weights[:, None]), np.tile(weights.sum(1), (len(x), 1))
        # Continuity's centres each weigh on one output, so most of a block's sums can be left out.
        blocks = [
            (used, weighted.part(block).of(used))
            for block in chunks(len(self.centres), 500)
            if len(used := np.flatnonzero(weights[:, block].any(1)))
        ]

        def fill(rows: slice) -> None:
            here = self.kernel.embed(x[rows])
            for used, centres in blocks:
                out[rows, used] += superpose(*here.of(channels[used]), *centres)

        in_parallel(fill, chunks(len(x)))
        return out


@dataclass(frozen=True)
class Posterior:
    """A kernel, given where the pools are and how noisy. A factor is large, so one is made at a time."""

    kernel: Kernel
    x: Array
    pairs: Index
    noise: Array

    @classmethod
    def of(cls, kernel: Kernel, readings: Readings, label: Index) -> "Posterior":
        noise = Noise(readings, label)
        total = sum(weight[:, None] * noise.part(k) for k, weight in enumerate(kernel.noise_weights.T))
        return cls(kernel, pooling(label, readings.weight) @ readings.x, noise.pairs, np.asarray(total))

    def compact(self) -> "Posterior":
        """Half the size, for a field that is passed from task to task. Errors need no more digits."""
        return replace(self, noise=self.noise.astype(np.float32))

    def factor(self, c: int) -> Array:
        """The lower Cholesky factor of the pools' covariance in one channel."""
        return _cholesky(
            observed_covariance(self.kernel.embed(self.x).of([c]), self.pairs, self.noise[[c]])[0]
        )

    def mean(self, y: Array, channels: list[int]) -> Mean:
        """`y` has equally many columns for each of the channels, side by side."""
        parts = zip(channels, np.split(y, len(channels), 1), strict=True)
        weights = np.concatenate([solve(self.factor(c), part).T for c, part in parts])
        return Mean(self.kernel, self.x, weights, np.repeat(channels, len(weights) // len(channels)))

    def variance(self, x: Array, channels: list[int]) -> Array:
        """(n, channel). Each place is given only the pools that bear on it, which errs on the high side."""
        known, out = self.kernel.embed(self.x).of(channels), np.empty((len(x), len(channels)))
        z = np.ascontiguousarray(known.z[DETAIL].T)
        tiles = partition(z, np.ones(len(z)), len(z) // TILE if len(z) > NEAR + FAR else 1)
        tree, tile_of = spatial.KDTree(z), np.empty(len(x), np.intp)
        for rows in chunks(len(x)):
            tile_of[rows] = tiles[tree.query(self.kernel.embed(x[rows]).z[DETAIL].T)[1]]
        for tile in np.unique(tile_of):
            chosen, inside = _bearing_on(z, tiles == tile), np.flatnonzero(tile_of == tile)
            pools, (pairs, kept) = known.part(chosen), pairs_among(chosen, self.pairs)
            factors = [*map(_cholesky, observed_covariance(pools, pairs, self.noise[channels][:, kept]))]
            for rows in chunks(len(inside), 256):
                here = self.kernel.embed(x[inside[rows]]).of(channels)
                out[inside[rows]] = here.variance.T
                for c, to_pools in enumerate(gram(*here, *pools)):
                    v = blas.dtrsm(1.0, factors[c], to_pools.T, lower=True, overwrite_b=True)
                    out[inside[rows], c] -= np.einsum("ij,ij->j", v, v)
        return np.maximum(out, 0)


def _bearing_on(z: Array, tile: Mask) -> Index:
    """The pools nearest to a tile, and ever fewer of those beyond."""
    if len(z) <= NEAR + FAR:
        return np.arange(len(z))
    order = np.argsort(spatial.KDTree(z[tile]).query(z)[0])
    return np.union1d(order[:NEAR], order[np.geomspace(NEAR, len(z) - 1, FAR).astype(int)])
