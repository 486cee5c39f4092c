"""The lag of the pressures behind the poses, from sweeps out and back along one line.

A lag shifts the profile one way going out and the other way coming back. The estimate is the shift in time
that overlays the two.
"""

import numpy as np
from scipy import ndimage
from scipy.interpolate import BSpline

from smartair.blocks import Array, Mask, Samples
from smartair.errors import Refused

MAX_LAG = 0.3  # s, either way
MAX_MISMATCH = 0.2  # of profiles that count as the same; unrelated ones have 1
_STEP = 0.01  # s
_POINTS, _NODES = 2000, 96
_FEATURELESS = "the flow has too little structure along the sweep: cross a wake or a shear layer"


def measure_lag(samples: Samples) -> tuple[float, float]:
    """The lag that remains, to be added to the setting, and its standard error, in seconds."""
    sweep = _Sweep(samples)
    lags = np.arange(-MAX_LAG, MAX_LAG + _STEP / 2, _STEP)
    mismatch = np.array([sweep.mismatch(lag) for lag in lags])
    telling = np.flatnonzero(mismatch.min(axis=0) < MAX_MISMATCH)
    if not len(telling):
        raise Refused(_FEATURELESS)
    best = int(np.argmin(np.log(mismatch[:, telling]).sum(axis=1)))
    if best in (0, len(lags) - 1):
        raise Refused(f"the sweeps out and back do not overlay for any lag up to {MAX_LAG} s")
    lag, error = float(lags[best]), np.inf
    for _ in range(4):
        (here, _), (early, before), (late, after) = map(sweep.profiles, (lag, lag - _STEP, lag + _STEP))
        slopes = (late - early) / (2 * _STEP)
        used = before & after
        steps, errors = np.array([_newton(here[:, used, i], slopes[:, used, i]) for i in telling]).T
        weight = errors**-2
        if not weight.any():
            raise Refused(_FEATURELESS)
        # Quantities share their turbulence, so their errors are taken to add up and not to cancel.
        lag, error = lag + float(weight @ steps / weight.sum()), float(np.sqrt(weight).sum() / weight.sum())
    return lag, error


def _newton(profiles: Array, slopes: Array) -> tuple[float, float]:
    """One quantity's step in lag and its standard error, from its two profiles and their slopes with lag."""
    difference, slope = profiles[0] - profiles[1], slopes[0] - slopes[1]

    def foresight(width: float) -> float:
        out, back = ndimage.gaussian_filter1d(slopes, width)
        return float(-(out @ slopes[1] + back @ slopes[0]) / (np.linalg.norm([out, back]) + 1e-300))

    # Weighting by the raw slope would lock onto gusts. It is smoothed until each way best predicts the other.
    weight = ndimage.gaussian_filter1d(slope, max((0.5, 1, 2, 4, 8, 16), key=foresight))
    if weight @ slope <= 0:
        return 0.0, np.inf
    weight /= weight @ slope
    # Turbulence is correlated along the line, and strongest where the gradient is.
    level = np.sqrt(ndimage.gaussian_filter1d(difference**2, 4)) + 1e-150
    correlation = _lagged_products(difference / level)
    correlation = np.minimum.accumulate(correlation.clip(0)) / (correlation[0] + 1e-300)
    terms = correlation * _lagged_products(weight * level)
    variance = 2 * terms.sum() - terms[0]
    # The variance rests on a few independent gusts, and the fit has taken one of them out of the difference.
    # It is widened as Student's t would, as so few of them may be small by chance.
    gusts = np.sum(np.abs(weight * level)) ** 2 / (variance + 1e-300)
    return float(-weight @ difference), float(np.sqrt(variance * (1 + 2 / max(gusts, 1)) ** 3 + 1e-12))


def _lagged_products(series: Array) -> Array:
    return np.correlate(series, series, "full")[len(series) - 1 :]


class _Sweep:
    """The valid samples taken under way, averaged down to a few thousand."""

    def __init__(self, samples: Samples) -> None:
        placed = samples[np.isfinite(samples.position[:, 0])]
        if placed.valid.sum() < 2 * _NODES:
            raise Refused(f"the sweep has only {placed.valid.sum()} valid samples")
        centred = placed.position - placed.position.mean(axis=0)
        spread, axes = np.linalg.eigh(centred.T @ centred)
        if spread[1] >= 0.01 * spread[2]:
            raise Refused("the sweep must run out and back along one straight line")
        along = centred @ axes[:, 2]
        self._path = placed.time, (along - along.min()) / np.ptp(along)

        used = placed[placed.valid]
        group = max(1, len(used) // _POINTS)
        columns = np.column_stack([used.time, *used.values.values()])
        means = columns[: len(used) // group * group].reshape(-1, group, columns.shape[1]).mean(axis=1)
        self._time, self._values = means[:, 0], means[:, 1:]
        if self.profiles(0.0)[1].sum() < _NODES / 3:
            raise Refused("the sweep must have valid samples both out and back over most of its line")

    def profiles(self, lag: float) -> tuple[Array, Mask]:
        """The means (2, nodes, quantities) going out and coming back, and the nodes that both cover well."""
        time = self._time - lag
        travel = np.interp(time + 0.02, *self._path) - np.interp(time - 0.02, *self._path)
        least = 0.2 * np.percentile(np.abs(travel), 95)
        ways = np.array([travel > least, travel < -least], dtype=float)
        knots = np.arange(-3, _NODES + 1) / (_NODES - 3)
        near = BSpline.design_matrix(np.interp(time, *self._path).clip(0, 1), knots, 3).T
        counts = np.array([near @ way for way in ways])
        sums = np.array([near @ (way[:, None] * self._values) for way in ways])
        covered = ndimage.binary_erosion(counts.min(axis=0) > 0.1, iterations=3)
        return sums / np.maximum(counts, 1e-9)[..., None], covered

    def mismatch(self, lag: float) -> Array:
        """Each quantity's mean square difference between its profiles, over the sum of their variances."""
        profiles, covered = self.profiles(lag)
        if covered.sum() < _NODES / 4:
            return np.ones(self._values.shape[1])
        out, back = profiles[:, covered]
        rounding = 1e-12 * np.mean(out**2, axis=0) + 1e-300
        squares = np.mean((out - back) ** 2, axis=0)
        return np.asarray((squares + rounding) / (out.var(axis=0) + back.var(axis=0) + rounding))
