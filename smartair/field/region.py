"""The box, plane or line that is surveyed."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from smartair.blocks import Array, Mask
from smartair.errors import BadInput

MOST_GRID_POINTS = 20_000_000


@dataclass(frozen=True)
class Region:
    """Equal bounds on an axis give a plane or a line."""

    lower: Array
    upper: Array
    planar_flow: bool = False  # the flow is two-dimensional, in the region's plane
    compressible: bool = False  # Mach 0.3 or above

    @classmethod
    def between(
        cls, lower: ArrayLike, upper: ArrayLike, planar_flow: bool = False, compressible: bool = False
    ) -> "Region":
        low, high = np.array(lower, float), np.array(upper, float)
        if low.shape != (3,) or high.shape != (3,) or not np.isfinite([low, high]).all():
            raise BadInput("lower and upper must each be three finite numbers: x, y, z in metres")
        for axis, a, b in zip("xyz", low, high, strict=True):
            if a > b:
                raise BadInput(f"lower is above upper in {axis} ({a:g} > {b:g}): are the bounds swapped?")
        if (low == high).all():
            raise BadInput("lower and upper are the same point: a region is a line, a plane or a box")
        return cls(low, high, planar_flow, compressible)

    @property
    def span(self) -> Array:
        return self.upper - self.lower

    @property
    def free(self) -> Mask:
        """The axes along which the region extends."""
        return self.span > 0

    @property
    def solenoidal(self) -> bool:
        """Whether continuity holds among the free axes. It does not in a plane cut through a 3-D flow."""
        dimensions = int(self.free.sum())
        return not self.compressible and (dimensions == 3 or (dimensions == 2 and self.planar_flow))

    def axes(self, spacing: float) -> list[Array]:
        """A grid from bound to bound, no coarser than `spacing`."""
        if not 0 < spacing < np.inf:
            raise BadInput(f"spacing must be a positive number of metres, not {spacing}")
        counts = np.ceil(self.span / spacing - 1e-6) + 1
        if counts.prod() > MOST_GRID_POINTS:
            raise BadInput(
                f"a spacing of {spacing:g} m gives {counts.prod():,.0f} grid points; "
                f"the limit is {MOST_GRID_POINTS:,}"
            )
        return [np.linspace(a, b, int(n)) for a, b, n in zip(self.lower, self.upper, counts, strict=True)]


def grid_points(axes: list[Array]) -> Array:
    """(n, 3), with z varying fastest."""
    return np.stack(np.meshgrid(*axes, indexing="ij"), -1).reshape(-1, 3)
