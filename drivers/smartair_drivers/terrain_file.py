"""A Terraformer that an operator loads from a file."""

from typing import Literal

import numpy as np

from smartair import settings as base
from smartair.blocks import Array
from smartair.rig.drivers import Bench
from smartair_drivers.folders import FolderDevice
from smartair_drivers.links import PathName

HEIGHTS, ROTATIONS = ".csv", ".rotations.csv"  # what follows the experiment's name


class Terraformer(FolderDevice):
    role = "terrain"
    by_operator = True

    class Settings(base.Settings):
        folder: PathName
        separator: Literal[",", ";", "\t", " "] = ","
        downstream_first: bool = False
        mirror_columns: bool = False
        line_per_column: bool = False

    def __init__(self, settings: Settings, bench: Bench) -> None:
        super().__init__(settings.folder, bench)
        self._layout = settings

    async def set(self, name: str, heights: Array, rotations: Array) -> None:
        # The heights come last: once they are there, so is all.
        await self._write(name + ROTATIONS, self._table(np.degrees(rotations)))
        await self._write(name + HEIGHTS, self._table(1000 * heights))

    async def read(self) -> None:
        """A file tells nothing back."""

    def _table(self, values: Array) -> str:
        layout = self._layout
        values = values[:: -1 if layout.downstream_first else 1, :: -1 if layout.mirror_columns else 1]
        lines = values.T if layout.line_per_column else values
        return "".join(layout.separator.join(f"{value:z.2f}" for value in line) + "\r\n" for line in lines)
