"""One device's connection: its health, and reconnecting it."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, Generic, TypeVar

from smartair.blocks import Block
from smartair.daemon.log import Log
from smartair.errors import DeviceFault, SmartairError
from smartair.rig.clock import Clock
from smartair.rig.roles import Device

CONNECT_TIMEOUT, RETRY = 10.0, 0.5  # s
SECOND_LOOK = 0.03  # s; after a stall of our own loop, data may be waiting unread
D = TypeVar("D", bound=Device, covariant=True)
B = TypeVar("B", bound=Block)


async def connect(device: Device) -> str:
    try:
        async with asyncio.timeout(CONNECT_TIMEOUT):
            return await device.connect()
    except TimeoutError:
        raise DeviceFault(f"no answer within {CONNECT_TIMEOUT:g} s") from None


class Link(Generic[D]):
    def __init__(
        self, device: D, name: str, clock: Clock, log: Log, on_fault: Callable[[DeviceFault], None]
    ) -> None:
        self.device, self.name = device, name
        self.identity: str | None = None
        self.fault: str | None = f"{name}: not connected yet"
        self.tried = asyncio.Event()  # it has been healthy, or has failed, at least once
        self._clock, self._log, self._on_fault = clock, log, on_fault
        self._broken = asyncio.Event()

    @property
    def health(self) -> dict[str, Any]:
        return {"healthy": self.fault is None, "identity": self.identity, "fault": self.fault}

    @contextmanager
    def using(self) -> Iterator[D]:
        if self.fault:
            raise DeviceFault(self.fault)
        with self.blamed() as device:
            yield device

    @contextmanager
    def blamed(self) -> Iterator[D]:
        """A fault in the block is this device's. A faulty driver stops the rig, and not the daemon."""
        try:
            yield self.device
        except DeviceFault as cause:
            raise self.fail(str(cause)) from cause
        except SmartairError:
            raise
        except Exception as error:
            self._log("driver crashed", "error", device=self.name, exc_info=error)
            raise self.fail(f"the driver crashed: {error!r}") from error

    def fail(self, cause: str) -> DeviceFault:
        """Stop all work, and reconnect."""
        fault, was_healthy = DeviceFault(f"{self.name}: {cause}"), self.fault is None
        if not self._broken.is_set():
            self._broken.set()
            self.tried.set()
            changed, self.fault = self.fault != str(fault), str(fault)
            if was_healthy:
                self._on_fault(fault)
            if changed:
                self._log("device failed", "error", reason=self.fault)
        return fault

    def healthy(self) -> None:
        if self.fault and not self._broken.is_set():
            self.fault = None
            self.tried.set()
            self._log("device ready", device=self.name, identity=self.identity)

    async def keep(self, watch: Callable[[], Awaitable[None]] | None = None) -> None:
        """Stay connected. `watch` reads the device for ever, and calls `healthy` after a good reading."""
        while True:
            self._broken.clear()
            try:
                async with asyncio.TaskGroup() as tasks:
                    session = tasks.create_task(self._session(watch))
                    await self._broken.wait()
                    session.cancel()
            finally:
                with suppress(SmartairError), self.blamed() as device:
                    await device.close()
            await asyncio.sleep(RETRY)

    async def _session(self, watch: Callable[[], Awaitable[None]] | None) -> None:
        try:
            with self.blamed() as device:
                self.identity = await connect(device)
                await watch() if watch else self.healthy()
        except SmartairError as cause:  # such as a setting that the device turns out not to have
            self.fail(str(cause))

    async def stream(
        self, read: Callable[[], Awaitable[B]], silence: float, deliver: Callable[[B], None]
    ) -> None:
        """Read for ever. Healthy means that the device's timestamp moves."""
        newest, heard = None, self._clock.now() + 1  # the first block may take longer

        async def listen() -> None:
            while True:
                await self._clock.sleep(min(silence, heard + silence - self._clock.now()))
                if self._clock.now() > heard + silence:
                    await self._clock.sleep(SECOND_LOOK)
                    if self._clock.now() > heard + silence:
                        self.fail(f"no newer timestamp for {silence:g} s: it is silent or frozen")
                        return

        # A simulated clock leaps, and its devices never fall silent.
        listener = asyncio.create_task(listen()) if self._clock.real else None
        try:
            while True:
                block = await read()
                if len(block) and block.time[-1] != newest:
                    newest, heard = block.time[-1], self._clock.now()
                    deliver(block)
                    self.healthy()
        finally:
            if listener:
                listener.cancel()
