"""Points at several heights as one profile, with its log law and power law."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from smartair.blocks import Array
from smartair.campaign.log_layer import log_layer
from smartair.campaign.point import Point
from smartair.errors import BadInput

KARMAN = 0.4
AIR_VISCOSITY = 1.5e-5  # m²/s
FULLY_ROUGH = 2.5  # Re*

MIN_HEIGHTS = 3
EDGE, FREE_STREAM = 0.99, 0.95  # of the highest speed: where a boundary layer ends, and the least above that
MIN_R_SQUARED = 0.9
MIN_REYNOLDS = 1e-3  # a smooth wall gives about 0.11, and nothing is a hundred times smoother
EXPONENTS = 0.03, 1.0  # real boundary layers have 0.1 to 0.5


@dataclass(frozen=True)
class LogLaw:
    """U = (friction_velocity / κ) ln((z − displacement) / roughness_length)."""

    friction_velocity: float
    friction_velocity_error: float
    roughness_length: float
    roughness_length_error_factor: float  # one standard error multiplies or divides it by this
    displacement: float
    r_squared: float
    heights: list[float]  # those of the fitted heights that it rests on


@dataclass(frozen=True)
class PowerLaw:
    """U = reference_speed (z / reference_height) ^ exponent."""

    exponent: float
    exponent_error: float
    reference_speed: float
    reference_height: float
    r_squared: float


@dataclass(frozen=True)
class Profile:
    """Lists run up the distinct heights. `dataclasses.asdict` makes it JSON; `reasons` explains each None."""

    heights: list[float]
    probes: list[int]
    mean_speed: list[float | None]
    turbulence_intensity: list[float | None]
    turbulence_intensity_error: list[float | None]
    turbulence_intensity_v: list[float | None]
    turbulence_intensity_w: list[float | None]
    fitted_heights: list[float]
    log_law: LogLaw | None
    power_law: PowerLaw | None
    roughness_reynolds: float | None
    fully_rough: bool | None
    reasons: dict[str, str]


class _NoFit(Exception):
    pass


def build_profile(
    heights: Sequence[float],
    points: Sequence[Point],
    *,
    displacement: float = 0.0,
    fit_range: tuple[float, float] = (0.0, math.inf),
    viscosity: float = AIR_VISCOSITY,
) -> Profile:
    """One height in m for each point. The points at a height are its probes, and are averaged.

    Unless the range has an upper end, the log law is fitted only to the logarithmic layer within it.
    """
    if len(heights) != len(points) or not np.isfinite(heights).all():
        raise BadInput(f"heights: {len(points)} finite values are needed, one for each point")
    if not 0 <= displacement < math.inf:
        raise BadInput("displacement: it must be zero or more")
    if not 0 < viscosity < math.inf:
        raise BadInput("viscosity: it must be above zero")
    groups: dict[float, list[Point]] = {}
    for height, point in zip(heights, points, strict=True):
        groups.setdefault(round(float(height), 9), []).append(point)
    levels = sorted(groups)
    reasons: dict[str, str] = {}

    def across_probes(name: str) -> list[float | None]:
        averages: list[float | None] = []
        for level in levels:
            values = [value for point in groups[level] if (value := getattr(point, name)) is not None]
            if values:
                total = math.hypot(*values) if name.endswith("_error") else sum(values)
                averages.append(total / len(values))
            else:
                averages.append(None)
                reasons.setdefault(name, f"at {level:g} m, {groups[level][0].reasons.get(name, 'not given')}")
        return averages

    speeds = across_probes("mean_speed")
    z, speed = _to_fit(levels, speeds, fit_range, displacement)
    log_law = power_law = reynolds = None
    try:
        log_law = _log_law(z, speed, displacement, viscosity, find_layer=fit_range[1] == math.inf)
        reynolds = log_law.friction_velocity * log_law.roughness_length / viscosity
    except _NoFit as cause:
        reasons |= dict.fromkeys(
            ("log_law", "roughness_reynolds", "fully_rough"), f"the log law does not fit: {cause}"
        )
    try:
        power_law = _power_law(z, speed)
    except _NoFit as cause:
        reasons["power_law"] = f"the power law does not fit: {cause}"
    return Profile(
        heights=levels,
        probes=[sum(point.mean_speed is not None for point in groups[level]) for level in levels],
        mean_speed=speeds,
        turbulence_intensity=across_probes("turbulence_intensity"),
        turbulence_intensity_error=across_probes("turbulence_intensity_error"),
        turbulence_intensity_v=across_probes("turbulence_intensity_v"),
        turbulence_intensity_w=across_probes("turbulence_intensity_w"),
        fitted_heights=z.tolist(),
        log_law=log_law,
        power_law=power_law,
        roughness_reynolds=reynolds,
        fully_rough=None if reynolds is None else reynolds >= FULLY_ROUGH,
        reasons=reasons,
    )


def _to_fit(
    heights: list[float], speeds: list[float | None], fit_range: tuple[float, float], displacement: float
) -> tuple[Array, Array]:
    z, speed = np.array(heights), np.array(speeds, dtype=float)
    wanted = np.isfinite(speed) & (z > displacement) & (z >= fit_range[0] - 1e-9) & (z <= fit_range[1] + 1e-9)
    z, speed = z[wanted], speed[wanted]
    if z.size:  # several heights above the edge are free stream or padding, and follow neither law
        top = np.argmax(speed >= EDGE * speed.max()) + 1
        if MIN_HEIGHTS <= top <= z.size - 2 and speed[top:].min() > FREE_STREAM * speed.max():
            return z[:top], speed[:top]
    return z, speed


def _log_law(z: Array, speed: Array, displacement: float, viscosity: float, find_layer: bool) -> LogLaw:
    misfit = 0.0
    if find_layer and z.size > MIN_HEIGHTS:
        inside, misfit = log_layer(z - displacement, speed)
        z, speed = z[inside], speed[inside]
    log_z = np.log(z - displacement)
    slope, error, r_squared = _regress(log_z, speed, misfit)
    log_z0 = float(log_z.mean() - speed.mean() / slope)
    if log_z0 >= log_z[0]:
        raise _NoFit("the roughness length would be above the lowest height")
    if math.log(KARMAN * slope / viscosity) + log_z0 < math.log(MIN_REYNOLDS):
        raise _NoFit("the profile is too flat, even for a smooth wall")
    log_z0_error = error / slope * math.hypot(log_z.std(), log_z.mean() - log_z0)
    z0, z0_factor = math.exp(log_z0), math.exp(log_z0_error)
    return LogLaw(KARMAN * slope, KARMAN * error, z0, z0_factor, displacement, r_squared, z.tolist())


def _power_law(z: Array, speed: Array) -> PowerLaw:
    if (speed <= 0).any():
        raise _NoFit("the mean speed is not positive at every height")
    log_z, log_speed = np.log(z), np.log(speed)
    exponent, error, r_squared = _regress(log_z, log_speed)
    if not EXPONENTS[0] <= exponent <= EXPONENTS[1]:
        raise _NoFit(f"an exponent of {exponent:.2g} is not a boundary layer's")
    at_top = math.exp(log_speed.mean() + exponent * (log_z[-1] - log_z.mean()))
    return PowerLaw(exponent, error, at_top, float(z[-1]), r_squared)


def _regress(x: Array, y: Array, misfit: float = 0.0) -> tuple[float, float, float]:
    """The slope of a rising line, its standard error, and R². `misfit` sums the squares of any bias in y."""
    if x.size < MIN_HEIGHTS:
        raise _NoFit(f"it needs {MIN_HEIGHTS} heights, and has {x.size}")
    x, y = x - x.mean(), y - y[0]
    y -= y.mean()
    if x @ y <= 0:
        raise _NoFit("the speed does not rise with height")
    slope = float(x @ y / (x @ x))
    residual = float(np.sum((y - slope * x) ** 2))
    r_squared = 1 - residual / float(y @ y)
    if r_squared < MIN_R_SQUARED:
        raise _NoFit(f"R² is {r_squared:.2f}, below {MIN_R_SQUARED}")
    return slope, math.sqrt((residual / (x.size - 2) + misfit) / (x @ x)), r_squared
