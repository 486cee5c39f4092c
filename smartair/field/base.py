"""What every field offers, whichever method made it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from smartair.blocks import VELOCITY, Array, Mask
from smartair.errors import BadInput
from smartair.field.region import Region, grid_points

if TYPE_CHECKING:
    import xarray


@dataclass(frozen=True)
class Found:
    """A field at n points. Errors are standard errors. NaN marks a hole, or what was never sampled."""

    values: dict[str, Array]
    errors: dict[str, Array]
    measured: Mask  # False where the value is only inferred

    def _column(self, table: dict[str, Array], name: str) -> Array:
        return table.get(name, np.full(len(self.measured), np.nan))

    @property
    def pressure(self) -> Array:
        return self._column(self.values, "p")

    @property
    def pressure_error(self) -> Array:
        return self._column(self.errors, "p")

    @property
    def velocity(self) -> Array:
        return np.stack([self._column(self.values, name) for name in VELOCITY], 1)

    @property
    def velocity_error(self) -> Array:
        return np.stack([self._column(self.errors, name) for name in VELOCITY], 1)


class Field(ABC):
    """Immutable, and small when pickled: the daemon passes fields between processes."""

    region: Region

    @abstractmethod
    def evaluate(self, points: Array, phase: float | None) -> Found:
        """The field at (n, 3) finite points."""

    def at(self, points: ArrayLike, phase: float | None = None) -> Found:
        """The mean flow at the points, or its average at one phase, in radians."""
        places = np.atleast_2d(np.asarray(points, float))
        if places.ndim != 2 or places.shape[1] != 3 or not np.isfinite(places).all():
            raise BadInput(f"points must be finite, with shape (n, 3), not {places.shape}")
        return self.evaluate(places, phase)

    def to_xarray(self, spacing: float = 0.01) -> "xarray.Dataset":
        import xarray

        axes = self.region.axes(spacing)
        found, shape = self.at(grid_points(axes)), [len(axis) for axis in axes]
        errors = {f"{name}_error": error for name, error in found.errors.items()}
        columns = {**found.values, **errors, "measured": found.measured}
        return xarray.Dataset(
            {name: (("x", "y", "z"), column.reshape(shape)) for name, column in columns.items()},
            {name: (name, axis, {"units": "m"}) for name, axis in zip("xyz", axes, strict=True)},
            {"planar_flow": int(self.region.planar_flow)},
        )
