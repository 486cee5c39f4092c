"""The rig at work: its clock, bus and devices, and the tasks that keep them connected."""

import asyncio
import math
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, ParamSpec, TypeVar

import zmq.asyncio

from smartair.daemon.acquisition import Acquisition
from smartair.daemon.bus import Bus
from smartair.daemon.link import Link
from smartair.daemon.log import Log
from smartair.daemon.motion import Motion
from smartair.daemon.wind import Wind
from smartair.daemon.worker import Worker
from smartair.errors import DeviceFault
from smartair.files.rigs import LoadedRig
from smartair.rig.clock import Clock, SimulatedClock
from smartair.rig.drivers import Bench, make_devices
from smartair.rig.roles import Records, Terraformer

P = ParamSpec("P")
T = TypeVar("T")


class Station:
    def __init__(self, rig: LoadedRig, context: zmq.asyncio.Context, log: Log, worker: Worker) -> None:
        settings = rig.settings
        self.rig, self.log, self.worker = rig, log, worker
        self.watched = -math.inf  # when a live page last asked, in real time
        self.clock = clock = SimulatedClock() if settings.clock == "fast" else Clock()
        self.on_fault: Callable[[DeviceFault], None] = lambda fault: None
        self.bus = bus = Bus(context, clock, self.fault)
        self.bench = Bench(settings, rig.document, clock)
        devices = make_devices(self.bench)
        # Emulated devices count as real here: they are there to rehearse the real procedure.
        self.harmless = all(getattr(device, "simulated", False) for device in devices.values())
        self.links: dict[str, Link[Any]] = {
            role: Link(device, f"{role} ({settings.tables[role].driver})", clock, log, self.fault)
            for role, device in devices.items()
        }
        links = self.links
        self.motion = Motion(links["mover"], rig, clock, bus, self.harmless) if settings.mover else None
        self.acquisition = Acquisition(links["scanner"], rig, clock, bus, log) if settings.scanner else None
        self.wind = Wind(links["fans"], settings.fans, clock, log) if settings.fans else None
        self.terrain: Link[Terraformer] | None = links.get("terrain")
        self.records: Link[Records] | None = links.get("records")

    async def keep(self) -> None:
        owners = {"mover": self.motion, "scanner": self.acquisition, "fans": self.wind}
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self.clock.run())
            for role, link in self.links.items():
                tasks.create_task(link.keep(owner.watch if (owner := owners.get(role)) else None))

    async def tried(self) -> None:
        """Wait until each device has answered, or failed to."""
        for link in self.links.values():
            await link.tried.wait()

    def fault(self, fault: DeviceFault) -> None:
        self.disarm()
        self.on_fault(fault)

    def disarm(self) -> None:
        if self.motion and self.motion.armed:
            self.motion.armed = False
            self.log("disarmed", "warning")

    @property
    def unready(self) -> str | None:
        """Why no run can go on, as an instruction."""
        faults = "; ".join(link.fault for link in self.links.values() if link.fault)
        return faults or (self.motion.unready if self.motion else None)

    async def stop_fans(self) -> None:
        if self.wind:
            await self.wind.stop()

    def waiting(self) -> AbstractContextManager[None]:
        return self.wind.waiting() if self.wind else nullcontext()

    async def in_thread(self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """For work that releases the GIL often."""
        with self.clock.held():
            return await asyncio.to_thread(function, *args, **kwargs)

    async def in_worker(self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        with self.clock.held():
            return await self.worker.call(function, *args, **kwargs)

    def status(self) -> dict[str, Any]:
        motion, tare = self.motion, self.acquisition.tare if self.acquisition else None
        placed = motion and not motion.link.fault and motion.link.device.homed
        return {
            "rig": self.rig.settings.name,
            "simulated": self.rig.simulated,
            "unready": self.unready,
            "armed": motion.armed if motion else None,
            "position_m": motion.tip.round(5) if motion and placed else None,
            "fans_rpm": self.wind.measured if self.wind else None,
            "tare_age_s": round(self.clock.now() - tare.time) if tare else None,
            "devices": {role: link.health for role, link in self.links.items()},
        }
