"""One device, connected to its emulator or to the simulated tunnel, and read as the daemon reads it."""

import asyncio
from contextlib import AsyncExitStack, asynccontextmanager
from types import SimpleNamespace

import numpy as np

from smartair.blocks import Block
from smartair.errors import DeviceFault
from smartair.rig.clock import Clock
from smartair.rig.drivers import Bench, make_devices
from smartair.rig.settings import Rig
from smartair.sim.tunnel import Tunnel
from smartair_drivers.emulators.lab import emulate
from tests.drivers.rigs import example_rig

SERIAL = {"port": "lab/scanner", "baud": 115200, "rate_hz": 200, "channels": 8}
THREE_AXES = [
    {"along": "x", "unit": 1, "travel_per_turn_mm": 5, "reversed": True},
    {"along": "y", "unit": 2, "travel_per_turn_mm": 40},
    {"along": "z", "unit": 3, "travel_per_turn_mm": 10},
]
# Each is a role, the example rig that it is tried in, and changes to its table.
DEVICES = {
    "simulated-scanner": ("scanner", "robot", {"driver": "simulated-scanner"}),
    "scanivalve": ("scanner", "robot", {}),
    "serial-frames": ("scanner", "traverse", {}),
    "serial-lines": ("scanner", "traverse", {"driver": "serial-lines", "prefix": "*,", **SERIAL}),
    "simulated-mover": ("mover", "robot", {"driver": "simulated-mover"}),
    "robot": ("mover", "robot", {}),
    "traverse-rtu": ("mover", "traverse", {}),
    "traverse-tcp": ("mover", "modbus-campaign", {"axes": THREE_AXES}),
    "simulated-fans": ("fans", "modbus-campaign", {"driver": "simulated-fans"}),
    "abb": ("fans", "modbus-campaign", {"units": [1, 2]}),
    "simulated-terrain": ("terrain", "modbus-campaign", {"driver": "simulated-terrain", "move_time_s": 0}),
    "terrain-modbus": ("terrain", "modbus-campaign", {}),
    "terrain-file": ("terrain", "operator-campaign", {}),
    "simulated-records": ("records", "operator-campaign", {"driver": "simulated-records"}),
    "records-folder": ("records", "operator-campaign", {"settle_s": 0.03}),
}


def named(role):
    return [name for name, (its_role, *_) in DEVICES.items() if its_role == role]


def device_of(document, role):
    bench = Bench(document.parse(Rig), document, Clock())
    return make_devices(bench)[role], bench


@asynccontextmanager
async def trial(name, folder, **changes):
    role, rig, table = DEVICES[name]
    document = example_rig(rig, folder, **{role: table | changes})
    device, bench = device_of(document, role)
    async with AsyncExitStack() as stack:
        if name.startswith("simulated"):
            tunnel, emulator = Tunnel.of(bench), None
        else:
            lab = await stack.enter_async_context(emulate(document))
            tunnel, emulator = lab.tunnel, lab[role]
        stack.push_async_callback(device.close)
        identity = await device.connect()
        yield SimpleNamespace(device=device, tunnel=tunnel, emulator=emulator, identity=identity)


def now():
    return Clock().now()


async def until(condition, patience=10):
    async with asyncio.timeout(patience):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.01)


async def collect(device, seconds):
    blocks = [await device.read()]
    while blocks[-1].time[-1] < blocks[0].time[0] + seconds:
        blocks.append(await device.read())
    return type(blocks[0]).join(blocks)


async def fault_of(device):
    """Read until it fails, and give the cause."""
    async with asyncio.timeout(10):
        while True:
            try:
                await device.read()
            except DeviceFault as fault:
                return str(fault)
            await asyncio.sleep(0.005)


@asynccontextmanager
async def running(coroutine):
    task = asyncio.create_task(coroutine)
    try:
        yield task
    finally:
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)


@asynccontextmanager
async def armed(mover):
    """Keeps reading. Yields the blocks so far, and the task, which ends with a fault's cause."""
    blocks: list[Block] = [await mover.read()]

    async def keep_reading():
        try:
            while True:
                blocks.append(await mover.read())
        except DeviceFault as fault:
            return str(fault)

    async with running(keep_reading()) as reader:
        await mover.enable()
        if not mover.homed:
            await mover.home(0.1, here=False)
        yield blocks, reader


def true_place(tunnel):
    return tunnel.path(np.array([now()]))[0][0]


def true_speed(tunnel):
    return np.linalg.norm(tunnel.path(np.array([now()]))[1])


@asynccontextmanager
async def under_way(at, way=(0, 0.2, 0.3)):
    """In the middle of a long move. Yields its task and the reader's."""
    async with (
        armed(at.device) as (blocks, reader),
        running(at.device.move(blocks[-1].position[-1] + way, 0.05, 1)) as move,
    ):
        await until(lambda: true_speed(at.tunnel) > 0.03)
        yield move, reader


async def standstill(tunnel):
    """Comes long before the move of `under_way` would end."""
    await until(lambda: true_speed(tunnel) < 1e-9, patience=4)
