"""Straight moves on drives that know nothing of each other, and take only whole rpm.

Each axis gets its share of the speed and the same ramp time, so that all keep in step.
"""

from dataclasses import dataclass

import numpy as np

from smartair.blocks import Array
from smartair.errors import Refused

STRAY = 5e-4  # m from the line, for the rounding of speeds; and twice that for the starts' spread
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
    length = float(np.linalg.norm(way))
    if not length:
        return []
    turns = way / lead
    if speed * turns.max() / length < 1 / 60:
        raise Refused(f"{1000 * speed:.2g} mm/s is below the drives' least speed, 1 rpm")
    # An axis that starts late lags by its own speed times the delay; only the part across the line counts.
    direction = way / length
    lag = start_delay * (np.cumsum(way > 0) - 1) * direction
    across = float(np.linalg.norm(lag - (lag @ direction) * direction))
    peak = min(speed, np.sqrt(length * acceleration), 2 * STRAY / max(across, 1e-12))

    fastest = max(1, int(60 * peak * turns.max() / length))
    for leading in range(fastest, int(0.8 * fastest), -1):
        minutes = turns.max() / leading
        rpm = np.maximum(1, np.round(turns / minutes))
        if np.linalg.norm(np.minimum(np.abs(rpm * minutes - turns), turns) * lead) <= STRAY:
            ramp_time = length / (60 * minutes) / acceleration
            return [Stretch(end, rpm, np.ceil(1e6 * ramp_time / rpm).clip(1, SLOWEST_RAMP))]
    middle, rest = (start + end) / 2, (lead, speed, acceleration, start_delay)
    return plan(start, middle, *rest) + plan(middle, end, *rest)
