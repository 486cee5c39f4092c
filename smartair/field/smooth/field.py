"""The smooth field, read at any points. Each quantity is worked out only when it is asked for."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, partial

import numpy as np

from smartair.blocks import VELOCITY, Array, Mask
from smartair.errors import Refused
from smartair.field.base import Field, Found, OnDemand
from smartair.field.region import Region
from smartair.field.smooth.coverage import Coverage
from smartair.field.smooth.periodic import Periodic
from smartair.field.smooth.posterior import Doubt, Mean
from smartair.field.smooth.units import Channels, Units
from smartair.motion.space import FreeSpace

STEP = 0.004  # sizes, of the differences that give vorticity


@dataclass(frozen=True)
class Fluctuations:
    """The rms of each fluctuating quantity, smoothed as the activity is."""

    names: list[str]
    mean: Mean
    per_activity: Array  # each rms over the activity, on the whole
    integral_time: float


@dataclass(frozen=True)
class SmoothField(Field):
    region: Region
    space: FreeSpace | None
    channels: Channels
    hop: float
    mean: Mean
    doubt: Doubt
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

    def reachable(self, points: Array) -> Mask:
        inside = self.units.covers(points)
        if self.space is not None:
            inside[inside] = self.space.contains(points[inside].clip(self.region.lower, self.region.upper))
        return inside

    def evaluate(self, points: Array, phase: float | None) -> Found:
        if phase is not None and self.periodic is None:
            raise Refused("the field has no phase averages: too few of its samples came with a phase")
        x, reachable = self.units.inward(points), self.reachable(points)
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
    """A field at points where it has a value."""

    def __init__(self, field: SmoothField, x: Array, phase: float | None) -> None:
        self.field, self.x, self.phase, self.channels = field, x, phase, field.channels
        self.deviation = cache(lambda c: field.margin * np.sqrt(field.doubt(x, [c])[:, 0]))

    def tables(self) -> tuple[dict[str, Callable[[], Array]], dict[str, Callable[[], Array]]]:
        quantities, fluctuations = self.channels.quantities, self.field.fluctuations
        values: dict[str, Callable[[], Array]] = {name: partial(self.value, name) for name in quantities}
        errors: dict[str, Callable[[], Array]] = {name: partial(self.error, name) for name in quantities}
        if fluctuations:
            for k, name in enumerate(fluctuations.names):
                values[f"{name}_rms"] = partial(self.rms, fluctuations, k)
                errors[f"{name}_rms"] = partial(self.rms_error, fluctuations, k)
        if set(VELOCITY) <= set(quantities):
            values |= {f"vorticity_{name}": partial(self.vorticity, axis) for axis, name in enumerate("xyz")}
        return values, errors

    def _scaled(self, x: Array, channels: list[int]) -> Array:
        scaled = self.field.mean(x, channels)
        if self.field.periodic and self.phase is not None:
            scaled += self.field.periodic.at(x, self.phase, channels)
        return scaled

    @cached_property
    def _values(self) -> Array:
        live, out = self.channels.live, np.tile(self.channels.centre, (len(self.x), 1))
        out[:, live] += self.channels.scale[live] * self._scaled(self.x, list(range(len(live))))
        return out

    def value(self, name: str) -> Array:
        return self._values[:, self.channels.quantities.index(name)]

    @cached_property
    def _wave_variance(self) -> Array:
        periodic = self.field.periodic
        if periodic is None or self.phase is None:
            return np.zeros((1, len(self.channels.live)))
        return periodic.variance(self.x)

    def error(self, name: str) -> Array:
        if name not in self.channels.names:
            return np.zeros(len(self.x))
        c = self.channels.names.index(name)
        deviation = np.sqrt(self.deviation(c) ** 2 + self._wave_variance[:, c])
        return np.asarray(self.channels.scale[self.channels.live[c]] * deviation)

    def rms(self, fluctuations: Fluctuations, k: int) -> Array:
        return np.maximum(fluctuations.mean(self.x, [k])[:, 0], 0)

    def rms_error(self, fluctuations: Fluctuations, k: int) -> Array:
        return np.asarray(fluctuations.per_activity[k] * self.deviation(len(self.channels) - 1))

    def _slope(self, component: int, axis: int) -> Array:
        """Unknown across a plane or a line, unless the flow is declared not to vary there."""
        units, name = self.field.units, VELOCITY[component]
        if not units.span[axis]:
            flat = self.field.region.planar_flow and np.count_nonzero(units.span) == 2
            return np.full(len(self.x), 0.0 if flat else np.nan)
        if name not in self.channels.names:
            return np.zeros(len(self.x))
        c, step = self.channels.names.index(name), STEP * np.eye(3)[axis]
        rise = self._scaled(self.x + step, [c]) - self._scaled(self.x - step, [c])
        return np.asarray(rise[:, 0] * self.channels.scale[self.channels.live[c]] / (2 * STEP * units.size))

    def vorticity(self, axis: int) -> Array:
        first, second = (axis + 1) % 3, (axis + 2) % 3
        return self._slope(second, first) - self._slope(first, second)
