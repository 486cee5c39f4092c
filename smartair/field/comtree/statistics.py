"""The paper's two tests of a leaf's residuals (its section 3.3)."""

import math
from functools import lru_cache

import numpy as np
from scipy import special

from smartair.blocks import Array
from smartair.compiled import kernel


def class_count(n: int, significance: float) -> int:
    """Classes along each side of the contingency table: the rules of Cochran, and of Mann and Wald."""
    c = float(special.ndtri(significance))
    return max(1, math.isqrt(int(min(n / 5, 4 * (2 * (n - 1) ** 2 / c**2) ** 0.2))))


@kernel()
def _pearson(columns: Array, ordered: Array, classes: int) -> tuple[Array, Array]:
    width, n = columns.shape
    label, margin = np.zeros((width, n), np.uint8), np.zeros((width, classes))
    filled = np.zeros(width)
    for column in range(width):
        for boundary in range(1, classes):
            edge = ordered[column, boundary * n // classes]
            for i in range(n):
                label[column, i] += columns[column, i] >= edge
        for i in range(n):
            filled[column] += margin[column, label[column, i]] == 0
            margin[column, label[column, i]] += 1
    statistic, freedom = np.zeros((3, width - 3)), np.zeros((3, width - 3))
    for axis in range(3):
        for target in range(3, width):
            observed = np.zeros((classes, classes))
            for i in range(n):
                observed[label[axis, i], label[target, i]] += 1
            for a in range(classes):
                for b in range(classes):
                    expected = margin[axis, a] * margin[target, b] / n
                    if expected > 0:
                        statistic[axis, target - 3] += (observed[a, b] - expected) ** 2 / expected
            freedom[axis, target - 3] = max(1.0, (filled[axis] - 1) * (filled[target] - 1))
    return statistic, freedom


def independence(columns: Array, ordered: Array, significance: float) -> tuple[Array, Array]:
    """Pearson's χ² and its P value, each (3, targets), between every axis and every residual.

    `columns` is (x, y, z, residuals...) by samples, and `ordered` is each of them sorted. Classes are
    equally filled, except that equal values share one: a probe that stands has only one place.
    """
    statistic, freedom = _pearson(columns, ordered, class_count(columns.shape[1], significance))
    return statistic, special.chdtrc(freedom, statistic)


@lru_cache(maxsize=256)
def _shapiro_weights(n: int) -> Array:
    """Royston's approximation (Applied Statistics 44, 1995, algorithm R94)."""
    m = special.ndtri((np.arange(n) + 0.625) / (n + 0.25))
    corrections = [
        [0.042981, -0.293762, -1.752461, 5.682633, -3.582633],
        [0.221157, -0.147981, -2.071190, 4.434685, -2.706056],
    ]
    ends = m[-2:] / math.sqrt(m @ m) + corrections @ float(n) ** (-np.arange(1, 6) / 2)
    weights = m * math.sqrt((1 - 2 * ends @ ends) / (m[2:-2] @ m[2:-2]))
    weights[-2:], weights[:2] = ends, -ends[::-1]
    return np.asarray(weights)


@kernel()
def _shapiro(ordered: Array, weights: Array) -> Array:
    n, p_values = len(weights), np.ones(len(ordered))
    ln = math.log(n)
    mean = -1.5861 + ln * (-0.31082 + ln * (-0.083751 + ln * 0.0038915))
    deviation = math.exp(-0.4803 + ln * (-0.082676 + ln * 0.0030302))
    for target in range(len(ordered)):
        total = squares = weighted = 0.0
        for i in range(n):
            value = ordered[target, i] - ordered[target, n // 2]
            total, squares, weighted = total + value, squares + value**2, weighted + weights[i] * value
        if squares > 0:
            w = weighted**2 / (squares - total**2 / n)
            p_values[target] = math.erfc((math.log(1 - w) - mean) / deviation / math.sqrt(2)) / 2
    return p_values


def normality(ordered: Array) -> Array:
    """Shapiro and Wilk's P value for each sorted row, of 12 to 5000 values. A constant row passes."""
    return _shapiro(ordered, _shapiro_weights(ordered.shape[1]))


@kernel()
def noise(residuals: Array) -> Array:
    """Von Neumann's variance of each row, from successive differences. A smooth misfit adds little to it."""
    targets, n = residuals.shape
    variances = np.zeros(targets)
    for target in range(targets):
        for i in range(1, n):
            variances[target] += (residuals[target, i] - residuals[target, i - 1]) ** 2 / (2 * (n - 1))
    return variances
