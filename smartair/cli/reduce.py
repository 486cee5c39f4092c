"""`smartair reduce`: logged hole pressures to velocities, with no rig."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from smartair.cli.output import Force, Json, progress_bar, show
from smartair.errors import BadInput
from smartair.files.atomic import check_target, writing

if TYPE_CHECKING:
    from smartair.blocks import Array
    from smartair.files.calibrations import Calibration
    from smartair.files.tables import Table
    from smartair.files.units import Kind

STANDARD_DENSITY, STANDARD_PRESSURE, STANDARD_TEMPERATURE = 1.2, 101_325.0, 293.15
TEMPERATURE = "temperature", "temp", "air temperature", "ambient temperature", "t air", "t amb", "t ambient"
BAROMETER = (
    *(f"{kind} pressure" for kind in ("barometric", "ambient", "atmospheric", "absolute")),
    *("baro", "barometer", "p baro", "p amb", "p ambient", "p atm", "p abs"),
)
ADVICE = {
    "no_signal": "check the pressures' unit, and that the wind was on",
    "outside_cone": "check the order of the holes, the tare, and that the calibration is this probe's",
}


def reduce(
    table: Annotated[Path, typer.Argument(help="Tared hole pressures, one column for each hole.")],
    calibration: Annotated[Path, typer.Option(help="The probe's calibration: a .pcf file or a table.")],
    out: Annotated[Path | None, typer.Option(help="The CSV to write; TABLE-reduced.csv by default.")] = None,
    density: Annotated[
        float | None, typer.Option(help="In kg/m³; by default from the table's columns, or else 1.2.")
    ] = None,
    ambient_pressure_pa: Annotated[
        float | None, typer.Option(help="The absolute pressure of the reference; makes the speed isentropic.")
    ] = None,
    full_scale_pa: Annotated[
        float | None, typer.Option(help="The sensors' range; rows that reach it are rejected.")
    ] = None,
    holes: Annotated[
        str | None, typer.Option(help="The columns, in the calibration's order: 3,4,5 or a:psi,b:psi,c:psi.")
    ] = None,
    as_json: Json = False,
    force: Force = False,
) -> None:
    """Turn logged hole pressures into velocity, static and total pressure, in the probe's frame."""
    out = out or table.with_name(f"{table.stem}-reduced.csv")
    if out.suffix.lower() != ".csv":
        raise BadInput(f"--out: {out} must end in .csv")
    check_target(out, True, calibration)
    check_target(out, force, table)
    with progress_bar("reading") as progress:
        import numpy as np

        from smartair.blocks import Flag
        from smartair.files.calibrations import Calibration
        from smartair.files.sheets import write_sheet
        from smartair.files.tables import read_table

        probe, logged = Calibration.load(calibration), read_table(table)
        chosen = _holes(logged, probe, holes)
        units = [unit or logged.unit(at, "pressure") for at, unit in chosen]
        if not all(units):
            logged.note("pressures with no unit are taken as Pa")
        pressures = np.empty((len(logged), probe.holes))
        for hole, (at, _) in enumerate(chosen):
            pressures[:, hole] = logged.values(at, "pressure", units[hole] or "Pa", missing=True)
        ambient = _barometer(logged) if ambient_pressure_pa is None else np.array([ambient_pressure_pa])
        densities = _densities(logged, ambient) if density is None else np.array([density])
        progress(0.2, "reducing")
        usual = float(np.median(densities))
        flow = probe.reduce(pressures, usual, None if ambient is None else np.median(ambient), full_scale_pa)
        velocity = flow.velocity * np.sqrt(usual / densities)[:, None]
        causes = np.array([flag.name.lower() for flag in Flag], object)
        found = {f"{name} [m/s]": column for name, column in zip("uvw", velocity.T, strict=True)}
        found |= {"p [Pa]": flow.static_pressure, "p_total [Pa]": flow.total_pressure}
        found["flag"] = causes[flow.flag]
        taken = set(map(_bare, found))

        def blocks() -> Iterator[dict[str, Any]]:
            for rows, kept in logged.in_blocks():
                progress(0.4 + 0.6 * rows.start / len(logged), "writing")
                # A reader must not take a logged u for the reduced one.
                names = (f"logged {heading}" if _bare(heading) in taken else heading for heading in kept)
                reduced = {heading: column[rows] for heading, column in found.items()}
                yield dict(zip(names, kept.values(), strict=True)) | reduced

        with writing(out, force) as draft:
            write_sheet(draft, {}, blocks())

    counts = np.bincount(flow.flag, minlength=len(Flag))
    rejected = {cause: int(count) for cause, count in zip(causes[1:], counts[1:], strict=True) if count}
    for cause, advice in ADVICE.items():
        if 2 * rejected.get(cause, 0) > len(logged):
            logged.note(f"most rows are {cause}: {advice}")
    result = {
        "out": str(out),
        "rows": len(logged),
        "valid": int(flow.valid.sum()),
        "rejected": rejected,
        "mean_velocity_m_s": velocity[flow.valid].mean(axis=0).tolist() if flow.valid.any() else None,
        "density_kg_m3": usual,
        "holes": [logged.names[at] or str(at + 1) for at, _ in chosen],
        "calibration": probe.describe(),
    }
    show(result | {"notes": logged.notes if as_json else None}, as_json)
    if not as_json:
        print("".join(f"note: {note}\n" for note in logged.notes), end="")


def _bare(heading: str) -> str:
    return heading.partition("[")[0].partition("(")[0].strip()


def _holes(table: "Table", probe: "Calibration", named: str | None) -> list[tuple[int, str]]:
    """Each hole's column, and the unit that the user gave for it."""
    from smartair.files.calibrations import hole_labels

    if named is not None:
        chosen = [table.choose(name, "pressure") for name in named.split(",")]
        if len(chosen) != probe.holes or len(dict(chosen)) != probe.holes:
            raise BadInput(f"--holes: name {probe.holes} different columns, for {', '.join(probe.names)}")
        return chosen
    if not table.has_header and len(table.names) == probe.holes:
        return [(index, "") for index in range(probe.holes)]
    # Only the very same holes are safe to assume: on a scanner's log the probe may be on any channels.
    columns, wanted = hole_labels(table.names), list(hole_labels(probe.names).values())
    if sorted(columns.values()) != sorted(wanted):
        raise BadInput(
            f"{table.source}: cannot tell which columns are the holes {', '.join(probe.names)}; "
            "give their names or numbers in that order with --holes"
        )
    where = {label: index for index, label in columns.items()}
    return [(where[label], "") for label in wanted]


def _barometer(table: "Table") -> "Array | None":
    index = table.find(BAROMETER, "pressure")
    if index is None:
        return None
    table.note(f"{table.label(index)} is taken as the absolute pressure of the holes' reference")
    return _condition(table, index, "pressure", 10_000)


def _densities(table: "Table", ambient: "Array | None") -> "Array":
    """For each row, or one for all."""
    import numpy as np

    from smartair.probe.air import DRY_AIR

    if (index := table.find(("density", "rho", "air density"), "density")) is not None:
        return _condition(table, index, "density", 0)
    index = table.find(TEMPERATURE, "temperature")
    if (
        index is None and "T" in table.names and table.units[table.names.index("T")]
    ):  # a bare T may be the time
        index = table.find(["T"], "temperature")
    if index is None and ambient is None:
        table.note(f"the density is taken as {STANDARD_DENSITY} kg/m³; give the true one with --density")
        return np.array([STANDARD_DENSITY])
    warmth = "an assumed 20 °C" if index is None else table.label(index)
    pressure = "an assumed 101,325 Pa" if ambient is None else "the absolute pressure"
    table.note(f"the density is that of dry air, from {warmth} and {pressure}; --density overrules it")
    temperature = STANDARD_TEMPERATURE if index is None else _condition(table, index, "temperature", 150)
    return np.asarray((STANDARD_PRESSURE if ambient is None else ambient) / (DRY_AIR * temperature))


def _condition(table: "Table", index: int, kind: "Kind", least: float) -> "Array":
    """A column of the air's state. It may be logged less often than the holes."""
    import numpy as np

    unit = ""
    if (
        kind == "temperature"
        and not table.unit(index, kind)
        and (table.values(index, None, missing=True) < 60).any()
    ):
        unit = "°C"
        table.note(f"{table.label(index)} has no unit, and is taken as °C")
    values = table.values(index, kind, unit, missing=True)
    known = np.flatnonzero(~np.isnan(values))
    table.require(
        ~(values <= least) & bool(len(known)),
        f"{table.label(index)} is no likely {kind}; check it and its unit, or rename it and give --density",
    )
    return np.interp(np.arange(len(values)), known, values[known])
