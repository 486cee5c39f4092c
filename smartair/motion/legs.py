"""One straight move."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from smartair.blocks import Array


@dataclass(frozen=True)
class Leg:
    """From rest, wherever the tip is, to rest at `target`; then stand for `dwell` seconds."""

    target: Array
    speed: float
    dwell: float = 0.0

    def peak_speed(self, start: Array, acceleration: float) -> float:
        return min(self.speed, float(np.sqrt(np.linalg.norm(self.target - start) * acceleration)))

    def duration(self, start: Array, acceleration: float) -> float:
        """Seconds with a trapezoidal speed profile, the dwell included."""
        length, peak = float(np.linalg.norm(self.target - start)), self.peak_speed(start, acceleration)
        return self.dwell + (length / peak + peak / acceleration if length else 0.0)


def durations(route: Sequence[Leg], start: Array, acceleration: float) -> list[float]:
    """Of each leg, flown one after the other."""
    starts = [start, *(leg.target for leg in route)]
    return [leg.duration(at, acceleration) for leg, at in zip(route, starts, strict=False)]
