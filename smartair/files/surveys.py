"""A survey's run: its plan, its segments, and the way from its raw data to its model."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from smartair.blocks import Array, Flag, Poses, Pressures, Samples
from smartair.errors import BadInput, Refused
from smartair.field.base import Reference
from smartair.field.region import Region, grid_points
from smartair.files.rigs import LoadedRig
from smartair.files.store import Store
from smartair.probe import air
from smartair.probe.correction import Correction
from smartair.probe.pose import PoseFilter
from smartair.rig.conditions import ZERO_CELSIUS, density_of
from smartair.rig.geometry import frames_of, turn
from smartair.rig.jobs import SurveyJob
from smartair.survey.model import Model
from smartair.survey.planner import Brief

USUAL_SPACING, USUAL_POINTS = 0.01, 200_000
NEAR = 0.005  # m: samples further outside the region, on the way in or round a model, are not used
BREAK = 5.0  # s put between segments, so that no average spans two
UNTIL_MEASURED = 20.0  # m/s: serves only to estimate the time of a job, before its Pitot has been read
PROVENANCE = ("id", "name", "notes", "submitted", "version", "seed")


@dataclass
class Segment:
    """A stretch of measuring without a pause. Times are on the rig's clock, which restarts with the PC."""

    start: float
    end: float
    before: float  # seconds measured in earlier segments
    number: int
    tare: list[float]
    pitot_pressure: float | None  # to which the samples are normalised
    utc: str

    def admit(self, samples: Samples, region: Region) -> Samples:
        """The samples that count, with their times on the survey's own axis."""
        outside = (samples.position < region.lower - NEAR) | (samples.position > region.upper + NEAR)
        kept = samples[(samples.time >= self.start) & (samples.time < self.end) & ~outside.any(1)]
        return replace(kept, time=kept.time - self.start + self.before + BREAK * self.number)


class SurveyPlan:
    """A job on a rig. Making one checks that they suit each other."""

    def __init__(self, job: SurveyJob, rig: LoadedRig) -> None:
        self.job, self.rig = job, rig
        settings = rig.settings
        if not (settings.scanner and settings.mover):
            raise BadInput("kind: a survey needs a rig with a [scanner] and a [mover]")
        if not (settings.pitot or job.reference_speed_m_s):
            raise BadInput("reference_speed_m_s: missing, and the rig has no Pitot to measure it")
        if (job.max_speed_m_s or 0) > settings.mover.max_speed_m_s:
            raise BadInput(f"max_speed_m_s: above the rig's limit of {settings.mover.max_speed_m_s:g} m/s")
        self.space = rig.space(turn(job.attitude_deg))
        if settings.mover.park_m and not self.space.contains(np.array([settings.mover.park_m]))[0]:
            raise BadInput("the rig's mover.park_m is too near an obstacle, with the probe at this attitude")
        self.region = Region.between(job.region.lower_m, job.region.upper_m, job.region.planar_flow)
        if (self.region.lower < self.space.lower).any() or (self.region.upper > self.space.upper).any():
            raise BadInput(
                f"region: it leaves the rig's limits, {list(settings.mover.lower_m)} to "
                f"{list(settings.mover.upper_m)} m; is it in metres?"
            )
        places = grid_points(self.region.axes(float(self.region.span.max()) / 20))
        self.free_places: Array = places[self.space.contains(places)]
        if not len(self.free_places):
            raise BadInput("region: the probe cannot stand anywhere in it")
        self.spacing = job.field_spacing_m or usual_spacing(self.region)
        try:
            self.region.axes(self.spacing)
        except BadInput as error:
            raise BadInput(f"field_spacing_m: {error}") from None

    @classmethod
    def of(cls, store: Store) -> "SurveyPlan":
        return cls(store.document("job").parse(SurveyJob), LoadedRig(store.document("rig")))

    def reference(self, pitot_pressure: float | None) -> Reference:
        """From the Pitot if the rig has one, else from the job; never from the surveyed region."""
        given = self.rig.settings.air
        assert given
        density, speed = density_of(given), self.job.reference_speed_m_s or UNTIL_MEASURED
        if pitot_pressure:
            speed = float(air.speed(np.array(pitot_pressure), np.array(0.0), density, given.pressure_pa))
        return Reference(speed, density, self.job.reference_pressure_pa)

    def brief(self, pitot_pressure: float | None) -> Brief:
        job, given, calibration = self.job, self.rig.settings.air, self.rig.calibration
        assert given and calibration
        reference = self.reference(pitot_pressure)
        mach = air.mach(
            reference.speed, ZERO_CELSIUS + (20 if given.temperature_c is None else given.temperature_c)
        )
        return Brief(
            region=replace(self.region, compressible=mach >= 0.3),
            space=self.space,
            # The probe's own motion may use up a quarter of its cone.
            max_speed=min(
                job.max_speed_m_s or self.space.max_speed, reference.speed * math.tan(calibration.cone / 4)
            ),
            method=job.method,
            planner=job.planner,
            seed=job.seed,
            accuracy=max(job.accuracy_percent / 100, 1e-9),
            reference_speed=reference.speed,
            uncertainty=job.uncertainty,
            spacing=job.spacing_m,
            dwell=job.dwell_s,
        )


def usual_spacing(region: Region, most: int = USUAL_POINTS) -> float:
    spacing = min(USUAL_SPACING, float(region.span.max()) / 40)
    while np.prod(region.span / spacing + 1) > most:
        spacing *= 1.1
    return spacing


def segments_of(store: Store) -> dict[int, Segment]:
    return {entry: Segment(**details) for entry, details in store.entries("segment").items()}


def legs_flown(store: Store) -> int:
    """Those whose samples were left out, after a lost wind, must be flown again."""
    ends = [segment.end for segment in segments_of(store).values()]
    kept = [leg["number"] for leg in store.entries("leg").values() if leg["time"] <= ends[leg["segment"]]]
    return int(kept[-1]) if kept else 0


def corrected(
    blocks: Iterable[Pressures | Poses], rig: LoadedRig, correction: Correction
) -> Iterator[Samples]:
    pose = PoseFilter(frames_of(rig.settings))
    for block in blocks:
        yield (
            correction.add_states(pose.add(block))
            if isinstance(block, Poses)
            else correction.add_pressures(block)
        )


def replay(
    store: Store, plan: SurveyPlan, tare: Array | None = None, lag: float | None = None
) -> Iterator[Samples]:
    """The run's samples, from its raw data, by the code that made them live."""
    for entry, segment in segments_of(store).items():
        correction = plan.rig.correction(
            np.array(segment.tare) if tare is None else tare, segment.pitot_pressure, lag
        )
        for samples in corrected(store.blocks(entry), plan.rig, correction):
            if len(admitted := segment.admit(samples, plan.region)):
                yield admitted


class Learned:
    """A model, and the count of samples by their flag."""

    def __init__(self, brief: Brief) -> None:
        self.model = Model(brief)
        self.counts = np.zeros(len(Flag), np.int64)

    def add(self, samples: Samples) -> None:
        self.model.add(samples)
        self.counts += np.bincount(samples.flag, minlength=len(Flag))

    @property
    def rejected(self) -> dict[str, int]:
        return {flag.name.lower(): int(self.counts[flag]) for flag in Flag if flag and self.counts[flag]}


def relearn(
    store: Store, plan: SurveyPlan, tare: Array | None = None, lag: float | None = None
) -> tuple[Learned, float]:
    """All that the run's raw data teach, and the seconds that they span."""
    segments = list(segments_of(store).values())
    if not segments:
        raise Refused(f"the run {store.folder.name} has not measured anything")
    learned, latest, last = Learned(plan.brief(segments[0].pitot_pressure)), 0.0, segments[-1]
    for samples in replay(store, plan, tare, lag):
        learned.add(samples)
        latest = float(samples.time[-1])
    # A segment that was never closed still has its planned end.
    seconds, planned = max(last.before, latest - BREAK * last.number), last.before + last.end - last.start
    return learned, planned if planned - seconds < 0.1 else seconds


def origin_of(store: Store) -> dict[str, Any]:
    """What every exported file says of where it came from."""
    simulated = store.meta["simulated"]
    return {
        "source": "smartair, SIMULATED rig: not a measurement" if simulated else "smartair",
        "simulated": int(simulated),
        **{f"run_{key}": store.meta[key] for key in PROVENANCE},
    }
