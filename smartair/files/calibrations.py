"""Calibration files: Aeroprobe's .pcf, and tables. docs/methods/probe.md gives the formats and signs."""

import re
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from smartair.blocks import Array, Mask
from smartair.errors import BadInput
from smartair.files.tables import Table, parse_table, read_bytes
from smartair.probe import air, calibration
from smartair.probe.calibration import Flow, Points

MAX_ROWS = 200_000
MAX_HOLES = 64

_HOLE = re.compile(
    r"(?:c?p|hole|port|ch|channel|pressure)[\s_.-]*(\d{1,3}|cent(?:re|er)|top|bottom|left|right)(?:[\s_/,].*)?",
    re.IGNORECASE,
)
_FACT = re.compile(r'[\s#%"]*(\w+)\s*[=:][\s,;]*([^,;"\t]*)')
_SPEED = ("velocity_mag", "speed", "velocity", "U_inf", "U", "V")
_TOTAL = ("Pt", "p_total", "total_pressure", "p_tot")
_STATIC = ("Ps", "p_static", "static_pressure", "p_stat")


class Contents(NamedTuple):
    points: Points
    names: list[str]
    checks: Points | None
    about: dict[str, Any]


class Calibration(calibration.Calibration):
    """A multi-hole probe's calibration. `reduce` turns hole pressures into the flow."""

    @classmethod
    def load(cls, path: str | Path) -> Self:
        return cls.parse(read_bytes(path), str(path))

    @classmethod
    def parse(cls, text: str | bytes, source: str = "the calibration") -> Self:
        contents = read_contents(text, source)
        try:
            return cls(*contents)
        except BadInput as error:
            raise BadInput(f"{source}: {error}") from None

    def reduce(
        self,
        pressures: Any,
        density: float = 1.2,
        ambient_pressure: float | None = None,
        full_scale: float | None = None,
    ) -> Flow:
        """Reduce (n, holes) pressures in Pa, in the file's order; a pandas frame's are found by name."""
        if hasattr(pressures, "iloc") and pressures.ndim == 2:
            holes = self.holes_among(list(map(str, pressures.columns)))
            pressures = pressures.iloc[:, holes or slice(None)].to_numpy(na_value=np.nan)
        return super().reduce(pressures, density, ambient_pressure, full_scale)

    def holes_among(self, names: list[str]) -> list[int] | None:
        """Only the very same holes are safe to assume: in a log, the probe may be on any channels."""
        found, wanted = _hole_labels(names), list(_hole_labels(self.names).values())
        where = {label: index for index, label in found.items()}
        return [where[label] for label in wanted] if sorted(found.values()) == sorted(wanted) else None


def _hole_labels(names: list[str]) -> dict[int, str]:
    """Where the names of holes are among these, and each one's number or place on the tip."""
    matches = enumerate(map(_HOLE.fullmatch, names))
    return {at: match[1].lower().lstrip("0").replace("center", "centre") for at, match in matches if match}


def read_contents(text: str | bytes, source: str) -> Contents:
    table = parse_table(text, source)
    if len(table) > MAX_ROWS:
        raise BadInput(f"{source}: a calibration has at most {MAX_ROWS:,} rows, and this has {len(table):,}")
    holes = _hole_labels(table.names)
    if not 3 <= len(holes) <= MAX_HOLES:
        raise BadInput(
            f"{source}: a calibration needs 3 to {MAX_HOLES} columns of hole pressures, "
            f"named p1, p2 and so on; this has {len(holes)}"
        )
    labels = list(holes.values())
    if twice := [table.names[index] for index, label in holes.items() if labels.count(label) > 1]:
        raise BadInput(f"{source}: {' and '.join(twice[:2])} name the same hole; keep one")
    direction, speed = _flow(table, len(holes))
    points = Points(direction, _coefficients(table, list(holes), speed))
    facts = {match[1].lower(): match[2].strip() for match in map(_FACT.match, table.preamble) if match}
    about = {
        "serial": facts.get("serial"),
        "date": facts.get("date"),
        "speed_m_s": _speed(table, facts, speed),
    }
    fitted = _fitted(table, facts)
    checks = None if fitted.all() else points[~fitted]
    return Contents(points[fitted], [table.names[index] for index in holes], checks, about)


def _flow(table: Table, holes: int) -> tuple[Array, Array | None]:
    """Each row's direction in the probe's frame, and its speed if the file gives one."""
    cone, roll = _angle(table, "theta", "cone"), _angle(table, "phi", "roll")
    yaw, pitch = _angle(table, "yaw", "beta"), _angle(table, "pitch", "alpha")
    if all(table.find([name], "speed") is not None for name in "uvw"):
        velocity = np.column_stack([table.column([name], "speed") for name in "uvw"])
        speed = np.linalg.norm(velocity, axis=1)
        table.require(speed > 0, "the speed must be above zero")
        return velocity / speed[:, None], speed
    if holes == 3 and yaw is not None and pitch is None:
        pitch = np.zeros(len(table))
    if yaw is not None and pitch is not None:
        table.require((np.abs(yaw) <= np.pi) & (np.abs(pitch) <= np.pi / 2), "yaw or pitch is out of range")
        direction = np.cos(pitch) * np.cos(yaw), np.sin(pitch), np.cos(pitch) * np.sin(yaw)
    elif cone is not None and roll is not None:
        table.require(np.abs(cone) <= np.pi, "the cone angle is out of range")
        direction = np.cos(cone), np.sin(cone) * np.cos(roll), np.sin(cone) * np.sin(roll)
    else:
        raise BadInput(
            f"{table.source} needs the flow's direction: yaw and pitch, theta and phi, or u, v and w"
        )
    return np.column_stack(direction), table.optional(_SPEED, "speed")


def _angle(table: Table, *usual: str) -> Array | None:
    index = table.find([*usual, *(f"{name} angle" for name in usual)], "angle")
    return None if index is None else table.values(index, "angle", table.unit(index, "angle") or "deg")


def _coefficients(table: Table, holes: list[int], speed: Array | None) -> Array:
    if all(table.names[index].lower().startswith("cp") for index in holes):
        coefficients = np.column_stack([table.values(index, None) for index in holes])
    else:
        pressures = np.column_stack([table.values(index, "pressure") for index in holes])
        static = table.optional(_STATIC, "pressure")
        if static is None or np.median(static) > pressures.max():  # absolute, beside pressures relative to it
            static = np.zeros(len(table))
        coefficients = (pressures - static[:, None]) / _impact(table, static, speed)[:, None]
    highest = coefficients.max(axis=1)
    if not 0.5 < (usual := np.percentile(highest, 90)) < 2:
        raise BadInput(
            f"{table.source}: the highest hole reads {usual:.3g} times the dynamic pressure, and should read "
            "about 1; check the units, and that the pressures are relative to static"
        )
    table.require(
        (highest < 2.5) & (coefficients.min(axis=1) > -10), "a hole is far from what the flow can give"
    )
    table.require(np.ptp(coefficients, axis=1) > 0, "every hole reads the same")
    return coefficients


def _impact(table: Table, static: Array, speed: Array | None) -> Array:
    total = table.optional(_TOTAL, "pressure")
    impact = (
        table.optional(("q", "dynamic_pressure", "p_dyn"), "pressure") if total is None else total - static
    )
    if impact is None:
        density = table.optional(("density", "rho"), "density")
        if speed is None or density is None:
            raise BadInput(
                f"{table.source} needs the dynamic pressure: a column q, or Pt, or speed and density"
            )
        impact = 0.5 * density * speed**2
    table.require(impact > 0, "the dynamic pressure must be above zero")
    return impact


def _fitted(table: Table, facts: dict[str, str]) -> Mask:
    """A .pcf ends with the vendor's check points."""
    counts = facts.get("calpts", str(len(table))), facts.get("tstpts", "0")
    if not all(re.fullmatch(r"\d{1,9}", count) for count in counts) or sum(map(int, counts)) != len(table):
        raise BadInput(
            f"{table.source}: CalPts and TstPts promise {counts[0][:20]} + {counts[1][:20]} rows, "
            f"and there are {len(table)}"
        )
    return np.arange(len(table)) < int(counts[0])


def _speed(table: Table, facts: dict[str, str], speed: Array | None) -> float | None:
    if speed is not None:
        return round(float(np.median(speed)), 2)
    if re.fullmatch(r"\d?\.\d+", facts.get("mach", "")):
        temperature = table.optional(["Ts"], "temperature")
        if temperature is not None and temperature.min() > 0:
            return round(float(facts["mach"]) / air.mach(1.0, float(np.median(temperature))), 2)
    return None
