"""Simulated devices for surveys. They fill the same roles as real ones."""

import asyncio
from typing import Annotated

import numpy as np
from pydantic import Field

from smartair import settings as base
from smartair.blocks import Array, Poses, Pressures
from smartair.errors import BadInput
from smartair.rig.drivers import Bench
from smartair.rig.roles import BLOCK
from smartair.sim.tunnel import Tunnel

Rate = Annotated[base.Number, Field(ge=10, le=50_000)]


class Simulated:
    simulated = True
    claims: tuple[str, ...] = ()
    role: str

    class Settings(base.Settings):
        pass

    def __init__(self, settings: base.Settings, bench: Bench) -> None:
        if bench.rig.simulation is None:
            raise BadInput(f"{bench.document.source}: a simulated {self.role} needs a [simulation] table")
        self.clock, self.tunnel = bench.clock, Tunnel.of(bench)

    async def connect(self) -> str:
        return f"simulated {self.role}"

    async def close(self) -> None:
        pass


class Stream(Simulated):
    """A device that samples by a clock of its own."""

    silence = 1.0
    BUFFER = 1.0  # seconds; what is older when it is read is lost

    class Settings(base.Settings):
        rate_hz: Rate = 500
        clock_error_ppm: Annotated[base.Number, Field(ge=-5000, le=5000)] = 50

    def __init__(self, settings: Settings, bench: Bench) -> None:
        super().__init__(settings, bench)
        self._rate, self._pace = settings.rate_hz, 1 + settings.clock_error_ppm / 1e6
        self._started, self._taken = 0.0, 0

    async def connect(self) -> str:
        self._started, self._taken = self.clock.now(), 0
        return await super().connect()

    async def _next(self, deadline: float = np.inf) -> tuple[Array, Array]:
        """Wait for a block. Gives its times on the device's clock, and on the rig's."""
        interval = 1.01 / self._rate
        wait = min(self.clock.period(BLOCK), deadline + interval - self.clock.now())
        await self.clock.sleep(max(wait, interval))
        count = int((self.clock.now() - self._started) * self._pace * self._rate + 1e-6) + 1
        first, self._taken = max(self._taken, count - int(self.BUFFER * self._rate)), count
        own = np.arange(first, count) / self._rate
        return own, self._started + own / self._pace


class Scanner(Stream):
    role = "scanner"

    def warm_up(self) -> None:
        self.tunnel.pressures(np.array([self.clock.now()]))  # loads the flow, and compiles

    async def read(self) -> Pressures:
        own, true = await self._next()
        return Pressures(own, np.full(len(own), self.clock.now()), self.tunnel.pressures(true))


class Mover(Stream):
    role = "mover"
    homed = True

    def __init__(self, settings: Stream.Settings, bench: Bench) -> None:
        super().__init__(settings, bench)
        assert bench.rig.mover
        self._limits = bench.rig.mover
        self._arrival, self._arrived = np.inf, asyncio.Event()

    async def read(self) -> Poses:
        own, true = await self._next(self._arrival)
        if true[-1] >= self._arrival:
            self._arrival = np.inf
            self._arrived.set()
        orientation = np.tile(self.tunnel.orientation, (len(own), 1))
        return Poses(own, np.full(len(own), self.clock.now()), self.tunnel.positions(true), orientation)

    async def enable(self) -> None:
        pass

    async def move(self, target: Array, speed: float, acceleration: float) -> None:
        speed = min(speed, self._limits.max_speed_m_s)
        acceleration = min(acceleration, self._limits.max_acceleration_m_s2)
        self._arrival = self.tunnel.carriage.move(self.clock.now(), target, speed, acceleration)
        self._arrived.clear()
        await self._arrived.wait()

    async def stop(self) -> None:
        self._arrival = np.inf
        self.tunnel.carriage.drive(self.clock.now(), 0, self._limits.max_acceleration_m_s2)

    async def home(self, speed: float, here: bool) -> None:
        """Like a robot, it always knows where it is."""


class Fans(Simulated):
    role = "fans"

    async def set_speed(self, rpm: float) -> None:
        self.tunnel.set_fans(self.clock.now(), rpm)

    async def read(self) -> tuple[float, ...]:
        return (self.tunnel.fan_speed(self.clock.now()),)
