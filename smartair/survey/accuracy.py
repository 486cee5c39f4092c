"""How good a field is, whether its errors can be believed, and when the survey will be good enough."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from scipy import stats

from smartair.field.smooth.averages import Averages
from smartair.field.smooth.field import SmoothField
from smartair.field.smooth.pools import partition, pool, pooling

if TYPE_CHECKING:
    from smartair.survey.model import Snapshot

PLACES = 2048  # at which accuracy is judged
GROWTH, LEAST_GROWTH, LONGEST_WAIT = 1.5, 1.1, 4096  # of the run between fits; the last in hops
FEWEST_FRESH, CHECK_POOLS, CREDIBLE = 24, 200, 1.3
DECAY = 0.6  # errors fall about as this power of time


@dataclass(frozen=True)
class Outlook:
    seconds: float  # of sampling, at the fit
    latest: float  # the time of its last average
    accuracy: float | None
    worst_place: tuple[float, float, float] | None
    surprise: float | None  # actual over stated error, on legs that the fit before had not seen
    finish: float | None  # the seconds of sampling at which the accuracy should be reached
    good_enough: bool
    stalled: bool
    next_fit: float
    history: tuple[tuple[float, float], ...]  # the seconds and accuracy of the fits so far


@dataclass(frozen=True)
class AssessedField(SmoothField):
    outlook: Outlook


def _surprise(earlier: AssessedField, field: SmoothField, averages: Averages) -> float | None:
    """The factor on the earlier field's errors that best explains how far fresh legs fell from it."""
    fresh = averages[averages.time > earlier.outlook.latest + 2 * field.hop]
    if len(fresh) < FEWEST_FRESH:
        return earlier.outlook.surprise
    if field.periodic:
        fresh = field.periodic.removed_from(fresh, field.channels)
    readings, kernel = earlier.channels.readings(fresh, field.hop), earlier.mean.kernel
    judged = earlier.channels.velocity or list(range(len(earlier.channels.live)))
    label = partition(fresh.x, np.ones(len(fresh)), min(CHECK_POOLS, len(fresh) // 3))
    pools = pool(readings, label)
    missed = pooling(label, readings.weight) @ (readings.y[:, judged] - earlier.mean(fresh.x, judged))
    stated = earlier.margin**2 * earlier.doubt(pools.x, judged)
    factors = np.geomspace(0.25, 8, 61)
    variance = factors[:, None, None] ** 2 * stated + kernel.noise(pools)[judged, : len(pools.x)].T + 1e-12
    misfit = (missed**2 / variance + np.log(variance)).sum((1, 2))
    return float(factors[np.argmin(misfit + (np.log(factors) / 0.2) ** 2)])


def _accuracy(
    field: SmoothField, speed: float | None
) -> tuple[float | None, tuple[float, float, float] | None]:
    units = field.units
    points = units.outward(stats.qmc.Halton(3, scramble=False).random(PLACES) * units.span)
    error = np.linalg.norm(field.at(points).velocity_error, axis=1)
    if np.isnan(error).all():
        return None, None
    x, y, z = map(float, points[np.nanargmax(error)])
    return float(np.nanpercentile(error, 95) / speed) if speed else None, (x, y, z)


def assess(
    field: SmoothField, earlier: AssessedField | None, averages: Averages, snapshot: "Snapshot"
) -> AssessedField:
    seconds, goal = snapshot.seconds, snapshot.brief.accuracy
    surprise = _surprise(earlier, field, averages) if earlier else None
    accuracy, worst = _accuracy(field, snapshot.brief.reference_speed)
    history, finish = earlier.outlook.history if earlier else (), None
    next_fit = min(GROWTH * seconds, seconds + LONGEST_WAIT * field.hop)
    good_enough = stalled = False
    if accuracy is not None:
        good_enough = accuracy <= goal and surprise is not None and surprise <= CREDIBLE
        long_ago = [past for then, past in history if seconds / 8 <= then <= seconds / 4]
        stalled = len(history) >= 8 and bool(long_ago) and accuracy > 0.95 * max(long_ago)
        history = (*history[-63:], (seconds, accuracy))
        finish = seconds if good_enough else seconds * max(LEAST_GROWTH, (accuracy / goal) ** (1 / DECAY))
        if not good_enough:
            next_fit = min(next_fit, finish)
    latest = float(np.nanmax(averages.time, initial=0))
    outlook = Outlook(
        seconds, latest, accuracy, worst, surprise, finish, good_enough, stalled, next_fit, history
    )
    return AssessedField(**vars(replace(field)), outlook=outlook)
