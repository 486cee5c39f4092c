"""A Terraformer behind this project's own register map, which docs/drivers.md gives. No lab's is public."""

import asyncio

import numpy as np

from smartair.blocks import Array
from smartair.errors import BadInput, DeviceFault
from smartair.rig.drivers import Bench
from smartair.settings import Positive
from smartair_drivers.modbus import Bus, BusSettings, Stop, Unit

SIGNATURE = 0x5446
IDENTITY, STATE, COMMAND = 0, 3, 6  # signature, rows, columns; state, alarm, moves finished
TARGETS, ACTUALS, MOST_ELEMENTS = 1000, 31_000, 15_000  # heights, and MOST_ELEMENTS further on, rotations
AT_REST, MOVING, ALARM = range(3)
GO, STOP = 1, 2
HEIGHT_STEP, ROTATION_STEP = 1e-5, np.radians(0.1)
PER_REQUEST = 120
POLL = 0.1


class Terraformer:
    role = "terrain"
    by_operator = False

    class Settings(BusSettings):
        unit: Unit = 1
        tolerance_mm: Positive = 1
        tolerance_deg: Positive = 2
        move_timeout_s: Positive = 180

    def __init__(self, settings: Settings, bench: Bench) -> None:
        grid = bench.rig.terrain
        assert grid
        if grid.rows * grid.columns > MOST_ELEMENTS or grid.max_height_mm > 327:
            limits = f"{MOST_ELEMENTS} elements of 327 mm"
            raise BadInput(f"{bench.document.source}: [terrain] the register map holds at most {limits}")
        self._settings, self._unit, self._shape = settings, settings.unit, (grid.rows, grid.columns)
        self._bus, self._clock = Bus.of(settings, bench), bench.clock
        self.claims = (self._bus.address,)
        self._moving = False  # by our order

    async def connect(self) -> str:
        await self._bus.open(self)
        signature, rows, columns = (await self._bus.read(self._unit, IDENTITY, 3)).registers
        if signature != SIGNATURE:
            raise DeviceFault(f"unit {self._unit} at {self._bus.address} does not serve the terrain map")
        if (rows, columns) != self._shape:
            raise DeviceFault(f"it has {rows} rows of {columns} elements, unlike the rig file")
        if self._moving:
            await self._halt().confirmed()
            self._moving = False
        await self._state()
        return f"Terraformer of {rows} × {columns} elements"

    async def close(self) -> None:
        try:
            if self._moving:
                await self._halt().tried()
        finally:
            await self._bus.close(self)

    async def set(self, name: str, heights: Array, rotations: Array) -> None:
        turned = (rotations + 2 * np.pi) % (4 * np.pi) - 2 * np.pi
        await self._write(TARGETS, heights / HEIGHT_STEP)
        await self._write(TARGETS + MOST_ELEMENTS, turned / ROTATION_STEP)
        _, finished = await self._state()
        deadline, self._moving = self._clock.now() + self._settings.move_timeout_s, True
        try:
            await self._bus.write(self._unit, COMMAND, GO)
            # It may still say "at rest" just after the order, so the count of moves must change too.
            while await self._state() != (AT_REST, (finished + 1) % 2**16):
                if self._clock.now() > deadline:
                    raise DeviceFault(
                        f"the elements are not at rest after {self._settings.move_timeout_s:g} s"
                    )
                await asyncio.sleep(POLL)
        except BaseException:
            self._halt()
            raise
        self._moving = False
        actual_heights, actual_rotations = await self.read()
        _require_within(1000 * (actual_heights - heights), self._settings.tolerance_mm, "mm")
        turn = (np.degrees(actual_rotations - rotations) + 180) % 360 - 180
        _require_within(turn, self._settings.tolerance_deg, "degrees")

    async def read(self) -> tuple[Array, Array]:
        await self._state()
        heights, rotations = await self._read(ACTUALS), await self._read(ACTUALS + MOST_ELEMENTS)
        return HEIGHT_STEP * heights, ROTATION_STEP * rotations

    def _halt(self) -> Stop:
        return Stop(self._bus, [self._unit], COMMAND, STOP)

    async def _state(self) -> tuple[int, int]:
        state, alarm, finished = (await self._bus.read(self._unit, STATE, 3)).registers
        if state == ALARM:
            raise DeviceFault(f"it has alarm {alarm}: reset it at its controller")
        return state, finished

    async def _write(self, address: int, counts: Array) -> None:
        words = counts.round().astype(np.int16).view(np.uint16).ravel().tolist()
        for at in range(0, len(words), PER_REQUEST):
            await self._bus.write_many(self._unit, address + at, words[at : at + PER_REQUEST])

    async def _read(self, address: int) -> Array:
        count, words = self._shape[0] * self._shape[1], []
        for at in range(0, count, PER_REQUEST):
            words += (await self._bus.read(self._unit, address + at, min(PER_REQUEST, count - at))).registers
        return np.array(words, np.uint16).view(np.int16).reshape(self._shape).astype(float)


def _require_within(errors: Array, tolerance: float, unit: str) -> None:
    if len(wrong := np.argwhere(np.abs(errors) > tolerance)):
        row, column = wrong[0]
        raise DeviceFault(
            f"the element in row {row + 1}, column {column + 1} is {errors[row, column]:+.1f} {unit} "
            f"from its target ({len(wrong)} off in all)"
        )
