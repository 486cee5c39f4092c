"""Each sample's phase in a periodic flow, from one scanner channel.

A first guess, with the period, comes from that sample and earlier ones. `in_hindsight` then corrects it.
"""

from itertools import pairwise

import numpy as np
from scipy import fft

from smartair.blocks import Array
from smartair.compiled import kernel

MEMORY = 16.0  # s over which a trigger's levels and a reference's frequency are judged
RETUNE = 0.5  # s between estimates of the frequency
BAND = 1 / 3  # half width of each pole of the band-pass, as a share of the frequency
HINDSIGHT = 0.5  # s for which samples wait; a longer cycle keeps its first guess
PROMINENCE = 20.0  # of the spectrum's peak over its surroundings


class Trigger:
    """One pulse per cycle. The phase is 0 at its rising edge, and advances at the pace of the last cycles."""

    def __init__(self, lag: float) -> None:
        self._lag = lag  # a wire has none, so the pressures show the flow of an earlier phase
        self._state = np.array([np.inf, -np.inf, 0, 0, 0, np.inf, 0])

    def add(self, time: Array, step: Array, signal: Array) -> tuple[Array, Array]:
        return _since_edge(np.minimum(step, MEMORY), np.ascontiguousarray(signal), self._lag, self._state)


class Reference:
    """A fixed sensor that feels the oscillation. The phase is 0 at the crest of its strongest frequency."""

    def __init__(self) -> None:
        self._history: list[Array] = []  # (2, n): steps and signal
        self._period = np.nan  # the number of the present interval between estimates
        self._frequency, self._mean = np.nan, 0.0
        self._state = np.zeros(2, complex)

    def add(self, time: Array, step: Array, signal: Array) -> tuple[Array, Array]:
        period = np.floor(time / RETUNE)
        phase, cycle = np.empty((2, len(time)))
        for start, end in pairwise([0, *(np.flatnonzero(np.diff(period)) + 1), len(time)]):
            if period[start] != self._period and self._history:
                self._retune()
            self._period = period[start]
            part = np.array([np.minimum(step[start:end], MEMORY), signal[start:end]])
            self._history.append(part)
            phase[start:end] = _band_pass(part[0], part[1] - self._mean, self._frequency, self._state)
            cycle[start:end] = 1 / self._frequency
        return phase, cycle

    def _retune(self) -> None:
        history = np.hstack(self._history)
        history = history[:, np.cumsum(history[0, ::-1])[::-1] < MEMORY]
        self._history = [history]
        step, signal = history
        known = np.isfinite(signal)
        was, self._frequency = self._frequency, np.nan
        if known.sum() >= 32:
            self._mean = signal[known].mean()
            swing = np.where(known, signal - self._mean, 0.0)
            self._frequency = _strongest(swing) / np.median(step)
            if np.isfinite(self._frequency) and not abs(self._frequency - was) < BAND * was:
                _band_pass(step.copy(), swing, self._frequency, self._state)  # settle on the past


def in_hindsight(time: Array, phase: Array, period: Array, trigger: bool) -> Array:
    """Shedding wanders, and a guess that trails it would flatten the phase averages.

    The band-pass trails by about a cycle, so its guess a cycle later is the better one. A trigger's error
    grows from one edge to the next, where it shows.
    """
    later = np.searchsorted(time, time + np.nan_to_num(period)).clip(max=len(time) - 1)
    ahead = time[later] - time
    surprise = (phase[later] - phase - 2 * np.pi * ahead / period + np.pi) % (2 * np.pi) - np.pi
    surprise = np.where(np.isfinite(surprise) & (period < 0.9 * HINDSIGHT), surprise, 0)
    return np.asarray((phase + surprise * (phase / (2 * np.pi) if trigger else 1)) % (2 * np.pi))


def _strongest(swing: Array) -> float:
    """The frequency of the spectrum's peak, in cycles per sample; NaN if none stands out."""
    size = fft.next_fast_len(len(swing), real=True)
    power = np.abs(fft.rfft(swing * np.hanning(len(swing)), size)) ** 2
    peak = 3 + int(np.argmax(power[3:]))  # fewer cycles than that are drift
    surroundings = power[peak // 2 : 2 * peak + 6]
    if power[peak] <= max(PROMINENCE * np.median(surroundings), power[peak - 1]):
        return np.nan
    width = max(2, peak // 8)
    bins = np.arange(peak - width, min(peak + width + 1, len(power)))
    return float(np.average(bins, weights=power[bins]) / size)


@kernel()
def _band_pass(step: Array, swing: Array, frequency: float, state: Array) -> Array:
    """The angle after two complex poles at the frequency, where they shift no phase."""
    phase = np.full(len(step), np.nan)
    if np.isnan(frequency):
        return phase
    for row in range(len(step)):
        angle = 2 * np.pi * frequency * step[row]
        keep = np.exp(-BAND * angle)
        turn = keep * np.exp(1j * angle)
        known = np.isfinite(swing[row])
        state[0] = turn * state[0] + (1 - keep) * (swing[row] if known else 0.0)
        state[1] = turn * state[1] + (1 - keep) * state[0]
        if known:
            phase[row] = np.arctan2(state[1].imag, state[1].real) % (2 * np.pi)
    return phase


@kernel()
def _since_edge(step: Array, signal: Array, lag: float, state: Array) -> tuple[Array, Array]:
    low, high, previous, armed = state[0], state[1], state[2], state[3]
    since, period, regular = state[4], state[5], state[6]
    phase, periods = np.full(len(step), np.nan), np.full(len(step), np.nan)
    for row in range(len(step)):
        level = signal[row]
        since += step[row]
        if not np.isfinite(level):
            continue
        fade = (high - low) * step[row] / (4 * MEMORY) if high > low else 0.0
        low, high = min(low + fade, level), max(high - fade, level)
        middle = (low + high) / 2
        if level < low + (high - low) / 4:
            armed = 1.0
        elif armed and level > middle:
            past_edge = step[row] * (level - middle) / (level - min(previous, middle))
            cycle = since - past_edge
            steady = abs(cycle - period) < 0.2 * cycle and cycle > 3 * step[row]
            period, regular = ((period + cycle) / 2, regular + 1) if steady else (cycle, 0.0)
            since, armed = past_edge, 0.0
        previous = level
        if regular >= 2 and since < 1.25 * period:
            phase[row], periods[row] = 2 * np.pi * ((since - lag) / period % 1), period
    state[0], state[1], state[2], state[3] = low, high, previous, armed
    state[4], state[5], state[6] = since, period, regular
    return phase, periods
