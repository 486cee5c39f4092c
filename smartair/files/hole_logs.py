"""A person's log of hole pressures: which columns are the holes, and what it tells of the air."""

from collections.abc import Sequence

import numpy as np

from smartair.blocks import Array
from smartair.errors import BadInput
from smartair.files.calibrations import Calibration
from smartair.files.tables import Table
from smartair.files.units import Kind, kind_of
from smartair.probe.air import DRY_AIR

USUAL_DENSITY, USUAL_PRESSURE, USUAL_TEMPERATURE = 1.2, 101_325.0, 293.15
LEAST: dict[Kind, float] = {"density": 0, "pressure": 10_000, "temperature": 150}  # else the unit is wrong
MOST: dict[Kind, float] = {"temperature": 700}  # likewise, as with a sensor's raw counts
HOTTEST_CELSIUS = 60  # with no unit; more may be °F

TEMPERATURE = "temperature", "temp", "air temperature", "ambient temperature", "t air", "t amb", "t ambient"
BAROMETER = (
    *(f"{kind} pressure" for kind in ("barometric", "ambient", "atmospheric", "absolute")),
    *("baro", "barometer", "p baro", "p amb", "p ambient", "p atm", "p abs"),
)


def holes_in(table: Table, probe: Calibration, named: str | None) -> tuple[list[str], Array]:
    """The holes' columns and their pressures, in the calibration's order."""
    if named is not None:
        chosen = dict(table.choose(name, "pressure") for name in named.split(","))
        if not len(chosen) == len(named.split(",")) == probe.holes:
            raise BadInput(f"--holes: name {probe.holes} different columns, for {', '.join(probe.names)}")
    elif not table.has_header and len(table.names) == probe.holes:
        chosen = dict.fromkeys(range(probe.holes), "")
    elif found := probe.holes_among(table.names):
        chosen = dict.fromkeys(found, "")
    else:
        raise BadInput(
            f"{table.source}: cannot tell which columns are the holes {', '.join(probe.names)}; "
            f"{table.listing()}; give the holes in that order with --holes"
        )
    units = {index: unit or table.unit(index, "pressure") for index, unit in chosen.items()}
    if not all(units.values()):
        table.note("pressures with no unit are taken as Pa")
    columns = [table.values(index, "pressure", unit or "Pa", missing=True) for index, unit in units.items()]
    return [table.names[index] or str(index + 1) for index in chosen], np.column_stack(columns)


def air_in(table: Table, density: float | None, ambient: float | None) -> tuple[Array, float | None]:
    """The density, for each row or one for all, and any ambient pressure. Options come first."""
    if density is None and ambient is not None and not ambient > LEAST["pressure"]:
        raise BadInput(f"--ambient-pressure-pa: is {ambient:g} in Pa? If so, give --density too")
    barometer = _logged(table, BAROMETER, "pressure") if ambient is None else np.array([ambient])
    densities = _densities(table, barometer) if density is None else np.array([density])
    return densities, None if barometer is None else float(np.median(barometer))


def _densities(table: Table, barometer: Array | None) -> Array:
    if (logged := _logged(table, ("density", "rho", "air density"), "density")) is not None:
        return logged
    # With no unit, a T may be the time.
    letter = [name for name, unit in zip(table.names, table.units, strict=True) if name == "T" and unit]
    temperature = _logged(table, (*TEMPERATURE, *letter), "temperature")
    if temperature is None and barometer is None:
        table.note(f"the density is taken as {USUAL_DENSITY} kg/m³; give the true one with --density")
        return np.array([USUAL_DENSITY])
    if temperature is None:
        table.note("the air is taken to be at 20 °C; give its density with --density")
        temperature = np.array([USUAL_TEMPERATURE])
    if barometer is None:
        table.note("the air is taken to be at 101,325 Pa; give its pressure with --ambient-pressure-pa")
        barometer = np.array([USUAL_PRESSURE])
    return barometer / (DRY_AIR * temperature)


def _logged(table: Table, usual: Sequence[str], kind: Kind) -> Array | None:
    """A column of the air's state, which may be logged less often than the holes."""
    index = table.find(usual, kind)
    if index is None or ((unit := table.unit(index, kind)) and kind_of(unit) != kind):
        return None
    if kind == "temperature" and not unit:
        written = table.values(index, None, missing=True)
        if (written < HOTTEST_CELSIUS).any() and not (written > LEAST[kind]).any():  # not kelvins with a 0
            unit = "°C"
    table.note(f"{table.label(index)} is taken as the air's {kind}" + f", in {unit}" * bool(unit))
    values = table.values(index, kind, unit, missing=True)
    known = np.flatnonzero(~np.isnan(values))
    table.require(
        ~((values <= LEAST[kind]) | (values > MOST.get(kind, np.inf))) & bool(len(known)),
        f"{table.label(index)} is no likely {kind}; state its unit, or rename it and give --density",
    )
    return np.interp(np.arange(len(values)), known, values[known])
