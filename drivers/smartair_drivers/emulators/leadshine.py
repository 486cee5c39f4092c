"""A traverse on Leadshine drives. Each runs its own ramp, and goes on if the host is lost."""

import numpy as np
from scipy.spatial.transform import Rotation

from smartair.blocks import Array
from smartair.errors import BadInput
from smartair.rig.clock import Clock
from smartair.rig.drivers import Bench
from smartair.sim.carriage import Carriage
from smartair_drivers import leadshine as driver
from smartair_drivers.emulators import modbus

PULSES_PER_TURN = 10_000
WRITABLE = {0x1801, 0x6002, 0x600F, *range(0x6200, 0x6208)}
DEAD_STOP = 50.0  # m/s², of an axis without power


class Drive:
    """Powers up unhomed, counting from where it stands. Its home switch is at the mover's origin."""

    def __init__(self, axis: driver.Axis, start: float, braking: float, clock: Clock) -> None:
        self._clock, self._braking = clock, braking
        self._lead = axis.travel_per_turn_mm / 1000
        self._pulse = self._lead / PULSES_PER_TURN * (-1 if axis.reversed else 1)
        self.carriage = Carriage(np.array([start]))
        self._zero, self._rests_from, self._homed_from = start, 0.0, np.inf
        self._written = dict.fromkeys(WRITABLE, 0)
        self.alarm, self.powered = 0, True

    def read(self, address: int, count: int) -> list[int]:
        now = self._clock.now()
        enabled, running = self.powered and not self.alarm, now < self._rests_from
        status = (
            bool(self.alarm) | enabled << 1 | (0x04 if running else 0x30) | (now >= self._homed_from) << 6
        )
        registers = self._written | {0x0001: PULSES_PER_TURN, 0x1003: status, 0x2203: self.alarm}
        if address >= 0x602C:
            pulses = round((self.carriage.state(now)[0][0] - self._zero) / self._pulse)
            registers[0x602C], registers[0x602D] = divmod(pulses, 2**16)
        return [registers[at] for at in range(address, address + count)]

    def write(self, address: int, values: list[int]) -> None:
        for at, value in enumerate(values, address):
            if at not in WRITABLE:
                raise LookupError(at)
            self._written[at] = value
            if (at, value) == (0x1801, 0x1111):
                self.alarm = 0
            elif at in (0x6002, 0x6207):
                self._obey(value)

    def halt(self, braking: float) -> None:
        now = self._clock.now()
        if now < self._rests_from:
            self._rests_from = self.carriage.drive(now, 0, braking)
        if now < self._homed_from:
            self._homed_from = np.inf

    def _obey(self, command: int) -> None:
        now = self._clock.now()
        mode, high, low, rpm, ramp = (self._written[at] for at in range(0x6200, 0x6205))
        if command == 0x40:
            self.halt(self._braking)
        elif not self.powered or self.alarm:
            return
        elif command == 0x21:
            self._zero, self._homed_from = self.carriage.state(now)[0][0], now
        elif command == 0x20:
            self._go(0, self._written[0x600F] or 60, self._braking)
            self._zero, self._homed_from = 0, self._rests_from
        elif command == 0x10 and mode == 1 and rpm and ramp:
            pulses = int.from_bytes(high.to_bytes(2) + low.to_bytes(2), signed=True)
            self._go(self._zero + pulses * self._pulse, rpm, self._lead * 1000 / 60 / (ramp / 1000))

    def _go(self, target: float, rpm: int, acceleration: float) -> None:
        speed = self._lead * rpm / 60
        self._rests_from = self.carriage.move(self._clock.now(), np.array([target]), speed, acceleration)


class Traverse(modbus.Emulator):
    def __init__(self, settings: driver.Traverse.Settings, bench: Bench) -> None:
        super().__init__(settings, bench)
        assert bench.rig.mover
        if Rotation.from_quat(self.tunnel.orientation).magnitude() > 1e-6:
            raise BadInput(
                "simulation.attitude_deg: a traverse cannot turn the probe, "
                "so it must be what mover.rotation_deg and probe.mounting_deg make it"
            )
        start = dict(zip("xyz", self.tunnel.carriage.state(self.clock.now())[0], strict=True))
        braking = bench.rig.mover.max_acceleration_m_s2
        self.drives: dict[str, Drive] = {}
        for axis in settings.axes:
            self.drives[axis.along] = Drive(axis, start[axis.along], braking, self.clock)
            self._serve(axis.unit, self.drives[axis.along])
        self.tunnel.path = self._path

    def alarm(self) -> None:
        """Over-current in the last axis. The others go on."""
        drive = list(self.drives.values())[-1]
        drive.alarm = 0x01
        drive.halt(DEAD_STOP)

    def emergency_stop(self) -> None:
        """As wired to the drives' enable inputs."""
        for drive in self.drives.values():
            drive.powered = False
            drive.halt(DEAD_STOP)

    def reset(self) -> None:
        for drive in self.drives.values():
            drive.alarm, drive.powered = 0, True
        super().reset()

    def _path(self, time: Array) -> tuple[Array, Array]:
        path = np.zeros((2, len(time), 3))
        for along, drive in self.drives.items():
            path[:, :, "xyz".index(along)] = np.array(drive.carriage.at(time))[:, :, 0]
        return path[0], path[1]
