"""CSV files that say where they came from, in lines of `# key,value` above the header."""

import csv
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from smartair.files.tables import Table, to_csv

SAMPLES = "reduced samples"  # the `content` of a survey's samples


def heading(name: str, unit: str) -> str:
    return name if unit in ("1", "unknown") else f"{name} [{unit}]"


def write_sheet(path: Path, about: Mapping[Any, Any], blocks: Iterable[Mapping[str, Any]]) -> int:
    """Write blocks of the same columns one after another, and give the number of rows."""
    values = [" ".join(value.split()) if isinstance(value, str) else value for value in about.values()]
    rows = 0
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(_without_header(to_csv({"key": [f"# {key}" for key in about], "value": values})))
        for block in blocks:
            text = to_csv(block)
            file.write(_without_header(text) if rows else text)
            rows += len(next(iter(block.values())))
    return rows


def about_of(table: Table) -> dict[str, str]:
    """What `write_sheet` put above a table, also once a spreadsheet has saved it. Empty for anyone else's."""
    lines = [line for line in table.preamble if line.startswith("# ")]
    rows = (next(csv.reader([line], delimiter=_separator(line))) for line in lines)
    about = {row[0].removeprefix("# "): row[1] for row in rows if len(row) > 1}
    return about if about.get("source", "").startswith("smartair") else {}


def _separator(line: str) -> str:
    return next((mark for mark in line if mark in ",;\t"), ",")


def _without_header(text: str) -> str:
    return text.partition("\r\n")[2]
