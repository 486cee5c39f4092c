"""The rig's clock, from which all time comes."""

import asyncio
import heapq
import itertools
import time
from collections.abc import Iterator
from contextlib import contextmanager


class Clock:
    """Real, monotonic time."""

    real = True

    def __init__(self) -> None:
        self._holds = 0
        self._free = asyncio.Event()
        self._stride: float | None = None

    def now(self) -> float:
        return time.monotonic()

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    def period(self, usual: float) -> float:
        """The wait between two polls of a device."""
        return usual

    async def run(self) -> None:
        """Real time passes by itself."""

    def hold(self, count: int = 1) -> None:
        """Work is under way, or, with a negative count, done. A simulated clock waits for it."""
        self._holds += count
        if not self._holds:
            self._free.set()

    @contextmanager
    def held(self) -> Iterator[None]:
        self.hold()
        try:
            yield
        finally:
            self.hold(-1)

    @contextmanager
    def hurry(self, stride: float | None) -> Iterator[None]:
        """Let a simulated clock race, polling devices every `stride` seconds. None keeps the real pace."""
        before, self._stride = self._stride, stride
        try:
            yield
        finally:
            self._stride = before


class SimulatedClock(Clock):
    """When hurried, it jumps from one sleeper to the next as soon as no work is under way."""

    real = False
    QUIET_TURNS = 6  # of the loop, for a woken task to pass its news on

    def __init__(self) -> None:
        super().__init__()
        self._now = 0.0
        self._sleepers: list[tuple[float, int, asyncio.Future[None]]] = []
        self._order = itertools.count()
        self._polled_by = 0.0  # it races on until the last poll that a hurry spaced out

    def now(self) -> float:
        return self._now

    async def sleep(self, seconds: float) -> None:
        woken = asyncio.get_running_loop().create_future()
        heapq.heappush(self._sleepers, (self._now + max(0, seconds), next(self._order), woken))
        await woken

    def period(self, usual: float) -> float:
        self._polled_by = max(self._polled_by, self._now + (self._stride or 0))
        return max(usual, self._stride or 0)

    async def run(self) -> None:
        while True:
            await self._quiet()
            step = self._sleepers[0][0] - self._now if self._sleepers else 0.05
            if (self._stride is None and self._now >= self._polled_by) or not self._sleepers:
                step = min(step, 0.05)
                await asyncio.sleep(step)
            self._now += step
            while self._sleepers and self._sleepers[0][0] <= self._now + 1e-9:
                if not (woken := heapq.heappop(self._sleepers)[2]).done():
                    woken.set_result(None)

    async def _quiet(self) -> None:
        turns = 0
        while turns < self.QUIET_TURNS:
            await asyncio.sleep(0)
            turns += 1
            if self._holds:
                self._free.clear()
                await self._free.wait()
                turns = 0
