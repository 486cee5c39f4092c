"""Simulated devices for campaigns. They fill the same roles as real ones."""

import numpy as np

from smartair import settings as base
from smartair.blocks import Array
from smartair.rig.drivers import Bench
from smartair.rig.roles import Request
from smartair.sim.devices import Simulated
from smartair.sim.records import Recording, by_height, record_file


class Terraformer(Simulated):
    role = "terrain"
    by_operator = False

    class Settings(base.Settings):
        move_time_s: base.NonNegative = 60

    def __init__(self, settings: Settings, bench: Bench) -> None:
        super().__init__(settings, bench)
        grid = bench.rig.terrain
        assert grid
        self._move_time = settings.move_time_s
        self._rotations: Array = np.zeros((grid.rows, grid.columns))
        self.tunnel.heights = np.zeros_like(self._rotations)

    async def set(self, name: str, heights: Array, rotations: Array) -> None:
        await self.clock.sleep(self._move_time)
        self.tunnel.heights, self._rotations = heights.copy(), rotations.copy()

    async def read(self) -> tuple[Array, Array]:
        assert self.tunnel.heights is not None
        return self.tunnel.heights.copy(), self._rotations.copy()


class Records(Simulated):
    """Records one height after the other, once they are collected."""

    role = "records"

    class Settings(Recording):
        pass

    def __init__(self, settings: Settings, bench: Bench) -> None:
        super().__init__(settings, bench)
        self._recording = settings

    async def request(self, request: Request) -> None:
        pass

    async def collect(self, request: Request) -> list[tuple[str, bytes]]:
        files = {}
        for together in by_height(request):
            start = self.clock.now()
            await self.clock.sleep(request.seconds)
            for wanted in together:
                files[wanted] = record_file(self.tunnel, self._recording, wanted, request.seconds, start)
        return [files[wanted] for wanted in request.files]
