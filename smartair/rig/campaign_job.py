"""A campaign's keys, and what `smartair amend` may change. docs/campaigns.md is their manual."""

import re
from itertools import pairwise
from string import ascii_uppercase
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from smartair.rig.jobs import Job
from smartair.settings import FileName, NonNegative, Number, Positive, Settings

MOST_HEIGHTS, MOST_EXPERIMENTS = 200, 2000

Whole = Annotated[int, Field(strict=True, ge=0, le=MOST_EXPERIMENTS)]
Percent = Annotated[Number, Field(ge=0, le=100)]
Learner = Literal["profile", "noisy-u", "noisy-eigf", "music", "space-filling"]


def _ordered(pair: tuple[float, float]) -> tuple[float, float]:
    if pair[0] > pair[1]:
        raise ValueError(f"a range goes from low to high, not from {pair[0]:g} to {pair[1]:g}")
    return pair


def _as_pair(given: Any) -> Any:
    return given if isinstance(given, list | tuple) else (given, given)


Range = Annotated[tuple[Number, Number], AfterValidator(_ordered)]
Parameter = Annotated[Range, BeforeValidator(_as_pair)]  # one number fixes it, and two set it free


class UniformTerrain(Settings):
    family: Literal["uniform"]
    height_mm: Parameter


class WaveTerrain(Settings):
    family: Literal["sine", "triangle", "square"]
    mean_mm: Parameter = (80, 80)
    amplitude_mm: Parameter
    wavenumber: Parameter = (3, 3)
    phase_deg: Parameter = (0, 0)


class ModalTerrain(Settings):
    family: Literal["random"]
    modes: Annotated[Whole, Field(ge=1, le=64)]
    mean_mm: Positive = 80
    deviation_mm: Positive = 10
    length_m: Positive = 3


class TableTerrain(Settings):
    family: Literal["table"]
    heights_mm: FileName
    rotations_deg: FileName | None = None


class ProfileTable(Settings):
    lowest_mm: Positive = 180
    highest_mm: Positive = 500
    step_mm: Annotated[Number, Field(ge=0.1)] = 20
    heights_mm: Annotated[tuple[Positive, ...], Field(min_length=1, max_length=MOST_HEIGHTS)] | None = None
    place_m: tuple[Number, Number] | None = None
    probes: Annotated[Whole, Field(ge=1, le=len(ascii_uppercase))] = 3
    record_s: Annotated[Positive, Field(le=3600)] = 30
    settle_s: Annotated[NonNegative, Field(le=3600)] = 20
    patience_s: Positive | None = None
    files: Annotated[str, Field(max_length=150)] = "{experiment}_z{height}mm*.th{probe}"
    rate_hz: Positive | None = None
    displacement_mm: NonNegative = 0

    @property
    def levels_mm(self) -> list[float]:
        if self.heights_mm:
            return list(self.heights_mm)
        steps = round((self.highest_mm - self.lowest_mm) / self.step_mm)
        return [round(self.lowest_mm + step * self.step_mm, 6) for step in range(steps + 1)]

    def pattern(self, experiment: str, level: int, probe: int) -> str:
        """The name of one record's file. Levels and probes are counted from 0."""
        words = {
            "experiment": experiment,
            "height": f"{self.levels_mm[level]:g}",
            "level": f"{level + 1:02d}",
            "probe": ascii_uppercase[probe],
            "probe_number": str(probe + 1),
        }
        return re.sub(r"\{(\w+)\}", lambda found: words.get(found[1], found[0]), self.files)

    @model_validator(mode="after")
    def _heights_rise(self) -> Self:
        if self.heights_mm and self.model_fields_set & {"lowest_mm", "highest_mm", "step_mm"}:
            raise ValueError("give heights_mm, or lowest_mm, highest_mm and step_mm, but not both")
        steps = (self.highest_mm - self.lowest_mm) / self.step_mm
        if not 0 <= steps < MOST_HEIGHTS or abs(steps - round(steps)) > 1e-6:
            raise ValueError(f"highest_mm must be 0 to {MOST_HEIGHTS - 1} whole steps above lowest_mm")
        if any(above - below < 0.01 for below, above in pairwise(self.levels_mm)):
            raise ValueError("heights_mm must rise")
        return self

    @model_validator(mode="after")
    def _files_differ(self) -> Self:
        first, top = self.pattern("e", 0, 0), len(self.levels_mm) - 1
        if set(first) & set("{}"):
            raise ValueError(
                "files may hold only {experiment}, {height}, {level}, {probe} and {probe_number}"
            )
        if not first or first.startswith(".") or set(first) & set("/\\\0"):
            raise ValueError("files must be a plain name, with no folder")
        if top and first == self.pattern("e", top, 0):
            raise ValueError("files must tell the heights apart, by {height} or {level}")
        if self.probes > 1 and first == self.pattern("e", 0, 1):
            raise ValueError("files must tell the probes apart, by {probe} or {probe_number}")
        return self


class BenchmarkTable(Settings):
    height_mm: NonNegative = 80
    repeats: Annotated[Whole, Field(ge=3)] = 25
    check_every: Whole = 20  # experiments; 0: never


class StudyTable(Settings):
    learner: Learner = "profile"
    goal: Literal["equivalence", "sensitivity"] = "equivalence"
    initial: Annotated[Whole, Field(ge=1)] | None = None
    budget: Whole | None = None
    misclassified_percent: Percent = 10
    validations: Annotated[Whole, Field(le=100)] = 5


class QualityTable(Settings):
    max_dropout_percent: Percent = 10
    terrain_tolerance_mm: Positive = 1
    max_repeats: Annotated[Whole, Field(le=20)] = 2


class Reuse(Settings):
    """The four conditions serve a table that has no columns for them."""

    run: Annotated[str, Field(max_length=200, coerce_numbers_to_str=True)] | None = None
    table: FileName | None = None
    take: Literal["benchmark", "experiments", "both"] = "both"
    fan_speed_rpm: Positive | None = None
    rotation_deg: Number | None = None
    probes: Whole | None = None
    record_s: Positive | None = None

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.run is None) == (self.table is None):
            raise ValueError("give one of run and table")
        return self


class CampaignJob(Job):
    kind: Literal["campaign"]
    fan_speed_rpm: Positive
    rotation_deg: Annotated[Number, Field(ge=-360, le=360)] = 0
    confirm_fans: bool = True
    confirm_each_experiment: bool = False
    terrain: Annotated[
        UniformTerrain | WaveTerrain | ModalTerrain | TableTerrain, Field(discriminator="family")
    ]
    profile: ProfileTable = Field(default_factory=ProfileTable)
    benchmark: BenchmarkTable = Field(default_factory=BenchmarkTable)
    study: StudyTable = Field(default_factory=StudyTable)
    quality: QualityTable = Field(default_factory=QualityTable)
    reuse: Annotated[tuple[Reuse, ...], Field(max_length=50)] = ()


class Changes(Settings):
    """Inputs go by their keys in the job file, such as amplitude_mm."""

    add: Annotated[tuple[dict[str, Number], ...], Field(max_length=100)] = ()
    ranges: dict[str, Range] = Field(default_factory=dict)
    learner: Learner | None = None
    budget: Whole | None = None
    misclassified_percent: Percent | None = None
    check_every: Whole | None = None
    exclude: Annotated[
        tuple[Annotated[int, Field(strict=True)], ...], Field(max_length=MOST_EXPERIMENTS)
    ] = ()
