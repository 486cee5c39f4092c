"""`smartair reduce`: logged hole pressures to velocities, with no rig."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from smartair.cli.output import Force, Json, progress_bar, show
from smartair.errors import BadInput, Refused
from smartair.files.atomic import require_absent

if TYPE_CHECKING:
    from smartair.blocks import Array
    from smartair.files.calibrations import Calibration
    from smartair.files.tables import Table

STANDARD_DENSITY = 1.2


def reduce(
    table: Annotated[Path, typer.Argument(help="Tared hole pressures, one column for each hole.")],
    calibration: Annotated[Path, typer.Option(help="The probe's calibration: a .pcf file or a table.")],
    out: Annotated[Path | None, typer.Option(help="The CSV to write; TABLE-reduced.csv by default.")] = None,
    density: Annotated[
        float | None, typer.Option(help="In kg/m³; by default the table's density column, or else 1.2.")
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
    _check_output(out, [table, calibration], force)
    with progress_bar("reading") as progress:
        import numpy as np

        from smartair.blocks import Flag
        from smartair.files.calibrations import Calibration
        from smartair.files.tables import read_table, save_csv

        probe, logged = Calibration.load(calibration), read_table(table)
        kept = logged.others()
        chosen = _holes(logged, probe, holes)
        pressures = np.column_stack(
            [logged.values(at, "pressure", unit, missing=True) for at, unit in chosen]
        )
        densities = _densities(logged) if density is None else np.array([density])
        progress(0.4, "reducing")
        usual = float(np.median(densities))
        flow = probe.reduce(pressures, usual, ambient_pressure_pa, full_scale_pa)
        velocity = flow.velocity * np.sqrt(usual / densities)[:, None]
        causes = np.array([flag.name.lower() for flag in Flag])[flow.flag]
        found = {
            **{f"{name} [m/s]": column for name, column in zip("uvw", velocity.T, strict=True)},
            "p [Pa]": flow.static_pressure,
            "p_total [Pa]": flow.total_pressure,
            "flag": causes,
        }
        progress(0.6, "writing")
        taken = {heading.partition(" [")[0] for heading in found}
        columns: dict[str, Any] = {}
        for heading, cells in kept.items():  # a reader must not take a logged u for the reduced one
            clashes = heading.partition("[")[0].partition("(")[0].strip() in taken
            columns[f"logged {heading}" if clashes else heading] = cells
        columns |= {heading: column.tolist() for heading, column in found.items()}
        save_csv(columns, out, force)

    names, counts = np.unique(causes[~flow.valid], return_counts=True)
    result = {
        "out": str(out),
        "rows": len(logged),
        "valid": int(flow.valid.sum()),
        "rejected": dict(zip(names.tolist(), counts.tolist(), strict=True)),
        "mean_velocity_m_s": velocity[flow.valid].mean(axis=0).tolist() if flow.valid.any() else None,
        "density_kg_m3": usual,
        "holes": [logged.names[at] or str(at + 1) for at, _ in chosen],
        "calibration": probe.describe(),
        "notes": logged.notes,
    }
    show(result, as_json)


def _check_output(out: Path, inputs: list[Path], force: bool) -> None:
    if out.suffix.lower() != ".csv":
        raise BadInput(f"--out: {out} must end in .csv")
    if not out.parent.is_dir():
        raise BadInput(f"--out: there is no folder {out.parent}")
    if out.exists() and any(path.exists() and out.samefile(path) for path in inputs):
        raise Refused(f"--out: {out} is one of the inputs")
    require_absent(out, force)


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


def _densities(table: "Table") -> "Array":
    import numpy as np

    logged = table.optional(("density", "rho"), "density")
    if logged is None:
        table.notes.append(f"no density was given, so it is taken as {STANDARD_DENSITY} kg/m³")
        return np.array([STANDARD_DENSITY])
    if logged.min() <= 0:
        raise BadInput(
            f"{table.source}, line {table.line(int(logged.argmin()))}: the density must be above 0"
        )
    return logged
