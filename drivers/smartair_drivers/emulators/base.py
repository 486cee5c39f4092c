"""What all emulators share. Each is made as `Emulator(settings, bench)`, from its driver's settings."""

from collections.abc import Sequence

import numpy as np

from smartair.blocks import Array
from smartair.rig.drivers import Bench
from smartair.sim.tunnel import Tunnel
from smartair_drivers.emulators.ports import Port


class Emulator:
    """The public methods from `unplug` on inject faults. `reset` ends them all."""

    period = 0.02  # seconds between ticks
    ports: Sequence[Port] = ()  # the last carries the readings

    def __init__(self, bench: Bench) -> None:
        self.clock, self.tunnel = bench.clock, Tunnel.of(bench)
        self.frozen = False

    def tick(self) -> None:
        """Do what has become due."""

    def close(self) -> None:
        self.unplug()

    def plug(self) -> None:
        for port in self.ports:
            port.plug()

    def unplug(self) -> None:
        for port in self.ports:
            port.unplug()

    def drop(self) -> None:
        """Break the connections, and take new ones at once."""
        for port in self.ports:
            port.drop()

    def garble(self) -> None:
        """Send noise in place of every message."""
        self.ports[-1].garbled = True

    def cut(self) -> None:
        """Send only half of the next message."""
        self.ports[-1].cut = True

    def freeze(self) -> None:
        """Stop the timestamp. A device that has none falls silent."""
        self.frozen = True

    def reset(self) -> None:
        self.frozen = False
        for port in self.ports:
            port.garbled = port.cut = False
        self.plug()


class Scanner(Emulator):
    """Samples by a clock of its own, which is a little fast."""

    period = 0.0125
    PACE = 1 + 50e-6
    BUFFER = 1.0  # seconds; what is older when it is due to be sent is lost

    def __init__(self, bench: Bench, rate: float, channels: int) -> None:
        super().__init__(bench)
        self.rate, self.channels = rate, channels
        self.started: float | None = None  # the scan
        self._taken = self._to_lose = 0
        self.tunnel.pressures(np.array([self.clock.now()]))  # loads the flow, and compiles

    def lose(self, frames: int) -> None:
        """Leave out so many, without a trace."""
        self._to_lose = frames

    def _start(self) -> None:
        self.started, self._taken = self.clock.now(), 0

    def _due(self) -> list[tuple[int, Array]]:
        """The new samples, each with its number."""
        if self.started is None:
            return []
        rate = self.rate * self.PACE
        count = int((self.clock.now() - self.started) * rate) + 1
        numbers = np.arange(max(self._taken + self._to_lose, count - int(self.BUFFER * rate)), count)
        if not len(numbers):
            return []
        self._taken, self._to_lose = count, 0
        pressures = self.tunnel.pressures(self.started + numbers / rate, self.channels)[:, : self.channels]
        return list(zip(numbers.tolist(), pressures, strict=True))
