"""`smartair profile`: turbulence statistics and boundary-layer laws from a person's own files."""

import math
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from smartair import words
from smartair.cli.output import Json, progress_bar, show
from smartair.errors import BadInput

HOW_TO_GIVE_HEIGHTS = "no height: give --heights-mm or --heights-from-names"

# Heading, key and factor of each printed column.
PRINTED = (
    ("z mm", "height", 1000),
    ("U m/s", "mean_speed", 1),
    ("Iu %", "turbulence_intensity", 100),
    ("± %", "turbulence_intensity_error", 100),
    ("Iv %", "turbulence_intensity_v", 100),
    ("Iw %", "turbulence_intensity_w", 100),
    ("Lu m", "integral_length", 1),
    ("p Pa", "mean_static_pressure", 1),
    ("dropouts %", "dropout_share", 100),
)


def profile(
    files: Annotated[
        list[Path],
        typer.Argument(help="TFI .th records, text records, or a table that already is a profile."),
    ],
    heights_mm: Annotated[
        str | None, typer.Option(metavar="Z,Z,...", help="A height for each file, in the order given.")
    ] = None,
    heights_from_names: Annotated[
        str | None,
        typer.Option(metavar="UNIT", help="Take heights from the file names, in this unit (mm, in...)."),
    ] = None,
    rate_hz: Annotated[
        float | None,
        typer.Option("--rate-hz", "--rate", help="The sampling rate of tables that have no times."),
    ] = None,
    columns: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ROLE=COLUMN,...",
            help="By name or number, with any unit: t=1:ms,u=2. Roles: t u v w p z iu iv iw.",
        ),
    ] = None,
    fit_from_mm: Annotated[float, typer.Option(help="The lowest height to fit the laws to.")] = 0.0,
    fit_to_mm: Annotated[
        float, typer.Option(help="The highest.", show_default="find the logarithmic layer")
    ] = math.inf,
    displacement_mm: Annotated[float, typer.Option(help="The log law's zero-plane displacement.")] = 0.0,
    viscosity_m2_s: Annotated[
        float | None, typer.Option(help="Kinematic, for Re*.", show_default="air")
    ] = None,
    as_json: Json = False,
) -> None:
    """Turbulence statistics of velocity records, and the boundary-layer profile that they make."""
    from smartair.campaign.profile import AIR_VISCOSITY, build_profile
    from smartair.files.points import ROLES, read_points
    from smartair.files.tables import named_columns

    if not fit_from_mm < fit_to_mm:
        raise BadInput("--fit-from-mm must be below --fit-to-mm")
    named = named_columns(columns or [], ROLES)
    given = _given_heights(files, heights_mm, heights_from_names)
    rows, placed = [], []
    with progress_bar("Reading") as advance:
        for done, (path, given_height) in enumerate(zip(files, given, strict=True)):
            advance(done / len(files), path.name)
            found = read_points(path, rate_hz, named)
            if given_height is not None and (found.heights or len(found.points) > 1):
                raise BadInput(f"{path} has heights or points of its own, so it cannot be given a height")
            for index, point in enumerate(found.points):
                height = found.heights[index] if found.heights else given_height
                row = {"file": str(path), "height": height, **asdict(point), "notes": list(found.notes)}
                rows.append(row)
                if height is None:
                    row["reasons"]["height"] = HOW_TO_GIVE_HEIGHTS
                else:
                    placed.append((height, point))

    result: dict[str, Any] = {"points": rows, "profile": None, "reasons": {"profile": HOW_TO_GIVE_HEIGHTS}}
    if placed:
        heights, points = zip(*placed, strict=True)
        built = build_profile(
            heights,
            points,
            displacement=displacement_mm / 1000,
            fit_range=(fit_from_mm / 1000, fit_to_mm / 1000),
            viscosity=AIR_VISCOSITY if viscosity_m2_s is None else viscosity_m2_s,
        )
        result |= {"profile": asdict(built), "reasons": {}}
    show(result, as_json, _text(rows, result["profile"]))


def _given_heights(files: list[Path], listed_mm: str | None, unit_in_names: str | None) -> list[float | None]:
    from smartair.files.points import heights_in_names

    if listed_mm is not None and unit_in_names is not None:
        raise BadInput("give --heights-mm or --heights-from-names, not both")
    if unit_in_names is not None:
        return list(heights_in_names(files, unit_in_names))
    if listed_mm is None:
        return [None] * len(files)
    try:
        heights = [float(height) / 1000 for height in listed_mm.replace(",", " ").split()]
    except ValueError:
        raise BadInput(f"--heights-mm: '{listed_mm}' is not a list of numbers, such as 180,200,220") from None
    if len(heights) != len(files) or not all(0 <= height < math.inf for height in heights):
        raise BadInput(f"--heights-mm: give one height of zero or more for each of the {len(files)} files")
    return list(heights)


def _text(rows: list[dict[str, Any]], profile: dict[str, Any] | None) -> str:
    rows = sorted(rows, key=lambda row: math.inf if row["height"] is None else row["height"])
    parts = [_table(rows, "file")]
    if profile:
        if len(profile["heights"]) < sum(row["height"] is not None for row in rows):
            lists = {
                key: profile[key] for key in ("probes", *(key for _, key, _ in PRINTED)) if key in profile
            }
            levels = [
                {"height": height} | {key: values[index] for key, values in lists.items()}
                for index, height in enumerate(profile["heights"])
            ]
            parts.append("Averaged over the probes at each height:\n" + _table(levels, "probes"))
        parts.append(_laws(profile))
    return "\n\n".join(filter(None, [*parts, _remarks(rows)]))


def _table(rows: list[dict[str, Any]], label: str) -> str:
    columns = [[label, *(str(row[label]) for row in rows)]]
    for heading, key, factor in PRINTED:
        values = [None if row.get(key) is None else row[key] * factor for row in rows]
        if any(value is not None for value in values):
            columns.append([heading, *map(words.text, values)])
    widths = [max(map(len, column)) for column in columns]
    return "\n".join(
        "  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])])
        for first, *rest in zip(*columns, strict=True)
    )


def _laws(profile: dict[str, Any]) -> str:
    lines = []
    if log := profile["log_law"]:
        rough = "fully rough" if profile["fully_rough"] else "NOT fully rough"
        lines.append(
            f"log law, {_span(log['heights'])}: "
            f"u* {log['friction_velocity']:.3g} ± {log['friction_velocity_error']:.2g} m/s, "
            f"z0 {1000 * log['roughness_length']:.3g} mm, displacement {1000 * log['displacement']:g} mm, "
            f"R² {log['r_squared']:.3f}; Re* {words.text(profile['roughness_reynolds'])}, {rough}"
        )
    if power := profile["power_law"]:
        exponent = f"{power['exponent']:.3f} ± {power['exponent_error']:.3f}"
        span = _span(profile["fitted_heights"])
        lines.append(f"power law, {span}: exponent {exponent}, R² {power['r_squared']:.3f}")
    return "\n".join(
        lines + [profile["reasons"][law] for law in ("log_law", "power_law") if not profile[law]]
    )


def _span(heights: list[float]) -> str:
    return f"{len(heights)} heights from {1000 * heights[0]:.4g} to {1000 * heights[-1]:.4g} mm"


def _remarks(rows: list[dict[str, Any]]) -> str:
    """Each note and reason once, with the files that it concerns."""
    files: dict[str, dict[str, None]] = {}
    for row in rows:
        # A finished profile's gaps are plain to see.
        reasons = row["reasons"].values() if row["samples"] else []
        for remark in (*row["notes"], *reasons):
            files.setdefault(remark, {})[row["file"]] = None
    everyone = len({row["file"] for row in rows})
    return "\n".join(
        f"note: {remark}" + ("" if len(names) == everyone else f" ({', '.join(names)})")
        for remark, names in files.items()
    )
