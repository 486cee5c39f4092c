"""Work out how a text table is laid out: its separator, title lines, headings and rows."""

import csv
import re
from collections import Counter
from dataclasses import dataclass

from smartair.errors import BadInput
from smartair.files.units import kind_of

MAX_LINES = 5_000_000
MAX_LINE_LENGTH = 100_000
MAX_TITLE_LINES = 1000
MAX_COLUMNS = 5000
MAX_CELLS = 50_000_000
SAMPLED_LINES = 60

SPACES = " "  # as a separator: any run of spaces and tabs
MISSING = ("", "nan", "NaN", "NAN", "-nan", "NA", "N/A", "n/a", "#N/A", "null", "NULL", "None")

_NUMBER = re.compile(r"[-+]?(?:\d++(?:\.\d*+|,\d++)?|[.,]\d++)(?:[eE][-+]?\d++)?")
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_COMMENT = re.compile(r"\s*+(?:#(?!N/A|[A-Z/0]+[!?])|%|//|```)")  # #DIV/0! is a cell, and a bad one
_WORD = re.compile(r'"[^"]*"|\S+')
_WORD_WITH_UNIT = re.compile(r'"[^"]*"|[^\s(\[]+(?:\s*+[(\[][^()\[\]]{0,40}[)\]])?')
_TECPLOT_NAMES = re.compile(r"\s*variables\s*=(.*)", re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    preamble: list[str]
    headings: list[str]  # one for each column; blank where the file gives none
    units: list[str]  # from a units row; likewise
    rows: list[str]
    line_numbers: list[int]  # of the rows, from 1
    separator: str
    decimal: str
    notes: list[str]


def find_layout(text: str, source: str) -> Layout:
    lines = _lines(text, source)
    filled = [
        number
        for number, line in enumerate(lines, 1)
        if (bare := line.lstrip(' \t,;"')) and not (bare[0] in "#%/`" and _COMMENT.match(line))
    ]
    sample = [lines[number - 1] for number in filled[:: -(1 + len(filled) // SAMPLED_LINES)]]
    separator = _separator(sample, source)
    start = _first_row([lines[number - 1] for number in filled[:MAX_TITLE_LINES]], sample, separator, source)
    line_numbers = filled[start:]
    padding = separator + " \t"
    rows = [lines[number - 1].rstrip(padding) for number in line_numbers]
    cells = [split(row, separator) for row in rows[:: 1 + len(rows) // SAMPLED_LINES]]
    width = Counter(map(len, cells)).most_common(1)[0][0]

    above = [line for line in lines[: line_numbers[0] - 1] if re.search(r"[\w%°]", line)]
    if separator == "," and all(map(_NUMBER.fullmatch, rows)) and _is_one_column(rows[0], above, source):
        separator, cells, width = ";", [[",".join(row)] for row in cells], 1
    preamble, headings, units = _header(above, separator, width, source)
    width = max(width, len(headings))
    if width * len(rows) > MAX_CELLS:
        raise BadInput(f"{source} has more than {MAX_CELLS:,} cells; split it")
    decimal, notes = _decimal([cell for row in cells for cell in row], separator)
    headings, units = ((row + [""] * width)[:width] for row in (headings, units))
    return Layout(preamble, headings, units, rows, line_numbers, separator, decimal, notes)


def split(line: str, separator: str) -> list[str]:
    if separator == SPACES:
        return [word.strip('"') for word in _WORD.findall(line)]
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]


def _lines(text: str, source: str) -> list[str]:
    text = text.removeprefix("\ufeff").rstrip("\0\x1a \t\r\n")  # old programs pad the end
    if "\0" in text:
        raise BadInput(f"{source} is not a text table; save it as CSV in UTF-8")
    text = text.replace("\r\n", "\n").replace("\r", "\n").replace("−", "-").replace("\xa0", " ")
    if text.count("\n") >= MAX_LINES:
        raise BadInput(f"{source} has more than {MAX_LINES:,} lines; split it")
    lines = text.split("\n")
    if '"' in text:
        _join_broken_cells(lines)
    if max(map(len, lines)) > MAX_LINE_LENGTH:
        raise BadInput(f"{source} has a line of more than {MAX_LINE_LENGTH:,} characters")
    return lines


def _join_broken_cells(lines: list[str]) -> None:
    """Put a quoted cell that holds line breaks on one line, and leave blanks so that line numbers hold.

    Stray quotes must not swallow rows, so a cell that seems to hold one is left to be refused.
    """
    odd = [index for index, line in enumerate(lines) if line.count('"') % 2]
    for first, last in zip(odd[::2], odd[1::2], strict=False):
        before, _, opening = lines[first].rpartition('"')
        inside = " ".join([opening, *lines[first + 1 : last], lines[last].partition('"')[0]])
        if before[-1:] in ',;\t"' and not re.search(r"\d[,;\t]|[,;\t]\d|\d +-?\d", inside):
            lines[first : last + 1] = [" ".join(lines[first : last + 1])] + [""] * (last - first)


def _is_value(cell: str) -> bool:
    return bool(cell) and (cell in MISSING or _NUMBER.fullmatch(cell) is not None)


def _separator(sample: list[str], source: str) -> str:
    """The one that leaves the most numbers whole, and then the fewest cells of text."""

    def score(separator: str) -> tuple[int, int]:
        cells: list[str] = []
        for line in sample:
            if len(row := split(line, separator)) > MAX_COLUMNS:
                raise BadInput(f"{source} has more than {MAX_COLUMNS} columns")
            cells += filter(None, row)
        torn = sum(bool(re.search(r"\d[;\t]", cell)) for cell in cells)  # 1,5;2,5 cut at its commas
        return sum(map(_is_value, cells)) - torn, -len(cells)

    text = "\n".join(sample)
    only_tabs = "\t" in text and not re.search(r"\d +[-+.]?\d", text)  # a label like `probe 2` is one cell
    return max(("\t", ";", ",") if only_tabs else ("\t", ";", ",", SPACES), key=score)


def _first_row(head: list[str], sample: list[str], separator: str, source: str) -> int:
    """The index of the first line that has numbers where the bulk of the table has them."""

    def numbered(line: str) -> frozenset[int]:
        return frozenset(i for i, cell in enumerate(split(line, separator)) if _is_value(cell))

    patterns = Counter(map(numbered, sample))
    usual = max(patterns, key=lambda pattern: patterns[pattern] * len(pattern), default=frozenset())
    start = next((i for i, line in enumerate(head) if 2 * len(numbered(line) & usual) > len(usual)), None)
    if start is None:
        where = f" in its first {MAX_TITLE_LINES} lines" if len(head) == MAX_TITLE_LINES else ""
        raise BadInput(f"{source} has no rows of numbers{where}")

    def damaged_row(line: str) -> bool:
        """Kept as a row, so that its bad cell is reported and it is not lost among the titles."""
        cells = split(line, separator)
        if all(_is_value(cell) for cell in cells if cell):
            return True
        return len(cells) == len(split(head[start], separator)) and 2 * len(numbered(line) & usual) >= len(
            usual
        )

    while start and damaged_row(head[start - 1]):
        start -= 1
    return start


def _is_one_column(row: str, above: list[str], source: str) -> bool:
    """Rows like `10,5` are one number or two, and only a header can tell which."""
    if not above:
        raise BadInput(f"{source}: '{row}' may be two columns, or one with a decimal comma; add column names")
    return len(split(above[-1], ",")) == 1


def _header(
    above: list[str], separator: str, width: int, source: str
) -> tuple[list[str], list[str], list[str]]:
    """Divide the lines above the rows into titles, headings and units."""
    for line in above:
        if listed := _TECPLOT_NAMES.match(line):
            names = [name.strip('"') for name in re.findall(r'"[^"]*"|[^\s,]+', listed[1])]
            if len(names) == width:
                return above, names, []
    if len(above) > 1 and _are_units(units := split(_uncommented(above[-1]), separator)):
        headings = _headings(above[-2], separator, width, source)
        if headings and separator == SPACES and len(units) != width:
            raise BadInput(
                f"{source}: the units row has {len(units)} entries for {width} columns; write - for none"
            )
        if headings:
            return above[:-2], headings, units
    if above and (headings := _headings(above[-1], separator, width, source)):
        return above[:-1], headings, []
    plain = [line for line in above if not _COMMENT.match(line)]
    if plain and _COMMENT.match(above[-1]):  # comments between the header and the rows
        titles, headings, units = _header(plain, separator, width, source)
        return titles + [line for line in above if _COMMENT.match(line)], headings, units
    return above, [], []


def _uncommented(line: str) -> str:
    return line.lstrip(" #%/") if _COMMENT.match(line) else line


def _are_units(cells: list[str]) -> bool:
    stated = [cell for cell in cells if cell.strip("-")]
    return 2 * sum(cell[0] in "([" or kind_of(cell) is not None for cell in stated) > len(stated)


def _headings(line: str, separator: str, width: int, source: str) -> list[str]:
    """The line's cells if they name the columns, and none if it is a title."""
    text = _uncommented(line)
    cells = split(text, separator)
    delimited = separator != SPACES and (width == 1 or sum(map(bool, cells)) > 1)
    if delimited and len(cells) >= width:
        return cells[: max([width] + [i + 1 for i, cell in enumerate(cells) if cell])]
    words = [word.strip('"') for word in _WORD_WITH_UNIT.findall(text)]
    for names in (split(text, ","), re.split(r"\s{2,}|\t", text.strip()), words):
        if len(names) == width and all(names):
            return names
    if delimited and text == line:
        raise BadInput(
            f"{source}: '{line[:60]}' has {len(cells)} names, but the rows have {width} cells; "
            "name every column, or start the line with # if it is a title"
        )
    return []


def _decimal(cells: list[str], separator: str) -> tuple[str, list[str]]:
    numbers = [cell for cell in cells if _NUMBER.fullmatch(cell)]
    with_comma = [number for number in numbers if "," in number]
    if len(with_comma) <= sum("." in number for number in numbers):
        return ".", []
    if separator != ";" and all(map(_MAYBE_THOUSANDS.fullmatch, with_comma)):
        return ",", [f"the comma in {with_comma[0]} is taken as a decimal comma"]
    return ",", []
