"""Pool averages that lie close together, and carry the covariance of their noise along."""

from dataclasses import dataclass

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
def _correlate(label: Index, clock: Array, deviation: Array, pools: int) -> tuple[Index, Array]:
    """The pairs and parts of `Pools`, from each row's standard deviation as it enters its pool."""
    number, count = np.full((pools, pools), -1, np.int32), pools
    for pool in range(pools):
        number[pool, pool] = pool
    ends = np.arange(1, len(label) + 1)
    for i in range(len(label)):
        while ends[i] < len(label) and clock[ends[i]] - clock[i] < WIDTHS[-1]:
            low, high = min(label[i], label[ends[i]]), max(label[i], label[ends[i]])
            if number[low, high] < 0:
                number[low, high], count = count, count + 1
            ends[i] += 1
    pairs, parts = np.zeros((2, count), np.intp), np.zeros((count, deviation.shape[1], len(WIDTHS) + 1))
    for i in range(len(label)):
        for j in range(i, ends[i]):
            low, high = min(label[i], label[j]), max(label[i], label[j])
            pair, times = number[low, high], 2 if i != j and low == high else 1
            pairs[0, pair], pairs[1, pair] = low, high
            for w, width in enumerate(WIDTHS):
                # Each correlation sums to one over all lags, and a merged row has all its lags within it.
                share = 1.0 if np.isnan(clock[i]) else max(0.0, 1 - (clock[j] - clock[i]) / width) / width
                for c in range(deviation.shape[1]):
                    parts[pair, c, w] += times * share * deviation[i, c] * deviation[j, c]
    return pairs, parts


def pool(readings: Readings, label: Index) -> Pools:
    weight = readings.weight
    matrix, count = pooling(label, weight), label.max() + 1
    share = weight / np.bincount(label, weight)[label] / np.sqrt(readings.hops)
    # Rows without a clock go first, so that they never part two rows whose noise is correlated.
    order = np.argsort(np.nan_to_num(readings.clock, nan=-np.inf), kind="stable")
    deviation = share[:, None] * np.sqrt(readings.variance)
    pairs, parts = _correlate(label[order], readings.clock[order], deviation[order], count)
    parts[:count, :, -1] = np.outer(np.bincount(label, share**2), readings.floor)
    x, y, variance = (matrix @ column for column in (readings.x, readings.y, readings.variance))
    return Pools(x, y, variance, pairs, np.ascontiguousarray(parts.transpose(1, 2, 0)))
