"""From averages to a smooth field."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from smartair.arguments import finite, numbers
from smartair.blas import one_thread
from smartair.blocks import VELOCITY, Array, Index
from smartair.errors import BadInput
from smartair.field.region import Region
from smartair.field.smooth.averages import Averages
from smartair.field.smooth.continuity import Continuity
from smartair.field.smooth.coverage import Coverage
from smartair.field.smooth.field import Fluctuations, SmoothField
from smartair.field.smooth.kernel import NOISE, Kernel
from smartair.field.smooth.learning import learn, levelled
from smartair.field.smooth.margin import error_margin, looks
from smartair.field.smooth.periodic import fit_periodic
from smartair.field.smooth.pools import Readings, partition, pool, pooling
from smartair.field.smooth.posterior import DETAIL, Mean, Posterior, chunks, solve
from smartair.field.smooth.store import Visits
from smartair.field.smooth.units import Channels, Units

FEWEST_AVERAGES = 4
MOST_POINTS = 1_000_000
DOUBT_POOLS, SHORT_RUN = 600, 2000  # the second in hops


@dataclass(frozen=True)
class Effort:
    iterations: int
    pools: int
    final: bool  # it learns in two rounds, and imposes continuity


INTERIM, FINAL = Effort(25, 800, False), Effort(50, 1200, True)
POINT_MEANS = Effort(50, 2200, True)  # they have little noise, so pooling them only loses detail


def fit_averages(
    region: Region,
    quantities: tuple[str, ...],
    averages: Averages,
    hop: float,
    visits: Visits,
    earlier: SmoothField | None,
    effort: Effort,
) -> SmoothField:
    units, channels = Units.of(region), Channels.of(quantities, averages)
    if earlier and (earlier.channels.names, earlier.channels.active) != (channels.names, channels.active):
        earlier = None
    waves = earlier.periodic if earlier else None
    periodic = fit_periodic(averages, channels, hop, units.span, waves, effort.iterations)
    readings = channels.readings(periodic.removed_from(averages, channels) if periodic else averages, hop)
    kernel = levelled(earlier.mean.kernel if earlier else Kernel.initial(units.span, len(channels)), readings)
    # A long run resolves more detail, and is fitted seldom enough to pay for more pools.
    growth = np.clip(np.sqrt(readings.hops.sum() / SHORT_RUN), 1, 2.2)
    most = round(growth * effort.pools)
    if effort.final:
        kernel = _learned(kernel, readings, most, INTERIM.iterations)
    kernel = _learned(kernel, readings, most, effort.iterations)
    label = _labels(kernel, readings, most)
    posterior = Posterior.of(kernel, readings, label)
    axes = _tied_axes(units, channels) if effort.final else {}
    mean, tied = _means(posterior, readings, label, len(channels.live), axes)
    fluctuations = _fluctuations(averages, channels, readings, label, posterior, mean, hop)

    checked = _unmerged(readings) or readings
    few = checked.labels(DOUBT_POOLS)
    explored = looks(readings.x, units.span) if channels.active else np.inf
    margin = error_margin(Posterior.of(kernel, checked, few), _straightened(checked, few, mean), explored)
    doubt = Posterior.of(kernel, readings, _labels(kernel, readings, round(growth * DOUBT_POOLS))).compact()
    coverage = Coverage.of(visits, kernel.metric(posterior.x))
    return SmoothField(
        region, None, channels, hop, tied, doubt, margin, explored, coverage, fluctuations, periodic
    )


def _labels(kernel: Kernel, readings: Readings, most: int) -> Index:
    """Pools that are smaller where, and in the direction in which, the kernel has found detail."""
    z, detail = np.empty_like(readings.x), np.empty(len(readings.x))
    for rows in chunks(len(z)):
        places = kernel.embed(readings.x[rows])
        z[rows], detail[rows] = places.z[DETAIL].T, (places.a[:, DETAIL:] ** 2).sum((0, 1))
    return partition(z, readings.hops * detail**0.25, most)  # a higher power starves calm places


def _unmerged(readings: Readings) -> Readings | None:
    """The latest rows that still know how their noise is correlated, if there are many."""
    timed = np.flatnonzero(np.isfinite(readings.clock))
    return readings[timed[-3 * SHORT_RUN :]] if len(timed) > INTERIM.pools else None


def _learned(kernel: Kernel, readings: Readings, most: int, iterations: int) -> Kernel:
    """A crowded pool blends several passes, which hides how they differ: slow noise then looks like detail.

    So once pools are crowded, the noise is learned from others that each hold one moment.
    """
    if not iterations:
        return kernel
    recent, pools = _unmerged(readings), pool(readings, readings.labels(most))
    if recent is None or len(readings.x) <= 2 * len(pools.x):
        return learn(kernel, pools, iterations)
    noise = learn(kernel, pool(recent, np.arange(len(recent.x)) // 3), INTERIM.iterations).p
    return learn(
        replace(kernel, p=kernel.p | {name: noise[name] for name in NOISE}), pools, iterations, NOISE
    )


def _means(
    posterior: Posterior, readings: Readings, label: Index, channels: int, axes: dict[int, int]
) -> tuple[Mean, Mean]:
    """Of the first so many channels: each by itself, and with those in `axes` tied by continuity."""
    kernel, y = posterior.kernel, pooling(label, readings.weight) @ readings.y
    weights, continuity = np.empty((channels, len(y))), Continuity(posterior) if axes else None
    for c in range(channels):
        factor = posterior.factor(c)
        rough = Mean(kernel, posterior.x, solve(factor, y[:, c])[None], np.array([c]))
        weights[c] = solve(factor, _straightened(readings, label, rough)[:, 0])
        if continuity and c in axes:
            continuity.add(c, axes[c], factor, weights[c])
        del factor  # before the next is made
    mean = Mean(kernel, posterior.x, weights, np.arange(channels))
    return mean, continuity.imposed_on(mean) if continuity else mean


def _straightened(readings: Readings, label: Index, rough: Mean) -> Array:
    """A pool's mean is not the value at its centre where the field curves; a rough fit tells by how much.

    The kernel must never be learned from the result: it would feed on its own detail, and grow more.
    """
    pooled = pooling(label, readings.weight)
    return np.asarray(
        rough(pooled @ readings.x) + pooled @ (readings.y[:, rough.channels] - rough(readings.x))
    )


def _tied_axes(units: Units, channels: Channels) -> dict[int, int]:
    """The axis of each velocity channel that continuity ties to the others."""
    axes, region = np.flatnonzero(units.span), units.region
    holds = replace(region, upper=region.lower + units.span).solenoidal
    if not holds or any(VELOCITY[axis] not in channels.quantities for axis in axes):
        return {}
    return {channels.names.index(VELOCITY[a]): int(a) for a in axes if VELOCITY[a] in channels.names}


def _fluctuations(
    averages: Averages,
    channels: Channels,
    readings: Readings,
    label: Index,
    posterior: Posterior,
    mean: Mean,
    hop: float,
) -> Fluctuations | None:
    chosen = [c for c, name in enumerate(channels.names) if name in ("p", *VELOCITY)]
    if not channels.active or not chosen:
        return None
    # What the filter took out, and what it let through about the mean.
    slow = (readings.y[:, chosen] - mean(readings.x, chosen)) ** 2
    fast = channels.scaled_variance(averages.burst)[:, chosen]
    pooled = pooling(label, readings.hops) @ (fast + slow)
    smoothed = posterior.mean(np.sqrt(pooled), [len(channels) - 1])
    # The root of a variance from few samples is too small on average, so the mean square is restored.
    gain = (
        np.sqrt(pooled.sum(0) / (smoothed(posterior.x) ** 2).sum(0)) * channels.scale[channels.live[chosen]]
    )
    long_run = posterior.kernel.noise_weights[chosen, :-1].sum(1) * readings.variance[:, chosen].mean(0)
    timed = np.isin(chosen, channels.velocity or chosen)
    return Fluctuations(
        [channels.names[c] for c in chosen],
        replace(smoothed, weights=smoothed.weights * gain[:, None]),
        float(hop * long_run[timed].sum() / (2 * (fast + slow).mean(0)[timed].sum())),
    )


def fit_points(positions: ArrayLike, values: dict[str, ArrayLike], planar_flow: bool = False) -> SmoothField:
    """A field over the bounding box of point means. A row with any NaN is a place that gave no value."""
    points = finite("positions", positions, (-1, 3))
    if len(points) > MOST_POINTS:
        raise BadInput(f"positions: there are {len(points):,}; the limit is {MOST_POINTS:,}")
    if not values:
        raise BadInput("values: there is no quantity to fit")
    table = np.column_stack([points, *(numbers(*column, (len(points),)) for column in values.items())])
    table = table[np.lexsort(table.T)]
    points, y, valid = table[:, :3], table[:, 3:], np.isfinite(table).all(1)
    if len(np.unique(points[valid], axis=0)) < FEWEST_AVERAGES:
        raise BadInput(f"positions: a field needs values at {FEWEST_AVERAGES} different places or more")
    region = Region.between(points.min(0), points.max(0), planar_flow)
    x = Units.of(region).inward(points)
    visits = Visits(np.zeros(len(x)), x, np.ones(len(x)), valid.astype(float))
    averages = Averages.of_points(x[valid], y[valid])
    with one_thread():
        return fit_averages(region, tuple(values), averages, 1.0, visits, None, POINT_MEANS)
