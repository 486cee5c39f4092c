"""Moist air, and the link between speed and impact pressure (total less static)."""

import math

import numpy as np

from smartair.blocks import Array

GAMMA = 1.4
DRY_AIR, VAPOUR = 287.05, 461.5  # gas constants, J/(kg K)
LIQUID = 100.0  # kg/m³; anything denser is incompressible
_EXPONENT = (GAMMA - 1) / GAMMA


def density(pressure: float, temperature: float, humidity: float) -> float:
    """From absolute pressure in Pa, temperature in K and relative humidity from 0 to 1."""
    celsius = temperature - 273.15
    vapour = humidity * 611.2 * math.exp(17.62 * celsius / (243.12 + celsius))  # Magnus's formula
    return ((pressure - vapour) / DRY_AIR + vapour / VAPOUR) / temperature


def mach(speed: float, temperature: float) -> float:
    return speed / math.sqrt(GAMMA * DRY_AIR * temperature)


def speed(impact: Array, static: Array, density: float, ambient_pressure: float | None) -> Array:
    """Isentropic in a gas whose ambient pressure is known, with `static` relative to it; else Bernoulli's."""
    if ambient_pressure is None or density > LIQUID:
        return np.sqrt(2 * impact / density)
    absolute = _absolute(static, ambient_pressure)
    return np.sqrt(2 * absolute / (_EXPONENT * density) * np.expm1(_EXPONENT * np.log1p(impact / absolute)))


def impact_pressure(speed: Array, static: Array, density: float, ambient_pressure: float | None) -> Array:
    """The inverse of `speed`."""
    dynamic = 0.5 * density * speed**2
    if ambient_pressure is None or density > LIQUID:
        return dynamic
    absolute = _absolute(static, ambient_pressure)
    return absolute * np.expm1(np.log1p(_EXPONENT * dynamic / absolute) / _EXPONENT)


def _absolute(static: Array, ambient_pressure: float) -> Array:
    return np.where(static > -ambient_pressure, static + ambient_pressure, np.nan)
