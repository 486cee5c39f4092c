"""A lab that answers each request with .th files, once the wind is steady.

It does not wait out the records' length, so that a campaign takes minutes and not days.
"""

import json
from pathlib import Path

from smartair.rig.drivers import Bench
from smartair.rig.roles import Request, Wanted
from smartair.sim.records import Recording, record_file
from smartair_drivers import records_folder as driver
from smartair_drivers.emulators import folders


class Records(folders.Emulator):
    """`cut` leaves the next file unfinished, and `garble` fills files with noise."""

    def __init__(self, settings: driver.Records.Settings, bench: Bench) -> None:
        super().__init__(settings.folder, bench)
        self.recording = Recording()
        self._request: Request | None = None
        self._tails: dict[str, bytes] = {}  # of the files that are being written
        self._cut = self._garbled = False

    def cut(self) -> None:
        self._cut = True

    def garble(self) -> None:
        self._garbled = True

    def reset(self) -> None:
        self._cut = self._garbled = False
        super().reset()

    def tick(self) -> None:
        if self.frozen or not self.folder.is_dir():
            return
        while self._tails:
            name, tail = self._tails.popitem()
            with (self.folder / name).open("ab") as file:
                file.write(tail)
        if driver.REQUEST in self._changed():
            self._request = self._read_request()  # served from the next tick on, when the terrain is loaded
        elif self._request and self._wind_is_steady():
            request, self._request = self._request, None
            for wanted in request.files:
                self._begin(wanted, request.seconds)

    def _read_request(self) -> Request:
        order = json.loads((self.folder / driver.REQUEST).read_bytes())
        files = [Wanted(one["pattern"], one["probe"] - 1, one["height_mm"] / 1000) for one in order["files"]]
        return Request(order["experiment"], tuple(files), order["seconds"], patience=0)

    def _wind_is_steady(self) -> bool:
        now = self.clock.now()
        speed = self.tunnel.fan_speed(now)
        return speed > 0 and speed == self.tunnel.fan_speed(now + 1)

    def _begin(self, wanted: Wanted, seconds: float) -> None:
        """Write half, so that a reader who does not wait for the rest is found out."""
        name, content = record_file(self.tunnel, self.recording, wanted, seconds, self.clock.now())
        if self._garbled:
            content = self.tunnel.random.bytes(len(content))
        half = len(content) // 2
        (self.folder / Path(name).name).write_bytes(content[:half])
        if not self._cut:
            self._tails[Path(name).name] = content[half:]
        self._cut = False
