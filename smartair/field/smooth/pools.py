"""Pool averages that lie close together, and carry the covariance of their noise along."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from smartair.blocks import Array, Index, Mask
from smartair.compiled import kernel

WIDTHS = np.array([1.0, 2.0, 5.0, 12.0, 30.0])  # of the noise's triangular correlations, in hops


def partition(x: Array, weight: Array, most: int) -> Index:
    """Label the points with k-d cells, splitting first those with the largest sum of squares."""
    if len(x) <= most:
        return np.arange(len(x))
    x, weight = np.ascontiguousarray(x, float), np.ascontiguousarray(weight, float)
    label, count = np.zeros(len(x), np.intp), 1
    while count < most:
        total, first, second = _moments(x, weight, label, np.zeros((3, count, x.shape[1])))
        squares = second - first**2 / total
        widest = np.argsort(-squares.sum(1))[: min(most - count, count // 4 + 1)]
        if not len(split := widest[squares[widest].max(1) > 1e-10 * total[widest, 0]]):
            break
        upper_half = np.arange(count)
        upper_half[split], count = count + np.arange(len(split)), count + len(split)
        _halve(x, label, squares.argmax(1), first / total, upper_half)
    return label


@kernel()
def _moments(x: Array, weight: Array, label: Index, sums: Array) -> Array:
    """Each cell's weighted sums of 1, x and x²."""
    for i in range(len(x)):
        for axis in range(x.shape[1]):
            sums[0, label[i], axis] += weight[i]
            sums[1, label[i], axis] += weight[i] * x[i, axis]
            sums[2, label[i], axis] += weight[i] * x[i, axis] ** 2
    return sums


@kernel()
def _halve(x: Array, label: Index, across: Index, centre: Array, upper_half: Index) -> None:
    for i in range(len(x)):
        cell = label[i]
        if x[i, across[cell]] > centre[cell, across[cell]]:
            label[i] = upper_half[cell]


def pooling(label: Index, weight: Array) -> sparse.csr_array:
    """The matrix that takes rows to their pools' weighted means."""
    return sparse.csr_array((weight / np.bincount(label, weight)[label], (label, np.arange(len(label)))))


@dataclass(frozen=True)
class Readings:
    """Averages as the kernel sees them: each channel is centred, and divided by its spread."""

    x: Array
    y: Array  # (n, outputs): one or more to each channel, those of a channel side by side
    variance: Array  # (n, channels), of the fluctuation
    clock: Array  # in hops; NaN where the noise is independent of the other rows'
    hops: Array  # of samples behind each row
    floor: Array  # (channels,): the scale of the noise that is the same everywhere

    def __getitem__(self, rows: Index) -> "Readings":
        columns = (self.x, self.y, self.variance, self.clock, self.hops)
        x, y, variance, clock, hops = (column[rows] for column in columns)
        return Readings(x, y, variance, clock, hops, self.floor)

    def labels(self, most: int) -> Index:
        """The pool of each row."""
        return partition(self.x, self.hops, most)

    @property
    def weight(self) -> Array:
        return np.asarray(self.hops / (self.variance / np.median(self.variance, 0)).mean(1))


@dataclass(frozen=True)
class Pools:
    x: Array
    y: Array
    variance: Array
    pairs: Index  # (2, pairs): the pools whose noise is correlated, each with itself first
    parts: Array  # (channels, widths + 1, pairs): the covariance under each correlation, then a white floor

    def subset(self, rows: Index) -> "Pools":
        pairs, kept = pairs_among(rows, self.pairs)
        return Pools(self.x[rows], self.y[rows], self.variance[rows], pairs, self.parts[..., kept])


def pairs_among(rows: Index, pairs: Index) -> tuple[Index, Mask]:
    """The pairs within some pools, numbered anew, and which they were. `rows` must rise."""
    number = np.full(pairs.max() + 1, -1)
    number[rows] = np.arange(len(rows))
    kept = np.asarray((number[pairs] >= 0).all(0))
    return number[pairs[:, kept]], kept


@kernel()
def _number_pairs(label: Index, clock: Array, number: Index) -> int:
    """Number each pair of pools that hold correlated rows, after the pools' own numbers. Gives the count."""
    count = len(number)
    for i in range(len(label)):
        number[label[i], label[i]] = label[i]
        for j in range(i + 1, len(label)):
            if not clock[j] - clock[i] < WIDTHS[-1]:
                break
            low, high = min(label[i], label[j]), max(label[i], label[j])
            if number[low, high] < 0:
                number[low, high], count = count, count + 1
    return count


@kernel()
def _correlate(label: Index, clock: Array, deviation: Array, number: Index, width: float, out: Array) -> None:
    """Add the covariance (pair, channel) under one correlation, from each row's deviation within its pool."""
    for i in range(len(label)):
        for j in range(i, len(label)):
            lag = clock[j] - clock[i]
            if j > i and not lag < width:
                break
            # Each correlation sums to one over all lags, and a merged row has all its lags within it.
            share = 1.0 if np.isnan(lag) else (1 - lag / width) / width
            times = 2 if i != j and label[i] == label[j] else 1
            pair = number[min(label[i], label[j]), max(label[i], label[j])]
            for c in range(deviation.shape[1]):
                out[pair, c] += times * share * deviation[i, c] * deviation[j, c]


class Noise:
    """The covariance of the pools' noise. All its parts together are large, so each is made when needed."""

    def __init__(self, readings: Readings, label: Index) -> None:
        weight, pools = readings.weight, label.max() + 1
        share = weight / np.bincount(label, weight)[label] / np.sqrt(readings.hops)
        # Rows without a clock go first, so that they never part two rows whose noise is correlated.
        order = np.argsort(np.nan_to_num(readings.clock, nan=-np.inf), kind="stable")
        self._rows = label[order], readings.clock[order], (share[:, None] * np.sqrt(readings.variance))[order]
        self._floor = np.outer(np.bincount(label, share**2), readings.floor)
        self._number: Any = np.full((pools, pools), -1, np.int32)
        self.pairs: Any = np.empty((2, _number_pairs(*self._rows[:2], self._number)), np.int32)
        used = np.nonzero(self._number >= 0)
        self.pairs[:, self._number[used]] = used

    def part(self, k: int) -> Array:
        """(channel, pair): under the correlation of the kth width or, after the last, the white floor."""
        out = np.zeros((self.pairs.shape[1], self._floor.shape[1]))
        if k < len(WIDTHS):
            _correlate(*self._rows, self._number, WIDTHS[k], out)
        else:
            out[: len(self._floor)] = self._floor
        return out.T


def pool(readings: Readings, label: Index) -> Pools:
    matrix, noise = pooling(label, readings.weight), Noise(readings, label)
    parts = np.empty((len(readings.floor), len(WIDTHS) + 1, noise.pairs.shape[1]))
    for k in range(len(WIDTHS) + 1):
        parts[:, k] = noise.part(k)
    x, y, variance = (matrix @ column for column in (readings.x, readings.y, readings.variance))
    return Pools(x, y, variance, noise.pairs, parts)
