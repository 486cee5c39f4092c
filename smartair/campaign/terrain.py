"""The grid of roughness elements, and the families of terrain that a campaign explores.

Heights are in metres and angles in radians. Row 0 is the farthest upstream.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from smartair.blocks import Array
from smartair.errors import BadInput

Parameter = float | tuple[float, float]  # fixed, or free between two bounds

ROUNDING = 1e-12
SHAPES: dict[str, Callable[[Array], Array]] = {
    "sine": np.sin,
    "triangle": lambda angle: 2 / np.pi * np.arcsin(np.sin(angle)),
    "square": lambda angle: np.where(np.sin(angle) > -ROUNDING, 1.0, -1.0),
}


@dataclass(frozen=True)
class Grid:
    """The Terraformer's geometry; the defaults are the paper's."""

    rows: int = 62
    columns: int = 18
    fetch: float = 18.3
    highest: float = 0.16

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not 0 < value < np.inf:
                raise BadInput(f"{name}: must be positive and finite, not {value}")

    @property
    def positions(self) -> Array:
        """Each row's distance from the upstream end."""
        return (np.arange(self.rows, dtype=float) + 0.5) * self.fetch / self.rows

    def check_travel(self, what: str, low: float, high: float) -> None:
        if not -ROUNDING <= low <= high <= self.highest + ROUNDING:
            raise BadInput(
                f"{what}: the elements would reach from {1000 * low:g} to {1000 * high:g} mm, "
                f"and their travel is 0 to {1000 * self.highest:g} mm"
            )


PAPER_GRID = Grid()


@dataclass(frozen=True, eq=False)
class Terrain:
    """What the Terraformer is set to."""

    heights: Array  # (rows, columns)
    rotations: Array  # (rows, columns)
    clipped: int = 0  # elements held at an end of their travel


class Family(ABC):
    """Terrains that depend on a few inputs: `Study(family.laws, benchmark, terrain=family.row_heights)`."""

    names: tuple[str, ...] = ()

    def __init__(self, rotation: ArrayLike, grid: Grid) -> None:
        self.grid = grid
        self._rotations = _per_element("rotation", rotation, grid)

    @property
    def laws(self) -> list[Any]:
        """For each name, a (low, high) pair or a frozen scipy law."""
        return []

    def row_heights(self, thetas: ArrayLike) -> Array:
        """The heights (n, rows) that the inputs (n, d) give, clipped to the travel."""
        return np.clip(self._wanted(self._checked(thetas)), 0, self.grid.highest)

    def terrain(self, theta: ArrayLike = ()) -> Terrain:
        (wanted,), (rows,) = self._wanted(self._checked(theta)), self.row_heights(theta)
        clipped = int(np.sum(abs(wanted - rows) > ROUNDING)) * self.grid.columns
        return Terrain(np.repeat(rows[:, None], self.grid.columns, axis=1), self._rotations.copy(), clipped)

    @abstractmethod
    def _wanted(self, thetas: Array) -> Array:
        """Row heights before clipping."""

    def _checked(self, thetas: ArrayLike) -> Array:
        values = np.atleast_2d(np.asarray(thetas, dtype=float))
        if values.shape[1:] != (len(self.names),) or not np.isfinite(values).all():
            raise BadInput(f"theta: needs one finite number for each of {list(self.names)}")
        return values


class _Parametric(Family):
    """A family whose inputs are those of its parameters that were given as ranges."""

    def __init__(self, parameters: dict[str, Parameter], rotation: float, grid: Grid) -> None:
        super().__init__(rotation, grid)
        self._bounds = {name: _bounds(name, value) for name, value in parameters.items()}
        self.names = tuple(name for name, (low, high) in self._bounds.items() if low < high)

    @property
    def laws(self) -> list[Any]:
        return [self._bounds[name] for name in self.names]

    def _values(self, name: str, thetas: Array) -> Array:
        """A column with the parameter's value for each row of inputs."""
        if name in self.names:
            return thetas[:, [self.names.index(name)]]
        return np.full((len(thetas), 1), self._bounds[name][0])


class Uniform(_Parametric):
    """Every element at one height."""

    def __init__(self, height: Parameter = 0.08, *, rotation: float = 0.0, grid: Grid = PAPER_GRID) -> None:
        super().__init__({"height": height}, rotation, grid)
        grid.check_travel("height", *self._bounds["height"])

    def _wanted(self, thetas: Array) -> Array:
        return np.repeat(self._values("height", thetas), self.grid.rows, axis=1)


class Wave(_Parametric):
    """mean + amplitude · shape(2π · wavenumber · x / fetch + phase)."""

    def __init__(
        self,
        shape: str = "sine",
        *,
        amplitude: Parameter,
        mean: Parameter = 0.08,
        wavenumber: Parameter = 3.0,
        phase: Parameter = 0.0,
        rotation: float = 0.0,
        grid: Grid = PAPER_GRID,
    ) -> None:
        if shape not in SHAPES:
            raise BadInput(f"shape: {shape!r} is not one of {', '.join(SHAPES)}")
        parameters = {"mean": mean, "amplitude": amplitude, "wavenumber": wavenumber, "phase": phase}
        super().__init__(parameters, rotation, grid)
        self.shape = shape
        (low, high), swing = self._bounds["mean"], max(map(abs, self._bounds["amplitude"]))
        grid.check_travel("mean and amplitude", low - swing, high + swing)
        if max(map(abs, self._bounds["wavenumber"])) > grid.rows / 2:
            raise BadInput(f"wavenumber: {grid.rows} rows cannot form more than {grid.rows / 2:g} waves")

    def _wanted(self, thetas: Array) -> Array:
        mean, amplitude, wavenumber, phase = (self._values(name, thetas) for name in self._bounds)
        angle = 2 * np.pi * wavenumber * self.grid.positions / self.grid.fetch + phase
        return mean + amplitude * SHAPES[self.shape](angle)


class RandomTerrain(Family):
    """The first Karhunen–Loève modes of a Gaussian field, with one standard normal input for each.

    The covariance is deviation² · exp(−r) · cos(r), where r is the gap over twice the length. A Gaussian
    has no bounds, so its far tails are clipped to the travel, and `Terrain.clipped` says when.
    """

    def __init__(
        self,
        modes: int,
        *,
        mean: float = 0.08,
        deviation: float = 0.01,
        length: float = 3.0,
        rotation: float = 0.0,
        grid: Grid = PAPER_GRID,
    ) -> None:
        super().__init__(rotation, grid)
        if not 1 <= modes <= grid.rows:
            raise BadInput(f"modes: must be from 1 to the {grid.rows} rows, not {modes}")
        if not (deviation > 0 and 0 < length < np.inf):
            raise BadInput(f"deviation and length: must be positive, not {deviation} and {length}")
        grid.check_travel("mean ± 2 deviations", mean - 2 * deviation, mean + 2 * deviation)
        gap = abs(grid.positions[:, None] - grid.positions) / (2 * length)
        variances, shapes = np.linalg.eigh(deviation**2 * np.exp(-gap) * np.cos(gap))
        shapes *= np.copysign(np.sqrt(variances.clip(0)), shapes[-1])  # each mode raises the last row
        self.names = tuple(f"mode_{number + 1}" for number in range(modes))
        self._mean, self._modes = mean, shapes.T[::-1][:modes]

    @property
    def laws(self) -> list[Any]:
        from scipy import stats  # slow to import, and most users of this module never need it

        return [stats.norm()] * len(self.names)

    def _wanted(self, thetas: Array) -> Array:
        rows: Array = self._mean + thetas @ self._modes
        return rows


class Table(Family):
    """One stated terrain. Heights and rotations are each one number, one per row, or one per element."""

    def __init__(self, heights: ArrayLike, *, rotation: ArrayLike = 0.0, grid: Grid = PAPER_GRID) -> None:
        super().__init__(rotation, grid)
        self._heights = _per_element("heights", heights, grid)
        grid.check_travel("heights", self._heights.min(), self._heights.max())

    def terrain(self, theta: ArrayLike = ()) -> Terrain:
        self._checked(theta)
        return Terrain(self._heights.clip(0, self.grid.highest), self._rotations.copy())

    def _wanted(self, thetas: Array) -> Array:
        return np.tile(self._heights.mean(axis=1), (len(thetas), 1))


def _bounds(name: str, parameter: Parameter) -> tuple[float, float]:
    values = np.atleast_1d(np.asarray(parameter, dtype=float))
    if values.shape not in ((1,), (2,)) or not np.isfinite(values).all() or values[0] > values[-1]:
        raise BadInput(f"{name}: must be a finite number, or a range from low to high, not {parameter}")
    return float(values[0]), float(values[-1])


def _per_element(name: str, given: ArrayLike, grid: Grid) -> Array:
    values = np.asarray(given, dtype=float)
    if values.shape not in ((), (grid.rows,), (grid.rows, 1), (grid.rows, grid.columns)):
        raise BadInput(f"{name}: has shape {values.shape}, and the grid is {grid.rows} × {grid.columns}")
    if not np.isfinite(values).all():
        raise BadInput(f"{name}: must be finite")
    return np.full((grid.columns, grid.rows), values.T).T.copy()
