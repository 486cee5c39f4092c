"""All the devices of a rig, emulated in front of one simulated tunnel."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager
from typing import Any, cast

from smartair.errors import BadInput, Refused
from smartair.rig.clock import Clock
from smartair.rig.drivers import Bench, make_devices
from smartair.rig.settings import Rig
from smartair.settings import Document, validate
from smartair.sim.tunnel import Tunnel
from smartair_drivers.emulators import (
    abb,
    leadshine,
    records_folder,
    scanivalve,
    serial_scanners,
    terrain_file,
    terrain_modbus,
    universal_robots,
)
from smartair_drivers.emulators.base import Emulator

EMULATORS: dict[str, Callable[[Any, Bench], Emulator]] = {
    "scanivalve-mps": scanivalve.Scanner,
    "serial-frames": serial_scanners.FrameScanner,
    "serial-lines": serial_scanners.LineScanner,
    "universal-robots": universal_robots.Robot,
    "leadshine": leadshine.Traverse,
    "abb": abb.Fans,
    "terrain-file": terrain_file.Terraformer,
    "terrain-modbus": terrain_modbus.Terraformer,
    "records-folder": records_folder.Records,
}


class Lab:
    """The emulators by role, and the tunnel behind them."""

    def __init__(self, document: Document) -> None:
        self.rig = document.parse(Rig)
        if self.rig.simulation is None:
            raise BadInput(
                f"{document.source}: an emulated rig needs a [simulation] table, "
                "which marks its results as simulated"
            )
        bench = Bench(self.rig, document, Clock())
        self._clock, self.tunnel = bench.clock, Tunnel.of(bench)
        self.addresses: dict[str, tuple[str, ...]] = {}
        self.emulators: dict[str, Emulator] = {}
        self.ended = asyncio.Event()  # set when an emulator breaks down; leaving `emulate` raises the cause
        for role, device in make_devices(bench).items():
            table, prefix = self.rig.tables[role], f"{document.source}: [{role}] "
            if table.driver not in EMULATORS:
                raise BadInput(f"{prefix}driver: {table.driver!r} has no emulator")
            settings = validate(cast(Any, device).Settings, table.model_extra, prefix, document)
            try:
                self.emulators[role] = EMULATORS[table.driver](settings, bench)
            except BadInput as error:
                raise BadInput(f"{prefix}{error}") from error
            self.addresses[role] = device.claims

    def __getitem__(self, role: str) -> Any:
        return self.emulators[role]

    def wind(self, on: bool) -> None:
        """Play the operator of fans that the rig does not drive."""
        if self.rig.fans:
            raise Refused("the fans of this rig are driven")
        self.tunnel.set_fans(self._clock.now(), self.tunnel.settings.fan_speed_rpm if on else 0)


async def _keep_ticking(emulator: Emulator, ended: asyncio.Event) -> None:
    try:
        while True:
            emulator.tick()
            await asyncio.sleep(emulator.period)
    finally:
        ended.set()


@asynccontextmanager
async def emulate(document: Document) -> AsyncIterator[Lab]:
    lab = Lab(document)
    with ExitStack() as stack:
        for emulator in lab.emulators.values():
            stack.callback(emulator.close)
            emulator.plug()
        tasks = [asyncio.create_task(_keep_ticking(one, lab.ended)) for one in lab.emulators.values()]
        try:
            yield lab
        finally:
            for task in tasks:
                task.cancel()
            for outcome in await asyncio.gather(*tasks, return_exceptions=True):
                if isinstance(outcome, Exception):
                    raise outcome
