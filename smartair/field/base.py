"""What every field offers, whichever method made it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from smartair.arguments import finite, numbers
from smartair.blocks import VELOCITY, Array, Mask
from smartair.errors import BadInput
from smartair.field.region import Region, grid_points

if TYPE_CHECKING:
    import xarray


LABELS = {
    "p": ("static pressure", "Pa"),
    "p_total": ("total pressure", "Pa"),
    "cp": ("static pressure coefficient", "1"),
    "cp_total": ("total pressure coefficient", "1"),
    "valid_share": ("share of the samples nearby that were valid", "1"),
    "measured": ("whether the probe passed close by; elsewhere values are inferred", "1"),
    **{name: (f"velocity along {axis}", "m/s") for name, axis in zip(VELOCITY, "xyz", strict=True)},
    **{f"vorticity_{axis}": (f"vorticity about {axis}", "1/s") for axis in "xyz"},
    **{
        f"{name}_rms": (f"rms fluctuation of {name}, within the probe's bandwidth", units)
        for name, units in {"p": "Pa", "u": "m/s", "v": "m/s", "w": "m/s"}.items()
    },
}
_TAKEN = {*LABELS, *"xyz", "time", "phase", "flag", "velocity", "units", "long_name", "about"}


def is_taken(name: str) -> bool:
    """Whether a field, or one of its exports, already uses the name that a scalar would have."""
    return name in _TAKEN or name.endswith("_error")


@dataclass(frozen=True)
class Reference:
    """The free stream, from the job or a Pitot: never from the surveyed region."""

    speed: float
    density: float
    static_pressure: float = 0.0

    def __post_init__(self) -> None:
        if not (0 < self.speed < np.inf and 0 < self.density < np.inf and np.isfinite(self.static_pressure)):
            raise BadInput(f"a reference needs a positive speed and density and a finite pressure: {self}")

    @property
    def dynamic_pressure(self) -> float:
        return self.density * self.speed**2 / 2


class OnDemand(Mapping[str, Array]):
    """Columns that are each worked out when first read."""

    def __init__(self, makers: Mapping[str, Callable[[], Array]]) -> None:
        self._makers, self._made = makers, dict[str, Array]()

    def __getitem__(self, name: str) -> Array:
        if name not in self._made:
            self._made[name] = self._makers[name]()
        return self._made[name]

    def __contains__(self, name: object) -> bool:
        return name in self._makers

    def __iter__(self) -> Iterator[str]:
        return iter(self._makers)

    def __len__(self) -> int:
        return len(self._makers)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


@dataclass(frozen=True)
class Found:
    """A field at n points. Errors are standard errors. NaN marks a hole, or what was never sampled."""

    values: Mapping[str, Array]
    errors: Mapping[str, Array]
    measured: Mask  # False where the value is only inferred

    def _column(self, table: Mapping[str, Array], name: str) -> Array:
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

    @property
    def integral_time(self) -> float | None:
        """Of the fluctuations, over the whole region, where the method can tell."""
        return None

    @abstractmethod
    def evaluate(self, points: Array, phase: float | None) -> Found:
        """The field at (n, 3) finite points."""

    def at(self, points: ArrayLike, phase: float | None = None) -> Found:
        """The mean flow at the points, or its average at one phase, in radians."""
        places = finite("points", np.atleast_2d(numbers("points", points)), (-1, 3))
        return self.evaluate(places, None if phase is None else float(finite("phase", phase, ())))

    def to_xarray(
        self,
        spacing: float = 0.01,
        reference: Reference | None = None,
        units: Mapping[str, str] | None = None,
    ) -> "xarray.Dataset":
        """The field on a grid, with coefficients if there is a reference. `units` are the scalars'."""
        import xarray

        axes = self.region.axes(spacing)
        found, shape = self.at(grid_points(axes)), [len(axis) for axis in axes]
        values: dict[str, Any] = {**found.values, "measured": found.measured}
        errors = dict(found.errors)
        attributes: dict[str, float] = {"planar_flow": int(self.region.planar_flow)}
        if self.integral_time:
            attributes["integral_time"] = self.integral_time
        if reference:
            attributes |= {"reference_speed": reference.speed, "density": reference.density}
            attributes["reference_pressure"] = reference.static_pressure
            for name in {"p", "p_total"} & errors.keys():
                values[f"c{name}"] = (values[name] - reference.static_pressure) / reference.dynamic_pressure
                errors[f"c{name}"] = errors[name] / reference.dynamic_pressure
        variables = {}
        for name in sorted(values):
            title, unit = LABELS.get(name, (name, (units or {}).get(name, "unknown")))
            variables[name] = (tuple("xyz"), values[name].reshape(shape), {"long_name": title, "units": unit})
            if name in errors:
                label = {"long_name": f"standard error of {title}", "units": unit}
                variables[f"{name}_error"] = (tuple("xyz"), errors[name].reshape(shape), label)
        coordinates = {
            name: (name, axis, {"long_name": f"{name} in the tunnel's frame", "units": "m"})
            for name, axis in zip("xyz", axes, strict=True)
        }
        return xarray.Dataset(variables, coordinates, attributes)
