"""The statistics of one record. docs/methods/profiles.md gives the formulas."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import fft, special

from smartair.campaign.record import Record, Series

MIN_SAMPLES = 20  # for a correlation
MIN_INTEGRAL_TIMES = 25  # in a record; a drift or a random walk holds about ten
MOST_COSINES = 64
MAX_SLOTS_PER_SAMPLE = 20

COMPONENTS = {"u": "turbulence_intensity", "v": "turbulence_intensity_v", "w": "turbulence_intensity_w"}


@dataclass
class Point:
    """In SI, with intensities as fractions of mean u. Errors are standard errors.

    `dataclasses.asdict` makes it JSON. `reasons` says, by name, why each None is None.
    """

    mean_speed: float | None = None  # mean u
    mean_speed_error: float | None = None
    mean_v: float | None = None
    mean_w: float | None = None
    turbulence_intensity: float | None = None
    turbulence_intensity_error: float | None = None
    turbulence_intensity_v: float | None = None
    turbulence_intensity_v_error: float | None = None
    turbulence_intensity_w: float | None = None
    turbulence_intensity_w_error: float | None = None
    integral_time: float | None = None
    integral_time_error: float | None = None
    integral_length: float | None = None
    mean_static_pressure: float | None = None
    samples: int | None = None
    dropout_share: float | None = None
    rate: float | None = None
    duration: float | None = None
    reasons: dict[str, str] = field(default_factory=dict)

    def explain(self, reason: str, *prefixes: str) -> None:
        """Give a reason to each None that has none yet, among the names that begin with a prefix."""
        for name, value in vars(self).items():
            if value is None and name.startswith(prefixes or ""):
                self.reasons.setdefault(name, reason)


class _Memory(NamedTuple):
    """How long u stays correlated, counted in slots of the record's usual interval."""

    integral: float
    crossing: int
    slots: int
    interval: float | None  # seconds


def point_statistics(record: Record) -> Point:
    valid = record.valid
    duration = record.duration
    point = Point(
        samples=len(record), dropout_share=1 - int(np.count_nonzero(valid)) / len(record), duration=duration
    )
    point.rate = len(record) / duration if duration else None
    point.explain("no sampling rate or times", "rate", "duration")
    if not valid.any():
        point.explain("every sample is a dropout")
        return point

    u = record.u[valid].astype(float, copy=False)
    point.mean_speed = speed = float(u.mean())
    u -= speed
    for name, series in (
        ("mean_v", record.v),
        ("mean_w", record.w),
        ("mean_static_pressure", record.pressure),
    ):
        if series is not None and (kept := series[valid & np.isfinite(series)]).size:
            setattr(point, name, float(kept.mean(dtype=float)))
    point.explain("static pressure was not recorded", "mean_static_pressure")
    for component in "vw":
        if getattr(point, f"mean_{component}") is None:
            point.explain(f"{component} was not recorded", f"mean_{component}", COMPONENTS[component])
    if u.size == 1:
        point.explain("record too short: one sample")
        return point

    memory = _memory(record, valid, u)
    cosines = None
    if isinstance(memory, _Memory):
        # More cosines give a steadier error, but reach frequencies at which the spectrum has fallen.
        cosines = min(math.ceil(math.sqrt(memory.slots / memory.integral / 2)), MOST_COSINES)
        point.mean_speed_error = _error_of_mean(u, cosines)
        _add_integral_scales(point, memory, cosines)
    if speed > math.sqrt(u @ u) / u.size:
        _add_intensities(point, record, valid, u, speed, cosines)
    else:
        point.integral_length = None
        point.explain("mean u is negative or indistinguishable from zero", "turbulence", "integral_length")
    point.explain(memory if isinstance(memory, str) else "record too short: few samples of this component")
    return point


def _add_integral_scales(point: Point, memory: _Memory, cosines: int) -> None:
    if memory.interval is None:
        point.explain("no sampling rate or times", "integral")
    elif point.mean_speed is not None:
        point.integral_time = memory.integral * memory.interval
        # The variance of a correlation summed over a window (Madras and Sokal).
        share = math.sqrt((4 * memory.crossing + 2) / memory.slots)
        point.integral_time_error = point.integral_time * share * _student(cosines)
        point.integral_length = point.integral_time * point.mean_speed


def _add_intensities(
    point: Point, record: Record, valid: NDArray[np.bool_], u: Series, speed: float, cosines: int | None
) -> None:
    for component, name in COMPONENTS.items():
        series = getattr(record, component)
        if series is None:
            continue
        values, along = series[valid].astype(float, copy=False), u
        if not (present := np.isfinite(values)).all():
            values, along = values[present], u[present]
        if values.size < 2:
            continue
        values -= values.mean()
        variance = float(values @ values) / values.size
        intensity = math.sqrt(variance) / speed
        setattr(point, name, intensity)
        if cosines and values.size >= MIN_SAMPLES:
            # To first order, each sample moves σ/U by this share of it, through σ and through U.
            influence = values * values / (2 * variance or 1) - along / speed
            share = _error_of_mean(influence, cosines)
            # The error is that share of the true intensity, which may lie two errors higher.
            setattr(point, f"{name}_error", share * intensity * (1 + 2 * share))


def _error_of_mean(series: Series, cosines: int) -> float:
    """The mean is the cosine of zero frequency, and scatters as the next slowest do."""
    batches = min(8 * MOST_COSINES, series.size)  # their means are quick to transform
    edges = np.arange(batches + 1) * series.size // batches
    means = np.add.reduceat(series, edges[:-1]) / np.diff(edges)
    slowest = fft.dct(means, norm="ortho")[1 : cosines + 1]
    return math.sqrt(np.mean(slowest**2) / batches) * _student(slowest.size)


def _student(freedom: int) -> float:
    """Widens an error that is itself uncertain, so that twice it still holds the truth 95 times in 100."""
    return float(special.stdtrit(freedom, special.ndtr(2))) / 2


def _memory(record: Record, valid: NDArray[np.bool_], u: Series) -> _Memory | str:
    """Integrate the correlation of the fluctuation u to its first zero, or say why that cannot be done.

    Samples go into slots of time, and each lag is averaged over the pairs that exist, so dropouts
    and uneven times need no interpolation.
    """
    if u.size < MIN_SAMPLES:
        return f"record too short: fewer than {MIN_SAMPLES} samples"
    if u.min() == u.max():
        return "u does not fluctuate"
    if record.times is not None and record.duration:
        steps = np.diff(record.times)
        interval: float | None = float(np.median(steps[steps > 0]))
        position = (record.times[valid] - record.times[0]) / interval
        if position[-1] > MAX_SLOTS_PER_SAMPLE * len(record):
            return "the times are mostly gaps; split the record at them"
        slot = np.rint(position).astype(np.intp)
    else:
        interval = 1 / record.rate if record.rate else None
        slot = np.flatnonzero(valid)
    counts = np.bincount(slot)
    lags = counts.size // 4 + 1
    products = _lagged_products(np.bincount(slot, u / math.sqrt(u @ u / u.size)), lags)
    pairs = counts.size - np.arange(lags) if (counts == 1).all() else _lagged_products(counts, lags)
    seen = np.flatnonzero(pairs > 0.5)
    correlation = products[seen] / pairs[seen]
    correlation[0] = 1.0
    crossing = int(np.argmax(correlation <= 0))
    if not crossing:
        return "record too short: the correlation of u does not reach zero within a quarter of it"
    integral = float(np.trapezoid(np.maximum(correlation[: crossing + 1], 0), seen[: crossing + 1]))
    slots = int(np.count_nonzero(counts))
    if counts.size < MIN_INTEGRAL_TIMES * integral:
        return f"record too short: fewer than {MIN_INTEGRAL_TIMES} integral times"
    return _Memory(integral, int(seen[crossing]), slots, interval)


def _lagged_products(series: NDArray[np.number], lags: int) -> Series:
    size = fft.next_fast_len(series.size + lags, real=True)
    spectrum = fft.rfft(series, size)
    products: Series = fft.irfft(spectrum.real**2 + spectrum.imag**2, size)[:lags]
    return products
