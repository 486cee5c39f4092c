"""An operator who loads each terrain file as soon as it appears."""

import numpy as np

from smartair.rig.drivers import Bench
from smartair_drivers import terrain_file as driver
from smartair_drivers.emulators import folders


class Terraformer(folders.Emulator):
    def __init__(self, settings: driver.Terraformer.Settings, bench: Bench) -> None:
        super().__init__(settings.folder, bench)
        self._layout = settings

    def tick(self) -> None:
        for name in self._changed():
            if name.endswith(driver.HEIGHTS) and not name.endswith(driver.ROTATIONS):
                table = np.loadtxt(self.folder / name, delimiter=self._layout.separator, ndmin=2)
                table = table.T if self._layout.line_per_column else table
                table = np.flipud(table) if self._layout.downstream_first else table
                self.tunnel.heights = (np.fliplr(table) if self._layout.mirror_columns else table) / 1000
