"""Which heights of a boundary layer follow the log law. docs/methods/profiles.md gives the reasons."""

from collections.abc import Iterator

import numpy as np
from scipy import special

from smartair.blocks import Array, Mask

DEPTHS, SUBLAYERS = 24, 6  # how many of each are tried
THICKEST_SUBLAYER = 0.05  # the height over which it fades by e, as a share of the depth
WAKES = -1.5, 3.0  # twice Coles' Π, which is 0.55 on a flat plate, and can be negative behind spires
PRECISION = 1e-3  # of a mean speed, at the best
MOST_UNEXPLAINED = 0.1  # of the speeds' variance, in a profile that is a boundary layer at all


def log_layer(z: Array, speed: Array) -> tuple[Mask, float]:
    """The heights that give the log law's slope best, and the summed squares of what may still tilt it."""
    everything = np.ones(z.size, bool), 0.0
    if not (fits := list(_fits(z, speed))):
        return everything
    evidence, variances, departures = map(np.array, zip(*fits, strict=True))
    # Averaging keeps the choice steady where a wake and a sublayer explain the same bend.
    weights = special.softmax(evidence)
    variance, departure = weights @ variances, weights @ departures
    if variance > MOST_UNEXPLAINED * speed.var():
        return everything

    # Heights join in the order of their departures. Each lengthens the line, and may bend it.
    order = np.argsort(departure)
    log_z, misfit = np.log(z[order]), np.cumsum(departure[order] ** 2)
    spread = np.cumsum(log_z**2) - np.cumsum(log_z) ** 2 / np.arange(1, z.size + 1)
    last = 2 + np.argmax(spread[2:] / (misfit[2:] + variance))
    inside = departure <= departure[order[last]]
    return inside, float(inside.sum() * departure[inside].var())


def _fits(z: Array, speed: Array) -> Iterator[tuple[float, float, Array]]:
    """Of the log law with and without a wake and a sublayer: log evidence, noise variance and departures."""
    for depth, fade in _layers(z):
        unknowns = 2 + 2 * (depth < np.inf) + 2 * (fade > 0)
        if z.size < unknowns + 2:
            continue
        outer = np.minimum(z / depth, 1)
        sublayer = np.exp(-z / fade) if fade else 0 * z
        terms = np.column_stack([z**0, np.log(np.minimum(z, depth)), outer**2 * (3 - 2 * outer), sublayer])
        level, slope, wake, excess = sizes = np.linalg.lstsq(terms, speed)[0]
        if not WAKES[0] * slope < wake < WAKES[1] * slope:
            continue
        fitted = terms @ sizes
        variance = max(np.sum((speed - fitted) ** 2) / (z.size - unknowns), PRECISION**2 * np.mean(speed**2))
        tried = (DEPTHS if depth < np.inf else 1) * (SUBLAYERS if fade else 1)
        evidence = -(z.size * np.log(variance) + unknowns * np.log(z.size)) / 2 - np.log(tried)  # Schwarz's
        below = excess * sublayer
        above = fitted - below - level - slope * np.log(z)  # it crosses zero again in the free stream
        yield evidence, variance, abs(below) + np.maximum.accumulate(abs(above))


def _layers(z: Array) -> Iterator[tuple[float, float]]:
    """Depths of the boundary layer, infinite for no wake; and fades of the sublayer, zero for none."""
    thinnest, thickest = z[0] / 2, THICKEST_SUBLAYER * z[-1]
    fades = np.geomspace(thinnest, thickest, SUBLAYERS * int(thinnest < thickest))
    for depth in np.inf, *np.geomspace(3 * z[0], 2 * z[-1], DEPTHS):
        for fade in 0, *fades[fades <= THICKEST_SUBLAYER * depth]:
            yield depth, fade
