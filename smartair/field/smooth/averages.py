"""Low-pass the ticks, keep one average per hop, and measure the fluctuation that the filter took out."""

from dataclasses import dataclass

import numpy as np
from scipy import signal

from smartair.blocks import Array, Block
from smartair.compiled import kernel
from smartair.field.smooth.ticks import Ticks

HARMONICS = 4
_LAG = np.linspace(0, 1, 257)
LANCZOS, HANN = np.sinc(2 * _LAG) * np.sinc(_LAG), np.cos(np.pi / 2 * _LAG) ** 2


@dataclass(frozen=True)
class Averages(Block):
    """`time` is NaN in a row whose noise is independent of the others': a point mean, or merged averages."""

    x: Array  # (n, 3)
    seconds: Array  # of samples behind each row
    y: Array  # (n, channels)
    variance: Array  # of the fluctuation over six hops; NaN where a lone sample cannot tell
    burst: Array  # the same over two hops
    waves: Array  # (n, 2 × harmonics × channels): the fluctuation's Fourier coefficients in phase
    leak: Array  # (n, 2 × harmonics): how much of each wave the filter let into y

    @classmethod
    def of_points(cls, x: Array, y: Array) -> "Averages":
        unknown, none = np.full(y.shape, np.nan), np.empty((len(x), 0))
        return cls(np.full(len(x), np.nan), x, np.ones(len(x)), y, unknown, unknown, none, none)


def waves_at(phase: Array) -> Array:
    """(n, 2 × harmonics): the cosines, then the sines."""
    angle = np.outer(phase, np.arange(1, HARMONICS + 1))
    return np.column_stack([np.cos(angle), np.sin(angle)])


def moments(y: Array, phase: Array | None) -> Array:
    """The columns whose means a tick must hold. A sample of unknown phase adds nothing to the waves."""
    if phase is None:
        return np.concatenate([y, y * y], 1)
    waves = np.nan_to_num(waves_at(phase))
    turned = (waves[:, :, None] * y[:, None]).reshape(len(y), waves.shape[1] * y.shape[1])
    return np.column_stack([y, y * y, np.isfinite(phase), waves, turned])


@kernel(fastmath=True)
def _smooth(
    time: Array, stretch: Array, count: Array, columns: Array, at: Array, reach: float, window: Array
) -> tuple[Array, Array]:
    """Means under a window about each (time, stretch) of `at`, and their weights in samples."""
    means, totals, first = np.zeros((len(at), columns.shape[1])), np.zeros(len(at)), 0
    for i in range(len(at)):
        while first < len(time) and (stretch[first] < at[i, 1] or time[first] < at[i, 0] - reach):
            first += 1
        last = first
        while last < len(time) and stretch[last] == at[i, 1] and time[last] < at[i, 0] + reach:
            last += 1
        # Where most samples are missing the negative lobes would extrapolate, so there they are left out.
        for least in (-1.0, 0.0):
            means[i], total, size = 0.0, 0.0, 0.0
            for j in range(first, last):
                weight = count[j] * max(least, window[int(abs(time[j] - at[i, 0]) / reach * 256 + 0.5)])
                total, size = total + weight, size + abs(weight)
                for column in range(columns.shape[1]):
                    means[i, column] += weight * columns[j, column]
            if total > 0.6 * size:
                break
        totals[i] = total
    return means / totals.reshape(-1, 1), totals


def average(ticks: Ticks, channels: int, hop: float) -> Averages:
    places = np.c_[(np.floor(ticks.time / hop) + 0.5) * hop, ticks.stretch]
    centres = places[np.diff(places, axis=0, prepend=-np.inf).any(1)]

    def smooth(columns: Array, at: Array, hops: int, window: Array) -> tuple[Array, Array]:
        table = np.ascontiguousarray(columns)
        return _smooth(ticks.time, ticks.stretch, ticks.count, table, at, hops * hop, window)

    y, squares, phased, waves, turned = _split(ticks.columns, channels)
    low = smooth(y, np.c_[ticks.time, ticks.stretch], 2, LANCZOS)[0]
    remainder = np.maximum(squares - y * y, 0) + (y - low) ** 2
    variance, samples = smooth(remainder, centres, 3, HANN)
    variance[samples < 2.5] = np.nan
    burst = np.where(np.isnan(variance), np.nan, smooth(remainder, centres, 1, HANN)[0])
    turned = turned - (waves[:, :, None] * low[:, None]).reshape(turned.shape)
    means, weight = smooth(np.c_[ticks.time, ticks.x, y, phased, waves, turned], centres, 2, LANCZOS)
    time, x, y, phased, leak, turned = np.split(
        means, np.cumsum([1, 3, channels, phased.shape[1], waves.shape[1]]), 1
    )
    if turned.size:
        turned = 2 * turned / np.where(phased > 0.5, phased, np.nan)
    seconds = hop * np.minimum(1, weight / np.median(weight)) if len(weight) else weight
    time = np.where(np.isnan(variance[:, 0]), np.nan, time[:, 0])
    return Averages(time, x, seconds, y, variance, burst, turned, leak)


def _split(columns: Array, channels: int) -> list[Array]:
    return np.split(columns, np.cumsum([channels, channels, 1, 2 * HARMONICS]), 1)


def choose_hop(ticks: Ticks, channels: int, shortest: float) -> float:
    """Seconds between averages: the period of a spectral peak, such as shedding, if that is longer."""
    if len(ticks) < 32:
        return shortest
    steps = np.diff(ticks.time)
    interval = float(np.mean(steps[steps <= 3 * np.median(steps)]))
    if interval <= 0:
        return shortest
    shortest = max(shortest, 2 * interval)
    # Gaps are closed up, and ticks that hold unequal numbers of samples are put on an even clock.
    clock = np.r_[0, np.cumsum(np.minimum(steps, 3 * interval))]
    even = np.arange(0, clock[-1], interval)
    y = np.array([np.interp(even, clock, column) for column in ticks.columns[:, :channels].T])
    y = y - y.mean(1, keepdims=True)
    y /= np.maximum(y.std(1, keepdims=True), 1e-300)
    segment = min(len(even), int(48 * shortest / interval))
    frequency, _, power = signal.spectrogram(y, 1 / interval, "hann", segment, detrend="linear")
    spectrum = np.log(power.sum(0) + 1e-30).mean(1)
    segments = power.shape[-1]  # few of them, or few channels, throw up peaks by chance
    prominence = max(np.log(4) + 3 / segments, 8 / np.sqrt(segments * channels))
    peaks = [i for i in signal.find_peaks(spectrum, prominence=prominence)[0] if i >= 4]
    period = 1 / frequency[max(peaks, key=spectrum.__getitem__)] if peaks else 0.0
    return max(shortest, _phase_period(ticks, channels) or period)


def _phase_period(ticks: Ticks, channels: int) -> float | None:
    """That of the samples' phase, where they have one and it turns slowly enough for the ticks to follow."""
    waves = _split(ticks.columns, channels)[3]
    if not waves.size:
        return None
    pointer, steps = waves[:, 0] + 1j * waves[:, HARMONICS], np.diff(ticks.time)
    turn = pointer[1:] * pointer[:-1].conj()
    followed = (abs(turn) > 0.5) & (steps <= 3 * np.median(steps))
    angle = abs(np.angle(turn[followed]).sum())
    return float(2 * np.pi * steps[followed].sum() / angle) if followed.mean() > 0.25 and angle > 50 else None
