"""The paper's planner, and the two traverses that it is compared with."""

from abc import ABC, abstractmethod
from contextlib import suppress

import numpy as np

from smartair.blocks import Array, Mask
from smartair.errors import BadInput, Refused
from smartair.field.region import grid_points
from smartair.motion.legs import Leg
from smartair.survey.planner import Brief, Progress, Situation

DEFAULT_STATIONS = 11  # a tenth of each side apart
MOST_STATIONS = 1_000_000
TRIES = 64  # random places in each cell, of which one must be free
TOUR_EVERY = 3  # legs
FEWEST_TOURED = {1: 4, 2: 12, 3: 36}  # by the region's dimensions, before U may end the survey
TOUR_STEP = 1.2207440846057596 ** -np.arange(1.0, 4.0)  # the golden ratio's kin in three dimensions


def _place(situation: Situation) -> int:
    return situation.flown + len(situation.pending)


def _stations(brief: Brief) -> list[Array]:
    region = brief.region
    if brief.spacing is None:
        counts = np.where(region.free, DEFAULT_STATIONS, 1)
        return [np.linspace(*side) for side in zip(region.lower, region.upper, counts, strict=True)]
    axes = region.axes(brief.spacing)
    if (count := np.prod([len(axis) for axis in axes])) > MOST_STATIONS:
        raise BadInput(f"spacing: {brief.spacing:g} m gives {count:,} points; the limit is {MOST_STATIONS:,}")
    return axes


def _serpentine(brief: Brief) -> Array:
    """(lines, stations, 3): lines along the longest side, each beginning beside the last one's end."""
    axes, order = _stations(brief), np.argsort(brief.region.span, kind="stable")
    points = grid_points(axes).reshape(*map(len, axes), 3).transpose(*order, 3).copy()
    points[1::2] = points[1::2, ::-1]
    lines = points.reshape(-1, *points.shape[2:])
    lines[1::2] = lines[1::2, ::-1]
    return lines


class _Traverse(ABC):
    """Visits its targets in order, then in reverse, and so on."""

    def __init__(self, brief: Brief, dwell: float, ending: str) -> None:
        self._brief, self._dwell, self._ending = brief, dwell, ending
        self._lines = _serpentine(brief)
        self._course: tuple[Array, Array] | None = None

    @abstractmethod
    def _stops(self, free: Mask) -> Mask:
        """Which of the (lines, stations) are targets."""

    def next_leg(self, situation: Situation) -> Leg:
        targets, _ = self._laid_out(situation)
        last = len(targets) - 1
        return self._leg(targets[last - abs(_place(situation) % max(1, 2 * last) - last)])

    def progress(self, situation: Situation) -> Progress:
        targets, seconds_after = self._laid_out(situation)
        largest = float(situation.snapshot.cells.uncertainty.max())
        if situation.flown >= len(targets):
            return Progress(seconds_left=0.0, largest_uncertainty=largest, ending=self._ending)
        left = self._seconds(targets[situation.flown] - situation.position) + seconds_after[situation.flown]
        return Progress(seconds_left=float(left), largest_uncertainty=largest)

    def _leg(self, target: Array) -> Leg:
        return Leg(target.copy(), self._brief.max_speed, self._dwell)

    def _seconds(self, step: Array) -> float:
        return self._leg(step).duration(np.zeros(3), self._brief.space.acceleration)

    def _laid_out(self, situation: Situation) -> tuple[Array, Array]:
        """The targets, and the seconds from each to the end of the pass, detours aside.

        What can be reached is the same from wherever the probe goes next, so it is found once.
        """
        if self._course is None:
            free = self._brief.space.reachable(situation.start, self._lines.reshape(-1, 3))
            if not free.any():
                raise Refused("the probe can reach no point of the traverse")
            targets = self._lines[self._stops(free.reshape(self._lines.shape[:2]))]
            steps, each = np.unique(np.diff(targets, axis=0).round(9), axis=0, return_inverse=True)
            seconds = np.array([self._seconds(step) for step in steps])[each.ravel()]
            self._course = targets, np.append(seconds[::-1].cumsum()[::-1], 0.0)
        return self._course


class GridPlanner(_Traverse):
    """The steady traverse: a dwell at each point of a grid."""

    def __init__(self, brief: Brief) -> None:
        super().__init__(brief, brief.dwell, "The grid is complete.")

    def _stops(self, free: Mask) -> Mask:
        return free


class RasterPlanner(_Traverse):
    """The moving traverse: the grid's lines, flown without a stop between the ends of each free stretch."""

    def __init__(self, brief: Brief) -> None:
        super().__init__(brief, 0.0, "The raster is complete.")

    def _stops(self, free: Mask) -> Mask:
        padded = np.pad(free, ((0, 0), (1, 1)))
        return free & ~(padded[:, :-2] & padded[:, 2:])


class PaperPlanner:
    """Goes to a random place in the cell of highest U, until the largest U is below the brief's.

    U knows nothing of what the probe has never met, so some legs tour the whole region instead.
    """

    def __init__(self, brief: Brief) -> None:
        self._brief = brief
        self._fewest_legs = TOUR_EVERY * FEWEST_TOURED[int(brief.region.free.sum())]

    def next_leg(self, situation: Situation) -> Leg:
        turn, step = divmod(_place(situation), TOUR_EVERY)
        if step == 0 and (leg := self._leg_to(self._tour(turn), situation)):
            return leg
        if worst := self._worst(situation):
            return worst[1]
        return Leg(situation.start, self._brief.max_speed, self._brief.dwell)

    def progress(self, situation: Situation) -> Progress:
        if not (worst := self._worst(situation)):
            return Progress(largest_uncertainty=float(situation.snapshot.cells.uncertainty.max()))
        largest, threshold = worst[0], self._brief.uncertainty
        seen = situation.flown >= self._fewest_legs and situation.snapshot.valid_samples > 0
        ending = f"The largest U is below {threshold:g}." if seen and largest < threshold else None
        return Progress(largest_uncertainty=largest, ending=ending)

    def _tour(self, turn: int) -> Array:
        """The next point of an evenly filling sequence, and some stand-ins should it not be free."""
        region = self._brief.region
        shift = np.random.default_rng(self._brief.seed).random(3)
        shares = (shift + (turn + 1000 * np.arange(TRIES))[:, None] * TOUR_STEP) % 1
        # Straight legs crowd the middle, so their ends are drawn towards the faces.
        return np.asarray(region.lower + region.span * np.sin(shares * np.pi / 2) ** 2)

    def _worst(self, situation: Situation) -> tuple[float, Leg] | None:
        """The highest U of a cell that the probe can reach, and a leg into that cell."""
        cells = situation.snapshot.cells
        random = np.random.default_rng([self._brief.seed, _place(situation)])
        for cell in np.argsort(-cells.uncertainty):
            places = random.uniform(cells.lower[cell], cells.upper[cell], (TRIES, 3))
            if leg := self._leg_to(places, situation):
                return float(cells.uncertainty[cell]), leg
        return None

    def _leg_to(self, places: Array, situation: Situation) -> Leg | None:
        """To the first free place, unless no route leads there."""
        for target in places[self._brief.space.contains(places)][:1]:
            with suppress(Refused):
                self._brief.space.route(situation.start, leg := Leg(target, self._brief.max_speed))
                return leg
        return None
