"""`smartair fit`: a field from a person's own table, with no rig."""

from pathlib import Path
from typing import Annotated, Any

import typer

from smartair.cli.output import Force, Json, progress_bar, show
from smartair.errors import BadInput
from smartair.files.atomic import check_target


def fit(
    table: Annotated[
        Path, typer.Argument(help="Positions and values: a moving probe's log, or point means.")
    ],
    out: Annotated[
        Path | None,
        typer.Option(help="The field: .nc, .vtk, .vtr, .dat, .csv or .mat.", show_default="TABLE-field.nc"),
    ] = None,
    columns: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ROLE=COLUMN,...",
            help="By name or number, with any sign, factor and unit: x=1:in,y=-2:in,u=51.8*4,t=none. "
            "Roles: t x y z u v w p p_total cp cp_total phase flag; any other names a scalar.",
        ),
    ] = None,
    spacing_m: Annotated[
        float | None,
        typer.Option(
            "--spacing-m", "--spacing", help="Of the field's grid.", show_default="to suit the table"
        ),
    ] = None,
    planar_flow: Annotated[
        bool, typer.Option("--planar-flow", help="The flow is two-dimensional, in the table's plane.")
    ] = False,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Reconstruct a field, with its errors, from a table of positions and values."""
    out = out or table.parent / f"{table.stem}-field.nc"
    with progress_bar("reading") as advance:
        import numpy as np

        from smartair import __version__
        from smartair.blocks import Flag
        from smartair.files.fields import save_field, writer_for

        writer_for(out)
        check_target(out, force, table)

        from smartair.files.measurements import measurements_in
        from smartair.files.reconstruction import Reconstruction, breaks_continuity, reference_in
        from smartair.files.sheets import about_of
        from smartair.files.surveys import PROVENANCE
        from smartair.files.tables import read_table

        read = read_table(table)
        found, about = measurements_in(read, columns or []), about_of(read)
        work, reference = Reconstruction(found, about, planar_flow), reference_in(about)
        spacing = work.usual_spacing() if spacing_m is None else spacing_m
        try:
            work.region.axes(spacing)
        except BadInput as error:
            raise BadInput(f"--spacing-m: {error}") from None
        if spacing > (longest := work.region.span.max()):
            raise BadInput(f"--spacing-m: the positions span only {longest:.3g} m; is {spacing:g} in metres?")
        for axis in work.flattened():
            read.note(f"{axis} varies so little beside the other axes that it is taken as constant")
        if found.time is not None and not work.is_log:
            read.note("the rows lie too far apart to be a moving probe's log, so the times are not used")

        advance(0.15, "fitting")
        field = work.field()
        advance(0.6, "putting the field on a grid")
        grid = field.to_xarray(spacing, reference, found.units)
        if field.region.solenoidal and breaks_continuity(grid):
            read.note(
                "the flow is far from incompressible; if it should not be, check each axis's sign and unit"
            )
        flags = np.bincount(found.flag, minlength=len(Flag))
        counts = {
            "rows": len(read),
            "rows_used": int(work.used.sum()),
            "rows_with_missing_values": int(flags[Flag.NO_POSE] + flags[Flag.NOT_MEASURED]),
        }
        counts["rows_rejected"] = len(read) - counts["rows_used"] - counts["rows_with_missing_values"]
        method = "a moving probe's log" if work.is_log else "point means"
        simulated = about.get("simulated") == "1"
        grid.attrs |= {name: about[name] for key in PROVENANCE if (name := f"run_{key}") in about}
        grid.attrs |= {"source": about.get("source", "smartair"), "simulated": int(simulated)}
        grid.attrs |= {"version": __version__, "table": table.name, "fitted_as": method, **counts}
        grid.attrs["columns"] = "; ".join(f"{role}: {column}" for role, column in found.columns.items())
        advance(0.9, "writing")
        save_field(grid, out, force)

    measured = grid.where(grid["measured"])
    result: dict[str, Any] = {
        "field": str(out),
        "simulated": simulated,
        "fitted_as": method,
        "columns": found.columns,
        **counts,
        "lower_m": field.region.lower.tolist(),
        "upper_m": field.region.upper.tolist(),
        "spacing_m": spacing,
        "grid": list(grid["measured"].shape),
        "measured_share": float(grid["measured"].mean()),
        "median_standard_error": {
            name: float(measured[f"{name}_error"].median()) for name in found.values if grid["measured"].any()
        },
    }
    show(result | {"notes": read.notes if as_json else None}, as_json)
    if not as_json:
        print("".join(f"note: {note}\n" for note in read.notes), end="")
