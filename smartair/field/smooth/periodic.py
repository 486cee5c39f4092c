"""The part of the flow that repeats with the samples' phase: a few harmonics, each a smooth field."""

from dataclasses import dataclass, replace

import numpy as np

from smartair.blocks import Array
from smartair.field.smooth.averages import HARMONICS, Averages, waves_at
from smartair.field.smooth.kernel import Kernel
from smartair.field.smooth.learning import learn, levelled
from smartair.field.smooth.pools import Readings, pool, pooling
from smartair.field.smooth.posterior import Mean, Posterior
from smartair.field.smooth.units import Channels

FEWEST_AVERAGES, LEARN_POOLS, FIELD_POOLS = 20, 400, 900


@dataclass(frozen=True)
class Periodic:
    """The kernel's channels are the harmonics. Each has a cosine and a sine of every quantity as outputs."""

    mean: Mean
    doubt: Posterior
    scale: Array  # (quantity,): of its waves, in units of its channel

    def _waves(self, x: Array, channels: list[int]) -> Array:
        """(n, cosines then sines, channel)"""
        outputs = np.arange(len(self.mean.weights)).reshape(HARMONICS, 2, -1).swapaxes(0, 1)[..., channels]
        waves = self.mean(x, outputs.ravel().tolist()).reshape(len(x), 2 * HARMONICS, len(channels))
        return np.asarray(waves * self.scale[channels])

    def at(self, x: Array, phase: float, channels: list[int]) -> Array:
        return np.asarray(waves_at(np.array([phase]))[0] @ self._waves(x, channels))

    def variance(self, x: Array) -> Array:
        """(n, channel), the same at every phase."""
        return np.outer(self.doubt.variance(x, list(range(HARMONICS))).sum(1), self.scale**2)

    def removed_from(self, averages: Averages, channels: Channels) -> Averages:
        y, live = averages.y.copy(), channels.live
        waves = self._waves(averages.x, list(range(len(live))))
        y[:, live] -= np.einsum("nk,nkc->nc", averages.leak, waves) * channels.scale[live]
        return replace(averages, y=y)


def fit_periodic(
    averages: Averages, channels: Channels, hop: float, span: Array, earlier: Periodic | None, iterations: int
) -> Periodic | None:
    rows = np.flatnonzero(np.isfinite(averages.waves).all(1))
    known = averages[rows]
    if not known.waves.size or len(known) < FEWEST_AVERAGES or not channels.active:
        return None
    waves = (known.waves.reshape(len(known), 2, HARMONICS, -1) / channels.scale)[..., channels.live]
    variance = channels.scaled_variance(averages.variance)[rows]
    scale = np.sqrt(variance.mean(0))
    y = (waves / scale).swapaxes(1, 2).reshape(len(known), -1)
    variance = np.tile((variance / scale**2).mean(1, keepdims=True), HARMONICS)
    readings = Readings(known.x, y, variance, known.time / hop, known.seconds / hop, np.median(variance, 0))
    coarse, fine = readings.labels(LEARN_POOLS), readings.labels(FIELD_POOLS)
    kernel = earlier.mean.kernel if earlier else Kernel.initial(span, HARMONICS)
    kernel = learn(levelled(kernel, readings), pool(readings, coarse), iterations)
    pooled = pooling(fine, readings.weight) @ readings.y
    mean = Posterior.of(kernel, readings, fine).mean(pooled, list(range(HARMONICS)))
    return Periodic(mean, Posterior.of(kernel, readings, coarse), scale)
