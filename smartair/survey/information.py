"""The default planner: it flies the leg that will remove the most variance from the field per second."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy import stats

from smartair.blocks import Array
from smartair.errors import Refused
from smartair.field.smooth.coverage import Coverage
from smartair.field.smooth.pools import Readings
from smartair.field.smooth.posterior import overshot, scatter
from smartair.field.smooth.units import Units
from smartair.motion.legs import Leg, durations
from smartair.survey.accuracy import AssessedField
from smartair.survey.lessons import PATH_POINTS, Lessons, Path, foreseen
from smartair.survey.model import shortest_hop
from smartair.survey.planner import Brief, Progress, Situation

LEGS, NUDGES, DETOURS, TARGETS = 42, 21, 3, 600
SHORTEST_LEG, FEWEST_STEPS = 0.2, 26  # in sizes of the region; averages per size
BRIEFEST_LEG = 0.5  # seconds, so that the next is planned before it ends
OVERSHOOT, EDGE = 0.25, 0.05  # of the span, for legs' ends and for targets
HOPELESS = 600  # hops without a valid sample, a dozen crossings of the region, after which a survey ends


class InformationPlanner:
    def __init__(self, brief: Brief) -> None:
        self._brief, self._units = brief, Units.of(brief.region)

    def next_leg(self, situation: Situation) -> Leg:
        number, field = situation.flown + len(situation.pending), situation.field
        if isinstance(field, AssessedField) and (record := situation.snapshot.record):
            random = np.random.default_rng([self._brief.seed, number])
            averages = record.averages(field.hop)
            # The kernel may be old, but a hole must stop attracting the probe at once.
            field = replace(field, coverage=Coverage.of(record.visits, field.coverage.metric))
            if leg := self._best_leg(situation, field, field.channels.readings(averages, field.hop), random):
                return leg
        return self._sweep(situation.start, number)

    def _sweep(self, start: Array, number: int) -> Leg:
        """Until there is a field, fly to well-spread places."""
        halton = stats.qmc.Halton(3, rng=self._brief.seed).fast_forward(number % 4096)
        places = self._units.outward(overshot(halton.random(512), 0.1) * self._units.span)
        away = np.linalg.norm(places - start, axis=1) > 0.01 * self._units.size
        for place in places[self._brief.space.contains(places) & away][:16]:
            with suppress(Refused):
                self._brief.space.route(start, leg := Leg(place, self._brief.max_speed))
                return leg
        return Leg(start, self._brief.max_speed, dwell=1.0)

    def _path(self, start: Array, leg: Leg, route: list[Leg]) -> Path:
        corners = np.array([start, *(part.target for part in route)])
        clock = np.cumsum([0, *durations(route, start, self._brief.space.acceleration)])
        times = (np.arange(PATH_POINTS) + 0.5) / PATH_POINTS * clock[-1]
        points = np.stack([np.interp(times, clock, axis) for axis in corners.T], 1)
        return Path(leg, self._units.inward(points), max(float(clock[-1]), 1e-6))

    def _paths(self, start: Array, ends: Array, speed: float, detours: int) -> list[Path]:
        units, space = self._units, self._brief.space
        ends = ends.clip(0, units.span)
        ends = units.outward(ends[np.linalg.norm(ends - units.inward(start), axis=1) > SHORTEST_LEG])
        unhurried = np.linalg.norm(ends - start, axis=1) / BRIEFEST_LEG
        safe = np.minimum(space.fastest(start, ends), np.minimum(speed, unhurried))
        legs = [Leg(end, float(top)) for end, top in zip(ends, safe, strict=True) if top > 0]
        paths = [self._path(start, leg, [leg]) for leg in legs]
        for end in ends[(safe == 0) & space.contains(ends)][:detours]:
            with suppress(Refused):
                paths.append(self._path(start, leg := Leg(end, speed), space.route(start, leg)))
        return paths

    def _best_leg(
        self, situation: Situation, field: AssessedField, readings: Readings, random: np.random.Generator
    ) -> Leg | None:
        units, start, at = self._units, situation.start, situation.position
        targets, volume = scatter(field.mean.kernel, TARGETS, 0.5, EDGE, random)
        wanted = units.covers(units.outward(targets), field.space) & ~field.coverage.given_up(targets)
        if not wanted.any():
            return None
        # Legs slow down as the run grows, so that the detail along them keeps pace with that between them.
        steps = max(FEWEST_STEPS, np.sqrt(readings.hops.sum()) / 1.5)
        speed = min(self._brief.max_speed, units.size / steps / field.hop)
        here, ends = units.inward(start), overshot(random.random((LEGS, 3)), OVERSHOOT) * units.span
        ends[: LEGS // 3] = random.choice(targets[wanted], LEGS // 3)
        ends[::2] = here + (ends[::2] - here) * random.uniform(0.2, 1, (len(ends[::2]), 1))
        paths = self._paths(start, ends, speed, DETOURS)
        if not paths:
            return None
        for leg in situation.pending:
            readings, at = foreseen(readings, self._path(at, leg, [leg]), field.hop), leg.target
        lessons = Lessons(field, readings, targets[wanted], volume[wanted])
        gain = lessons.per_second(paths)
        best = units.inward(np.array([paths[k].leg.target for k in np.argsort(-gain)[:3]]))
        nudged = np.resize(best, (NUDGES, 3)) + random.normal(0, 0.12, (NUDGES, 3))
        if nearby := self._paths(start, nudged, speed, 0):
            paths, gain = paths + nearby, np.r_[gain, lessons.per_second(nearby)]
        return paths[int(np.argmax(gain))].leg

    def progress(self, situation: Situation) -> Progress:
        snapshot, field = situation.snapshot, situation.field
        largest, ending = float(snapshot.cells.uncertainty.max()), self._ending(situation)
        if not isinstance(field, AssessedField):
            return Progress(largest_uncertainty=largest, ending=ending)
        outlook = field.outlook
        left = None if outlook.finish is None else max(0.0, outlook.finish - snapshot.seconds)
        return Progress(outlook.accuracy, outlook.worst_place, left, largest, ending)

    def _ending(self, situation: Situation) -> str | None:
        barren, field, goal = situation.snapshot.barren_seconds, situation.field, self._brief.accuracy
        if barren > HOPELESS * shortest_hop(self._brief):
            return f"There has been no valid sample for {barren:.0f} s."
        if isinstance(field, AssessedField) and field.outlook.good_enough:
            return f"The accuracy of {100 * goal:g} % is reached, and fresh legs bear the stated errors out."
        if isinstance(field, AssessedField) and field.outlook.stalled:
            return f"The accuracy has stopped improving, short of {100 * goal:g} %."
        return None
