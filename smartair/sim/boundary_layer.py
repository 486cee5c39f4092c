"""A virtual boundary layer over rows of roughness elements.

The roughness of a row follows Macdonald, Griffiths and Hall (1998). The rest is a plausible model that
shows the paper's qualitative findings, and is fitted to no measurement.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from smartair.blocks import Array
from smartair.campaign.terrain import PAPER_GRID

KARMAN = 0.4
DEPTH = 1.5  # of the boundary layer, m
DRAG_HEIGHT = 0.5  # where drag coefficients are referred to, m
FLOOR_ROUGHNESS = 2e-5  # m
PROBE_GAP = 0.3  # from the end of the fetch to the probes, m

# Elements are 50 mm wide and 100 mm long, 300 mm apart, and have a drag coefficient of 1.2.
WIDTH_PER_AREA = 0.05 / 0.3**2
PLAN_DENSITY = 0.1 * WIDTH_PER_AREA
ELEMENT_DRAG = 1.2
FREE_SPEED = 15.0  # m/s
DISPLACED = 1 - (1 - PLAN_DENSITY) * 4.43**-PLAN_DENSITY  # displacement height over element height


@dataclass(frozen=True)
class BoundaryLayer:
    """Row heights are (rows,) or (n, rows), upstream first; results are (heights,) or (n, heights)."""

    fetch: float = PAPER_GRID.fetch
    memory: float = 8.0  # how far downstream the flow remembers a roughness, m
    reach: float = 2 / 0.18  # how far upstream a probe sees best, over its height
    spread: float = 0.8  # of that footprint, in the logarithm of distance

    def mean_speed(self, row_heights: ArrayLike, heights: ArrayLike) -> Array:
        roughness, displacement = self._surface(row_heights, heights)
        at_top = _log_law(DEPTH, roughness, displacement)
        return FREE_SPEED * _log_law(np.minimum(heights, DEPTH), roughness, displacement) / at_top

    def intensity(self, row_heights: ArrayLike, heights: ArrayLike) -> Array:
        """σu over mean u."""
        stress_share = np.maximum(1 - np.asarray(heights) / DEPTH, 0.01)  # the free stream is not quite still
        intensity: Array = (
            0.9 * np.sqrt(stress_share) / _log_law(heights, *self._surface(row_heights, heights))
        )
        return intensity

    def _surface(self, row_heights: ArrayLike, heights: ArrayLike) -> tuple[Array, Array]:
        """The roughness length and the displacement height that are felt at each height."""
        rows = np.asarray(row_heights, dtype=float)
        count = rows.shape[-1]
        upstream = self.fetch * (1 - (np.arange(count) + 0.5) / count) + PROBE_GAP
        drag = (KARMAN / np.log(DRAG_HEIGHT / roughness_length(rows))) ** 2

        # The stress overshoots where a row is rougher than those that the flow has just passed.
        passed = np.tril(np.exp(-abs(upstream - upstream[:, None]) / self.memory), -1)
        passed[0, 0] = 1
        stress = drag**2 / _average(drag, passed)

        best_seen = self.reach * np.maximum(heights, 0.01).reshape(-1, 1)
        footprint = np.exp(-0.5 * (np.log(upstream / best_seen) / self.spread) ** 2)
        roughness = DRAG_HEIGHT * np.exp(-KARMAN / np.sqrt(_average(stress, footprint)))
        return roughness, DISPLACED * _average(rows, footprint)


def roughness_length(element_heights: Array) -> Array:
    exposed = (1 - DISPLACED) * np.maximum(element_heights, 1e-6)
    drag = 0.5 * ELEMENT_DRAG * WIDTH_PER_AREA * exposed
    roughness: Array = FLOOR_ROUGHNESS + exposed * np.exp(-KARMAN / np.sqrt(drag))
    return roughness


def _log_law(heights: ArrayLike, roughness: Array, displacement: Array) -> Array:
    """κU/u*, held above zero among the elements, where the law fails."""
    speed: Array = np.log(np.maximum((np.asarray(heights) - displacement) / roughness, 1.5))
    return speed


def _average(values: Array, weights: Array) -> Array:
    average: Array = values @ weights.T / weights.sum(axis=1)
    return average
