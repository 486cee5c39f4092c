"""The units that people write in column headings, and how each becomes SI."""

import math
import re
from typing import Literal

Kind = Literal["length", "time", "speed", "pressure", "angle", "density", "temperature", "frequency", "ratio"]

# Spellings as `_plain` leaves them. The first of each kind is its SI unit.
_SPELLINGS: dict[Kind, dict[str, float]] = {
    "length": {
        "m meter meters metre metres": 1.0,
        "cm": 1e-2,
        "mm millimeter millimeters millimetre millimetres": 1e-3,
        "um": 1e-6,
        'in inch inches "': 0.0254,
        "ft foot feet": 0.3048,
    },
    "time": {
        "s sec secs second seconds": 1.0,
        "ms msec millisecond milliseconds": 1e-3,
        "us": 1e-6,
        "ns": 1e-9,
        "min": 60.0,
        "h hr": 3600.0,
    },
    "speed": {
        "m/s m/sec mps": 1.0,
        "cm/s": 1e-2,
        "mm/s": 1e-3,
        "km/h kmh kph": 1 / 3.6,
        "ft/s ft/sec fps": 0.3048,
        "ft/min fpm": 0.3048 / 60,
        "in/s": 0.0254,
        "mph": 0.44704,
        "kn kt kts knot knots": 1852 / 3600,
    },
    "pressure": {
        "Pa n/m2": 1.0,
        "hpa mbar": 1e2,
        "kpa": 1e3,
        "bar": 1e5,
        "atm": 101325.0,
        "torr": 101325 / 760,
        "mmhg": 133.322387,
        "inhg": 3386.389,
        "psi psia psid psig": 6894.757293,
        "psf": 47.880259,
        "mmh2o": 9.80665,
        "inh2o inwc": 249.08891,
    },
    "angle": {"rad radian radians": 1.0, "deg degree degrees": math.pi / 180},
    "density": {"kg/m3": 1.0, "g/cm3": 1e3, "lb/ft3": 16.018463, "slug/ft3": 515.378818},
    "temperature": {"K kelvin degk": 1.0, "c degc celsius": 1.0, "f degf fahrenheit": 5 / 9},
    "frequency": {"Hz 1/s": 1.0, "khz": 1e3},
    "ratio": {"1 fraction": 1.0, "% percent pct": 1e-2},
}
_ZERO_IN_KELVIN = {"c": 273.15, "f": 459.67 * 5 / 9}
_UNITS = {
    spelling.lower(): (kind, scale, _ZERO_IN_KELVIN.get(spellings.split()[0], 0.0))
    for kind, units in _SPELLINGS.items()
    for spellings, scale in units.items()
    for spelling in spellings.split()
}
_SYMBOLS = str.maketrans({"°": "deg", "µ": "u", "μ": "u", "²": "2", "³": "3", "¹": "1", "⁻": "-", "_": "/"})


def kind_of(unit: str) -> Kind | None:
    known = _UNITS.get(_plain(unit))
    return known[0] if known else None


def scale_and_offset(unit: str) -> tuple[float, float]:
    """SI value = scale × value + offset, for a unit that `kind_of` knows."""
    return _UNITS[_plain(unit)][1:]


def units_of(kind: Kind) -> list[str]:
    """One spelling of each unit, SI first."""
    return [spellings.split()[0] for spellings in _SPELLINGS[kind]]


def _plain(unit: str) -> str:
    """`m s^-1` and `M_S` become `m/s`, and `Abs,Torr` becomes `torr`."""
    unit = re.sub(r"[\s^*·.()\[\]]", "", unit.lower().translate(_SYMBOLS))
    unit = re.sub(r"^(abs|gauge|diff),|,(abs|gauge|diff)$", "", unit)
    return re.sub(r"(?<=.)s-1$", "/s", unit).replace("kgm-3", "kg/m3")
