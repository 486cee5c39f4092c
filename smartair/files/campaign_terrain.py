"""A job's [terrain] on a rig's grid: its family, and its inputs in the units that people type."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from smartair.blocks import Array
from smartair.campaign import terrain
from smartair.errors import BadInput
from smartair.files.tables import parse_table
from smartair.files.units import Kind
from smartair.rig.campaign_job import CampaignJob, ModalTerrain, TableTerrain, UniformTerrain
from smartair.rig.settings import TerrainTable

UNITS: dict[str, tuple[Kind, float]] = {
    "mm": ("length", 1e-3),
    "m": ("length", 1.0),
    "deg": ("angle", math.pi / 180),
}
NORMAL_REACH = 3.0  # standard deviations


def name_and_unit(key: str) -> tuple[str, str]:
    name, _, unit = key.rpartition("_")
    return (name, unit) if unit in UNITS else (key, "")


def scale_of(key: str) -> float:
    """What turns a value of this key into SI."""
    unit = name_and_unit(key)[1]
    return UNITS[unit][1] if unit else 1.0


def require_millimetres(field: str, size: float) -> None:
    """Elements and probes are not placed more finely than 1 mm, so less than that was meant as metres."""
    if field.endswith("_mm") and 0 < size < 1:
        raise BadInput(f"{field}: {size:g} is less than a millimetre; if that is in m, write {1000 * size:g}")


@dataclass(frozen=True)
class Input:
    """One coordinate of theta. `low` and `high` are in `unit`, and theta is `scale` times that."""

    key: str  # as in the job file, such as amplitude_mm
    low: float
    high: float
    normal: bool = False  # a standard normal law, which has no bounds: low and high hold nearly all of it

    @property
    def name(self) -> str:
        return name_and_unit(self.key)[0]

    @property
    def unit(self) -> str:
        return name_and_unit(self.key)[1]

    @property
    def scale(self) -> float:
        return scale_of(self.key)


class Terrains:
    """All that a job can ask of the Terraformer. Making one checks it against the elements' travel."""

    def __init__(self, job: CampaignJob, files: Mapping[str, bytes], rig: TerrainTable) -> None:
        self.grid = grid = terrain.Grid(rig.rows, rig.columns, rig.fetch_m, rig.max_height_mm / 1000)
        rotation, self.benchmark_height = math.radians(job.rotation_deg), job.benchmark.height_mm / 1000
        grid.check_travel("benchmark.height_mm", self.benchmark_height, self.benchmark_height)
        self.benchmark = terrain.Uniform(self.benchmark_height, rotation=rotation, grid=grid).terrain()
        self._benchmark_parameters = {"family": "uniform", "height_mm": job.benchmark.height_mm}
        given = job.terrain.model_dump(exclude={"modes"}, exclude_none=True)
        pairs = {key: pair for key, pair in given.items() if isinstance(pair, tuple)}
        self.inputs = [Input(key, low, high) for key, (low, high) in pairs.items() if low < high]
        # What every experiment of the family has in common.
        self.fixed: dict[str, Any] = {key: value for key, value in given.items() if key not in pairs}
        self.fixed |= {key: low for key, (low, high) in pairs.items() if low == high}
        try:
            self.family = _family(job, pairs, files, grid)
        except BadInput as error:
            raise BadInput(f"terrain: {error}") from None
        if isinstance(job.terrain, ModalTerrain):
            self.inputs = [Input(name, -NORMAL_REACH, NORMAL_REACH, True) for name in self.family.names]

    def terrain(self, theta: Sequence[float] | None) -> terrain.Terrain:
        """None is the benchmark."""
        return self.benchmark if theta is None else self.family.terrain(theta)

    def parameters(self, theta: Sequence[float] | None) -> dict[str, Any]:
        """The terrain in the job file's words: its family, and its fixed and free values."""
        if theta is None:
            return dict(self._benchmark_parameters)
        free = zip(self.inputs, theta, strict=True)
        return self.fixed | {each.key: float(f"{value / each.scale:.12g}") for each, value in free}

    def theta(self, values: Mapping[str, float]) -> list[float]:
        return [values[each.key] * each.scale for each in self.inputs]


def _family(
    job: CampaignJob, pairs: dict[str, tuple[float, float]], files: Mapping[str, bytes], grid: terrain.Grid
) -> terrain.Family:
    given = job.terrain
    keywords: dict[str, Any] = {"rotation": math.radians(job.rotation_deg), "grid": grid}
    if isinstance(given, TableTerrain):
        if given.rotations_deg:
            keywords["rotation"] = _elements(files, given.rotations_deg, "deg")
        return terrain.Table(_elements(files, given.heights_mm, "mm"), **keywords)
    if isinstance(given, ModalTerrain):
        mean, deviation = given.mean_mm / 1000, given.deviation_mm / 1000
        return terrain.RandomTerrain(
            given.modes, mean=mean, deviation=deviation, length=given.length_m, **keywords
        )
    for key, (low, high) in pairs.items():
        keywords[name_and_unit(key)[0]] = low * scale_of(key), high * scale_of(key)
    if isinstance(given, UniformTerrain):
        return terrain.Uniform(**keywords)
    return terrain.Wave(given.family, **keywords)


def _elements(files: Mapping[str, bytes], name: str, usual_unit: str) -> Array:
    """A line for each row of elements, in SI."""
    table, kind = parse_table(files[name], name), UNITS[usual_unit][0]
    columns = range(len(table.names))
    return np.column_stack([table.values(n, kind, table.unit(n, kind) or usual_unit) for n in columns])
