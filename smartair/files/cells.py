"""The cells in a table's rows, as numbers and as text. Rows are taken a block at a time, to spare memory."""

import contextlib
import csv
import math
import re
from itertools import zip_longest
from typing import Any

import numpy as np

from smartair.blocks import Array
from smartair.errors import BadInput
from smartair.files.layout import MISSING, SPACES, Layout, split

BLOCK = 20_000  # cells
LARGEST = 1e100  # so that squares and sums stay finite
MOST_SUMMARIES = 10
FEWEST_SUMMED = 4
STEEPEST = 3  # times the value before, by which a series such as 10, 20, 30, 40, 100 may rise to its own sum

_SWAPPED_MARKS = str.maketrans(",.", ".,")
_SUMMARY = re.compile(
    r"((grand )?totals?|sum|means?|averages?|avg|median|min(imum)?|max(imum)?|count|rms|sd|"
    r"std?[. ]*(dev)?|standard deviation)[.:]?",
    re.IGNORECASE,
)


class Cells:
    """`numbers` is (rows, columns): NaN where a cell is missing, and not below LARGEST where it is text."""

    def __init__(self, layout: Layout, source: str) -> None:
        self._layout, self._source, self._width = layout, source, len(layout.headings)
        self._marks = _SWAPPED_MARKS if layout.decimal == "," else {}
        self.numbers = np.empty((len(layout.rows), self._width))
        for rows in self.blocks():
            self.numbers[rows] = self._numbers(rows)
        while len(layout.rows) - len(self.numbers) < MOST_SUMMARIES and self._ends_in_summary():
            self.numbers = self.numbers[:-1]

    def blocks(self) -> list[slice]:
        count, step = len(self.numbers), BLOCK // self._width
        return [slice(start, min(start + step, count)) for start in range(0, count, step)]

    def row(self, row: int) -> list[str]:
        return [column[0].strip() for column in self.text(slice(row, row + 1))]

    def text(self, rows: slice) -> list[tuple[str, ...]]:
        """Column by column."""
        lines, separator = self._layout.rows[rows], self._layout.separator
        cells: list[list[str]] = []
        if separator == SPACES:
            cells = [split(line, SPACES) if '"' in line else line.split() for line in lines]
        else:
            with contextlib.suppress(csv.Error):  # a cell without end
                cells = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
        if len(cells) != len(lines):
            at = next((at for at, line in enumerate(lines) if line.count('"') % 2), 0)
            raise self._fault(rows.start + at, "a quote is not closed on the line that opens it")
        for row, count in enumerate(map(len, cells), rows.start):
            # Between spaces, a cell left out would shift its neighbours.
            if count > self._width or (count < self._width and separator == SPACES):
                raise self._fault(row, f"{count} cells in a table of {self._width} columns")
        columns = list(zip_longest(*cells, fillvalue=""))
        return columns + [("",) * len(lines)] * (self._width - len(columns))

    def columns(self, rows: slice) -> list[Any]:
        """Fractions as numbers, and the rest as text: a whole number may be a label, such as 007."""
        numbers = self.numbers[rows]
        fractions = (numbers != numbers.round()) & np.isfinite(numbers)
        plain = fractions.any(axis=0) & ~np.isinf(numbers).any(axis=0)
        text = [] if plain.all() else self.text(rows)
        if text and self._marks:  # 10,0 must not keep its comma beside 10.5
            for index in np.flatnonzero(~np.isinf(numbers).any(axis=0)):
                text[index] = tuple(cell.translate(self._marks) for cell in text[index])
        return [numbers[:, index] if plain[index] else text[index] for index in range(self._width)]

    def _numbers(self, rows: slice) -> Array:
        lines, separator = self._layout.rows[rows], self._layout.separator
        if self._marks:
            lines = "\n".join(lines).translate(self._marks).split("\n")
        separator = separator.translate(self._marks)
        first = [_number(cell.translate(self._marks)) for cell in self.row(rows.start)]
        words: dict[Any, Any] = {
            index: _number for index, number in enumerate(first) if not math.isfinite(number)
        }
        with contextlib.suppress(ValueError):  # numpy is quick, but takes only regular rows
            found = np.loadtxt(
                lines,
                delimiter=separator.strip(SPACES) or None,
                comments=None,
                quotechar='"',
                converters=words,
                ndmin=2,
            )
            if found.shape == (len(lines), self._width):
                return found
        columns = self.text(rows)
        if self._marks:
            columns = [tuple(cell.translate(self._marks) for cell in column) for column in columns]
        return np.array([list(map(_number, column)) for column in columns]).T

    def _ends_in_summary(self) -> bool:
        """Whether the last row is called a total, a mean or the like, or holds the sums or the means."""
        above, last = self.numbers[:-1], self.numbers[-1]
        if len(above) < 2:
            return False
        if self._is_labelled(len(above)):
            return not self._is_labelled(0)
        filled = np.abs(last) < LARGEST
        sums, means, tower, compared = True, True, 0.0, set()
        for index in np.flatnonzero(filled):
            column = above[:, index][np.abs(above[:, index]) < LARGEST]
            if len(column) >= FEWEST_SUMMED and np.ptp(column):
                rounding = 0.05 * column.std()
                sums &= math.isclose(last[index], column.sum(), rel_tol=1e-3, abs_tol=rounding)
                means &= abs(last[index] - column.mean()) < rounding
                if not (sums or means):
                    return False
                tower = max(tower, abs(last[index]) / abs(column).max())
                compared.add((column.mean(), rounding))  # copies of a column, as in a terrain, count once
        # One value may meet its column's mean by chance, and a whole row of a bare grid of waves may too.
        gaps = (np.isfinite(above[-1]) & ~filled).any()
        several = len(compared) > 1
        telling = (gaps and compared) or (any(self._layout.headings) and several)
        return bool((sums and tower > (1 if several else STEEPEST)) or (means and telling))

    def _is_labelled(self, row: int) -> bool:
        """A label leads its row, or stands in place of a number. Elsewhere, Max is an operator's name."""
        cells = self.row(row)
        leading = next((index for index, cell in enumerate(cells) if cell), 0)
        places = leading, *np.flatnonzero(np.isfinite(self.numbers[0]))
        return any(_SUMMARY.fullmatch(cells[index]) for index in places)

    def _fault(self, row: int, cause: str) -> BadInput:
        return BadInput(f"{self._source}, line {self._layout.line_numbers[row]}: {cause}")


def _number(cell: str) -> float:
    if cell.strip() in MISSING:
        return math.nan
    try:
        return math.inf if "_" in cell else float(cell)
    except ValueError:
        return math.inf
