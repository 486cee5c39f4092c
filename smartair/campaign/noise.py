"""What repeats say about the noise of a measurement: the threshold, the covariance, and the distance."""

import numpy as np
from scipy import linalg, special, stats

from smartair.blocks import Array

QUIETEST = 1e-3  # the least noise variance of an entry, over the mean of all; a constant entry has none


def threshold(repeats: Array) -> float:
    """The 99th percentile of a new repeat's distance from the mean of these, by a fitted chi law."""
    count, size = repeats.shape
    freedom = count - 1
    variances = linalg.svdvals(repeats - repeats.mean(axis=0)) ** 2 / freedom
    total = variances.sum()
    squares = freedom**2 / ((freedom - 1) * (freedom + 2)) * (np.sum((variances / total) ** 2) - 1 / freedom)
    degrees = 1 / np.clip(squares, 1 / size, 1)
    return float(np.sqrt((1 + 1 / count) * total / degrees * stats.chi2.ppf(0.99, degrees)))


def mean_length(square: Array, variance: Array) -> Array:
    """The mean length of a random vector, from the mean and the variance of its square, by a gamma law."""
    shape = square**2 / variance
    length: Array = np.sqrt(square / shape) * special.poch(shape, 0.5)
    return length


def noise_covariance(centred: Array) -> Array:
    """The covariance of centred repeats, shrunk towards a regular one by as much as the evidence favours.

    A few dozen repeats cannot fix every correlation between heights, but they do show how much of the
    noise is independent, shared by neighbours or shared by all.
    """
    scatter, freedom, size = centred.T @ centred, len(centred) - 1, centred.shape[1]
    scatter += np.diag(np.maximum(QUIETEST * np.trace(scatter) / size - np.diag(scatter), 0))
    sample = scatter / freedom
    regular = regular_part(sample, _deviations(np.diag(sample), freedom), np.zeros_like(sample))

    # The evidence for each strength of an inverse-Wishart prior whose mean is the regular covariance.
    strength = np.geomspace(1, 3000, 16)[:, None]
    ratios = linalg.eigvalsh(scatter, regular).clip(0)
    half = (strength + size + 1 - np.arange(size)) / 2
    evidence = np.sum(
        special.gammaln(half + freedom / 2)
        - special.gammaln(half)
        - freedom / 2 * np.log(strength)
        - (strength + size + 1 + freedom) / 2 * np.log1p(ratios / strength),
        axis=1,
    )
    trust = special.softmax(evidence) @ (freedom / (freedom + strength[:, 0]))
    covariance: Array = trust * sample + (1 - trust) * regular
    return covariance


def regular_part(sample: Array, deviations: Array, known: Array) -> Array:
    """The likeliest mixture of regular correlations that, added to `known`, explains a sample covariance."""
    size = len(sample)
    gap = abs(np.arange(size) - np.arange(size)[:, None]) / size
    rough = [np.exp(-gap / length) for length in (0.1, 0.4)]
    smooth = [np.exp(-0.5 * (gap / length) ** 2) for length in (0.1, 0.2, 0.4, 0.8)]
    parts = np.array([np.eye(size), np.ones((size, size)), *rough, *smooth]) * np.outer(
        deviations, deviations
    )
    flat = parts.reshape(len(parts), -1)
    weights = np.full(len(parts), np.mean(np.diag(sample) / deviations**2) / len(parts) + QUIETEST)
    for _ in range(30):  # each step raises the likelihood, and keeps the weights positive
        precision = np.linalg.inv(known + (weights @ flat).reshape(size, size))
        gain = (flat @ (precision @ sample @ precision).ravel()) / (flat @ precision.ravel())
        weights *= np.sqrt(gain.clip(0))
        weights[0] = max(weights[0], QUIETEST, 1e-9 * weights.sum())  # keeps the mixture invertible
    mixture: Array = (weights @ flat).reshape(size, size)
    return mixture


def _deviations(variances: Array, freedom: float) -> Array:
    """Standard deviations, drawn towards a smooth trend unless they depart from it by more than chance."""
    logs, size = np.log(variances), len(variances)
    if size < 6:
        return np.sqrt(variances)
    powers = np.vander(np.linspace(-1, 1, size), 3)
    departure = logs - powers @ np.linalg.lstsq(powers, logs)[0]
    by_chance = (size - 3) * special.polygamma(1, freedom / 2)
    deviations: Array = np.exp((logs - departure * by_chance / max(departure @ departure, by_chance)) / 2)
    return deviations
