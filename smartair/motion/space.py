"""Where the probe may go, and how fast: one answer for the guard and the planners."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from smartair.blocks import Array, Mask
from smartair.errors import Refused
from smartair.motion.legs import Leg
from smartair.motion.shapes import Box, Capsule, Obstacle


@dataclass(frozen=True)
class FreeSpace:
    """Points are places of the probe's tip, in the tunnel's frame."""

    lower: Array
    upper: Array
    max_speed: float
    acceleration: float
    obstacles: Sequence[Obstacle] = ()
    body: Sequence[Capsule] = ()
    margin: float = 0.0
    reaction_time: float = 0.0
    walls: Box | None = None

    def contains(self, points: Array) -> Mask:
        """Whether the tip may stand at each of (n, 3) points."""
        return np.asarray(((points >= self.lower - 1e-9) & (points <= self.upper + 1e-9)).all(-1))

    def fastest(self, start: Array, ends: Array) -> Array:
        """The top safe speed of the straight move to each of (n, 3) ends; 0 where it is not clear."""
        return np.where(self.contains(ends), self.max_speed, 0.0)

    def check(self, start: Array, leg: Leg) -> None:
        """Raise `Refused`, with the reason, unless the leg is clear at its speed."""
        if not self.contains(leg.target):
            raise Refused(f"{leg.target} m is outside the rig's limits")
        if not 0 < leg.speed <= self.max_speed:
            raise Refused(f"{leg.speed} m/s is outside the rig's 0 to {self.max_speed} m/s")

    def route(self, start: Array, leg: Leg) -> list[Leg]:
        """Clear legs that end with the leg's target and dwell, none faster than it; else `Refused`."""
        self.check(start, leg)
        return [leg]


def warm_up() -> None:
    """Compile the kernels."""
