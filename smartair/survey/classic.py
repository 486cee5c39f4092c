"""The paper's planner, and the two traverses that it is compared with."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

import numpy as np

from smartair.blocks import Array
from smartair.errors import BadInput, Refused
from smartair.field.region import grid_points
from smartair.motion.legs import Leg
from smartair.survey.planner import Brief, Progress, Situation

DEFAULT_STATIONS = 11  # a tenth of each side apart
MOST_STATIONS = 1_000_000
TRIES = 16  # random places in each cell, of which one must be free
TOUR_EVERY = 3  # legs
TOUR_STEP = 1.2207440846057596 ** -np.arange(1.0, 4.0)  # the golden ratio's kin in three dimensions


def _largest_uncertainty(situation: Situation) -> float:
    return float(situation.snapshot.cells.uncertainty.max())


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


def _serpentine(brief: Brief, axes: list[Array]) -> Array:
    """(lines, stations, 3): lines along the longest side, each beginning beside the last one's end."""
    order = np.argsort(brief.region.span, kind="stable")
    points = grid_points(axes).reshape(*map(len, axes), 3).transpose(*order, 3).copy()
    points[1::2] = points[1::2, ::-1]
    lines = points.reshape(-1, *points.shape[2:])
    lines[1::2] = lines[1::2, ::-1]
    return lines


class _Traverse:
    """Visits its targets in order, then in reverse, and so on."""

    def __init__(self, brief: Brief, targets: Array, dwell: float, ending: str) -> None:
        if not len(targets):
            raise BadInput("region: the probe can reach none of its points")
        self._brief, self._targets, self._dwell, self._ending = brief, targets, dwell, ending

    def _leg(self, target: Array) -> Leg:
        return Leg(target.copy(), self._brief.max_speed, self._dwell)

    def next_leg(self, situation: Situation) -> Leg:
        last = len(self._targets) - 1
        return self._leg(self._targets[last - abs(_place(situation) % max(1, 2 * last) - last)])

    @cached_property
    def _seconds_after(self) -> Array:
        """From the end of each target's leg to the end of the first pass, detours aside."""
        steps, each = np.unique(np.diff(self._targets, axis=0).round(9), axis=0, return_inverse=True)
        seconds = [self._leg(step).duration(np.zeros(3), self._brief.space.acceleration) for step in steps]
        return np.append(np.array(seconds)[each][::-1].cumsum()[::-1], 0.0)

    def progress(self, situation: Situation) -> Progress:
        largest = _largest_uncertainty(situation)
        if situation.flown >= len(self._targets):
            return Progress(seconds_left=0.0, largest_uncertainty=largest, ending=self._ending)
        leg = self._leg(self._targets[situation.flown])
        left = leg.duration(situation.position, self._brief.space.acceleration)
        left += float(self._seconds_after[situation.flown])
        return Progress(seconds_left=left, largest_uncertainty=largest)


class GridPlanner(_Traverse):
    """The steady traverse: a dwell at each point of a grid."""

    def __init__(self, brief: Brief) -> None:
        points = _serpentine(brief, _stations(brief)).reshape(-1, 3)
        super().__init__(brief, points[brief.space.contains(points)], brief.dwell, "The grid is complete.")


class RasterPlanner(_Traverse):
    """The moving traverse: the grid's lines, flown without a stop between the ends of each free stretch."""

    def __init__(self, brief: Brief) -> None:
        lines = _serpentine(brief, _stations(brief))
        free = brief.space.contains(lines.reshape(-1, 3)).reshape(lines.shape[:2])
        padded = np.pad(free, ((0, 0), (1, 1)))
        ends = free & ~(padded[:, :-2] & padded[:, 2:])
        super().__init__(brief, lines[ends], 0.0, "The raster is complete.")


class PaperPlanner:
    """Goes to a random place in the cell of highest U, until the largest U is below the brief's.

    U knows nothing of what the probe has never met, so some legs tour the whole region instead.
    """

    def __init__(self, brief: Brief) -> None:
        self._brief = brief
        self._fewest_legs = TOUR_EVERY * 4 * 3 ** (int(brief.region.free.sum()) - 1)

    def next_leg(self, situation: Situation) -> Leg:
        turn, step = divmod(_place(situation), TOUR_EVERY)
        toured = self._leg_to(self._tour(turn), situation) if step == 0 else None
        steered = (self._leg_to(places, situation) for _, places in self._ranked(situation))
        standing = Leg(situation.start, self._brief.max_speed, self._brief.dwell)
        return toured or next(filter(None, steered), standing)

    def progress(self, situation: Situation) -> Progress:
        threshold = self._brief.uncertainty
        largest = next((uncertainty for uncertainty, _ in self._ranked(situation)), None)
        seen = situation.flown >= self._fewest_legs and situation.snapshot.valid_samples > 0
        if seen and largest is not None and largest <= threshold:
            return Progress(largest_uncertainty=largest, ending=f"The largest U is below {threshold:g}.")
        return Progress(largest_uncertainty=largest)

    def _tour(self, turn: int) -> Array:
        """The next point of an evenly filling sequence, and some stand-ins should it not be free."""
        region = self._brief.region
        shift = np.random.default_rng(self._brief.seed).random(3)
        shares = (shift + (turn + 1000 * np.arange(TRIES))[:, None] * TOUR_STEP) % 1
        # Straight legs crowd the middle, so their ends are drawn towards the faces.
        return np.asarray(region.lower + region.span * np.sin(shares * np.pi / 2) ** 2)

    def _ranked(self, situation: Situation) -> Iterator[tuple[float, Array]]:
        """The U of each cell that the probe may enter, highest first, and random places in it."""
        cells, region = situation.snapshot.cells, self._brief.region
        random = np.random.default_rng([self._brief.seed, _place(situation)])
        for cell in np.argsort(-cells.uncertainty):
            places = cells.lower[cell] + random.random((TRIES, 3)) * (cells.upper[cell] - cells.lower[cell])
            places = places.clip(region.lower, region.upper)
            if self._brief.space.contains(places).any():
                yield float(cells.uncertainty[cell]), places

    def _leg_to(self, places: Array, situation: Situation) -> Leg | None:
        """To the first free place, unless no route leads there."""
        for target in places[self._brief.space.contains(places)][:1]:
            with suppress(Refused):
                self._brief.space.route(situation.start, leg := Leg(target, self._brief.max_speed))
                return leg
        return None
