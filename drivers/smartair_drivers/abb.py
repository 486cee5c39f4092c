"""Fans on ABB drives with the ABB Drives profile (ACS355, ACS550, ACS580, ACS880)."""

import asyncio
from typing import Annotated

from pydantic import Field

from smartair.errors import BadInput, DeviceFault
from smartair.rig.drivers import Bench
from smartair.settings import Positive
from smartair_drivers.modbus import Bus, BusSettings, Stop, Unit, all_of, signed

CONTROL, REFERENCE, STATUS = 0, 1, 3  # the actual speed follows the status
READY, RUN = 0x0476, 0x047F  # control words; READY also stops, on the ramp
READY_TO_START, RUNNING, TRIPPED, NO_EMERGENCY, REMOTE = 0x001, 0x004, 0x008, 0x030, 0x200  # of the status
FULL_SCALE = 20_000
STARTING = 10.0  # seconds for a drive to change its state


class Fans:
    role = "fans"

    class Settings(BusSettings):
        units: Annotated[tuple[Unit, ...], Field(min_length=1, max_length=64)]
        scaling_rpm: Positive  # the speed that a reference of 20000 stands for

    def __init__(self, settings: Settings, bench: Bench) -> None:
        assert bench.rig.fans
        if bench.rig.fans.max_speed_rpm > settings.scaling_rpm:
            raise BadInput(f"{bench.document.source}: fans.max_speed_rpm: it is above scaling_rpm")
        self._units, self._rpm_per_count = settings.units, settings.scaling_rpm / FULL_SCALE
        self._bus = Bus.of(settings, bench)
        self.claims = (self._bus.address,)
        self._ours = False  # we started them, and no stop has reached them since
        self._running = False

    async def connect(self) -> str:
        await self._bus.open(self)
        await self.read()
        return f"ABB drives, units {', '.join(map(str, self._units))}"

    async def close(self) -> None:
        """Fans that somebody else started are left alone."""
        try:
            if self._ours:
                self._ours = bool(await self._halt().tried())
        finally:
            await self._bus.close(self)

    async def set_speed(self, rpm: float) -> None:
        if not rpm:
            await self._halt().confirmed()
            self._ours = False
            return
        for unit, status in zip(self._units, await self._statuses(), strict=True):
            if not status & REMOTE:
                raise DeviceFault(f"drive {unit} is in local control")
        self._ours, reference = True, round(rpm / self._rpm_per_count)
        await all_of(self._bus.write(unit, REFERENCE, reference) for unit in self._units)
        if not self._running:  # after power-up or a trip, a drive starts only once it has been told to stop
            await self._command(READY, READY_TO_START, "ready")
            await self._command(RUN, RUNNING, "running")
            self._running = True

    async def read(self) -> tuple[float, ...]:
        ran = self._running
        drives = await self._drives()
        for unit, (status, _) in zip(self._units, drives, strict=True):
            if ran and self._running and status & NO_EMERGENCY != NO_EMERGENCY:
                raise DeviceFault(f"drive {unit} has an emergency stop")
            if ran and self._running and not status & RUNNING:
                raise DeviceFault(f"drive {unit} has stopped unasked")
        return tuple(signed(speed) * self._rpm_per_count for _, speed in drives)

    def _halt(self) -> Stop:
        self._running = False
        return Stop(self._bus, self._units, CONTROL, READY)

    async def _drives(self) -> list[list[int]]:
        """Each drive's status and speed. They are asked in turn, to leave room for a traverse on the line."""
        drives = [(await self._bus.read(unit, STATUS, 2)).registers for unit in self._units]
        for unit, (status, _) in zip(self._units, drives, strict=True):
            if status & TRIPPED:
                raise DeviceFault(f"drive {unit} has tripped: read its alarm and reset it at its panel")
        return drives

    async def _statuses(self) -> list[int]:
        return [status for status, _ in await self._drives()]

    async def _command(self, word: int, bit: int, state: str) -> None:
        await all_of(self._bus.write(unit, CONTROL, word) for unit in self._units)
        for _ in range(round(STARTING / 0.1)):
            statuses = zip(self._units, await self._statuses(), strict=True)
            if not (slow := [unit for unit, status in statuses if not status & bit]):
                return
            await asyncio.sleep(0.1)
        raise DeviceFault(f"drive {slow[0]} does not get {state}: is an emergency stop or an interlock open?")
