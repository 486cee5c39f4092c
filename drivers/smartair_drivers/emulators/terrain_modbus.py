"""A Terraformer that serves this project's own register map."""

import numpy as np
from numpy.typing import NDArray

from smartair.rig.drivers import Bench
from smartair_drivers import terrain_modbus as driver
from smartair_drivers.emulators import modbus


class Terraformer(modbus.Emulator):
    period = 0.02

    def __init__(self, settings: driver.Terraformer.Settings, bench: Bench) -> None:
        super().__init__(settings, bench)
        grid = bench.rig.terrain
        assert grid
        self.move_time = 0.1  # seconds; far less than a real one's
        self._shape, count = (grid.rows, grid.columns), grid.rows * grid.columns
        self._targets, self._actuals = np.zeros((2, 2, count), np.uint16)  # each: heights, rotations
        self._free = np.ones(self._shape, bool)
        self._arrival: float | None = None
        self._alarm = self._finished = 0
        self.tunnel.heights = np.zeros(self._shape)
        self._serve(settings.unit, self)

    @property
    def moving(self) -> bool:
        return self._arrival is not None

    def alarm(self) -> None:
        self._alarm, self._arrival = 1, None

    def jam(self, row: int, column: int) -> None:
        """An element, counted from 0, stays where it is, and the controller does not notice."""
        self._free[row, column] = False

    def reset(self) -> None:
        self._alarm, self._free[:] = 0, True
        super().reset()

    def tick(self) -> None:
        if self._arrival is not None and self.clock.now() >= self._arrival:
            np.copyto(self._actuals, self._targets, where=self._free.ravel())
            self.tunnel.heights = 1e-5 * self._actuals[0].reshape(self._shape)
            self._arrival, self._finished = None, self._finished + 1

    def read(self, address: int, count: int) -> list[int]:
        if address >= 1000:
            return [int(word) for word in self._elements(address, count)]
        state = 2 if self._alarm else int(self.moving)
        registers = [0x5446, *self._shape, state, self._alarm, self._finished, 0]
        return [registers[at] for at in range(address, address + count)]

    def write(self, address: int, values: list[int]) -> None:
        if address == 6:
            self._arrival = self.clock.now() + self.move_time if values == [1] and not self._alarm else None
        elif 1000 <= address < 31_000:
            self._elements(address, len(values))[:] = values
        else:
            raise LookupError(address)

    def _elements(self, address: int, count: int) -> NDArray[np.uint16]:
        table, first = divmod(address - 1000, 15_000)
        words: NDArray[np.uint16] = [*self._targets, *self._actuals][table][first : first + count]
        if len(words) < count:
            raise LookupError(address)
        return words
