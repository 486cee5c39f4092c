"""The rig file."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from smartair.settings import FileName, NonNegative, Number, Point, Positive, Settings

Channel = Annotated[int, Field(strict=True, ge=1, le=512)]  # counted from 1, as on the scanner's case
ROLES = ("scanner", "mover", "fans", "terrain", "records")
LONGEST_TRAVEL, LONGEST_PART, THICKEST_PART = 50, 10, 0.5  # m; anything larger was typed in millimetres
ORIGIN = (0.0, 0.0, 0.0)


class Bounds(Settings):
    lower_m: Point
    upper_m: Point

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        for axis, low, high in zip("xyz", self.lower_m, self.upper_m, strict=True):
            if low > high:
                raise ValueError(
                    f"lower_m is above upper_m in {axis} ({low:g} > {high:g}): are they swapped?"
                )
        return self


class Rod(Settings):
    name: str = ""
    start_m: Point
    end_m: Point
    radius_m: Positive


class BodyPart(Rod):
    @model_validator(mode="after")
    def _plausible(self) -> Self:
        if self.radius_m > THICKEST_PART or max(map(abs, self.start_m + self.end_m)) > LONGEST_PART:
            raise ValueError("it is too large for a part of a probe: is it in metres?")
        return self


class Walls(Bounds):
    @model_validator(mode="after")
    def _plausible(self) -> Self:
        if min(high - low for low, high in zip(self.lower_m, self.upper_m, strict=True)) > LONGEST_TRAVEL:
            raise ValueError(f"they are over {LONGEST_TRAVEL} m apart every way: are they in metres?")
        return self


class BoxKeepOut(Bounds):
    shape: Literal["box"]
    name: str = ""


class CylinderKeepOut(Rod):
    shape: Literal["cylinder"]


class StlKeepOut(Settings):
    shape: Literal["stl"]
    name: str = ""
    file: FileName
    units: Literal["m", "cm", "mm", "inch"]
    origin_m: Point = ORIGIN
    rotation_deg: Point = ORIGIN


class Air(Settings):
    """Either a density, or the pressure and temperature from which it follows."""

    density_kg_m3: Positive | None = None
    pressure_pa: Annotated[Number, Field(ge=10_000, le=2e6)] | None = None
    temperature_c: Annotated[Number, Field(ge=-200, le=200)] | None = None
    humidity_percent: Annotated[Number, Field(ge=0, le=100)] = 0

    @model_validator(mode="after")
    def _gives_density(self) -> Self:
        if self.density_kg_m3 is None and None in (self.pressure_pa, self.temperature_c):
            raise ValueError("give pressure_pa and temperature_c, or density_kg_m3")
        return self


class Probe(Settings):
    calibration: FileName | None = None
    channels: tuple[Channel, ...] = ()  # in the calibration's order
    lag_s: Annotated[Number, Field(ge=-1, le=1)] = 0
    tool_offset_m: Point = ORIGIN
    mounting_deg: Point = ORIGIN
    body: tuple[BodyPart, ...] = ()  # in the probe's frame


class Pitot(Settings):
    total_channel: Channel
    static_channel: Channel | None = None


class Phase(Settings):
    channel: Channel
    trigger: bool = False


class Scalar(Settings):
    channel: Channel
    scale: Number = 1
    offset: Number = 0
    unit: Annotated[str, Field(max_length=40)] = "unknown"


class DeviceTable(Settings):
    """The keys that are not named here are the driver's, which checks them."""

    model_config = ConfigDict(extra="allow")
    driver: str


class ScannerTable(DeviceTable):
    full_scale_pa: Positive
    max_offset_pa: Positive = 5  # a larger reading is moving air, and no tare is taken
    tare_max_age_s: Positive = 7200


class MoverTable(DeviceTable, Bounds):
    """The bounds are the tip's travel, in the tunnel's frame."""

    model_config = ConfigDict(extra="allow")
    max_speed_m_s: Annotated[Positive, Field(le=5)]
    max_acceleration_m_s2: Annotated[Positive, Field(le=50)]
    origin_m: Point = ORIGIN
    rotation_deg: Point = ORIGIN
    margin_m: Annotated[Positive, Field(le=0.5)] = 0.01
    reaction_time_s: Annotated[NonNegative, Field(le=5)] = 0.1
    park_m: Point | None = None

    @model_validator(mode="after")
    def _plausible(self) -> Self:
        if math.dist(self.lower_m, self.upper_m) > LONGEST_TRAVEL:
            raise ValueError(f"lower_m and upper_m are over {LONGEST_TRAVEL} m apart: are they in metres?")
        if self.park_m and not all(
            a <= x <= b for a, x, b in zip(self.lower_m, self.park_m, self.upper_m, strict=True)
        ):
            raise ValueError("park_m is outside lower_m to upper_m")
        return self


class FansTable(DeviceTable):
    max_speed_rpm: Positive
    max_wait_s: Positive = 600  # at a gate or in a pause, before they stop


class TerrainTable(DeviceTable):
    rows: Annotated[int, Field(ge=1, le=500)] = 62
    columns: Annotated[int, Field(ge=1, le=100)] = 18
    fetch_m: Positive = 18.3
    width_m: Positive = 5.4
    max_height_mm: Positive = 160
    end_m: Point  # the middle of the grid's downstream edge, on the floor


ScalarName = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_]{1,30}$")]


class Rig(Settings):
    """A missing fans or mover table means that an operator does that work."""

    name: str = "rig"
    clock: Literal["real", "fast"] = "real"
    air: Air | None = None
    probe: Probe = Probe()
    pitot: Pitot | None = None
    phase: Phase | None = None
    scalars: dict[ScalarName, Scalar] = Field(default_factory=dict)
    walls: Walls | None = None
    keep_out: tuple[
        Annotated[BoxKeepOut | CylinderKeepOut | StlKeepOut, Field(discriminator="shape")], ...
    ] = ()
    scanner: ScannerTable | None = None
    mover: MoverTable | None = None
    fans: FansTable | None = None
    terrain: TerrainTable | None = None
    records: DeviceTable | None = None
    simulation: dict[str, Any] | None = None  # checked by the simulated tunnel; marks every output

    @property
    def tables(self) -> dict[str, DeviceTable]:
        return {role: table for role in ROLES if (table := getattr(self, role))}

    @property
    def pressure_channels(self) -> list[int]:
        pitot = (self.pitot.total_channel, self.pitot.static_channel) if self.pitot else ()
        return [*self.probe.channels, *(channel for channel in pitot if channel)]

    @property
    def channels(self) -> list[int]:
        others = [*self.scalars.values(), self.phase]
        return [*self.pressure_channels, *(other.channel for other in others if other)]

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.scanner and not (self.air and self.probe.calibration and self.probe.channels):
            raise ValueError("a rig with a scanner needs [air], probe.calibration and probe.channels")
        if twice := [channel for channel in self.channels if self.channels.count(channel) > 1]:
            raise ValueError(f"scanner channel {twice[0]} is used twice")
        if self.mover and (self.keep_out or self.walls or self.terrain) and not self.probe.body:
            raise ValueError("probe.body: missing; the guard needs the shape of the stem and holder")
        return self
