"""Straight moves on drives that know nothing of each other, and take only whole rpm.

Each axis gets its share of the speed and the same ramp time, so that all keep in step.
"""

from dataclasses import dataclass

import numpy as np

from smartair.blocks import Array
from smartair.errors import Refused

STRAY = 5e-4  # m from the line, for the rounding of speeds and ramps; and twice that for the starts' spread
SLOWEST_RAMP = 32767  # ms per 1000 rpm


@dataclass(frozen=True)
class Stretch:
    """From rest to rest. The arrays have one value per axis."""

    end: Array  # m
    rpm: Array
    ramp: Array  # ms per 1000 rpm


def plan(
    start: Array, end: Array, lead: Array, speed: float, acceleration: float, start_delay: float
) -> list[Stretch]:
    """One stretch if whole rpm can keep to the line, or else several shorter ones.

    `lead` is each axis's travel per turn, and `start_delay` the time from one axis's start to the next's.
    """
    way = np.abs(end - start)
    if not way.any():
        return []
    direction = way / np.linalg.norm(way)
    if speed * (direction / lead).max() < 1 / 60:
        raise Refused(f"{1000 * speed:.2g} mm/s is below the drives' least speed, 1 rpm")
    # An axis that starts late lags by its own speed times the delay.
    lag = start_delay * (np.cumsum(way > 0) - 1) * direction
    across = float(np.linalg.norm(lag - (lag @ direction) * direction))
    speed = min(speed, 2 * STRAY / max(across, 1e-12))
    count = 1
    while not (found := _in_step(way / count, lead, speed, acceleration)):
        count *= 2
    return [Stretch(place, *found) for place in np.linspace(start, end, count + 1)[1:]]


def _in_step(way: Array, lead: Array, speed: float, acceleration: float) -> tuple[Array, Array] | None:
    """The fastest rpm and ramps that keep to the line, down to half the speed. Each row is a candidate."""
    length, turns = float(np.linalg.norm(way)), way / lead
    fastest = max(1, int(60 * min(speed, np.sqrt(length * acceleration)) * turns.max() / length))
    minutes = turns.max() / np.arange(fastest, fastest // 2, -1)[:, None]
    rpm = np.maximum(1, np.round(turns / minutes))
    ramp_time = length / (60 * minutes) / acceleration
    ramp = np.ceil(1e6 * ramp_time / rpm).clip(1, SLOWEST_RAMP)
    out_of_step = np.abs(rpm * minutes - turns) + rpm / 60 * np.abs(ramp * rpm / 1e6 - ramp_time)
    # Only the part across the line counts, and no axis strays by more than its own way.
    stray = np.minimum(out_of_step * lead, way) @ np.sqrt(1 - np.minimum((way / length) ** 2, 1))
    fitting = np.flatnonzero(stray <= STRAY)
    return (rpm[fitting[0]], ramp[fitting[0]]) if len(fitting) else None
