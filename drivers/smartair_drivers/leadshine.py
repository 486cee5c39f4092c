"""A traverse of one to three axes on Leadshine's RS-485 stepper drives (CS2RS, EM2RS, DM556RS)."""

import asyncio
from collections.abc import Coroutine
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from smartair import settings as base
from smartair.blocks import Array, Poses
from smartair.errors import BadInput, DeviceFault, Refused
from smartair.rig.drivers import Bench
from smartair.rig.geometry import frames_of
from smartair_drivers.modbus import Bus, BusSettings, Reply, Stop, Unit, all_of, signed
from smartair_drivers.straight import STRAY, Stretch, plan

PULSES_PER_TURN, STATUS, CLEAR_ALARM, ALARM = 0x0001, 0x1003, 0x1801, 0x2203
COMMAND, HOMING_SPEED, POSITION, PATH = 0x6002, 0x600F, 0x602C, 0x6200
RUN, HOME, ZERO, QUICK_STOP = 0x10, 0x20, 0x21, 0x40  # commands
FAULT, ENABLED, RUNNING, HOMED = 0x01, 0x02, 0x04, 0x40  # bits of the status
ALARMS = {
    0x01: "over-current",
    0x02: "over-voltage",
    0x40: "current sensing",
    0x80: "shaft lock",
    0x100: "auto-tuning",
    0x200: "EEPROM",
}
POLL = 0.01  # seconds between rounds
NEAR = 1e-4  # m
IDLE = 1.0  # seconds for which a drive may rest before it counts as having stopped short


class Axis(base.Settings):
    along: Literal["x", "y", "z"]  # of the mover's frame
    unit: Unit
    travel_per_turn_mm: Annotated[base.Number, Field(ge=0.1, le=1000)]
    reversed: bool = False


class Traverse:
    role = "mover"

    class Settings(BusSettings):
        axes: Annotated[tuple[Axis, ...], Field(min_length=1, max_length=3)]  # in the order of homing
        encoders: bool = False  # without, a motor that is not powered may turn uncounted

        @model_validator(mode="after")
        def _distinct(self) -> Self:
            for key in ("along", "unit"):
                if len({getattr(axis, key) for axis in self.axes}) < len(self.axes):
                    raise ValueError(f"axes: two have the same {key}")
            return self

    def __init__(self, settings: Settings, bench: Bench) -> None:
        self._axes, self._encoders = settings.axes, settings.encoders
        self._bus, self._clock = Bus.of(settings, bench), bench.clock
        self.claims = (self._bus.address,)
        self.silence = 0.5 + 3 * settings.timeout_s
        self._units = [axis.unit for axis in self._axes]
        self._directions = np.eye(3)[["xyz".index(axis.along) for axis in self._axes]]
        _check_travel(self._directions, bench)
        self._lead = np.array([axis.travel_per_turn_mm / 1000 for axis in self._axes])
        self._status = np.zeros(len(self._axes), int)
        self._connected = self._enabled = self._zeroed = self._lost = False
        self._motion: asyncio.Task[None] | None = None
        self._polled = asyncio.Event()
        self._fault: DeviceFault | None = None

    @property
    def homed(self) -> bool:
        return not self._lost and (self._zeroed or bool((self._status & HOMED).all()))

    async def connect(self) -> str:
        await self._bus.open(self)
        self._connected, self._fault = True, None
        self._lost |= not self._encoders  # the motors may have been without power meanwhile
        await self._halt().confirmed()  # the drives have no watchdog, and may still be on their way
        replies = await all_of(self._bus.read(unit, PULSES_PER_TURN) for unit in self._units)
        pulses = np.array([reply.registers[0] for reply in replies])
        if not pulses.all():
            raise DeviceFault(
                f"unit {self._units[pulses.argmin()]} has no pulses per turn: is it a Leadshine?"
            )
        self._step: Array = self._lead / pulses * [-1 if axis.reversed else 1 for axis in self._axes]
        self._turnaround = min(reply.took for reply in replies)
        self._readings: list[tuple[float, float]] = []
        await self._poll()
        names = ", ".join(axis.along for axis in self._axes)
        alarm = await self._alarm()
        return f"Leadshine traverse in {names}" + (f" ({alarm}, which arming clears)" if alarm else "")

    async def close(self) -> None:
        try:
            if self._connected:
                self._connected = self._enabled = self._zeroed = False
                await self._halt().tried()
        finally:
            await self._bus.close(self)

    async def read(self) -> Poses:
        await asyncio.sleep(POLL)
        try:
            known = self._status & FAULT
            await self._poll()
            if (self._status & FAULT & ~known).any():
                self._enabled = False
                self._halt()
                raise DeviceFault(await self._alarm())
            if self._enabled:
                self._require_power()
        except DeviceFault as fault:
            self._fault, self._enabled = fault, False
            raise
        finally:
            self._polled.set()
        time = np.array([self._readings[0][0]])
        return Poses(time, time, self._position[None] @ self._directions, np.array([[0.0, 0, 0, 1]]))

    async def enable(self) -> None:
        """Never forces the drives' software enable, which would override a stop that is wired to them."""
        if (self._status & FAULT).any():
            await all_of(self._bus.write(unit, CLEAR_ALARM, 0x1111) for unit in self._units)
        await self._next_poll()
        await self._next_poll()  # the first may have begun before the write
        if alarm := await self._alarm():
            raise DeviceFault(alarm)
        self._require_power()
        self._enabled = True

    async def move(self, target: Array, speed: float, acceleration: float) -> None:
        if not self.homed:
            raise Refused("the traverse is not homed")
        end = self._directions @ target
        if (aside := np.abs(target - end @ self._directions)).max() > STRAY:
            raise Refused(f"the traverse has no axis along its {'xyz'[aside.argmax()]}")
        if np.abs(end / self._step).max() >= 2**31:
            raise Refused("the target is beyond the drives' count of pulses")
        start = np.where(np.abs(end - self._position) < np.abs(self._step), end, self._position)
        start_delay = self._turnaround + 0.002
        await self._perform(self._follow(plan(start, end, self._lead, speed, acceleration, start_delay)))

    async def stop(self) -> None:
        await self._halt().confirmed()

    async def home(self, speed: float, here: bool) -> None:
        await self._perform(self._home(speed, here))

    async def _perform(self, work: Coroutine[Any, Any, None]) -> None:
        """In a task of its own, so that a stop can withdraw its requests before any is sent."""
        if not self._enabled:
            work.close()
            raise self._fault or Refused("the traverse is not armed")
        self._motion = motion = asyncio.create_task(work)
        try:
            await asyncio.wait([motion])
            while motion.cancelled():  # a stopped move never arrives
                await self._next_poll()
            motion.result()
        except BaseException:
            if self._motion is motion:
                self._halt()
            raise

    def _halt(self) -> Stop:
        if self._motion:
            self._motion.cancel()
            self._motion = None
        return Stop(self._bus, self._units, COMMAND, QUICK_STOP)

    async def _follow(self, stretches: list[Stretch]) -> None:
        for stretch in stretches:
            pulses = np.round(stretch.end / self._step).astype(int)
            moving = np.flatnonzero(pulses != np.round(self._position / self._step))
            # Load all, then start all: the starts are then as close as the line allows.
            await all_of(
                self._bus.write_many(self._units[i], PATH, path(pulses[i], stretch.rpm[i], stretch.ramp[i]))
                for i in moving
            )
            await all_of(self._bus.write(self._units[i], COMMAND, RUN) for i in moving)
            await self._arrive(stretch.end, slice(None))
        if not stretches:
            await self._next_poll()

    async def _home(self, speed: float, here: bool) -> None:
        self._lost = True
        for i, unit in enumerate(self._units):
            if not here:
                await self._bus.write(unit, HOMING_SPEED, max(1, int(60 * speed / self._lead[i])))
            await self._bus.write(unit, COMMAND, ZERO if here else HOME)
            await self._arrive(np.zeros(len(self._units)), slice(i, i + 1), 0 if here else HOMED)
        self._lost, self._zeroed = False, here

    async def _arrive(self, end: Array, axes: slice, flags: int = 0) -> None:
        """The drives' own "done" may be left from the last move, so only the position is believed."""
        await self._next_poll()
        last_ran = self._clock.now()
        while True:
            await self._next_poll()
            short = np.abs(self._position - end)[axes]
            status = self._status[axes]
            if (status & RUNNING).any():
                last_ran = self._clock.now()
            elif (short < np.maximum(NEAR, np.abs(self._step[axes]))).all() and (
                status & flags == flags
            ).all():
                return
            elif self._clock.now() - last_ran > IDLE:
                along = self._axes[axes][short.argmax()].along
                raise DeviceFault(f"axis {along} stopped {1000 * short.max():.1f} mm from its target")

    async def _next_poll(self) -> None:
        if not self._fault:
            self._polled.clear()
            await self._polled.wait()
        if self._fault:
            raise self._fault

    async def _poll(self) -> None:
        status = await all_of(self._bus.read(unit, STATUS) for unit in self._units)
        readings = []
        for unit, step in zip(self._units, self._step, strict=True):
            (high, low), time, _ = await self._timely_position(unit)
            readings.append((time, step * signed(high << 16 | low, 32)))
        # The axes are read in turn, so each is taken back to the instant of the first.
        pairs = zip(self._readings or readings, readings, strict=True)
        self._position: Array = np.array([np.interp(readings[0][0], *np.transpose(pair)) for pair in pairs])
        self._readings, self._status = readings, np.array([reply.registers[0] for reply in status])
        self._lost |= not (self._encoders or (self._status & (FAULT | ENABLED) == ENABLED).all())

    async def _timely_position(self, unit: int) -> Reply:
        """An answer that was held up tells too little about when it was true, and is asked for again."""
        for _ in range(3):
            reply = await self._bus.read(unit, POSITION, 2)
            self._turnaround = min(self._turnaround, reply.took)
            if reply.took < 2 * self._turnaround + 0.005:
                break
        return reply

    async def _alarm(self) -> str:
        for axis, status in zip(self._axes, self._status, strict=True):
            if status & FAULT:
                code = (await self._bus.read(axis.unit, ALARM)).registers[0]
                causes = ", ".join(name for bit, name in ALARMS.items() if code & bit) or f"code {code:#x}"
                return f"axis {axis.along} has an alarm: {causes}"
        return ""

    def _require_power(self) -> None:
        for axis, status in zip(self._axes, self._status, strict=True):
            if not status & ENABLED:
                self._halt()
                raise DeviceFault(f"axis {axis.along} is not enabled: is the emergency stop pressed?")


def _check_travel(directions: Array, bench: Bench) -> None:
    """Where no axis moves the tip, its travel must be the one place that it has."""
    assert bench.rig.mover
    frames, lower, upper = frames_of(bench.rig), bench.rig.mover.lower_m, bench.rig.mover.upper_m
    home = frames.tip(np.zeros(3), np.array([0.0, 0, 0, 1]))[0]
    for i in np.flatnonzero(np.abs(frames.rotation.apply(directions)).max(axis=0) < 1e-9):
        if max(home[i] - lower[i], upper[i] - home[i]) > STRAY:
            raise BadInput(
                f"{bench.document.source}: [mover] lower_m, upper_m: no axis moves along {'xyz'[i]}, so both "
                f"must have {home[i]:g} m there, where origin_m and probe.tool_offset_m put the tip"
            )


def path(pulses: int, rpm: float, ramp: float) -> list[int]:
    """The registers of one absolute move."""
    return [1, *divmod(int(pulses) % 2**32, 2**16), int(rpm), int(ramp), int(ramp), 0]
