"""`smartair reduce`: logged hole pressures to velocities, with no rig."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from smartair.cli.output import Force, Json, progress_bar, show
from smartair.errors import BadInput
from smartair.files.atomic import check_target, writing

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
        from smartair.files.hole_logs import air_in, holes_in
        from smartair.files.sheets import write_sheet
        from smartair.files.tables import read_table

        probe, logged = Calibration.load(calibration), read_table(table)
        hole_columns, pressures = holes_in(logged, probe, holes)
        densities, ambient = air_in(logged, density, ambient_pressure_pa)
        progress(0.2, "reducing")
        usual = float(np.median(densities))
        flow = probe.reduce(pressures, usual, ambient, full_scale_pa)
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
        "holes": hole_columns,
        "calibration": probe.describe(),
    }
    show(result | {"notes": logged.notes if as_json else None}, as_json)
    if not as_json:
        print("".join(f"note: {note}\n" for note in logged.notes), end="")


def _bare(heading: str) -> str:
    return heading.partition("[")[0].partition("(")[0].strip()
