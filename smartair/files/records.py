"""Velocity records from TFI .th files and from text tables."""

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from smartair.blocks import Array, Mask
from smartair.campaign.record import Record, Series
from smartair.errors import BadInput
from smartair.files import cobra
from smartair.files.tables import Table, parse_table, read_bytes
from smartair.files.units import Kind, kind_of


def _component(letter: str, axis: str) -> tuple[str, ...]:
    spellings = (
        "{0}",
        "u{1}",
        "v{1}",
        "vel {1}",
        "velocity {1}",
        "{1} velocity",
        "{0} velocity",
        "velocity {0}",
    )
    return tuple(spelling.format(letter, axis) for spelling in (*spellings, "{0} vel", "{0} component"))


TIME = "time", "t", "timestamp", "seconds", "elapsed time", "elapsed", "arrival time", "date time"
U = *_component("u", "x"), "velocity", "speed", "wind speed", "vel", "streamwise velocity", "streamwise"
COLUMNS: dict[str, tuple[tuple[str, ...], Kind]] = {
    "u": (U, "speed"),
    "v": (_component("v", "y"), "speed"),
    "w": (_component("w", "z"), "speed"),
    "p": (("static pressure", "ps", "p static", "p stat", "p", "pressure"), "pressure"),
}
ROLES = "t", *COLUMNS

# What loggers write, with either sign, when they have no reading; and anything from OVERFLOW up.
FILL_VALUES = 999, 999.9, 999.99, 9999, 9999.9, 32767, 32768, 65535
OVERFLOW = 99999


def read_record(path: str | Path) -> Record:
    return parse_record(read_bytes(path), str(path))


def parse_record(data: bytes, name: str, *, rate: float | None = None) -> Record:
    """The name's suffix tells the format. `rate` serves a table with no times."""
    if is_th(name):
        return cobra.decode(data, name)
    table = parse_table(data, name)
    return record_of(series_in(table, {}), rate, table)


def is_th(name: str) -> bool:
    return re.search(r"\.th[a-z0-9]?$", name, re.IGNORECASE) is not None


def encode_th(record: Record) -> bytes:
    """Format 3. Dropouts are written as zeros, and a channel that the record lacks as NaN."""
    return cobra.encode(record)


def is_complete(file: Path) -> bool:
    """False while a .th file is absent or shorter than its header promises.

    A damaged file is complete, since waiting will not mend it. So is one that leaves its sample
    count at 0 and ends on a whole block, so a watcher should also wait for the size to settle.
    """
    try:
        with file.open("rb") as opened:
            cobra.read_header(opened.read(cobra.LONGEST_HEADER), file.stat().st_size, "")
    except (cobra.Unfinished, OSError):
        return False
    except BadInput:
        pass
    return True


def series_in(table: Table, columns: Mapping[str, str]) -> dict[str, Series]:
    """The table's columns by role, in SI and in the order of its rows."""
    known = any(table.find(*usual) is not None for usual in (*COLUMNS.values(), (TIME, "time")))
    if "u" not in columns and (not table.has_header or (len(table.names) == 1 and not known)):
        columns = _by_position(table, columns)
    found = {role: _channel(table, role, columns.get(role)) for role in COLUMNS}
    found["t"] = times_in(table, columns)
    series: dict[str, Series] = {role: values for role, values in found.items() if values is not None}
    if "u" not in series:
        raise BadInput(
            f"{table.source} has no column called u; {table.listing()}; say which is u with --columns u=..."
        )
    for speeds in (series[role] for role in "uvw" if role in series):
        speeds[is_filler(speeds)] = np.nan
    return series


def is_filler(speeds: Series) -> Mask:
    return np.isin(np.abs(speeds), FILL_VALUES) | (np.abs(speeds) >= OVERFLOW)


def _channel(table: Table, role: str, named: str | None) -> Array | None:
    """Only u is needed, so a namesake of another channel, such as V [V], must not stop the reading."""
    usual, kind = COLUMNS[role]
    index = None if named or role == "u" else table.find(usual, kind)
    if index is not None and (unit := table.unit(index, kind)) and kind_of(unit) != kind:
        table.note(f"{table.label(index)} is ignored, since '{unit}' is not a unit of {kind}")
        return None
    return table.optional(usual, kind, named, missing=True)


def times_in(table: Table, columns: Mapping[str, str]) -> Array | None:
    index = None if "t" in columns else table.find(TIME, "time")
    if (
        index is not None
        and table.names[index] == "T"
        and not table.unit(index, "time")
        and not runs_one_way(table, index)
    ):
        return None
    return table.optional(TIME, "time", columns.get("t"))


def runs_one_way(table: Table, index: int) -> bool:
    """As a time does, and a temperature does not."""
    steps = np.diff(table.values(index, None, missing=True))
    return bool((steps > 0).all() or (steps < 0).all())


def record_of(series: dict[str, Series], rate: float | None, table: Table) -> Record:
    if "t" in series and (np.diff(series["t"]) < 0).any():
        table.note("the rows were sorted by time")
        order = np.argsort(series["t"], kind="stable")
        series = {role: values[order] for role, values in series.items()}
    v, w, pressure, times = map(series.get, "vwpt")
    if times is not None and 2 * np.count_nonzero(np.diff(times)) < times.size - 1:
        table.note("most rows share their time with the next, so the samples are taken as evenly spaced")
        rate, times = rate or _rate_between_ticks(times), None
    if times is not None and rate is not None:
        table.note("the file's own times are used, and not the given rate")
        rate = None
    return Record(series["u"], v, w, pressure, times, rate)


def _rate_between_ticks(times: Series) -> float | None:
    """Of samples whose times were rounded, to whole seconds for example."""
    ticks = np.flatnonzero(np.diff(times)) + 1
    return float(np.ptp(ticks) / np.ptp(times[ticks])) if ticks.size > 1 else None


def _by_position(table: Table, given: Mapping[str, str]) -> dict[str, str]:
    """The roles of unnamed columns, where they can only be a record's: [t] u [v [w [p]]]."""
    width = len(table.names)
    advice = "say what they hold, as in --columns t=1,u=2 for a record or z=1:mm,u=2,iu=3 for a profile"
    unclear = BadInput(f"{table.source} has {width} columns and no header; {advice}")
    if width > 5 or given:
        raise unclear
    columns = [np.nan_to_num(table.values(index, None, missing=True)) for index in range(width)]
    roles = ["u", "v", "w", "p"]
    steps = np.diff(columns[0])
    if width > 1 and steps.any() and ((steps >= 0).all() or (steps <= 0).all()):
        # Times or heights? Speed follows height, and does not follow time.
        if len(table) < 20 or not np.ptp(columns[1]) or abs(np.corrcoef(columns[0], columns[1])[0, 1]) > 0.5:
            raise unclear
        roles.insert(0, "a sample counter" if (steps == 1).all() else "t")
    means = [
        abs(np.median(column))
        for role, column in zip(roles, columns, strict=False)
        if role in ("u", "v", "w")
    ]
    if width > len(roles) or means[0] < max(means):
        raise unclear
    table.note(f"columns are taken by position, as {', '.join(roles[:width])}")
    return {role: str(number) for number, role in enumerate(roles[:width], 1)}
