"""A driver for an imaginary scanner, which sends a line per sample over TCP: its time in s, then each Pa."""

import asyncio

import numpy as np

from smartair import settings as base
from smartair.blocks import Pressures
from smartair.errors import DeviceFault
from smartair.rig.drivers import Bench
from smartair.rig.settings import Channel
from smartair_drivers.framing import Lines
from smartair_drivers.links import Host, TcpLink, TcpPort


class Scanner:
    role = "scanner"
    silence = 1.0  # seconds without a newer timestamp, after which the daemon declares a fault

    class Settings(base.Settings):
        host: Host
        port: TcpPort
        channels: Channel

    def __init__(self, settings: Settings, bench: Bench) -> None:
        self._settings, self._clock = settings, bench.clock
        self._link: TcpLink | None = None
        self.claims = (f"{settings.host}:{settings.port}",)

    async def connect(self) -> str:
        self._lines = Lines(prefix="", separator=",", fields=1 + self._settings.channels, numbers=slice(None))
        self._link = TcpLink(self._settings.host, self._settings.port, self._clock)
        await self._link.open()
        return f"text scanner at {self._link.address}"

    async def close(self) -> None:
        if self._link:
            self._link.close()

    async def read(self) -> Pressures:
        if not self._link:
            raise DeviceFault("it is not connected")
        rows: list[list[float]] = []
        while not rows:
            await asyncio.sleep(0.025)
            chunks = await self._link.chunks()
            rows = [[arrived, *row] for arrived, data in chunks for row in self._lines.feed(data)]
        table = np.array(rows)
        return Pressures(time=table[:, 1], arrived=table[:, 0], values=table[:, 2:])
