"""The lag of the pressures behind the poses, from sweeps out and back along one line.

A lag shifts the profile one way going out and the other way coming back. The estimate is the shift in time
that brings both onto one curve.
"""

import numpy as np
from scipy.interpolate import BSpline
from scipy.optimize import minimize_scalar

from smartair.blocks import Array, Index, Samples
from smartair.errors import Refused

MAX_LAG = 0.3  # s, either way
AGREEMENT = 0.8  # the least correlation between the profiles out and back
_POINTS, _SPANS, _STRETCHES = 2000, 48, 32
_STEP = 0.01  # s


def measure_lag(samples: Samples) -> tuple[float, float]:
    """The lag that remains, to be added to the setting, and its standard error, in seconds."""
    sweep = _Sweep(samples)
    lags = np.arange(-MAX_LAG, MAX_LAG + _STEP / 2, _STEP)
    squares = np.array([np.sum(sweep.residuals(lag) ** 2, axis=0) for lag in lags])
    telling = np.array([sweep.agreement(lags[best])[i] > AGREEMENT for i, best in enumerate(squares.argmin(0))])
    if not telling.any():
        raise Refused("the flow has too little structure along the sweep: cross a wake or a shear layer")
    weight = telling / np.maximum(squares.min(axis=0), 1e-300)
    best = int(np.argmin(squares @ weight))
    if best in (0, len(lags) - 1):
        raise Refused(f"the sweeps out and back do not overlay for any lag up to {MAX_LAG} s")

    def cost(lag: float) -> Array:
        return np.bincount(sweep.stretch, sweep.residuals(lag) ** 2 @ weight, _STRETCHES)

    bounds = lags[best - 1], lags[best + 1]
    lag = float(minimize_scalar(lambda lag: cost(lag).sum(), bounds=bounds, method="bounded").x)
    # Turbulence ties neighbouring samples together, so the jackknife leaves out a stretch of line at a time.
    early, here, late = (part.sum() - part for part in map(cost, (lag - _STEP / 2, lag, lag + _STEP / 2)))
    curvature = early - 2 * here + late
    if curvature.min() <= 0:
        raise Refused("the flow has too little structure along the sweep: centre it on the gradient")
    return lag, float(np.std(_STEP / 4 * (early - late) / curvature) * np.sqrt(_STRETCHES - 1))


class _Sweep:
    """The valid samples taken under way, averaged down to a few thousand."""

    def __init__(self, samples: Samples) -> None:
        placed = samples[np.isfinite(samples.position).all(axis=1)]
        if placed.valid.sum() < 8 * _STRETCHES:
            raise Refused(f"the sweep has only {placed.valid.sum()} valid samples")
        centred = placed.position - placed.position.mean(axis=0)
        spread, axes = np.linalg.eigh(centred.T @ centred)
        if spread[1] >= 0.01 * spread[2]:
            raise Refused("the sweep must run out and back along one straight line")
        self._path = placed.time, centred @ axes[:, 2]

        used = placed[placed.valid]
        group = max(1, len(used) // _POINTS)
        columns = np.column_stack([used.time, *used.values.values()])
        means = columns[: len(used) // group * group].reshape(-1, group, columns.shape[1]).mean(axis=1)
        time, values = means[:, 0], means[:, 1:] - means[:, 1:].mean(axis=0)
        travel = self._along(time + 0.02) - self._along(time - 0.02)
        moving = np.abs(travel) > 0.2 * np.percentile(np.abs(travel), 95)
        self._time, self._values, self._out = time[moving], values[moving], travel[moving] > 0
        self._ends = self._path[1].min(), self._path[1].max()
        self.stretch = self._stretch(0.0)
        if len(np.intersect1d(self.stretch[self._out], self.stretch[~self._out])) < _STRETCHES / 2:
            raise Refused("the sweep must have valid samples both out and back over most of its line")

    def residuals(self, lag: float) -> Array:
        """From the one smooth profile that best fits both directions."""
        knots = np.arange(-3, _SPANS + 4) / _SPANS
        basis = BSpline.design_matrix(self._share(lag), knots, 3)
        gram = (basis.T @ basis).toarray() + 1e-9 * np.eye(basis.shape[1])
        return np.asarray(self._values - basis @ np.linalg.solve(gram, basis.T @ self._values))

    def agreement(self, lag: float) -> Array:
        """For each quantity, how alike the profiles out and back are: 1 if equal, 0 if unrelated."""
        stretch = self._stretch(lag)
        common = np.intersect1d(stretch[self._out], stretch[~self._out])
        if len(common) < _STRETCHES / 4:
            return np.zeros(self._values.shape[1])
        out, back = (
            np.array([self._values[way & (stretch == at)].mean(axis=0) for at in common])
            for way in (self._out, ~self._out)
        )
        return np.asarray(1 - np.var(out - back, axis=0) / (out.var(axis=0) + back.var(axis=0) + 1e-300))

    def _along(self, time: Array) -> Array:
        return np.asarray(np.interp(time, *self._path))

    def _share(self, lag: float) -> Array:
        """How far along the line each value was really taken, from 0 to 1."""
        return np.asarray(np.interp(self._along(self._time - lag), self._ends, (0, 1)))

    def _stretch(self, lag: float) -> Index:
        return np.minimum(self._share(lag) * _STRETCHES, _STRETCHES - 1).astype(np.intp)
