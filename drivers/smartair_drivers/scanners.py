"""What the streaming scanners share."""

import asyncio
from abc import ABC, abstractmethod
from typing import Annotated

from pydantic import Field

from smartair.blocks import Pressures
from smartair.errors import DeviceFault
from smartair.rig.drivers import Bench
from smartair.rig.roles import BLOCK
from smartair.settings import Number
from smartair_drivers.links import PATIENCE, Chunk, Link

Rate = Annotated[Number, Field(ge=10, le=10_000)]


class StreamingScanner(ABC):
    """A few damaged frames are a gap in time. Half a second of them is a fault."""

    role = "scanner"
    expected: str  # what the device should send, in words
    _link: Link

    def __init__(self, rate: float, bench: Bench) -> None:
        self._bench = bench
        self._longest_gap = 0.5 + 12 / rate
        self.silence = self._longest_gap + 0.5

    @abstractmethod
    def _decode(self, chunks: list[Chunk]) -> list[Pressures]:
        """The sound samples that these bytes complete."""

    async def read(self) -> Pressures:
        since = None  # when bytes began to come in vain
        while True:
            await asyncio.sleep(BLOCK)
            chunks = await self._link.chunks()
            if blocks := self._decode(chunks):
                return Pressures.join(blocks)
            arrived, data = chunks[-1]
            since = since or arrived
            if arrived - since > self._longest_gap:
                raise DeviceFault(f"{self._link.address} sends garbage, not {self.expected}: {data[:24]!r}")

    async def _count_channels(self) -> int:
        """Wait for the first samples, which prove that the scanner is what the rig file says."""
        try:
            async with asyncio.timeout(PATIENCE + self.silence):
                channels = int((await self.read()).values.shape[1])
        except TimeoutError:
            raise DeviceFault(f"{self._link.address} sends no {self.expected}") from None
        if (needed := max(self._bench.rig.channels)) > channels:
            raise DeviceFault(f"it has {channels} channels, and the rig uses channel {needed}")
        return channels
