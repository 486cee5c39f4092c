"""A field's file as the quantities that can be drawn, each with its label and its colour scale."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5netcdf
import numpy as np

from smartair.blocks import VELOCITY, Array, Mask
from smartair.view.figures import DIVERGING, SEQUENTIAL, plain

# In the menu's order: the name there, and the label in a figure.
KNOWN = {
    "speed": ("Speed", "|<b>u</b>| (m/s)"),
    **{c: (f"Velocity {c}, along {x}", f"<i>{c}</i> (m/s)") for c, x in zip(VELOCITY, "xyz", strict=True)},
    "cp": ("Static pressure coefficient", "<i>C<sub>p</sub></i>"),
    "cp_total": ("Total pressure coefficient", "<i>C</i><sub><i>p</i>,total</sub>"),
    "p": ("Static pressure", "<i>p</i> (Pa)"),
    "p_total": ("Total pressure", "<i>p</i><sub>total</sub> (Pa)"),
    **{f"vorticity_{x}": (f"Vorticity about {x}", f"<i>ω<sub>{x}</sub></i> (1/s)") for x in "xyz"},
    **{f"{c}_rms": (f"Fluctuation rms of {c}", f"<i>{c}</i><sub>rms</sub> (m/s)") for c in VELOCITY},
    "p_rms": ("Fluctuation rms of pressure", "<i>p</i><sub>rms</sub> (Pa)"),
    "velocity_error": ("Standard error of velocity", "standard error of <b>u</b> (m/s)"),
    "cp_error": ("Standard error of Cp", "standard error of <i>C<sub>p</sub></i>"),
    "valid_share": ("Valid share of samples", "valid share"),
}
SIGNED = ("v", "w", "cp", "vorticity_x", "vorticity_y", "vorticity_z")


@dataclass(frozen=True)
class Quantity:
    title: str
    label: str
    values: Array  # (x, y, z)
    errors: Array | None
    scale: str
    low: float  # of the whole region, so that colours keep their meaning while the slice moves
    high: float


@dataclass(frozen=True, eq=False)
class Gridded:
    axes: list[Array]
    quantities: dict[str, Quantity]
    velocity: Array  # (x, y, z, 3)
    measured: Mask
    inferred: Mask  # it has a value, though the probe has not been there

    @classmethod
    def load(cls, path: Path) -> "Gridded":
        with h5netcdf.File(path) as file:  # xarray would take longer to import than this takes to read
            axes = [file[axis][:] for axis in "xyz"]
            grids = {name: grid for name, grid in file.variables.items() if grid.ndim == 3}
            columns = {name: grid[:].astype(np.float32) for name, grid in grids.items()}
            scalars = {
                name: (name, plain(f"{name} ({grid.attrs['units']})".removesuffix(" (unknown)")))
                for name, grid in grids.items()
                if name not in (*KNOWN, "measured") and not name.endswith("_error")
            }
        measured = columns.pop("measured") > 0
        velocity, errors = (
            np.stack([columns.get(name + suffix, np.full(measured.shape, np.nan)) for name in VELOCITY], -1)
            for suffix in ("", "_error")
        )
        columns["speed"] = speed = np.linalg.norm(velocity, axis=-1)
        columns["speed_error"] = np.linalg.norm(velocity * errors, axis=-1) / speed.clip(1e-9)
        columns["velocity_error"] = np.linalg.norm(errors, axis=-1)
        quantities = {
            name: _quantity(name, title, label, columns)
            for name, (title, label) in (KNOWN | scalars).items()
            if name in columns and np.isfinite(columns[name]).any()
        }
        return cls(axes, quantities, velocity, measured, np.isfinite(speed) & ~measured)

    @property
    def free(self) -> list[int]:
        return [axis for axis in range(3) if len(self.axes[axis]) > 1]


def _quantity(name: str, title: str, label: str, columns: dict[str, Any]) -> Quantity:
    values, scale = columns[name], SEQUENTIAL
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    if name in SIGNED or (name in ("u", "p") and low < 0 < high):
        high = max(-low, high, 1e-9)
        low, scale = -high, DIVERGING
    elif name == "valid_share":
        low, high = 0, 1
    elif name.endswith(("_rms", "_error")):
        low, scale = 0, "Magma"
    return Quantity(title, label, values, columns.get(f"{name}_error"), scale, low, max(high, low + 1e-9))
