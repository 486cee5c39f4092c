"""Hole pressures to velocity, static and total pressure, for a probe with any number of holes.

A sample's pressures are split into their mean and what remains, the pattern. The pattern's shape gives the
flow's direction, its size the impact pressure, and then the mean gives the static pressure.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from smartair.arguments import numbers
from smartair.blocks import Array, Flag, Mask
from smartair.errors import BadInput
from smartair.probe import air, surface
from smartair.probe.matching import match

NOISE = 0.2  # Pa; what a good sensor resolves
NOISE_OF_FULL_SCALE = 1e-4
SATURATION = 0.999  # of full scale
MISFIT = 0.1  # of the impact pressure; another Reynolds number stays well below it
RIM = np.radians(0.3)  # lets the outermost calibration points pass despite their scatter
LEAST_CONE = np.radians(2)
COLDEST = 30.0  # K; air with the pressure and density of any tunnel's gas would be warmer
_TABLE_SIZE = 161
# Closest at the axis, where patterns turn fastest.
_SEED_CELLS = 80 + np.rint(13 * np.sinh(np.linspace(-2.5, 2.5, 25))).astype(int)
_CHUNK = 16384  # rows at a time, so that temporaries stay in the cache


@dataclass(frozen=True)
class Points:
    """What a calibration tunnel measured."""

    direction: Array  # (n, 3), unit vectors of the flow in the probe's frame
    coefficients: Array  # (n, holes), (hole − static) / (total − static)

    def __getitem__(self, rows: Mask) -> "Points":
        return Points(self.direction[rows], self.coefficients[rows])


@dataclass(frozen=True)
class Flow:
    """The flow relative to the probe, in its frame. Rejected rows are NaN."""

    velocity: Array
    static_pressure: Array
    total_pressure: Array
    flag: NDArray[np.uint8]

    @property
    def valid(self) -> Mask:
        return np.equal(self.flag, Flag.VALID)


def saturated(pressures: Array, full_scale: float | None) -> Mask:
    return np.asarray(np.any(np.abs(pressures) >= SATURATION * (full_scale or np.inf), axis=1))


class Calibration:
    """`checks` are points that are never fitted. `about` is what the file says of itself."""

    def __init__(
        self,
        points: Points,
        names: Sequence[str] = (),
        checks: Points | None = None,
        about: Mapping[str, Any] | None = None,
    ) -> None:
        if not isinstance(points, Points):
            raise BadInput("a calibration is read from its file, with Calibration.load(path)")
        self.holes: int = points.coefficients.shape[1]
        self.names = list(names) or [f"p{hole + 1}" for hole in range(self.holes)]
        self._points, self._checks, self._about = points, checks, dict(about or {})
        angles, coefficients, self._sensed = _spread(points)
        self._reach = surface.reach(angles)
        self.cone = float(self._reach.min())  # the widest that is calibrated all round, in radians
        if self.cone < LEAST_CONE:
            raise BadInput(
                "the angles must surround the probe's axis by at least 2°; with no unit, they are degrees"
            )

        # The table extends past the points so that a flow outside them is seen to be outside.
        self._axis = np.linspace(-1.15, 1.15, _TABLE_SIZE) * np.abs(angles).max()
        mean, pattern = _split(coefficients)
        table = np.concatenate(surface.smooth(angles, [pattern, mean[:, None]], self._axis), axis=2)
        along_a, along_b = (np.where(on, np.arange(_TABLE_SIZE), _TABLE_SIZE // 2) for on in self._sensed)
        self._table = np.ascontiguousarray(table[np.ix_(along_a, along_b)])
        cells = np.stack(np.meshgrid(_SEED_CELLS, _SEED_CELLS), axis=2).reshape(-1, 2)
        cells = cells[self._covers(self._axis[cells])]
        self._seeds = np.ascontiguousarray(cells, dtype=float)
        seen = self._table[cells[:, 0], cells[:, 1], :-1].T
        self._seed_patterns = np.ascontiguousarray(seen / (np.linalg.norm(seen, axis=0) + 1e-12))

    def reduce(
        self,
        pressures: ArrayLike,
        density: float = 1.2,
        ambient_pressure: float | None = None,
        full_scale: float | None = None,
    ) -> Flow:
        """Reduce (n, holes) pressures in Pa, all relative to one reference, in the calibration's order.

        With `ambient_pressure`, the absolute pressure of that reference, a gas's speed is isentropic.
        """
        rows = np.atleast_2d(numbers("pressures", pressures))
        if rows.ndim != 2 or rows.shape[1] != self.holes:
            raise BadInput(
                f"pressures: expected {self.holes} columns, one per hole, not the shape {rows.shape}"
            )
        _check_conditions(density, ambient_pressure, full_scale)
        noise = max(NOISE, NOISE_OF_FULL_SCALE * (full_scale or 0))
        starts = range(0, max(len(rows), 1), _CHUNK)
        parts = [self._solve(rows[start : start + _CHUNK], noise) for start in starts]
        direction, impact, static, flag = map(np.concatenate, zip(*parts, strict=True))
        flag[saturated(rows, full_scale)] = Flag.SATURATED
        impact[flag != Flag.VALID] = np.nan
        speed = air.speed(impact, static, density, ambient_pressure)
        flag[np.isnan(speed) & (flag == Flag.VALID)] = Flag.NOT_MEASURED  # a static pressure below vacuum
        static[flag != Flag.VALID] = np.nan
        return Flow(direction * speed[:, None], static, static + impact, flag)

    @property
    def near_axis(self) -> Array:
        """Three rows: the holes' coefficients in axial flow, and their rough slopes with y and z."""
        direction, coefficients = self._points.direction, self._points.coefficients
        slopes = np.linalg.lstsq(direction, coefficients)[0][1:]
        return np.vstack([coefficients[np.argmax(direction[:, 0])], slopes])

    def describe(self) -> dict[str, Any]:
        """What to look at before trusting the file. It refits when there are no check points."""
        return {
            **dict.fromkeys(("serial", "date", "speed_m_s")),
            **self._about,
            "holes": self.holes,
            "hole_order": self.names,
            "centre_hole": self.names[np.argmax(self.near_axis[0])],
            "cone_deg": round(float(np.degrees(self.cone)), 1),
            "points": len(self._points.direction),
            "held_out": self._held_out(),
        }

    def errors(self, points: Points) -> dict[str, Any]:
        """Root mean square errors on points whose flow is known."""
        impact = 1000.0
        flow = self.reduce(impact * points.coefficients, density=2 * impact)  # so the true speed is 1
        velocity, truth = flow.velocity[flow.valid], points.direction[flow.valid]
        errors = {
            "angle_deg": np.degrees(
                np.arctan2(
                    np.linalg.norm(np.cross(velocity, truth), axis=1), np.sum(velocity * truth, axis=1)
                )
            ),
            "speed_percent": 100 * (np.linalg.norm(velocity, axis=1) - 1),
            "static_percent_of_q": 100 * flow.static_pressure[flow.valid] / impact,
        }
        rms = {name: float(np.sqrt(np.mean(e**2))) if len(e) else None for name, e in errors.items()}
        return {"points": len(flow.flag), "rejected": int(np.sum(~flow.valid)), **rms}

    def _held_out(self) -> dict[str, Any] | None:
        if self._checks is not None:
            return self.errors(self._checks)
        angles = surface.to_angles(self._points.direction)
        inner = np.hypot(*angles.T) < 0.9 * self.cone
        left_out = np.zeros(len(angles), bool)
        left_out[np.random.default_rng(0).permutation(np.flatnonzero(inner))[::8]] = True
        try:
            return Calibration(self._points[~left_out]).errors(self._points[left_out])
        except BadInput:  # no point can be spared
            return None

    def _covers(self, angles: Array) -> Mask:
        return np.asarray(np.hypot(*angles.T) <= self._reach[surface.sector(angles)] + RIM)

    def _solve(self, pressures: Array, noise: float) -> tuple[Array, Array, Array, NDArray[np.uint8]]:
        measured = np.all(np.abs(pressures) < 1e12, axis=1)
        mean, pattern = _split(np.where(measured[:, None], pressures, 0.0))
        cells, found = match(np.ascontiguousarray(pattern), self._table, self._seeds, self._seed_patterns)
        angles = (self._axis[0] + cells * (self._axis[1] - self._axis[0])) * self._sensed
        expected = found[:, :-1]
        impact = _dot(pattern, expected) / (_dot(expected, expected) + 1e-24)
        rest = pattern - impact[:, None] * expected
        signal, misfit = np.sqrt(_dot(pattern, pattern)), np.sqrt(_dot(rest, rest))
        alike = (impact > 0) & (misfit < np.minimum(MISFIT * impact + 3 * noise, signal / 2))
        flag = np.full(len(pressures), Flag.OUTSIDE_CONE, np.uint8)
        flag[alike & self._covers(angles)] = Flag.VALID
        flag[(signal < 4 * noise) | (np.maximum(signal, impact) < 10 * noise)] = Flag.NO_SIGNAL
        flag[~measured] = Flag.NOT_MEASURED
        return surface.to_direction(angles), impact, mean - impact * found[:, -1], flag


def _check_conditions(density: float, ambient_pressure: float | None, full_scale: float | None) -> None:
    optional = {"ambient_pressure": ambient_pressure, "full_scale": full_scale}
    given = {"density": density} | {name: value for name, value in optional.items() if value is not None}
    for name, value in given.items():
        if not 0 < numbers(name, value, ()) < np.inf:
            raise BadInput(f"{name}: must be a positive number, not {value}")
    if ambient_pressure and density < air.LIQUID and ambient_pressure / (air.DRY_AIR * density) < COLDEST:
        raise BadInput(f"ambient_pressure: {ambient_pressure:g} is too low for the density; is it in Pa?")


def _split(pressures: Array) -> tuple[Array, Array]:
    """Mean and pattern."""
    mean = pressures.mean(axis=1)
    return mean, pressures - mean[:, None]


def _dot(a: Array, b: Array) -> Array:
    return np.asarray(np.einsum("ij,ij->i", a, b))


def _spread(points: Points) -> tuple[Array, Array, Mask]:
    """Angles and coefficients that cover an area, and which of the two angles the probe senses.

    A sweep in one plane, as of a three-hole probe, is repeated sideways, so that one method serves both.
    """
    angles, coefficients = surface.to_angles(points.direction), points.coefficients
    holes = coefficients.shape[1]
    if holes < 3:
        raise BadInput(f"a calibration needs at least 3 holes, and this has {holes}")
    distinct = len(np.unique(angles.round(4), axis=0))
    sensed = np.abs(angles).max(axis=0, initial=0) > 1e-3
    least = 16 if sensed.all() else 7
    if distinct < least:
        raise BadInput(f"a calibration needs at least {least} flow directions, and this has {distinct}")
    if not sensed.all():
        sideways = np.linspace(-1, 1, 9)[:, None, None] * np.abs(angles).max() * ~sensed
        return (angles * sensed + sideways).reshape(-1, 2), np.tile(coefficients, (9, 1)), sensed
    if holes == 3:
        raise BadInput("three holes sense one angle only: keep the rows of one sweep, in yaw or in pitch")
    if np.linalg.matrix_rank(angles - angles.mean(axis=0), tol=1e-2) < 2:
        raise BadInput("the calibration's directions lie on one line, which is neither yaw nor pitch")
    return angles, coefficients, sensed
