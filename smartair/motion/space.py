"""Where the probe may go, and how fast: one answer for the guard and the planners."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from smartair.arguments import finite
from smartair.blocks import Array, Mask
from smartair.errors import BadInput, Refused
from smartair.motion.legs import Leg
from smartair.motion.scene import Scene
from smartair.motion.shapes import LARGEST, Box, Capsule, Mesh, Obstacle

CRAWL = 0.005  # m/s: no leg is planned slower for an obstacle's sake, and none backs away faster
SLACK = 0.00031  # m: a plan holds for a start that is out by 0.3 mm, with a little over for rounding
ROUNDING = 2e-6  # m
ASTRAY = 2.0  # m outside the limits, which is beyond the reach of an arm: the frames must be wrong


@dataclass(frozen=True)
class FreeSpace:
    """Points are places of the probe's tip, in the tunnel's frame.

    Every leg ends between `lower` and `upper`, so a tip outside them can only come back. The whole `body`
    keeps `margin` plus its stopping distance from the obstacles, and from the `walls` that it is inside.
    """

    lower: Array
    upper: Array
    max_speed: float
    acceleration: float
    obstacles: Sequence[Obstacle] = ()
    body: Sequence[Capsule] = ()  # none: the tip alone, as a point
    margin: float = 0.0
    reaction_time: float = 0.0
    walls: Box | None = None

    def __post_init__(self) -> None:
        limits = Box(self.lower, self.upper, "travel limits")
        vars(self).update(lower=limits.lower, upper=limits.upper)
        vars(self).update(obstacles=tuple(self.obstacles), body=tuple(self.body))
        for field in ("max_speed", "acceleration"):
            if finite(field, getattr(self, field), (), LARGEST) <= 0:
                raise BadInput(f"{field} must be above 0")
        for field in ("margin", "reaction_time"):
            if finite(field, getattr(self, field), (), LARGEST) < 0:
                raise BadInput(f"{field} must not be negative")
        if not all(isinstance(each, Obstacle) for each in self.obstacles):
            raise BadInput("obstacles must be boxes, cylinders or meshes")
        if not all(isinstance(each, Capsule) for each in self.body):
            raise BadInput("body must be made of capsules")

    @cached_property
    def scene(self) -> Scene:
        return Scene(self.obstacles, self.body, self.walls)

    @property
    def crawl(self) -> float:
        return min(CRAWL, self.max_speed)

    def gap_needed(self, speed: float) -> float:
        """The margin plus the stopping distance."""
        return self.margin + speed * self.reaction_time + speed**2 / (2 * self.acceleration)

    @property
    def standing_gap(self) -> float:
        """The least gap that a plan keeps."""
        return self.gap_needed(self.crawl) + SLACK

    def contains(self, points: Array) -> Mask:
        """Whether the tip may stand at each of (n, 3) points."""
        points = np.asarray(points, float)
        clear = self._in_limits(points)
        if self.scene.pairs:
            clear[clear] = self.scene.keeps(points[clear], points[clear], self.standing_gap)
        return clear

    def reachable(self, start: Array, points: Array) -> Mask:
        """As `contains`, less the pockets to which no way from `start` is found."""
        clear = self.contains(points)
        if self.obstacles:
            from smartair.motion.routing import reached

            start = finite("the start", start, (3,), LARGEST)
            clear[clear] = reached(self, start, np.asarray(points, float)[clear])
        return clear

    def fastest(self, start: Array, ends: Array) -> Array:
        """The top safe speed of the straight move to each of (n, 3) ends; 0 where it is not clear."""
        start, ends = np.asarray(start, float), np.asarray(ends, float)
        valid = np.asarray(self._in_limits(ends) & np.isfinite(start).all())
        speeds = np.where(valid, float(self.max_speed), 0.0)
        if self.scene.pairs and valid.any():
            if self.scene.keeps(start, start[None], self.standing_gap)[0]:
                speeds[valid] = self.planned_speeds(start, ends[valid])
            else:
                speeds[valid] = self.crawl * self._backs_away(start, ends[valid], SLACK)
        return speeds

    def planned_speeds(self, starts: Array, ends: Array) -> Array:
        """As `fastest`, for moves between points within the limits and outside the margin."""
        reach = self.gap_needed(self.max_speed) + SLACK + ROUNDING
        gaps = self.scene.gaps(starts, ends, reach, self.standing_gap)[0]
        return np.where(gaps >= self.standing_gap, self._speeds(gaps - SLACK).clip(self.crawl), 0.0)

    def check(self, start: Array, leg: Leg) -> None:
        """Raise `Refused`, with the reason, unless the leg is clear at its speed."""
        start, leg = self._validated(start, leg)
        if (outside := np.linalg.norm(start - start.clip(self.lower, self.upper))) > ASTRAY:
            raise Refused(
                f"the tip seems to be at {_place(start)}, {outside:.3g} m outside the rig's limits: "
                "are mover.origin_m and probe.tool_offset_m right, and in metres?"
            )
        speed = leg.peak_speed(start, self.acceleration)
        if self.scene.keeps(start, leg.target[None], self.gap_needed(speed) + ROUNDING)[0]:
            return
        if speed > self.crawl or not self._backs_away(start, leg.target[None], 0.0)[0]:
            raise Refused(self._reason(start, leg.target, speed))

    def route(self, start: Array, leg: Leg) -> list[Leg]:
        """Clear legs that end with the leg's target and dwell, none faster than it; else `Refused`."""
        start, leg = self._validated(start, leg)
        speed = float(self.fastest(start, leg.target))
        if speed >= leg.speed:
            return [leg]
        straight = [Leg(leg.target, speed, leg.dwell)] if speed else []
        if self.contains(leg.target):
            from smartair.motion.routing import quickest  # scipy's graphs are slow to import

            if legs := quickest(self, start, leg, straight):
                return legs
            why = self._reason(start, leg.target, self.crawl, SLACK)
            raise Refused(f"no way round was found to {_place(leg.target)}; going straight, {why}")
        if not straight:
            raise Refused(self._reason(leg.target, leg.target, self.crawl, SLACK))
        return straight

    def _in_limits(self, points: Array) -> Mask:
        return np.asarray(((points >= self.lower - 1e-9) & (points <= self.upper + 1e-9)).all(-1))

    def _validated(self, start: Array, leg: Leg) -> tuple[Array, Leg]:
        try:
            start = finite("the start", start, (3,), LARGEST)
            target = finite("the target", leg.target, (3,), LARGEST)
        except BadInput as error:
            raise Refused(str(error)) from None
        if not self._in_limits(target):
            limits = f"{_place(self.lower)} to {_place(self.upper)}"
            raise Refused(f"{_place(target)} is outside the rig's limits, {limits}")
        if not 0 < leg.speed <= self.max_speed:
            raise Refused(f"{leg.speed} m/s is outside the rig's 0 to {self.max_speed} m/s")
        if not 0 <= leg.dwell < math.inf:
            raise Refused(f"the dwell must be finite and not negative, but is {leg.dwell} s")
        return start, leg if isinstance(leg.target, np.ndarray) else Leg(target, leg.speed, leg.dwell)

    def _speeds(self, gaps: Array) -> Array:
        """The inverse of `gap_needed`."""
        coasting, room = self.acceleration * self.reaction_time, np.maximum(gaps - self.margin, 0)
        return np.minimum(np.sqrt(coasting**2 + 2 * self.acceleration * room) - coasting, self.max_speed)

    def _backs_away(self, start: Array, ends: Array, slack: float) -> Mask:
        """Whether each move at a crawl ends with more room, and nears nothing that is too near already.

        A plan (with slack) loses no gap at all. The guard (with none) lets a gap dip on the way by the
        noise of two poses, as the same plan may from the real start, but never to contact.
        """
        needed, dip = self.gap_needed(self.crawl) + slack, 2 * (SLACK - slack) + ROUNDING
        others = np.ones(self.scene.pairs, bool)
        (gap,), (pair,) = self.scene.gaps(start, start[None], needed + dip)
        clear = self.scene.keeps(ends, ends, min(needed, gap + slack + ROUNDING))
        while gap < needed + dip and clear.any():
            floor = max(gap - dip, min(gap - ROUNDING, ROUNDING))
            clear &= not self.scene.buried(pair, gap)
            clear[clear] = self.scene.keeps(start, ends[clear], floor, np.arange(len(others)) == pair)
            others[pair] = False
            (gap,), (pair,) = self.scene.gaps(start, start[None], needed + dip, among=others)
        clear[clear] = self.scene.keeps(start, ends[clear], needed, others)
        return clear

    def _reason(self, start: Array, end: Array, speed: float, slack: float = 0.0) -> str:
        needed = self.gap_needed(speed) + slack
        marks = np.linspace(start, end, 2 if start is end else 257)
        gaps, pairs = self.scene.gaps(marks[:-1], marks[1:], needed + SLACK)
        worst = int(np.argmax(gaps <= max(gaps.min(), 0) + ROUNDING))
        part, obstacle = self.scene.names(pairs[worst])
        event = f"come within {_mm(gaps[worst])} of" if gaps[worst] > 0 else "hit"
        if passing := float(self.fastest(start, end)):
            digit = 10 ** (math.floor(math.log10(passing)) - 1)
            advice = f"{math.floor(passing / digit + 1e-9) * digit:.2g} m/s would pass"
        elif self.scene.keeps(start, start[None], self.standing_gap)[0] or start is end:
            advice = "even a crawl is too near"
        else:
            advice = f"the probe stands inside the margin, and may only back away, at {self.crawl:g} m/s"
        return (
            f"the probe's {part} would {event} {obstacle} with the tip at {_place(marks[worst])}, "
            f"and needs {_mm(needed)} at {speed:.3g} m/s; {advice}"
        )


def _mm(length: float) -> str:
    return f"{1000 * length:.1f} mm"


def _place(point: Array) -> str:
    return "(" + ", ".join(f"{round(value, 4) + 0:g}" for value in point) + ") m"


def warm_up() -> None:
    """Compile the kernels, so that the first move near an obstacle does not wait for them."""
    origin = np.zeros(3)
    FreeSpace(origin, origin, 1.0, 1.0, [Mesh([np.eye(3)])]).reachable(origin, origin[None])
