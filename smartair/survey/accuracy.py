"""How good a field is, whether its errors can be believed, and when the survey will be good enough."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy import stats

from smartair.blocks import Array
from smartair.field.smooth.averages import Averages
from smartair.field.smooth.field import SmoothField
from smartair.field.smooth.pools import pool, pooling

if TYPE_CHECKING:
    from smartair.survey.model import Snapshot

Place = tuple[float, float, float]

PLACES = 1500  # at which accuracy is judged
GROWTH, LEAST_GROWTH, LONGEST_WAIT = 1.5, 1.1, 150.0  # of the run between fits; the last in seconds
FEWEST_LOOKS = 1.5  # fresh legs can miss a feature too, so no survey ends on a shorter path
FEWEST_FRESH, MEMORY, CHECK_POOLS = 24, 100, 200  # the first two in averages
FACTORS, CREDIBLE = np.geomspace(0.25, 8, 61), 1.3  # actual over stated error


@dataclass(frozen=True)
class Check:
    """How fresh legs compared with what the fields fitted before them had predicted."""

    misfit: Array  # minus twice the log likelihood of each of `FACTORS`
    averages: int
    until: float  # the time of the last average that the field has seen

    @property
    def surprise(self) -> float | None:
        """The actual error over the stated one."""
        best = np.argmin(self.misfit + (np.log(FACTORS) / 0.2) ** 2)
        return float(FACTORS[best]) if self.averages >= FEWEST_FRESH else None


@dataclass(frozen=True)
class Outlook:
    """Times are seconds of sampling since the survey began."""

    accuracy: float | None
    worst_place: Place | None
    check: Check
    good_enough: bool
    stalled: bool
    finish: float | None  # when the survey should be good enough; unknown during the first look
    next_fit: float
    history: tuple[tuple[float, float], ...]  # the time and accuracy of earlier fits


@dataclass(frozen=True)
class AssessedField(SmoothField):
    outlook: Outlook


def _check(earlier: AssessedField | None, field: SmoothField, averages: Averages) -> Check:
    until = float(np.nanmax(averages.time, initial=0))
    if earlier is None:
        return Check(0 * FACTORS, 0, until)
    before = earlier.outlook.check
    fresh = averages[averages.time > before.until + field.hop]
    if len(fresh) < 3:
        return Check(before.misfit, before.averages, until)
    if field.periodic:
        fresh = field.periodic.removed_from(fresh, field.channels)
    readings = earlier.channels.readings(fresh, field.hop)
    judged = earlier.channels.velocity or list(range(len(earlier.channels.live)))
    label = readings.labels(min(CHECK_POOLS, len(fresh) // 3))
    pools = pool(readings, label)
    missed = pooling(label, readings.weight) @ (readings.y[:, judged] - earlier.mean(fresh.x, judged))
    noise = earlier.mean.kernel.noise(pools)[judged, : len(pools.x)].T + 1e-12
    stated = earlier.doubt.variance(pools.x, judged)
    variance = (FACTORS[:, None, None] * earlier.margin) ** 2 * stated + noise
    misfit = (missed**2 / variance + np.log(variance)).sum((1, 2))
    return Check(misfit + before.misfit * np.exp(-len(fresh) / MEMORY), before.averages + len(fresh), until)


def _accuracy(field: SmoothField, speed: float | None) -> tuple[float | None, Place | None]:
    units = field.units
    points = units.outward(stats.qmc.Halton(3, scramble=False).random(PLACES) * units.span)
    error = np.linalg.norm(field.at(points).velocity_error, axis=1)
    if np.isnan(error).all():
        return None, None
    x, y, z = map(float, points[np.nanargmax(error)])
    return float(np.nanpercentile(error, 95) / speed) if speed else None, (x, y, z)


def _growth_needed(explored: float, excess: float) -> float:
    """By how much the run must grow for the error to fall by `excess`.

    The error falls steeply while features are being found, and then about as the power 0.4 of time.
    A tenth is allowed for the accuracy's scatter from fit to fit.
    """
    growth, explored = np.geomspace(1, 1e6, 600), max(explored, 0.1)
    error = growth**-0.4 * np.hypot(1, 2 / (growth * explored))
    needed = np.interp(1.1 * excess, error[0] / error, growth)
    return float(max(needed, FEWEST_LOOKS / explored, LEAST_GROWTH))


def assess(
    field: SmoothField, earlier: AssessedField | None, averages: Averages, snapshot: "Snapshot"
) -> AssessedField:
    seconds, goal = snapshot.seconds, snapshot.brief.accuracy
    check, (accuracy, worst) = (
        _check(earlier, field, averages),
        _accuracy(field, snapshot.brief.reference_speed),
    )
    history, finish = earlier.outlook.history if earlier else (), None
    next_fit = min(GROWTH * seconds, seconds + LONGEST_WAIT)
    good_enough = stalled = False
    if accuracy is not None:
        borne_out = check.surprise is not None and check.surprise <= CREDIBLE
        good_enough = accuracy <= goal and borne_out and field.explored >= FEWEST_LOOKS
        long_ago = [past for then, past in history if seconds / 8 <= then <= seconds / 4]
        stalled = len(history) >= 8 and accuracy > max(goal, 0.95 * max(long_ago, default=np.inf))
        if not history or seconds >= LEAST_GROWTH * history[-1][0]:
            history += ((seconds, accuracy),)
        finish = seconds if good_enough else seconds * _growth_needed(field.explored, accuracy / goal)
        if not good_enough:
            # Short of the forecast, as the survey can only end at a fit.
            next_fit = min(next_fit, max(LEAST_GROWTH * seconds, (seconds + finish) / 2))
        finish = finish if field.explored >= 1 else None
    outlook = Outlook(accuracy, worst, check, good_enough, stalled, finish, next_fit, history)
    return AssessedField(**vars(field), outlook=outlook)
