"""The built-in flow: a wing's tip vortex beside its wake, at 20 m/s."""

import numpy as np
from scipy import special

from smartair.sim.flow import Filed

SPEED, DENSITY = 20.0, 1.2
LOWER, UPPER = (0.0, -0.2, 0.0), (0.3, 0.2, 0.4)
CORE_RADIUS, CIRCULATION = 0.035, 2.6  # m, m²/s: the swirl peaks at 0.38 of the free stream
CORE_DEFICIT, WAKE_DEFICIT, WAKE_WIDTH = 0.2, 0.18, 0.022


def tip_vortex() -> Filed:
    """A Batchelor vortex whose axis drifts inboard. Being only sheared along x, it keeps continuity."""
    axes = [np.linspace(a, b, n) for a, b, n in zip(LOWER, UPPER, (13, 101, 101), strict=True)]
    x, y, z = np.meshgrid(*axes, indexing="ij")
    drift_y, drift_z = 0.05, -0.08
    across, up = y - 0.02 - drift_y * x, z - 0.26 - drift_z * x
    r2 = np.maximum((across**2 + up**2) / CORE_RADIUS**2, 1e-9)
    core, swirl = np.exp(-r2), CIRCULATION / (2 * np.pi * CORE_RADIUS)
    turn = swirl / CORE_RADIUS * (1 - core) / r2
    wake = np.exp(-(((across + 0.04 - 0.6 * up**2) / WAKE_WIDTH) ** 2)) * special.expit(-(up + 0.03) / 0.02)
    u = SPEED * (1 - CORE_DEFICIT * core - WAKE_DEFICIT * wake)
    # Radial equilibrium, dp/dr = ρ v²/r, integrated inward from the free stream.
    p = -DENSITY * swirl**2 * ((1 - core) ** 2 / (2 * r2) + special.exp1(r2) - special.exp1(2 * r2))
    rms = SPEED * (0.005 + 0.03 * core + 0.04 * wake)
    columns = {"p": p, "u": u, "v": drift_y * u - turn * up, "w": drift_z * u + turn * across}
    columns |= {"p_rms": 0.1 * DENSITY * SPEED * rms, "u_rms": rms, "v_rms": rms, "w_rms": rms}
    return Filed(
        axes,
        {name: column[None] for name, column in columns.items()},
        {"reference_speed": SPEED, "density": DENSITY, "integral_time": 0.01, "planar_flow": 0},
    )
