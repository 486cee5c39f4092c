"""The flows in ../shared, and made-up ones along other axes and at other scales."""

from pathlib import Path

import numpy as np
import xarray
from scipy import special

from smartair.blocks import Array
from smartair.sim.vortex import tip_vortex

SHARED = Path(__file__).parents[2] / "shared"  # other people's measurements, which may be absent


def shared_flow(name: str) -> xarray.Dataset:
    return xarray.load_dataset(SHARED / "flows" / f"{name}.nc", decode_timedelta=False)


def _grid(*sides: tuple[float, float, int]) -> tuple[dict[str, Array], list[Array]]:
    axes = {name: np.linspace(*side) for name, side in zip("xyz", sides, strict=True)}
    return axes, list(np.meshgrid(*axes.values(), indexing="ij"))


def _turbulent(
    axes: dict[str, Array], means: list[Array], rms: Array, speed: float, density: float, integral_time: float
) -> xarray.Dataset:
    columns = dict(zip("puvw", means, strict=True))
    columns |= {"p_rms": 0.2 * density * speed * rms, "u_rms": rms, "v_rms": rms, "w_rms": rms}
    return xarray.Dataset(
        {name: (tuple("xyz"), column) for name, column in columns.items()},
        axes,
        {"reference_speed": speed, "density": density, "integral_time": integral_time, "planar_flow": 0},
    )


def jet() -> xarray.Dataset:
    """A small round jet that spreads upward in a slow co-flow, off the centre of its box."""
    axes, (x, y, z) = _grid((-0.06, 0.06, 61), (0.2, 0.32, 61), (1.0, 1.2, 21))
    speed, across, along = 30.0, x - 0.012, y - 0.25
    width = 0.011 + 0.07 * (z - 1)
    r2 = np.maximum((across**2 + along**2) / width**2, 1e-9)
    peak, core = 0.8 * speed * 0.011 / width, np.exp(-r2)
    outward = 0.07 * peak / width * (core - (1 - core) / (2 * r2))  # over the radius, from continuity
    rms = 0.004 * speed + 0.15 * peak * np.exp(-((np.sqrt(r2) - 0.6) ** 2))
    means = [-1.2 * rms**2, outward * across, outward * along, 0.2 * speed + peak * core]
    return _turbulent(axes, means, rms, speed, 1.2, 0.002)


def vortex_pair() -> xarray.Dataset:
    """A large plane across a stream along y, with two unequal vortices and the wake that joins them."""
    axes, (x, _, z) = _grid((-1.2, 1.2, 161), (4.0, 4.0, 1), (0.3, 1.5, 81))
    speed, u, w, loss = 40.0, 0 * x, 0 * x, 0 * x
    wake = np.exp(-(((z - 0.75 - 0.25 * x**2) / 0.05) ** 2)) * special.expit((0.6 - abs(x)) / 0.05)
    for at_x, at_z, radius, swirl in ((-0.65, 1.0, 0.06, 22.0), (0.7, 0.95, 0.1, -15.0)):
        r2 = np.maximum(((x - at_x) ** 2 + (z - at_z) ** 2) / radius**2, 1e-9)
        turn = swirl / radius * (1 - np.exp(-r2)) / r2
        u, w, loss = u - turn * (z - at_z), w + turn * (x - at_x), loss + np.exp(-r2)
    p = -0.6 * (u**2 + w**2) - 350 * loss
    rms = speed * (0.003 + 0.04 * loss + 0.05 * wake)
    return _turbulent(axes, [p, u, speed * (1 - 0.25 * wake - 0.15 * loss), w], rms, speed, 1.2, 0.03)


def boundary_layer() -> xarray.Dataset:
    """A line away from a wall, through a boundary layer that flows along −x."""
    axes, (_, _, z) = _grid((0.5, 0.5, 1), (0.0, 0.0, 1), (0.004, 0.3, 297))
    speed, inside = 12.0, special.expit((0.17 - z) / 0.015)
    u = -speed * (1 - inside * (1 - (z / 0.2) ** (1 / 7)))
    rms = speed * (0.005 + 0.09 * inside * np.exp(-z / 0.15))
    return _turbulent(axes, [-1.2 * rms**2, u, 0.05 * u * np.exp(-z / 0.04), 0.1 * z], rms, speed, 1.2, 0.05)


def street() -> xarray.Dataset:
    """Vortices shed at 6 Hz in water that runs down a two-dimensional channel, as frames of one cycle."""
    axes, (_, y, z) = _grid((0.0, 0.0, 1), (-0.15, 0.15, 61), (-0.5, 0.0, 101))
    speed, time = 2.0, np.arange(24) / 24 / 6
    angle, width = 2 * np.pi * (6 * time[:, None, None, None] + z / 0.28), 0.03 - 0.04 * z
    waves = np.exp(z - (y / width) ** 2 / 2) * (np.sin(angle) + 0.3 * y / width * np.cos(2 * angle))
    stream = speed * (y - 0.014 * special.erf(y / width) + 0.015 * waves)
    v, w = np.gradient(stream, axes["z"], axis=3), -np.gradient(stream, axes["y"], axis=2)
    p = 1000 * speed**2 * (0.1 * waves - 0.15 * np.exp(4 * z - (y / width / 2) ** 2))
    return xarray.Dataset(
        {name: (("time", *"xyz"), column) for name, column in zip("puvw", (p, 0 * v, v, w), strict=True)},
        {"time": time, **axes},
        {"reference_speed": speed, "density": 1000.0, "planar_flow": 1},
    )


def built_in() -> xarray.Dataset:
    filed = tip_vortex()
    variables = {name: (tuple("xyz"), column[0]) for name, column in filed.columns.items()}
    return xarray.Dataset(variables, dict(zip("xyz", filed.axes, strict=True)), filed.attrs)
