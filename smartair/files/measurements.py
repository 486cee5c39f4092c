"""A person's table of positions and values: which column is what, in SI."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from smartair.blocks import VELOCITY, Array, Flag
from smartair.errors import BadInput
from smartair.field.base import is_taken
from smartair.files import records
from smartair.files.sheets import SAMPLES, about_of
from smartair.files.tables import Table, named_columns
from smartair.files.units import Kind, kind_of

MOST_SCALARS = 12


def _coordinate(axis: str) -> list[str]:
    spellings = (
        "{0}",
        "position {0}",
        "{0} position",
        "pos {0}",
        "{0} pos",
        "coordinate {0}",
        "{0} coordinate",
    )
    return [*(spelling.format(axis) for spelling in spellings), f"points:{'xyz'.index(axis)}"]


def _component(letter: str, axis: str) -> list[str]:
    """Names with the axis come first: beside Ux, Uy and Uz, a U is the magnitude."""
    spellings = "u{1}", "v{1}", "vel {1}", "velocity {1}", "{1} velocity", "u:{2}", "velocity:{2}", "{0}"
    means = "mean {0}", "{0} mean", "{0} avg", "{0} bar", "{0} velocity", "velocity {0}", "{0} vel"
    return [spelling.format(letter, axis, "xyz".index(axis)) for spelling in (*spellings, *means)]


USUAL: dict[str, tuple[Sequence[str], Kind | None]] = {
    "x": (_coordinate("x"), "length"),
    "y": (_coordinate("y"), "length"),
    "z": ((*_coordinate("z"), "height"), "length"),
    **{letter: (_component(letter, axis), "speed") for letter, axis in zip(VELOCITY, "xyz", strict=True)},
    "p": ((*records.COLUMNS["p"][0], "mean p", "p mean"), "pressure"),
    "p_total": (("p total", "total pressure", "p tot", "pt"), "pressure"),
    "cp": (("cp", "cp static"), None),
    "cp_total": (("cp total", "cpt"), None),
    "t": (records.TIME, "time"),
    "phase": ((), "angle"),
}
WHERE_AND_WHEN = ("x", "y", "z", "t", "phase")

_NAME = re.compile(r"[a-z][a-z0-9_]{0,39}")
_FACTOR = re.compile(r"\s*(-?)\s*(?:(\d*\.?\d+(?:[eE][-+]?\d{1,2})?)\s*\*)?(.*)", re.DOTALL)


@dataclass(frozen=True)
class Measurements:
    position: Array  # (n, 3)
    values: dict[str, Array]
    flag: NDArray[np.uint8]  # NO_POSE or NOT_MEASURED where a cell is missing
    time: Array | None
    phase: Array | None
    units: dict[str, str]  # of the scalars that state one
    columns: dict[str, str]  # where each role was found, for the user to check


def measurements_in(table: Table, options: Sequence[str]) -> Measurements:
    """`options` are like `x=1:in,v=-51.8*5,t=none,temperature=T`. Any unusual role names a scalar."""
    reader = _Reader(table)
    typed = [name.lower() for name in re.findall(r"(?:^|,)\s*(\w+)\s*=", ",".join(options))]
    named = named_columns(options, list(dict.fromkeys([*USUAL, "flag", *typed])))
    own_samples = about_of(table).get("content") == SAMPLES
    if own_samples and "phase" in table.names:
        named.setdefault("phase", "phase")
    flag = reader.flags(named.pop("flag", None))
    for role, text in named.items():
        reader.read_named(role, text)
    for role in (role for role in USUAL if role not in named):
        reader.read_usual(role)
    if not reader.found.keys() & set("xyz"):
        raise BadInput(
            f"{table.source} has no column called x, y or z; {table.listing()}; "
            "say which is which, as in --columns x=1:mm,y=2:mm,u=3"
        )
    if own_samples or (table.has_header and not reader.quantities):
        reader.read_the_rest(skipped=list(named))
    if not reader.quantities:
        raise BadInput(
            f"{table.source} has no values to fit; {table.listing()}; name them, as in --columns u=4"
        )
    if table.has_header and (unused := [table.names[index] for index in reader.unused()]):
        listed = ", ".join(unused[:8]) + ", ..." * (len(unused) > 8)
        table.note(f"not fitted: {listed}; add one with --columns NAME=COLUMN")

    values, found = reader.filled_quantities(list(named)), reader.found
    position = np.column_stack([found.get(axis, np.zeros(len(table))) for axis in "xyz"])
    flag[(flag == Flag.VALID) & np.isnan(list(values.values())).any(0)] = Flag.NOT_MEASURED
    flag[np.isnan(position).any(1)] = Flag.NO_POSE
    return Measurements(
        position, values, flag, found.get("t"), found.get("phase"), reader.units, reader.columns
    )


class _Reader:
    def __init__(self, table: Table) -> None:
        self.table = table
        self.found: dict[str, Array] = {}
        self.units: dict[str, str] = {}
        self.columns: dict[str, str] = {}
        self._taken: dict[int, str] = {}

    @property
    def quantities(self) -> list[str]:
        return [role for role in self.found if role not in WHERE_AND_WHEN]

    def unused(self) -> list[int]:
        return [index for index, name in enumerate(self.table.names) if name and index not in self._taken]

    def flags(self, named: str | None) -> NDArray[np.uint8]:
        """From the words that `export` and `reduce` write. Anyone else's flags mean nothing here."""
        table, codes = self.table, {flag.name.lower(): flag for flag in Flag}
        index = None if _is_none(named) else table.choose(named)[0] if named else table.find(["flag"])
        words = [] if index is None else [word.lower() for word in table.text(index)]
        if index is not None and "valid" in words:
            self._taken[index] = "flag"
            return np.array([codes.get(word, Flag.NOT_MEASURED) for word in words], np.uint8)
        if index is not None and named:
            raise BadInput(f"{table.source}, {table.label(index)}: no row's flag is the word 'valid'")
        return np.zeros(len(table), np.uint8)

    def read_named(self, role: str, text: str) -> None:
        if _is_none(text):
            return
        if role not in USUAL and not _suits_a_scalar(role):
            raise BadInput(
                f"columns: a scalar cannot be called '{role}'; use letters, digits and underscores, and no "
                "name that the field has for something else, such as measured, u_rms or u_error"
            )
        parts = _FACTOR.fullmatch(text)
        assert parts
        sign, factor, column = parts.groups("1")
        self._read(role, *self.table.choose(column, USUAL.get(role, ((), None))[1]))
        self.found[role] *= float(sign + factor)
        self.columns[role] = f"{sign}{factor} × " * (sign + factor != "1") + self.columns[role]

    def read_usual(self, role: str) -> None:
        table = self.table
        index = table.find(*USUAL[role])
        if index is None and role in "xyz":  # y_R, as programs spell y/R
            scaled = [i for i, name in enumerate(table.names) if re.fullmatch(f"(?i){role}_[a-z]", name)]
            index = scaled[0] if len(scaled) == 1 else None
        if (
            index is not None
            and index not in self._taken
            and not (role == "t" and self._is_temperature(index))
        ):
            self._read(role, index)

    def read_the_rest(self, skipped: Sequence[str]) -> None:
        """Every other column of numbers becomes a scalar."""
        for index in self.unused():
            name = re.sub(r"[^a-z0-9]+", "_", self.table.names[index].lower()).strip("_")
            name = "temperature" if self._is_temperature(index) else {"velocity": "speed"}.get(name, name)
            if name in (*self.found, *skipped) or not _suits_a_scalar(name):
                continue
            if any(re.fullmatch(r"[-+]?[\d.,]+([eE][-+]?\d+)?", cell) for cell in self.table.text(index)):
                self._read(name, index)

    def filled_quantities(self, named: Sequence[str]) -> dict[str, Array]:
        """A row needs every value, so a column that is mostly blank would cost the others their rows."""
        if len(set(self.quantities) - USUAL.keys()) > MOST_SCALARS:
            raise BadInput(
                f"{self.table.source}: choose at most {MOST_SCALARS} scalars, with --columns NAME=COLUMN"
            )
        counts = {role: np.isfinite(self.found[role]).sum() for role in self.quantities}
        for role, count in counts.items():
            if 2 * count < max(counts.values()) and role not in named:
                self.table.note(f"{role} is left out, as only {count} of {len(self.table)} rows have it")
                del self.found[role], self.columns[role]
        # In one order, whatever the table's.
        return {role: self.found[role] for role in sorted(self.quantities)}

    def _read(self, role: str, index: int, unit: str = "") -> None:
        table, kind = self.table, USUAL.get(role, ((), None))[1]
        if index in self._taken:
            raise BadInput(f"columns: {table.label(index)} is both {self._taken[index]} and {role}")
        values = table.values(index, kind, unit, missing=True)
        if kind == "speed":
            filler = records.is_filler(table.values(index, None, missing=True))
            values[filler & (abs(values) >= min(records.FILL_VALUES))] = np.nan
        if role not in USUAL and (unit or table.units[index]):
            self.units[role] = unit or table.units[index]
        self.found[role], self._taken[index] = values, role
        self.columns[role] = table.headings[index] or table.label(index)

    def _is_temperature(self, index: int) -> bool:
        """A bare T is the time only if it runs one way, beside something else to fit."""
        if self.table.names[index] != "T" or kind_of(self.table.unit(index, "time")) == "time":
            return False
        if self.table.units[index]:
            return True
        return not (records.runs_one_way(self.table, index) and self.quantities)


def _is_none(named: str | None) -> bool:
    return named is not None and named.strip().lower() == "none"


def _suits_a_scalar(name: str) -> bool:
    return bool(_NAME.fullmatch(name)) and (name in USUAL or not is_taken(name))
