"""A campaign's run: its experiments and amendments, and all that follows from them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any

import numpy as np

from smartair.blocks import Array
from smartair.campaign import noise
from smartair.campaign.profile import FULLY_ROUGH
from smartair.campaign.study import Study
from smartair.errors import BadInput
from smartair.files.campaign_terrain import Terrains
from smartair.files.store import Store
from smartair.rig.campaign_job import CampaignJob, Changes
from smartair.rig.settings import Rig
from smartair.settings import Document

TABLE_FILE = "experiments.csv"
USUAL_BUDGET = 50
AMENDABLE = "learner", "budget", "misclassified_percent", "check_every"


class Purpose(StrEnum):
    BENCHMARK = "benchmark"
    CHECK = "check"  # the benchmark again, to detect drift
    INITIAL = "initial"  # laid out before the learner chooses
    LEARNER = "learner"
    BY_HAND = "by hand"
    VALIDATION = "validation"


@dataclass(frozen=True)
class Forecast:
    """What the study expected of an experiment, before it was run."""

    probability: float  # of being equivalent
    distance: float
    low: float  # 95 measured distances in 100 fall from low to high
    high: float


@dataclass
class Experiment:
    number: int  # from 1, in the order of the record
    purpose: Purpose
    theta: list[float] | None  # in SI; None on the benchmark's terrain
    parameters: dict[str, Any]  # as `Terrains.parameters`
    intensity: list[float] | None = None  # at each height; None unless all were measured
    roughness_reynolds: float | None = None
    profile: dict[str, Any] | None = None  # a `Profile`'s fields; None if reused, or nothing was measured
    prediction: Forecast | None = None
    misclassified_share: float | None = None  # as estimated before it
    fault: str | None = None
    clipped: int = 0  # elements held at an end of their travel
    dropout_share: float | None = None  # of its worst record
    name: str = ""  # in the names of its files, and the owner of its records in the store
    started: str | None = None  # UTC
    seconds: float | None = None  # of tunnel time
    source: str | None = None  # the run or table from which it was reused

    # These follow from the rest of the run, and are not stored.
    distance: float | None = field(default=None, init=False)  # from the benchmark's mean
    verdict: str | None = field(default=None, init=False)  # equivalent, different or not fully rough
    kept_out: str | None = field(default=None, init=False)  # why the learner does not see it

    @classmethod
    def from_entry(cls, entry: dict[str, Any]) -> "Experiment":
        prediction = entry["prediction"] and Forecast(**entry["prediction"])
        return replace(cls(**entry), purpose=Purpose(entry["purpose"]), prediction=prediction)

    def entry(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if self.__dataclass_fields__[key].init}

    @property
    def as_predicted(self) -> bool | None:
        if self.prediction is None or self.distance is None:
            return None
        return self.prediction.low <= self.distance <= self.prediction.high


@dataclass(frozen=True)
class Amendment:
    changes: Changes
    by: str
    utc: str
    after: int  # experiments on record by then


@dataclass(frozen=True)
class Pause:
    """The campaign asked for a person."""

    reason: str
    after: int  # experiments on record by then


class CampaignRun:
    """A campaign as its record stands. With no experiments, it is a job checked against a rig's grid."""

    def __init__(
        self,
        job: Document,
        rig: Rig,
        experiments: Sequence[Experiment] = (),
        amendments: Sequence[Amendment] = (),
        pauses: Sequence[Pause] = (),
    ) -> None:
        if not (rig.terrain and rig.records):
            raise BadInput("kind: a campaign needs a rig with [terrain] and [records]")
        self.job, self.simulated = job.parse(CampaignJob), rig.simulation is not None
        self.terrains = Terrains(self.job, job.files, rig.terrain)
        self.family, self.inputs = self.terrains.family, self.terrains.inputs
        self.heights: Array = np.array(self.job.profile.levels_mm) / 1000
        self.experiments, self.amendments, self.pauses = list(experiments), list(amendments), list(pauses)

        # The settings in force: the job's, as amended.
        study = self.job.study
        self.learner, self.check_every = study.learner, self.job.benchmark.check_every
        self.budget = study.budget if study.budget is not None else USUAL_BUDGET if self.inputs else 1
        self.misclassified_percent = study.misclassified_percent
        self.ranges: dict[str, tuple[float, float]] = {}  # of the inputs that were narrowed, by key
        self.added: list[list[float]] = []  # every theta that was asked for by hand
        excluded: dict[int, str] = {}
        for amendment in amendments:
            changes = amendment.changes
            for key in AMENDABLE:
                if (value := getattr(changes, key)) is not None:
                    setattr(self, key, value)
            self.ranges |= changes.ranges
            self.added += map(self.terrains.theta, changes.add)
            excluded |= dict.fromkeys(changes.exclude, f"excluded by {amendment.by}")
        for experiment in experiments:
            experiment.kept_out = experiment.fault or excluded.get(experiment.number)

        repeats = [each.intensity for each in self.sound(Purpose.BENCHMARK)]
        self.benchmark: Array = np.array(repeats, float).reshape(-1, len(self.heights))  # (repeats, heights)
        self.threshold: float | None = None  # until the repeats are complete
        if len(repeats) >= self.job.benchmark.repeats:
            self.threshold = noise.threshold(self.benchmark)
            self._judge(self.threshold)

    @classmethod
    def of(cls, store: Store) -> "CampaignRun":
        amendments = store.entries("amendment").values()
        return cls(
            store.document("job"),
            store.document("rig").parse(Rig),
            [Experiment.from_entry(entry) for entry in store.entries("experiment").values()],
            [replace(Amendment(**entry), changes=Changes(**entry["changes"])) for entry in amendments],
            [Pause(**entry) for entry in store.entries("pause").values()],
        )

    def _judge(self, threshold: float) -> None:
        mean = self.benchmark.mean(axis=0)
        for each in self.experiments:
            if each.intensity is not None:
                each.distance = math.dist(each.intensity, mean)
                if each.roughness_reynolds is not None and each.roughness_reynolds < FULLY_ROUGH:
                    each.verdict = "not fully rough"
                elif not each.kept_out:
                    each.verdict = "equivalent" if each.distance <= threshold else "different"

    def sound(self, *purposes: Purpose) -> list[Experiment]:
        """The experiments with these purposes that were not kept out."""
        return [each for each in self.experiments if each.purpose in purposes and not each.kept_out]

    @property
    def learned(self) -> list[Experiment]:
        """What the study is told."""
        return [each for each in self.experiments if each.theta is not None and not each.kept_out]

    def study(self, experiments: Sequence[Experiment] | None = None) -> Study | None:
        """The learner, told all of `learned` or only these. None without inputs or a complete benchmark."""
        if self.threshold is None or not self.inputs:
            return None
        study = Study(
            self.family.laws,
            self.benchmark,
            terrain=self.family.row_heights,
            benchmark_height=self.terrains.benchmark_height,
            learner=self.job.study.learner,
            goal=self.job.study.goal,
            initial=self.job.study.initial,
            seed=self.job.seed,
        )
        study.amend(ranges=self.in_si(self.ranges), learner=self.learner)
        for each in self.learned if experiments is None else experiments:
            assert each.theta and each.intensity
            study.tell(each.theta, each.intensity)
        return study

    def in_si(self, ranges: dict[str, tuple[float, float]]) -> list[tuple[float, float] | None]:
        """Ranges by key, as a study takes them."""
        pairs = ((ranges.get(each.key), each.scale) for each in self.inputs)
        return [pair and (pair[0] * scale, pair[1] * scale) for pair, scale in pairs]

    @property
    def conditions(self) -> dict[str, float]:
        """With the heights, what must match for an experiment to serve another campaign."""
        job, grid = self.job, self.terrains.grid
        return {
            "fan_speed_rpm": job.fan_speed_rpm,
            "rotation_deg": job.rotation_deg,
            "probes": job.profile.probes,
            "record_s": job.profile.record_s,
            "rows": grid.rows,
            "fetch_m": grid.fetch,
            "simulated": int(self.simulated),
        }

    def table(self) -> dict[str, list[Any]]:
        """Columns for `to_csv`, with a line for each experiment. Another campaign can reuse the file."""
        keys = dict.fromkeys(
            ["family", *(each.key for each in self.inputs), *self.terrains.fixed, "height_mm"]
        )
        blank = Experiment(0, Purpose.BENCHMARK, None, {})
        lines = [self._line(each, keys) for each in self.experiments]
        return {column: [line[column] for line in lines] for column in self._line(blank, keys)}

    def _line(self, each: Experiment, keys: dict[str, None]) -> dict[str, Any]:
        profile, levels = each.profile or {}, self.job.profile.levels_mm
        log_law, power_law = profile.get("log_law") or {}, profile.get("power_law") or {}
        forecast = vars(each.prediction) if each.prediction else {}
        speeds = dict(zip(profile.get("heights", ()), profile.get("mean_speed", ()), strict=True))
        intensities = dict(zip(levels, each.intensity or (), strict=False))
        return {
            "experiment": each.number,
            "purpose": each.purpose.value,
            **{key: each.parameters.get(key) for key in keys},
            "distance": each.distance,
            "threshold": self.threshold,
            "verdict": each.verdict,
            "kept_out": each.kept_out and " ".join(each.kept_out.split()),
            **{f"predicted_{key}": forecast.get(key) for key in Forecast.__annotations__},
            "roughness_reynolds": each.roughness_reynolds,
            "friction_velocity_m_s": log_law.get("friction_velocity"),
            "roughness_length_m": log_law.get("roughness_length"),
            "power_law_exponent": power_law.get("exponent"),
            "dropout_share": each.dropout_share,
            "clipped_elements": each.clipped,
            "started": each.started,
            "source": each.source,
            **self.conditions,
            **{f"iu_{level:g}mm": intensities.get(level) for level in levels},
            **{f"u_{level:g}mm_m_s": speeds.get(round(level / 1000, 9)) for level in levels},
        }
