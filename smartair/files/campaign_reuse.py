"""Benchmark repeats and experiments that were measured before: in an earlier run, or listed in a table."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from smartair.blocks import Array
from smartair.campaign.study import FARTHEST
from smartair.errors import BadInput, NotFound
from smartair.files.campaign_terrain import UNITS, name_and_unit, scale_of
from smartair.files.campaigns import CampaignRun, Experiment, Purpose
from smartair.files.store import Store, run_folder
from smartair.files.tables import Table, parse_table, to_csv
from smartair.rig.campaign_job import MOST_EXPERIMENTS, Reuse
from smartair.settings import Document

INTENSITY = re.compile(
    r"(?:i_?u?|ti|(?:turbulence[ _])?intensity)[ _,]*(?:(?:at|@|z ?=?)[ _]*)?(\d+(?:[.,]\d+)?)[ _]*mm",
    re.IGNORECASE,
)
OTHER_NAMES = {
    "fan_speed_rpm": ("fan speed", "fan rpm", "rpm"),
    "record_s": ("record length", "record time"),
    "mean_mm": ("mean height",),
}
ONLY_BENCHMARK = 'to reuse only the benchmark, set take = "benchmark"'


def reused(campaign: CampaignRun, job: Document, data: Path) -> tuple[list[Experiment], list[str]]:
    """All that the job's [[reuse]] tables name, each experiment once, and notes of what was assumed."""
    found: dict[tuple[bytes, int], Experiment] = {}
    notes: list[str] = []
    for index, reuse in enumerate(campaign.job.reuse, 1):
        try:
            table = (
                parse_table(job.files[reuse.table], reuse.table) if reuse.table else _run_table(reuse, data)
            )
            seen: Counter[bytes] = Counter()  # in one table, rounding can make two experiments alike
            for experiment in _Source(table, reuse, campaign).experiments():
                measured = np.round(experiment.intensity or [], 12).tobytes()
                seen[measured] += 1
                found.setdefault((measured, seen[measured]), replace(experiment, number=len(found) + 1))
            notes += (f"{table.source}: {note}" for note in table.notes)
        except (BadInput, NotFound) as error:
            raise BadInput(f"reuse[{index}]: {error}") from None
    if len(found) > MOST_EXPERIMENTS:
        raise BadInput(f"reuse: {len(found)} experiments are more than the limit of {MOST_EXPERIMENTS}")
    return list(found.values()), notes


def _run_table(reuse: Reuse, data: Path) -> Table:
    assert reuse.run is not None
    with Store(run_folder(data, reuse.run)) as store:
        source = f"the run {store.folder.name}"
        if store.meta["kind"] != "campaign" or not (earlier := CampaignRun.of(store)).experiments:
            raise BadInput(f"{source} has no experiments")
    return parse_table(to_csv(earlier.table()), source)


class _Source:
    def __init__(self, table: Table, reuse: Reuse, campaign: CampaignRun) -> None:
        self._table, self._reuse, self._campaign = table, reuse, campaign

    def experiments(self) -> list[Experiment]:
        table, take, terrains = self._table, self._reuse.take, self._campaign.terrains
        if len(table) > MOST_EXPERIMENTS:
            raise BadInput(f"{table.source} has more lines than the limit of {MOST_EXPERIMENTS}")
        purposes, kept_out = self._purposes(), self._words("kept out") or [""] * len(table)
        rows = [row for row, purpose in enumerate(purposes) if purpose != Purpose.CHECK and not kept_out[row]]
        repeats = [row for row in rows if purposes[row] == Purpose.BENCHMARK and take != "experiments"]
        others = [row for row in rows if purposes[row] != Purpose.BENCHMARK and take != "benchmark"]
        if not (rows := sorted(repeats + others)):
            raise BadInput(f"{table.source} has nothing to take")
        self._require_conditions(rows)
        self._require_values(repeats, terrains.parameters(None), "the benchmark's ")
        intensities, thetas = self._intensities(rows), self._thetas(others)
        reynolds = self._numbers("roughness_reynolds")
        return [
            Experiment(
                0,
                purposes[row],
                thetas.get(row),
                terrains.parameters(thetas.get(row)),
                intensity,
                None if reynolds is None or np.isnan(reynolds[row]) else reynolds[row],
                clipped=terrains.terrain(thetas.get(row)).clipped,
                source=table.source,
            )
            for row, intensity in zip(rows, intensities, strict=True)
        ]

    def _purposes(self) -> list[Purpose]:
        """A table that names none holds the benchmark only if the job says so, and it has no inputs."""
        words = self._words("purpose")
        if words is None:
            has_inputs = any(self._numbers(each.key) is not None for each in self._campaign.inputs)
            experiments = has_inputs or self._reuse.take != "benchmark"
            return [Purpose.BY_HAND if experiments else Purpose.BENCHMARK] * len(self._table)
        for row, word in enumerate(words):
            if word not in list(Purpose):
                raise self._wrong(row, f"the purpose {word!r:.40} is not one of {', '.join(Purpose)}")
        return [Purpose(word) for word in words]

    def _require_conditions(self, rows: list[int]) -> None:
        conditions, source = self._campaign.conditions, self._table.source
        for key in (key for key in conditions if key in Reuse.model_fields):
            stated = getattr(self._reuse, key)
            if stated is None and self._numbers(key) is None:
                raise BadInput(f"{key}: missing, and {source} has no such column")
            if stated not in (None, conditions[key]):
                raise BadInput(f"{key} is {stated:g} in {source}, and {conditions[key]:g} here")
        self._require_values(rows, conditions)

    def _require_values(
        self, rows: list[int], wanted: Mapping[str, str | float], whose: str = "", hint: str = ""
    ) -> None:
        """Of each column that the table has."""
        for key, value in wanted.items():
            if isinstance(value, str):
                words = self._words(key)
                wrong = [(row, words[row]) for row in rows if words[row] != value] if words else []
            else:
                given = self._numbers(key)
                wrong = [
                    (row, f"{given[row]:g}")
                    for row in rows
                    if given is not None and not np.isclose(given[row], value, rtol=1e-6)
                ]
            if wrong:
                row, found = wrong[0]
                here = value if isinstance(value, str) else f"{value:g}"
                raise self._wrong(row, f"{whose}{key} is {found:.40} there, and {here} here{hint}")

    def _thetas(self, rows: list[int]) -> dict[int, list[float]]:
        """Only experiments on the job's own terrains: none enters by dropping a coordinate."""
        if not rows:
            return {}
        terrains, hint = self._campaign.terrains, f"; {ONLY_BENCHMARK}"
        if not terrains.inputs:
            raise BadInput(f"this job has no free input, so it can learn from no experiment{hint}")
        modes = (f"mode_{number}" for number in range(1, terrains.grid.rows + 1))
        absent = {mode: 0 for mode in modes if mode not in terrains.family.names}
        self._require_values(rows, terrains.fixed | absent, hint=hint)
        for key, value in terrains.fixed.items():
            if (self._words(key) if isinstance(value, str) else self._numbers(key)) is None:
                self._table.note(f"{key} has no column, and is taken as the job's, {value}")
        columns: list[Array] = []
        for each in terrains.inputs:
            values = self._numbers(each.key)
            if values is None and each.normal and columns:  # measured with fewer modes
                values = np.zeros(len(self._table))
            if values is None:
                table = self._table
                raise BadInput(f"{table.source} has no column for {each.key} ({table.listing()}){hint}")
            for row in rows:
                # A little short of the study's own limit, so that it never refuses what was taken in.
                if not abs(values[row]) <= 0.9 * FARTHEST * max(-each.low, each.high):
                    cause = "missing" if np.isnan(values[row]) else f"{values[row]:g}; is its unit right?"
                    raise self._wrong(row, f"{each.key} is {cause}")
            columns.append(values * each.scale)
        thetas = dict(zip(rows, np.column_stack(columns)[rows].tolist(), strict=True))
        for row, theta in thetas.items():
            # Only random terrain is ever clipped, so no other that leaves the travel can have been measured.
            if not terrains.inputs[0].normal and terrains.terrain(theta).clipped:
                given = terrains.parameters(theta)
                values_there = ", ".join(f"{each.key} = {given[each.key]:g}" for each in terrains.inputs)
                raise self._wrong(row, f"{values_there} leaves the elements' travel; are the units right?")
        return thetas

    def _intensities(self, rows: list[int]) -> list[list[float]]:
        table, levels = self._table, self._campaign.job.profile.levels_mm
        named = ((INTENSITY.fullmatch(name), index) for index, name in enumerate(table.names))
        columns = sorted((float(found[1].replace(",", ".")), index) for found, index in named if found)
        if not columns:
            listing = table.listing() if table.has_header else "it has no line of names"
            raise BadInput(f"{table.source} has no intensities, such as iu_{levels[0]:g}mm; {listing}")
        heights = [height for height, _ in columns]
        if len(heights) != len(levels) or not np.allclose(heights, levels, rtol=1e-5):
            there, here = (", ".join(f"{height:g}" for height in each) for each in (heights, levels))
            raise BadInput(f"the heights are {there} mm in {table.source}, and {here} mm here")
        values = np.column_stack([table.values(index, "ratio", missing=True) for _, index in columns])
        for row in rows:
            for height, value in zip(heights, values[row], strict=True):
                if not 0 < value < 1:
                    cause = (
                        "missing"
                        if np.isnan(value)
                        else f"{value:g}; if that is percent, add [%] to its name"
                    )
                    raise self._wrong(row, f"the intensity at {height:g} mm is {cause}")
        return list(values[rows].tolist())

    def _numbers(self, key: str) -> Array | None:
        """The column for a key of the job file, in that key's unit."""
        name, unit = name_and_unit(key)
        names = name, key, *OTHER_NAMES.get(key, ())
        values = self._table.optional(names, UNITS[unit][0] if unit else None, missing=True)
        return None if values is None else values / scale_of(key)

    def _words(self, name: str) -> list[str] | None:
        index = self._table.find((name,))
        return None if index is None else [word.lower() for word in self._table.text(index)]

    def _wrong(self, row: int, cause: str) -> BadInput:
        return BadInput(f"{self._table.source}, line {self._table.line(row)}: {cause}")
