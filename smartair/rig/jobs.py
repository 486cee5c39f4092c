"""The job file: what every job has, and a survey's keys."""

from typing import Annotated, Literal

from pydantic import Field

from smartair.rig.settings import ORIGIN, Bounds
from smartair.settings import NonNegative, Number, Point, Positive, Settings


class Job(Settings):
    name: Annotated[str, Field(max_length=200)] = ""
    notes: Annotated[str, Field(max_length=20_000)] = ""
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    fan_speed_rpm: Positive | None = None
    attitude_deg: Point = ORIGIN


class RegionTable(Bounds):
    planar_flow: bool = False


class SurveyJob(Job):
    kind: Literal["survey"]
    region: RegionTable
    time_limit_s: Annotated[Number, Field(ge=1, le=7 * 86_400)] = 600
    accuracy_percent: Annotated[Number, Field(ge=0, le=100)] = 2
    reference_speed_m_s: Positive | None = None
    reference_pressure_pa: Number = 0
    max_speed_m_s: Positive | None = None
    confirm_fans: bool | None = None  # None: yes, unless the rig is simulated
    method: Literal["smooth", "comtree", "paper"] = "smooth"
    planner: Literal["information", "paper", "raster", "grid"] = "information"
    uncertainty: NonNegative = 0.1
    spacing_m: Positive | None = None
    dwell_s: Annotated[Positive, Field(le=3600)] = 2
    field_spacing_m: Positive | None = None
