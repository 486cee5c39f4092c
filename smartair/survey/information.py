"""The default planner: it flies the leg that will remove the most variance from the field per second."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from scipy import spatial, stats

from smartair.blocks import Array
from smartair.errors import Refused
from smartair.field.smooth.covariance import gram, whitener
from smartair.field.smooth.kernel import JITTER, observed_covariance
from smartair.field.smooth.pools import Pools, Readings, partition, pool
from smartair.field.smooth.posterior import overshot, scatter
from smartair.field.smooth.units import Units
from smartair.motion.legs import Leg
from smartair.survey.accuracy import AssessedField
from smartair.survey.model import FIRST_SWEEP, shortest_hop
from smartair.survey.planner import Brief, Progress, Situation

LEGS, DETOURS, LEG_POINTS, TARGETS, POOLS = 60, 3, 20, 300, 350
SHORTEST_LEG, FEWEST_STEPS = 0.15, 20  # in sizes of the region; averages per size
OVERSHOOT, EDGE = 0.25, 0.05  # of the span, for legs' ends and for targets
WEIGHTS = {"p": 2.0, "p_total": 0.0}  # of a quantity's variance; the others count once
HOPELESS = 8  # first sweeps with too few valid samples for a field, after which a survey ends


@dataclass(frozen=True)
class Path:
    """A leg as it would be flown, detours included."""

    leg: Leg
    x: Array  # (LEG_POINTS, 3), evenly along it
    seconds: float


class InformationPlanner:
    def __init__(self, brief: Brief) -> None:
        self._brief, self._units = brief, Units.of(brief.region)

    def next_leg(self, situation: Situation) -> Leg:
        number, field = situation.flown + len(situation.pending), situation.field
        if isinstance(field, AssessedField) and situation.snapshot.record:
            random = np.random.default_rng([self._brief.seed, number])
            averages = situation.snapshot.record.averages(field.hop)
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
        parts = zip(route, corners[:-1], strict=True)
        clock = np.cumsum([0, *(part.duration(at, self._brief.space.acceleration) for part, at in parts)])
        times = (np.arange(LEG_POINTS) + 0.5) / LEG_POINTS * clock[-1]
        points = np.stack([np.interp(times, clock, axis) for axis in corners.T], 1)
        return Path(leg, self._units.inward(points), max(float(clock[-1]), 1e-6))

    def _candidates(
        self, start: Array, targets: Array, speed: float, random: np.random.Generator
    ) -> list[Path]:
        units, space = self._units, self._brief.space
        here, ends = units.inward(start), overshot(random.random((LEGS, 3)), OVERSHOOT) * units.span
        ends[: LEGS // 3] = random.choice(targets, LEGS // 3)
        ends[::2] = here + (ends[::2] - here) * random.uniform(0.2, 1, (len(ends[::2]), 1))
        ends = units.outward(ends[np.linalg.norm(ends - here, axis=1) > SHORTEST_LEG])
        safe = np.minimum(space.fastest(start, ends), speed)
        legs = [Leg(end, float(top)) for end, top in zip(ends, safe, strict=True) if top > 0]
        paths = [self._path(start, leg, [leg]) for leg in legs]
        for end in ends[(safe == 0) & space.contains(ends)][:DETOURS]:
            with suppress(Refused):
                paths.append(self._path(start, leg := Leg(end, speed), space.route(start, leg)))
        return paths

    def _best_leg(
        self, situation: Situation, field: AssessedField, readings: Readings, random: np.random.Generator
    ) -> Leg | None:
        targets, volume = scatter(field.mean.kernel, TARGETS, 0.5, EDGE, random)
        wanted = field.reachable(self._units.outward(targets)) & ~field.coverage.given_up(targets)
        if not wanted.any():
            return None
        steps = max(FEWEST_STEPS, np.sqrt(readings.hops.sum()) / 1.5)
        speed = min(self._brief.max_speed, self._units.size / steps / field.hop)
        paths = self._candidates(situation.start, targets[wanted], speed, random)
        if not paths:
            return None
        at = situation.position
        for leg in situation.pending:
            readings, at = _foreseen(readings, self._path(at, leg, [leg]), field.hop), leg.target
        pools = pool(readings, partition(readings.x, np.ones(len(readings.x)), POOLS))
        gain = _gains(field, pools, readings.floor, paths, targets[wanted], volume[wanted])
        return paths[int(np.argmax(gain / [path.seconds for path in paths]))].leg

    def progress(self, situation: Situation) -> Progress:
        snapshot, field = situation.snapshot, situation.field
        largest = float(snapshot.cells.uncertainty.max())
        if not isinstance(field, AssessedField):
            hopeless = snapshot.seconds > HOPELESS * FIRST_SWEEP * shortest_hop(self._brief)
            ending = f"Only {snapshot.valid_samples} of {snapshot.samples} samples were valid: too few for a field."
            starved = hopeless and snapshot.valid_samples < 0.02 * snapshot.samples
            return Progress(largest_uncertainty=largest, ending=ending if starved else None)
        outlook = field.outlook
        left = None if outlook.finish is None else max(0.0, outlook.finish - snapshot.seconds)
        return Progress(outlook.accuracy, outlook.worst_place, left, largest, self._ending(field))

    def _ending(self, field: AssessedField) -> str | None:
        outlook, goal = field.outlook, self._brief.accuracy
        if outlook.good_enough:
            return f"The accuracy of {goal:.1%} is reached, and fresh legs bear the stated errors out."
        if outlook.stalled:
            return f"The accuracy has stopped improving at {outlook.accuracy:.1%}, short of {goal:.1%}."
        return None


def _variance_near(x: Array, known: Readings | Pools) -> Array:
    nearest = spatial.KDTree(known.x).query(x, range(1, min(4, len(known.x)) + 1))[1]
    return np.asarray(np.exp(np.log(known.variance)[nearest].mean(-2)))


def _foreseen(readings: Readings, path: Path, hop: float) -> Readings:
    """With the readings that a pending leg will bring. Variance depends on their places, not their values."""
    return Readings(
        np.r_[readings.x, path.x],
        np.r_[readings.y, np.zeros((LEG_POINTS, readings.y.shape[1]))],
        np.r_[readings.variance, _variance_near(path.x, readings)],
        np.r_[readings.clock, np.full(LEG_POINTS, np.nan)],
        np.r_[readings.hops, np.full(LEG_POINTS, path.seconds / hop / LEG_POINTS)],
        readings.floor,
    )


def _gains(
    field: AssessedField, pools: Pools, floor: Array, paths: list[Path], targets: Array, volume: Array
) -> Array:
    """By how much each path would lower the variance, summed over the targets."""
    kernel, x = field.mean.kernel, np.concatenate([path.x for path in paths])
    noise = (
        _variance_near(x, pools) * kernel.noise_weights[:, :-1].sum(1) + kernel.noise_weights[:, -1] * floor
    )
    hops = np.repeat([path.seconds / field.hop / LEG_POINTS for path in paths], LEG_POINTS)
    noise /= (hops * np.where(field.coverage.holes(x), 1e-9, 1))[:, None]
    along, known, aims, shape = (
        kernel.embed(x),
        kernel.embed(pools.x),
        kernel.embed(targets),
        (len(paths), LEG_POINTS, -1),
    )
    parts = (along.part(slice(first, first + LEG_POINTS)) for first in range(0, len(x), LEG_POINTS))
    within = np.stack([gram(*part, *part) for part in parts], 1)
    weights = [WEIGHTS.get(name, 1.0) for name in field.channels.names]
    counted, gain = list(np.flatnonzero(weights)) or [0], np.zeros(len(paths))
    along, known, aims = along.of(counted), known.of(counted), aims.of(counted)
    whiteners = whitener(observed_covariance(known, pools.pairs, kernel.noise(pools)[counted]))
    to_pools, to_aims, aims_to_pools = gram(*along, *known), gram(*along, *aims), gram(*aims, *known)
    for k, c in enumerate(counted):
        v = to_pools[k] @ whiteners[k].T
        cross = ((to_aims[k] - v @ (whiteners[k] @ aims_to_pools[k].T)) * np.sqrt(volume)).reshape(shape)
        v = v.reshape(shape)
        seen = within[c] - v @ v.mT + (noise[:, c].reshape(shape) + JITTER) * np.eye(LEG_POINTS)
        gain += (weights[c] or 1) * np.trace(np.linalg.solve(seen, cross @ cross.mT), axis1=1, axis2=2)
    return gain
