"""The points in a person's file: one record, records at several heights, or a finished profile."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from smartair.campaign.point import COMPONENTS, Point, point_statistics
from smartair.campaign.record import Series
from smartair.errors import BadInput
from smartair.files import records
from smartair.files.records import U, is_th, read_record, record_of, series_in, times_in
from smartair.files.tables import Table, read_table
from smartair.files.units import kind_of, scale_and_offset, units_of

ROLES = *records.ROLES, "z", "iu", "iv", "iw"
HEIGHT = "z", "height", "elevation", "probe height"
MEAN_U = "mean u", "u mean", "mean speed", "mean velocity", "mean wind speed", "u avg", "u bar"
MIN_ROWS_OF_A_RECORD = 10  # fewer at each height are the means of several probes
HEIGHT_JITTER = 2e-4  # m: the logged height of a probe at rest
MAX_POINTS = 10_000

_NUMBER_IN_NAME = re.compile(r"(\d+(?:[.,]\d+|p\d+)?)[ _]?([a-z]*)", re.IGNORECASE)


@dataclass(frozen=True)
class FilePoints:
    points: list[Point]
    heights: list[float] | None  # where the file states them
    notes: Sequence[str]


def read_points(path: Path, rate: float | None, columns: Mapping[str, str]) -> FilePoints:
    if is_th(path.name):
        record = read_record(path)
        notes = [] if rate in (None, record.rate) else ["the file's own rate is used, and not the given one"]
        return FilePoints([point_statistics(record)], None, notes)
    table = read_table(path)
    z = _heights(table, columns)
    intensities = {letter: _intensity(table, columns, letter) for letter in COMPONENTS}
    sparse = z is not None and np.ptp(z) > 0 and np.median(np.unique_counts(z).counts) < MIN_ROWS_OF_A_RECORD
    only_means = (
        "u" not in columns and table.find(U, "speed") is None and table.find(MEAN_U, "speed") is not None
    )
    if sparse or only_means or intensities["u"] is not None:
        points = _finished_points(table, columns, intensities)
        return FilePoints(points, None if z is None else z.tolist(), table.notes)
    series = series_in(table, columns)
    if z is None:
        return FilePoints([point_statistics(record_of(series, rate, table))], None, table.notes)
    heights = np.unique(z)
    _check_count(heights.size, table)
    parts = np.split(np.argsort(z, kind="stable"), np.searchsorted(np.sort(z), heights[1:]))
    found = [
        record_of({role: values[rows] for role, values in series.items()}, rate, table) for rows in parts
    ]
    return FilePoints(list(map(point_statistics, found)), heights.tolist(), table.notes)


def heights_in_names(paths: Sequence[Path], unit: str) -> list[float]:
    """In m. A name's height is the number followed by the unit, its only number, or the one that varies."""
    if kind_of(unit) != "length":
        raise BadInput(
            f"heights from names: '{unit}' is not a unit of length ({', '.join(units_of('length'))})"
        )
    scale, _ = scale_and_offset(unit)
    found = [_NUMBER_IN_NAME.findall(re.sub(r"\.[A-Za-z]\w*$", "", path.name)) for path in paths]
    varying = [i for i, same in enumerate(zip(*found, strict=False)) if len(set(same)) > 1]
    alike = len(set(map(len, found))) == 1
    heights = []
    for path, numbers in zip(paths, found, strict=True):
        lengths = [(number, suffix) for number, suffix in numbers if kind_of(suffix) == "length"]
        candidates = lengths or ([numbers[i] for i in varying] if alike and varying else numbers)
        if len(candidates) != 1:
            raise BadInput(
                f"{path.name}: its name does not hold exactly one height; give the heights instead"
            )
        number, suffix = candidates[0]
        if lengths and scale_and_offset(suffix)[0] != scale:
            raise BadInput(f"{path.name}: its name gives the height in {suffix}, not {unit}")
        heights.append(float(re.sub("[,pP]", ".", number)) * scale)
    return heights


def _heights(table: Table, columns: Mapping[str, str]) -> Series | None:
    z = table.optional(HEIGHT, "length", columns.get("z"))
    timed = times_in(table, columns) is not None
    if z is not None and timed:
        return _steadied(z)
    index = table.find(["y", "h"], "length")
    if z is None and not timed and index is not None and np.ptp(table.values(index, None)):
        table.note(f"{table.label(index)} is taken as the height")
        return table.values(index, "length")
    return z


def _steadied(z: Series) -> Series:
    """One height for each place where the probe rested, though its logged height jitters."""
    ordered = np.sort(z)
    places = np.split(ordered, np.flatnonzero(np.diff(ordered) > HEIGHT_JITTER)[:MAX_POINTS] + 1)
    if any(place[-1] - place[0] > HEIGHT_JITTER for place in places):
        return z
    medians = np.array([np.median(place) for place in places])
    return medians[np.searchsorted([place[-1] for place in places], z)]


def _intensity(table: Table, columns: Mapping[str, str], letter: str) -> Series | None:
    usual = [f"I{letter}", f"TI{letter}", f"I{letter}{letter}", f"turbulence intensity {letter}"]
    if letter == "u":
        usual += ["TI", "Tu", "turbulence intensity", "intensity"]
    named = columns.get(f"i{letter}")
    index, unit = table.choose(named, "ratio") if named else (table.find(usual, "ratio"), "")
    if index is None:
        rms = [spelling.format(letter) for spelling in ("{} rms", "rms {}", "{} std", "std {}", "sigma {}")]
        if (deviation := table.optional(rms, "speed", missing=True)) is None:
            return None
        speed = _mean_speed(table, columns)
        return deviation / np.where(speed > 0, speed, np.nan)
    values = table.values(index, "ratio", unit, missing=True)
    if not (unit or table.unit(index, "ratio")) and np.median(np.nan_to_num(values)) > 1:
        raise BadInput(
            f"{table.source}, {table.label(index)}: these intensities look like per cent; "
            f"say so with [%] in the header, or with --columns i{letter}={index + 1}:%"
        )
    return values


def _mean_speed(table: Table, columns: Mapping[str, str]) -> Series:
    return table.column((*MEAN_U, "U", *U[1:]), "speed", columns.get("u"), missing=True)


def _finished_points(
    table: Table, columns: Mapping[str, str], intensities: dict[str, Series | None]
) -> list[Point]:
    _check_count(len(table), table)
    given = {"mean_speed": _mean_speed(table, columns)}
    given |= {COMPONENTS[letter]: values for letter, values in intensities.items() if values is not None}
    table.note("each row is taken as the means at one point, and not as a sample")
    points = [Point() for _ in range(len(table))]
    for row, point in enumerate(points):
        for name, values in given.items():
            setattr(point, name, float(values[row]) if np.isfinite(values[row]) else None)
        point.explain("not in the table")
    return points


def _check_count(points: int, table: Table) -> None:
    if points > MAX_POINTS:
        raise BadInput(f"{table.source} has {points:,} points, and a profile may have {MAX_POINTS:,}")
