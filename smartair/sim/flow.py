"""A known flow on a grid, as an ideal probe meets it."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import ndimage

from smartair.blocks import Array
from smartair.compiled import kernel
from smartair.errors import BadInput
from smartair.field.region import Region

if TYPE_CHECKING:
    import xarray

QUANTITIES = ("p", "u", "v", "w")
PHASE_DIFFUSION = 0.1  # cycles per root cycle: shedding is never a perfect clock


@kernel()
def _interpolate(table: Array, index: Array) -> Array:
    """Multilinear interpolation of (time, x, y, z, quantity) at fractional indices (n, 4); time wraps."""
    out = np.zeros((len(index), table.shape[4]))
    at = np.empty(4, np.int64)
    for row in range(len(index)):
        for corner in range(16):
            weight = 1.0
            for axis in range(4):
                below, step = int(index[row, axis]), corner >> axis & 1
                share = index[row, axis] - below
                weight *= share if step else 1 - share
                at[axis] = (below + step) % table.shape[axis]
            if weight > 0:
                for quantity in range(table.shape[4]):
                    out[row, quantity] += weight * table[at[0], at[1], at[2], at[3], quantity]
    return out


@kernel()
def _remember(state: Array, memory: Array, kicks: Array) -> Array:
    """An Ornstein-Uhlenbeck process of unit variance, carried on from `state`."""
    for row in range(len(kicks)):
        state[:] = memory[row] * state + np.sqrt(1 - memory[row] ** 2) * kicks[row]
        kicks[row] = state
    return kicks


@dataclass(frozen=True)
class Filed:
    """A flow as plain arrays, so that the built-in one spares the daemon xarray's 50 MB."""

    axes: list[Array]
    columns: dict[str, Array]  # (time, x, y, z)
    attrs: Mapping[Any, Any]
    period: float | None = None  # of the frames' loop

    @classmethod
    def of(cls, data: "xarray.Dataset") -> "Filed":
        missing = [name for name in (*"xyz", *QUANTITIES) if name not in data.variables]
        missing += [name for name in ("reference_speed", "density") if name not in data.attrs]
        if missing:
            raise BadInput(f"the flow lacks {', '.join(missing)}")
        data = data.sortby(list("xyz"))
        given = (data[name] for q in QUANTITIES for name in (q, f"{q}_rms") if name in data)
        timed = (each if "time" in each.dims else each.expand_dims("time") for each in given)
        columns = {str(each.name): each.transpose("time", *"xyz").to_numpy() for each in timed}
        frames = len(columns["u"])
        period = float(data["time"][1] - data["time"][0]) * frames if frames > 1 else None
        return cls([np.asarray(data[axis], float) for axis in "xyz"], columns, data.attrs, period)


class Flow:
    """Frames that loop, or a mean with random fluctuations. Beyond the grid, the edge's value holds."""

    def __init__(self, data: "Filed | xarray.Dataset", seed: int = 0) -> None:
        data = data if isinstance(data, Filed) else Filed.of(data)
        self.axes, self.period, columns = data.axes, data.period, data.columns
        self.region = Region.between(
            [axis[0] for axis in self.axes],
            [axis[-1] for axis in self.axes],
            bool(data.attrs.get("planar_flow", 0)),
        )
        self.reference_speed = float(data.attrs["reference_speed"])
        self.density = float(data.attrs["density"])
        self._frames = _table([columns[name] for name in QUANTITIES])
        self._mean = self._frames.mean(0, keepdims=True) if self.period else self._frames
        self._rms = _table([columns.get(f"{name}_rms", 0 * columns[name])[:1] for name in QUANTITIES])
        self._integral_time = float(data.attrs.get("integral_time", 0.01))
        self._random = np.random.default_rng(seed)
        self._time, self._eddies = 0.0, self._random.standard_normal(4)
        self.cycles = self._random.random(1)  # of the loop, at each of the latest samples

    @classmethod
    def load(cls, path: Path, seed: int = 0) -> "Flow":
        import xarray

        try:
            return cls(xarray.load_dataset(path, engine="h5netcdf", decode_timedelta=False), seed)
        except (OSError, ValueError) as error:
            raise BadInput(f"{path} is not a flow in NetCDF-4: {error}") from error

    def _read(self, table: Array, points: Array, frame: Array | float = 0.0) -> Array:
        index = np.empty((len(points), 4))
        index[:, 0] = frame
        for column, axis in enumerate(self.axes):
            index[:, column + 1] = np.interp(points[:, column], axis, np.arange(len(axis)))
        return _interpolate(table, index)

    def mean(self, points: Array) -> Array:
        """The truth, (n, 4): p, u, v, w."""
        return self._read(self._mean, points)

    def sample(self, time: Array, points: Array) -> Array:
        """p, u, v, w at each time and place. Times rise from call to call."""
        steps, self._time = np.diff(time, prepend=self._time).clip(0), float(time[-1])
        if self.period:
            steps /= self.period
            wander = PHASE_DIFFUSION * np.sqrt(steps) * self._random.standard_normal(len(time))
            self.cycles = self.cycles[-1] + np.cumsum(steps + wander)
            return self._read(self._frames, points, self.cycles % 1 * len(self._frames))
        kicks = self._random.standard_normal((len(time), 4))
        eddies = _remember(self._eddies, np.exp(-steps / self._integral_time), kicks)
        return self.mean(points) + self._read(self._rms, points) * eddies

    def errors(self, points: Array, estimate: Array) -> dict[str, float]:
        """Rms errors of Cp and of the velocity vector over U, wherever the estimate has a value."""
        known = np.isfinite(estimate).all(1)
        squares = ((estimate - self.mean(points))[known] ** 2).sum(0) / max(1, known.sum())
        return {
            "cp": float(np.sqrt(squares[0]) / (self.density * self.reference_speed**2 / 2)),
            "velocity": float(np.sqrt(squares[1:].sum()) / self.reference_speed),
            "known_share": float(known.mean()),
        }


def _table(columns: list[Array]) -> Array:
    """(time, x, y, z, quantity). A measured field has holes, which take their nearest value."""
    table = np.stack(columns, -1, dtype=float)
    for quantity in np.moveaxis(table, -1, 0):
        if (holes := np.isnan(quantity)).any():
            nearest = ndimage.distance_transform_edt(holes, return_distances=False, return_indices=True)
            quantity[...] = 0 if holes.all() else quantity[tuple(nearest)]
    return np.ascontiguousarray(table)
