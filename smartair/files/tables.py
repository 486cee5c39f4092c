"""The one reader of text tables, and the one writer of CSV. docs/tables.md says what is accepted.

table = read_table(path)
z = table.column(("z", "height"), "length", named=option)  # in metres; raises if there is none
v = table.optional(("v",), "speed", missing=True)  # or None; blank cells are NaN
table.notes  # what was assumed on the way: show these
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from smartair.blocks import Array, Mask
from smartair.encoding import to_json
from smartair.errors import BadInput
from smartair.files.atomic import writing
from smartair.files.cells import LARGEST, Cells
from smartair.files.layout import Layout, find_layout
from smartair.files.units import Kind, kind_of, scale_and_offset, units_of
from smartair.reading import read_limited

MAX_BYTES = 250_000_000
DAY = 86_400  # s

_BRACKETED_UNIT = re.compile(r"(.*?)[\s/]*+[(\[]([^()\[\]]*)[)\]]")
_FORMULA = re.compile(r"(?![-+][\d.,]+(?:[eE][-+]?\d+)?\Z)\s*[-+=@]")  # but not a signed number
_NEEDS_QUOTES = re.compile('[,"\\r\\n]')
_UNIT_MARK = re.compile(r"(?:\s+in\s+|[\s_/,]+)")


class Table:
    """Columns are counted from 0 in code, and from 1 in whatever a person types or reads.

    `names` are the headings without their bracketed `units`; both are blank where the file has none.
    `preamble` holds the lines above the header, and `notes` grows as columns are read.
    """

    def __init__(self, layout: Layout, source: str) -> None:
        self.source = source
        self.preamble = layout.preamble
        self.notes = list(layout.notes)
        self.headings = layout.headings
        parts = [_name_and_unit(heading) for heading in layout.headings]
        self.names = [name for name, _ in parts]
        self.units = [own or _unit(below) for (_, own), below in zip(parts, layout.units, strict=True)]
        self._layout = layout
        self._cells = Cells(layout, source)
        if len(self) < len(layout.rows):
            self.note(f"from line {self.line(len(self))} on, the rows sum up the others, and are left out")

    def __len__(self) -> int:
        return len(self._cells.numbers)

    @property
    def has_header(self) -> bool:
        return any(self.names)

    def line(self, row: int) -> int:
        """The line of the file that holds a row, for messages."""
        return self._layout.line_numbers[row]

    def column(
        self, usual: Sequence[str], kind: Kind | None, named: str | None = None, *, missing: bool = False
    ) -> Array:
        """As `optional`, for a column that must be there."""
        values = self.optional(usual, kind, named, missing=missing)
        if values is None:
            raise BadInput(f"{self.source} has no column called {' or '.join(usual[:4])}; {self.listing()}")
        return values

    def optional(
        self, usual: Sequence[str], kind: Kind | None, named: str | None = None, *, missing: bool = False
    ) -> Array | None:
        """In SI, the column that the user `named` (see `choose`), or else the first with a usual name."""
        if named is not None:
            index, unit = self.choose(named, kind)
            return self.values(index, kind, unit, missing=missing)
        found = self.find(usual, kind)
        return None if found is None else self.values(found, kind, missing=missing)

    def find(self, usual: Sequence[str], kind: Kind | None = None) -> int | None:
        """The column with the earliest of these names, whatever its letter case, spaces and underscores."""
        stems = [self._stem_and_unit(index, kind) for index in range(len(self.names))]
        # T [K] is not the time t.
        fitting = {
            i: stem for i, (stem, unit) in enumerate(stems) if not kind or kind_of(unit) in (kind, None)
        }
        ratios = {i: stem.partition("/")[0] for i, stem in fitting.items() if "/" in stem}  # x/C
        for candidates in (fitting, ratios):
            for name in usual:
                if matches := [i for i, stem in candidates.items() if _key(stem) == _key(name)]:
                    exact = [i for i in matches if candidates[i] == name]
                    return self._only(exact or matches, name)
        return None

    def choose(self, named: str, kind: Kind | None = None) -> tuple[int, str]:
        """The column and unit in what a user typed: a name or a number from 1, then perhaps `:unit`."""
        name, unit = named.strip(), ""
        if ":" in name and name not in self.headings:
            name, _, unit = (part.strip() for part in name.rpartition(":"))
        if name.isdecimal() and len(name) < 9 and 1 <= int(name) <= len(self.names):
            return int(name) - 1, unit
        exact = [i for i, texts in enumerate(zip(self.names, self.headings, strict=True)) if name in texts]
        index = self._only(exact, name) if name and exact else self.find([name])
        if index is None:
            index = self.find([name], kind)
        if index is None or not name:
            raise BadInput(f"{self.source} has no column '{name}'; {self.listing()}")
        return index, unit

    def unit(self, index: int, kind: Kind) -> str:
        """The unit that the file states for a column, or blank."""
        return self._stem_and_unit(index, kind)[1]

    def values(self, index: int, kind: Kind | None, unit: str = "", *, missing: bool = False) -> Array:
        """A column in SI, or as written if `kind` is None. `unit` overrules the file's.

        Blank and NaN cells are refused unless `missing` allows them.
        """
        if kind == "time" and ":" in self._cells.row(0)[index]:
            return self._clock_times(index)
        values = self._cells.numbers[:, index].copy()
        commas = " (this table has decimal commas)" if self._layout.decimal == "," else ""
        self._refuse(~(np.abs(values) < LARGEST) & ~(np.isnan(values) & missing), index, f"a number{commas}")
        if kind is None:
            return values
        unit = unit or self.unit(index, kind)
        if not unit:
            if kind != "ratio":
                self.note(f"{self.label(index)} has no unit, and is taken as {units_of(kind)[0]}")
            return values
        if kind_of(unit) != kind:
            known = ", ".join(units_of(kind))
            raise BadInput(f"{self.source}, {self.label(index)}: '{unit}' is not a unit of {kind} ({known})")
        scale, offset = scale_and_offset(unit)
        return values * scale + offset

    def text(self, index: int) -> list[str]:
        return [cell.strip() for rows in self._cells.blocks() for cell in self._cells.text(rows)[index]]

    def in_blocks(self) -> Iterator[tuple[slice, dict[str, Any]]]:
        """For writing the table again: blocks of rows, with their columns under headings that differ."""
        headings: list[str] = []
        for index, heading in enumerate(self.headings):
            if heading == self.names[index] and self.units[index]:
                heading = f"{heading} [{self.units[index]}]"
            unique = heading and heading not in headings
            headings.append(heading if unique else f"{heading} column {index + 1}".strip())
        for rows in self._cells.blocks():
            yield rows, dict(zip(headings, self._cells.columns(rows), strict=True))

    def require(self, holds: Mask, rule: str) -> None:
        """Refuse the first row of which it does not hold."""
        if not holds.all():
            raise BadInput(f"{self.source}, line {self.line(int(np.argmin(holds)))}: {rule}")

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def label(self, index: int) -> str:
        return f"column '{self.names[index]}'" if self.names[index] else f"column {index + 1}"

    def _stem_and_unit(self, index: int, kind: Kind | None) -> tuple[str, str]:
        """A suffix is a unit only if it is of the kind wanted: z_mm has one, and the pressure p_s has not."""
        name, unit = self.names[index], self.units[index]
        if kind and not unit:
            for mark in _UNIT_MARK.finditer(name[:100]):
                if mark.start() and kind_of(name[mark.end() :]) == kind:
                    return name[: mark.start()], name[mark.end() :]
        return name, unit

    def _only(self, matches: list[int], name: str) -> int:
        if len(matches) > 1:
            numbers = " and ".join(str(index + 1) for index in matches[:5])
            raise BadInput(
                f"{self.source}: columns {numbers} could each be '{name}'; choose one by its number"
            )
        return matches[0]

    def listing(self) -> str:
        if not self.has_header:
            return f"it has no header, so choose columns by number, from 1 to {len(self.names)}"
        return "it has " + ", ".join(name[:40] for name in self.headings[:60] if name)

    def _clock_times(self, index: int) -> Array:
        """Seconds from the first row."""
        import pandas as pd  # large, and the daemon reads no such column

        cells = pd.Series(self.text(index)).str.replace(",", ".")
        dated = cells.str.replace(r"^(?=\d\d?:)", "2000-01-01 ", regex=True)
        times = pd.to_datetime(dated, format="ISO8601", utc=True, errors="coerce")
        self._refuse(times.isna().to_numpy(), index, "a time such as 2024-03-01 14:05:09.25 or 14:05:09.25")
        seconds: Array = (times - times.iloc[0]).dt.total_seconds().to_numpy(copy=True)
        return seconds if dated.equals(cells) else np.unwrap(seconds, period=DAY)  # past midnight

    def _refuse(self, bad: Mask, index: int, expected: str) -> None:
        if bad.any():
            row = int(bad.argmax())
            cell = self._cells.row(row)[index][:40]
            cause = f"'{cell}' is not {expected}" if cell else "the cell is empty"
            raise BadInput(f"{self.source}, line {self.line(row)}, {self.label(index)}: {cause}")


def read_table(path: str | Path) -> Table:
    return parse_table(read_bytes(path), str(path))


def parse_table(text: str | bytes, source: str = "the table") -> Table:
    if isinstance(text, bytes):
        text = text.decode("utf-8-sig", errors="replace")
    return Table(find_layout(text, source), source)


def read_bytes(path: str | Path) -> bytes:
    return read_limited(Path(path), MAX_BYTES)


def named_columns(options: Iterable[str], roles: Sequence[str]) -> dict[str, str]:
    """From options like `x=1:in,u=mean_u` to what `Table.column` takes as `named`, by role."""
    chosen: dict[str, str] = {}
    for entry in (entry for option in options for entry in re.split(r",(?=[^,=]*=)", option)):
        role, _, named = entry.partition("=")
        role = role.strip().lower()
        if role not in roles or not named.strip():
            raise BadInput(f"columns: '{entry}' should be ROLE=COLUMN, with a role among {', '.join(roles)}")
        if role in chosen:
            raise BadInput(f"columns: {role} is given twice")
        chosen[role] = named
    return chosen


def to_csv(columns: Mapping[str, Iterable[Any]]) -> str:
    """Numbers in full, None and NaN as blanks, and text that no spreadsheet will run as a formula."""
    rows = zip(*([_cell(heading), *_cells(cells)] for heading, cells in columns.items()), strict=True)
    return "\r\n".join(map(",".join, rows)) + "\r\n"


def save_csv(columns: Mapping[str, Iterable[Any]], path: Path, overwrite: bool) -> None:
    with writing(path, overwrite) as draft:
        draft.write_text(to_csv(columns), encoding="utf-8", newline="")


def _cells(column: Iterable[Any]) -> Iterable[str]:
    """The csv module, and repr, are slow over a long column of floats."""
    if isinstance(column, np.ndarray) and column.dtype.kind == "f" and len(column):
        return to_json(column)[1:-1].decode().replace("null", "").split(",")
    return map(_cell, column.tolist() if isinstance(column, np.ndarray) else column)


def _cell(value: Any) -> str:
    if not isinstance(value, str):
        return "" if value is None or value != value else str(value)
    text = "'" + value if _FORMULA.match(value) else value
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _name_and_unit(heading: str) -> tuple[str, str]:
    heading = unicodedata.normalize("NFKC", heading).strip()
    parts = _BRACKETED_UNIT.fullmatch(heading) if len(heading) < 200 else None
    return (parts[1], _unit(parts[2])) if parts and parts[1] else (heading, "")


def _unit(text: str) -> str:
    return text.strip("()[] ").strip("-")


def _key(name: str) -> str:
    return re.sub(r"[\s_.-]", "", name).casefold()
