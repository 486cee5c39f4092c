"""Simulated multi-hole probes: the relative flow in, hole pressures out. Nothing here uses the reduction."""

from abc import ABC, abstractmethod
from typing import Self

import numpy as np
from scipy.interpolate import CloughTocher2DInterpolator
from scipy.optimize import least_squares
from scipy.spatial import KDTree
from scipy.special import expit

from smartair.blocks import Array
from smartair.errors import BadInput
from smartair.files.calibrations import read_contents
from smartair.probe.air import impact_pressure
from smartair.probe.surface import to_angles, to_direction

BASE_PRESSURE = -0.5  # coefficient in separated flow
SEPARATION = np.radians(85)  # between a hole's normal and the oncoming flow
_TRANSITION = np.radians(6)


class Response(ABC):
    holes: int

    def pressures(
        self, velocity: Array, static: Array, density: float, ambient_pressure: float | None = None
    ) -> Array:
        """(n, holes), from the relative flow (n, 3) in the probe's frame and the static pressure (n,)."""
        impact = impact_pressure(np.linalg.norm(velocity, axis=1), static, density, ambient_pressure)
        return static[:, None] + impact[:, None] * self._coefficients(to_angles(velocity))

    @abstractmethod
    def _coefficients(self, angles: Array) -> Array: ...


class ModelProbe(Response):
    """A rounded tip with a hole at its centre, p1, and a ring of others. It is made a little unevenly."""

    def __init__(self, holes: int = 7) -> None:
        if holes < 3:
            raise BadInput(f"holes: a probe has at least 3, not {holes}")
        self.holes = holes
        roll = 2 * np.pi * np.arange(holes - 1) / (holes - 1)
        ring = np.radians(40) * np.column_stack([np.sin(roll), np.cos(roll)])
        flaws = np.random.default_rng(holes).normal(0, 0.01, (holes, 4))
        self._shape = np.column_stack([np.vstack([[0, 0], ring]), np.tile([1.0, 1.6], (holes, 1))]) + flaws

    def calibration_table(self, cone_deg: float = 60) -> str:
        """A CSV as a calibration tunnel gives it, with its scatter. Three holes are swept in yaw only."""
        speed, density, steps = 15.0, 1.2, np.linspace(-cone_deg, cone_deg, 31)
        if self.holes == 3:
            yaw, pitch = np.radians(steps), np.zeros(len(steps))
        else:
            rings = [
                (cone, np.arange(6 * ring) / (3 * ring) * np.pi) for ring, cone in enumerate(steps[16:], 1)
            ]
            angles = [
                np.radians(cone) * np.column_stack([np.cos(roll), np.sin(roll)]) for cone, roll in rings
            ]
            u, v, w = to_direction(np.vstack([[0, 0], *angles])).T
            yaw, pitch = np.arctan2(w, u), np.arcsin(v)
        flow = speed * np.column_stack(
            [np.cos(pitch) * np.cos(yaw), np.sin(pitch), np.cos(pitch) * np.sin(yaw)]
        )
        pressures = self.pressures(flow, np.zeros(len(flow)), density)
        pressures += np.random.default_rng(0).normal(0, 0.03, pressures.shape)
        lines = [
            f"# serial: simulated {self.holes}-hole probe",
            "yaw,pitch,speed,density," + ",".join(f"p{hole + 1}" for hole in range(self.holes)),
            "(deg),(deg),(m/s),(kg/m^3)" + ",(Pa)" * self.holes,
        ]
        for at_yaw, at_pitch, row in zip(np.degrees(yaw), np.degrees(pitch), pressures, strict=True):
            lines.append(",".join(f"{cell:.3f}" for cell in (at_yaw, at_pitch, speed, density, *row)))
        return "\n".join(lines) + "\n"

    def _coefficients(self, angles: Array) -> Array:
        return _rounded_tip(angles, self._shape)


class TabulatedProbe(Response):
    """Passes through every point of a calibration, scatter included, and fades into a rounded tip beyond."""

    def __init__(self, direction: Array, coefficients: Array) -> None:
        self.holes = coefficients.shape[1]
        angles = to_angles(direction)
        shape = np.array([_fit_hole(angles, column) for column in coefficients.T])
        departure = coefficients - _rounded_tip(angles, shape)

        axis = np.radians(np.arange(-186, 187, 6))
        beyond = np.stack(np.meshgrid(axis, axis), axis=2).reshape(-1, 2)
        tree = KDTree(np.unique(angles, axis=0))
        spacing = max(np.radians(4), tree.query(tree.data, 2)[0][:, 1].max())
        distance, nearest = KDTree(angles).query(beyond)
        fade = np.exp(-((distance / np.radians(20)) ** 2))
        continued = _rounded_tip(beyond, shape) + fade[:, None] * departure[nearest]
        far = distance > spacing
        self._interpolate = CloughTocher2DInterpolator(
            np.vstack([angles, beyond[far]]), np.vstack([coefficients, continued[far]])
        )

    @classmethod
    def parse(cls, text: str | bytes, source: str = "the calibration") -> Self:
        points = read_contents(text, source).points
        return cls(points.direction, points.coefficients)

    def _coefficients(self, angles: Array) -> Array:
        return np.asarray(self._interpolate(angles))


def _rounded_tip(angles: Array, shape: Array) -> Array:
    """Potential flow round a sphere until it separates, for holes (holes, 4).

    Each has the angles of the flow that it faces, its coefficient then, and its fall with sin² from there.
    """
    cosine = (to_direction(angles) @ to_direction(shape[:, :2]).T).clip(-1, 1)
    attached = expit((SEPARATION - np.arccos(cosine)) / _TRANSITION)
    potential = shape[:, 2] - shape[:, 3] * (1 - cosine**2)
    return np.asarray(BASE_PRESSURE + attached * (potential - BASE_PRESSURE))


def _fit_hole(angles: Array, coefficient: Array) -> Array:
    start = np.array([*angles[np.argmax(coefficient)], 1.0, 1.6])

    def misfit(shape: Array) -> Array:  # the weak pull to the start settles what a narrow table leaves open
        return np.append(_rounded_tip(angles, shape[None])[:, 0] - coefficient, 0.01 * (shape - start))

    return np.asarray(least_squares(misfit, start).x)
