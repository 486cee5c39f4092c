"""The tunnel behind the simulated devices and the emulators."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from smartair.blocks import Array
from smartair.rig.conditions import density_of
from smartair.rig.drivers import Bench
from smartair.rig.geometry import frames_of, turn
from smartair.rig.settings import ORIGIN
from smartair.settings import NonNegative, Number, Point, Positive, Settings, validate
from smartair.sim.carriage import Carriage
from smartair.sim.flow import Flow
from smartair.sim.probe import ModelProbe, Response, TabulatedProbe
from smartair.sim.vortex import tip_vortex

FAN_RAMP = 100.0  # rpm per second
DRIFT_PERIOD = 90.0  # seconds


class Simulation(Settings):
    """The rig file's [simulation]: the truth, with its defects."""

    flow: str | None = None  # a NetCDF file; without it, the built-in vortex
    probe: Literal["calibration", "model"] = "calibration"
    seed: Annotated[int, Field(ge=0)] = 0
    fan_speed_rpm: Positive = 600  # at which the flow is as filed; it scales with the fans
    attitude_deg: Point = ORIGIN
    noise_pa: NonNegative = 0.3
    offset_pa: NonNegative = 1  # rms of the channels' zeros
    zero_drift_pa_h: Number = 0.2
    lag_s: NonNegative = 0
    speed_drift_percent: NonNegative = 0
    pose_noise_mm: NonNegative = 0.02


class Tunnel:
    def __init__(self, bench: Bench) -> None:
        self.rig, self._document = bench.rig, bench.document
        prefix = f"{bench.document.source}: [simulation] "
        self.settings = validate(Simulation, self.rig.simulation or {}, prefix)
        self.random = np.random.default_rng(self.settings.seed)
        self._offsets = self.settings.offset_pa * self.random.uniform(-1, 1, 512) * np.sqrt(3)
        self._born = bench.clock.now()
        self._fans = Carriage(np.zeros(1))  # whose velocity is the rpm
        self.heights: Array | None = None  # of the roughness elements
        if mover := self.rig.mover:
            self._frames, self._attitude = frames_of(self.rig), turn(self.settings.attitude_deg)
            flange = self._frames.rotation.inv() * self._attitude * self._frames.mounting.inv()
            self.orientation: Array = flange.as_quat()
            start = np.array(mover.park_m or mover.lower_m)
            self.carriage = Carriage(self._frames.flange(start, self.orientation))
            # The flange's positions and velocities. An emulator with a motor per axis puts its own here.
            self.path: Callable[[Array], tuple[Array, Array]] = self.carriage.at

    @classmethod
    def of(cls, bench: Bench) -> "Tunnel":
        return bench.shared("simulated tunnel", lambda: cls(bench))

    @cached_property
    def flow(self) -> Flow:
        if self.settings.flow is None:
            return Flow(tip_vortex(), self.settings.seed)
        return Flow.load((self._document.folder or Path()) / self.settings.flow, self.settings.seed)

    @cached_property
    def _probe(self) -> Response:
        name = self.rig.probe.calibration
        if name is None or self.settings.probe == "model":
            return ModelProbe(len(self.rig.probe.channels))
        return TabulatedProbe.parse(self._document.files[name], name)

    def set_fans(self, time: float, rpm: float) -> None:
        self._fans.drive(time, rpm, FAN_RAMP)

    def fan_speed(self, time: float) -> float:
        return float(self._fans.state(time)[1][0])

    def wind(self, time: Array) -> Array:
        """The free stream, as a share of the filed one."""
        wander = np.sin(2 * np.pi * (time - self._born) / DRIFT_PERIOD)
        share = self._fans.at(time)[1][:, 0] / self.settings.fan_speed_rpm
        return share * (1 + self.settings.speed_drift_percent / 100 * wander)

    def tip(self, time: Array) -> Array:
        return self._frames.tip(self.path(time)[0], self.orientation)[0]

    def positions(self, time: Array) -> Array:
        """The flange, as the mover reports it."""
        return self.path(time)[0] + self.random.normal(0, self.settings.pose_noise_mm / 1000, (len(time), 3))

    def pressures(self, time: Array, channels: int = 0) -> Array:
        """What the scanner reads, (n, channels), with at least the channels that the rig uses."""
        rig, flow, settings = self.rig, self.flow, self.settings
        assert rig.air and rig.scanner
        felt, density = time - settings.lag_s, density_of(rig.air)
        wind, truth = self.wind(felt), flow.sample(felt, self.tip(felt))
        relative = wind[:, None] * truth[:, 1:] - self._frames.rotation.apply(self.path(felt)[1])
        static = wind**2 * truth[:, 0] * density / flow.density

        out = np.zeros((len(time), max(channels, *rig.channels)))
        holes = self._probe.pressures(
            self._attitude.inv().apply(relative), static, density, rig.air.pressure_pa
        )
        out[:, np.subtract(rig.probe.channels, 1)] = holes
        if rig.pitot:
            dynamic = density * (wind * flow.reference_speed) ** 2 / 2
            if ambient := rig.air.pressure_pa:
                dynamic = ambient * ((1 + dynamic / (3.5 * ambient)) ** 3.5 - 1)
            out[:, rig.pitot.total_channel - 1] = dynamic
        if rig.phase:
            wave = np.sin(2 * np.pi * flow.cycles)
            out[:, rig.phase.channel - 1] = (
                rig.scanner.full_scale_pa / 20 * (wave > 0 if rig.phase.trigger else wave)
            )
        zeros = self._offsets[: out.shape[1]] + settings.zero_drift_pa_h * (time[:, None] - self._born) / 3600
        out += zeros + self.random.normal(0, settings.noise_pa, out.shape)
        return out.clip(-rig.scanner.full_scale_pa, rig.scanner.full_scale_pa)
