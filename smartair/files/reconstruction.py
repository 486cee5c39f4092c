"""From a table's measurements to a field: as a survey if they are a probe's log, and else as point means."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray

from smartair.blas import one_thread
from smartair.blocks import VELOCITY, Array, Flag, Mask, Samples
from smartair.errors import BadInput
from smartair.field.base import Field, Reference
from smartair.field.region import Region
from smartair.field.smooth.fitting import FEWEST_AVERAGES, fit_points
from smartair.field.smooth.store import STEPS
from smartair.field.smooth.units import Units
from smartair.files.measurements import Measurements
from smartair.motion.space import FreeSpace
from smartair.survey.model import FIRST_SAMPLES, LONGEST_STEP, Model, fit
from smartair.survey.planner import Brief

GRID_POINTS = {1: 1000, 2: 50_000, 3: 200_000}  # by default at most, for a line, a plane and a box
POINTS_PER_ROW, FEWEST_POINTS = 50, 50_000  # a finer grid takes longer, and shows no more
STRAYS = 1  # per cent of a log's rows, on each side, that may lie off its plane or line
LONGEST_STRIDE = 2  # finest details between two rows; beyond it, averaging along the path blurs the field
INSTANT = 1e6  # m/s²: nothing is planned, so the acceleration limits nothing


class Reconstruction:
    """Making one is quick, and checks the measurements. `about` is what smartair wrote above the table."""

    def __init__(self, found: Measurements, about: Mapping[str, str], planar_flow: bool) -> None:
        self._found, self._valid = found, found.flag == Flag.VALID
        position = found.position[self._valid]
        if len(np.unique(position[:: 1 + len(position) // 100_000], axis=0)) < FEWEST_AVERAGES:
            raise BadInput(
                f"a field needs values at {FEWEST_AVERAGES} different places or more; {len(position)} of "
                f"the table's {len(self._valid)} rows have all their values"
            )
        planar_flow |= about.get("planar_flow") == "1"
        surveyed = _surveyed(about, position, planar_flow)
        self.region = surveyed or _spanned(position, 0, planar_flow)
        self._speed = self._probe_speed()
        if self.is_log and not surveyed:
            self.region = _spanned(position, STRAYS, planar_flow)
        if planar_flow and self.region.free.sum() != 2:
            raise BadInput(
                "--planar-flow: it is for positions in one plane, normal to x, y or z; these are not"
            )

    @property
    def is_log(self) -> bool:
        return self._speed is not None

    @property
    def used(self) -> Mask:
        inside = Units.of(self.region).covers(self._found.position)
        timed = np.isfinite(self._found.time) if self.is_log and self._found.time is not None else True
        return np.asarray(self._valid & inside & timed)

    def flattened(self) -> list[str]:
        """The axes along which the positions vary and the region does not, as when their units differ."""
        varies = np.ptp(self._found.position[self._valid], axis=0) > 0
        return [axis for axis, lost in zip("xyz", varies & ~self.region.free, strict=True) if lost]

    def usual_spacing(self) -> float:
        """A round number, whatever the scale of the table."""
        sides = self.region.span[self.region.free]
        points = min(GRID_POINTS[len(sides)], max(FEWEST_POINTS, POINTS_PER_ROW * self._valid.sum()))
        least = (sides.prod() / points) ** (1 / len(sides))
        decade = np.floor(np.log10(least))
        return next(
            step for m in (1, 1.5, 2, 2.5, 4, 5, 8, 10) if (step := float(f"{m}e{decade:.0f}")) >= least
        )

    def field(self) -> Field:
        if self._speed is None:
            return self._fit_means()
        found, region = self._found, self.region
        assert found.time is not None
        order = np.argsort(found.time, kind="stable")[: np.isfinite(found.time).sum()]
        model = Model(Brief(region, FreeSpace(region.lower, region.upper, self._speed, INSTANT), self._speed))
        with one_thread():
            model.add(Samples(found.time, found.position, found.values, found.flag, found.phase)[order])
            return fit(model.snapshot(), None, final=True)

    def _fit_means(self) -> Field:
        """A place where the probe was rejected stays, as a hole. A blank cell tells nothing of its place."""
        found, region = self._found, self.region
        rejected = np.isin(found.flag, (Flag.OUTSIDE_CONE, Flag.SATURATED, Flag.NO_SIGNAL))
        rows = (self._valid | rejected) & Units.of(region).covers(found.position)
        values: dict[str, Any] = {
            name: np.where(self._valid, column, np.nan)[rows] for name, column in found.values.items()
        }
        return fit_points(found.position[rows].clip(region.lower, region.upper), values, region.planar_flow)

    def _probe_speed(self) -> float | None:
        """Its usual top speed; None if rows lie too far apart, in time or place, to be averaged along a path.

        It is measured over the length of the finest detail, as noisy poses inflate it from row to row.
        """
        if self._found.time is None:
            return None
        rows = np.flatnonzero(np.isfinite(self._found.time) & (self._found.flag != Flag.NO_POSE))
        rows = rows[np.argsort(self._found.time[rows], kind="stable")]
        time, position = self._found.time[rows], self._found.position[rows]
        if self._valid[rows].sum() < FIRST_SAMPLES or not 0 < np.median(np.diff(time)) < LONGEST_STEP:
            return None
        detail = Units.of(self.region).size / STEPS
        if np.median(np.linalg.norm(np.diff(position, axis=0), axis=1)) > LONGEST_STRIDE * detail:
            return None
        for lag in 2 ** np.arange(int(np.log2(len(rows)))):
            distance = np.percentile(np.linalg.norm(position[lag:] - position[:-lag], axis=1), 90)
            if distance > detail:
                return float(distance / np.median(time[lag:] - time[:-lag]))
        return None


def breaks_continuity(grid: xarray.Dataset) -> bool:
    """Whether the terms of the divergence mostly fail to cancel, as when an axis is mirrored."""
    pairs = [(name, axis) for name, axis in zip(VELOCITY, "xyz", strict=True) if grid.sizes[axis] > 1]
    if any(name not in grid for name, _ in pairs):
        return False
    if not any(grid[name].std() > 3 * grid[f"{name}_error"].median() for name, _ in pairs):
        return False  # a uniform flow, whose slopes are all noise
    terms = np.array([grid[name].differentiate(axis).values[grid["measured"].values] for name, axis in pairs])
    return bool(np.nansum(abs(terms.sum(0))) > np.nansum(abs(terms)) / 2)


def reference_in(about: Mapping[str, str]) -> Reference | None:
    keys = "reference_speed", "density", "reference_pressure"
    return Reference(*(_stated(about, key)[0] for key in keys)) if about.keys() >= set(keys) else None


def _surveyed(about: Mapping[str, str], position: Array, planar_flow: bool) -> Region | None:
    """The region of the run that gave the samples, unless they have since been moved out of it."""
    if not about.keys() >= {"region_lower_m", "region_upper_m"}:
        return None
    region = Region.between(_stated(about, "region_lower_m"), _stated(about, "region_upper_m"), planar_flow)
    return region if Units.of(region).covers(position).mean() > 0.9 else None


def _stated(about: Mapping[str, str], key: str) -> list[float]:
    try:
        return [float(word) for word in about[key].strip("[]").replace(",", ".").split(" ")]
    except ValueError:
        raise BadInput(f"the line '# {key}' above the table should hold numbers") from None


def _spanned(position: Array, strays: float, planar_flow: bool) -> Region:
    """The box around the positions, flattened along any axis on which they hardly vary."""
    bulk = Region(*np.percentile(position, [strays, 100 - strays], axis=0))
    free, middle = Units.of(bulk).span > 0, np.median(position, axis=0)
    lower, upper = (np.where(free, bound, middle) for bound in (position.min(0), position.max(0)))
    return Region.between(lower, upper, planar_flow)
