"""The smooth field, read at any points. Each quantity is worked out only when it is asked for."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from smartair.blocks import VELOCITY, Array, Mask
from smartair.errors import Refused
from smartair.field.base import Field, Found, OnDemand
from smartair.field.region import Region
from smartair.field.smooth.coverage import Coverage
from smartair.field.smooth.periodic import Periodic
from smartair.field.smooth.posterior import Mean, Posterior
from smartair.field.smooth.units import Channels, Units
from smartair.motion.space import FreeSpace

Makers = dict[str, Callable[[], Array]]

STEP = 1e-4  # sizes, of the differences that give vorticity


@dataclass(frozen=True)
class Fluctuations:
    """The rms of each fluctuating quantity, smoothed as the activity is."""

    names: list[str]
    mean: Mean
    integral_time: float


@dataclass(frozen=True)
class SmoothField(Field):
    region: Region
    space: FreeSpace | None
    channels: Channels
    hop: float
    mean: Mean
    doubt: Posterior  # on fewer pools than the mean, for the errors
    margin: float  # on the errors, as the kernel is itself uncertain
    explored: float  # the path so far, in first looks at the region
    coverage: Coverage
    fluctuations: Fluctuations | None
    periodic: Periodic | None

    @property
    def units(self) -> Units:
        return Units.of(self.region)

    @property
    def integral_time(self) -> float | None:
        return self.fluctuations.integral_time if self.fluctuations else None

    def evaluate(self, points: Array, phase: float | None) -> Found:
        if phase is not None and self.periodic is None:
            raise Refused("the field has no phase averages: too few of its samples came with a phase")
        x, reachable = self.units.inward(points), self.units.covers(points, self.space)
        known = reachable & ~self.coverage.holes(x)
        view = _View(self, x[known], phase)

        def placed(column: Callable[[], Array], rows: Mask = known) -> Array:
            out = np.full(len(points), np.nan)
            out[rows] = column()
            return out

        values, errors = (
            {name: partial(placed, column) for name, column in table.items()} for table in view.tables()
        )
        values["valid_share"] = partial(placed, lambda: self.coverage.valid_share(x[reachable]), reachable)
        return Found(OnDemand(values), OnDemand(errors), known & self.coverage.measured(x))


class _View:
    """A field at points where it has a value. What several quantities need is worked out once."""

    def __init__(self, field: SmoothField, x: Array, phase: float | None) -> None:
        self.field, self.x, self.phase, self.channels = field, x, phase, field.channels
        self._slopes: dict[int, Array] = {}

    def tables(self) -> tuple[Makers, Makers]:
        quantities, fluctuations = self.channels.quantities, self.field.fluctuations
        values: Makers = {name: partial(self.value, q) for q, name in enumerate(quantities)}
        errors: Makers = {name: partial(self.error, name) for name in quantities}
        for k, name in enumerate(fluctuations.names if fluctuations else ()):
            values[f"{name}_rms"] = partial(self.rms, k)
        for axis, name in enumerate("xyz"):
            if set(VELOCITY) - {VELOCITY[axis]} <= set(quantities):
                values[f"vorticity_{name}"] = partial(self.vorticity, axis)
        return values, errors

    def _quantities(self, x: Array, channels: list[int]) -> Array:
        """(n, quantity), right in the columns of those channels and of what is constant."""
        scaled = self.field.mean(x, channels)
        if self.field.periodic and self.phase is not None:
            scaled += self.field.periodic.at(x, self.phase, channels)
        out, columns = np.tile(self.channels.centre, (len(x), 1)), self.channels.live[channels]
        out[:, columns] += self.channels.scale[columns] * scaled
        return out

    @cached_property
    def _values(self) -> Array:
        return self._quantities(self.x, list(range(len(self.channels.live))))

    def value(self, quantity: int) -> Array:
        return self._values[:, quantity]

    @cached_property
    def _variance(self) -> Array:
        field = self.field
        variance = field.margin**2 * field.doubt.variance(self.x, list(range(len(self.channels.live))))
        return (
            variance + field.periodic.variance(self.x)
            if field.periodic and self.phase is not None
            else variance
        )

    def error(self, name: str) -> Array:
        if name not in self.channels.names:
            return np.zeros(len(self.x))
        c = self.channels.names.index(name)
        return np.asarray(self.channels.scale[self.channels.live[c]] * np.sqrt(self._variance[:, c]))

    @cached_property
    def _rms(self) -> Array:
        assert self.field.fluctuations
        return np.maximum(self.field.fluctuations.mean(self.x), 0)

    def rms(self, k: int) -> Array:
        return self._rms[:, k]

    def _slope(self, component: int, axis: int) -> Array:
        """Unknown across a plane or a line, unless the flow is declared not to vary there."""
        units, channels = self.field.units, self.channels
        if not units.span[axis]:
            flat = self.field.region.planar_flow and np.count_nonzero(units.span) == 2
            return np.full(len(self.x), 0.0 if flat else np.nan)
        if axis not in self._slopes:
            across = [c for c in channels.velocity if channels.names[c] != VELOCITY[axis]]
            ahead = self._quantities(self.x + STEP * np.eye(3)[axis], across)
            self._slopes[axis] = (ahead - self._values) / (STEP * units.size)
        return self._slopes[axis][:, channels.quantities.index(VELOCITY[component])]

    def vorticity(self, axis: int) -> Array:
        first, second = (axis + 1) % 3, (axis + 2) % 3
        return self._slope(second, first) - self._slope(first, second)
