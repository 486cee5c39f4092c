"""A Scanivalve MPS4264 that sends the frames of firmware 4.01."""

import re
import struct

from smartair.rig.drivers import Bench
from smartair_drivers import scanivalve as driver
from smartair_drivers.emulators import base
from smartair_drivers.emulators.ports import Peer, TcpPort

FRAME = struct.Struct("<i3I8f64f")
SERVED = {"FPS 0", "UNITS PA", "FORMAT B B", "TRIG 0"}


class Scanner(base.Scanner):
    def __init__(self, settings: driver.Scanner.Settings, bench: Bench) -> None:
        super().__init__(bench, rate=10, channels=64)
        self._data = TcpPort(settings.host, settings.data_port, self._hear_switch)
        self.ports = [TcpPort(settings.host, settings.command_port, self._hear_commands), self._data]
        self._stamp = 0, 0

    def tick(self) -> None:
        if not self._data.peers:
            self.started = None
        for number, pressures in self._due():
            if not self.frozen:
                self._stamp = divmod(round(1e9 * number / self.rate), 10**9)
            self._data.peers[-1].send(FRAME.pack(0x6D, number + 1, *self._stamp, *[35.0] * 8, *pressures))

    def _hear_switch(self, peer: Peer) -> None:
        if peer.heard[0]:
            self._start()
        else:
            self.started = None
        peer.heard = b""

    def _hear_commands(self, peer: Peer) -> None:
        *lines, peer.heard = peer.heard.split(b"\r")
        for line in lines:
            reply = self._obey(line.decode("ascii", "replace").strip().upper())
            peer.send(f"{reply}\r\n>".encode())

    def _obey(self, command: str) -> str:
        if command == "VER":
            return "MPS Scanivalve emulator Ver 4.01"
        if command == "STATUS":
            return f"STATUS: {'READY' if self.started is None else 'SCAN'}"
        if command == "STOP":
            self.started = None
        elif self.started is not None:
            return "ERROR: not while scanning"
        elif (rate := re.fullmatch(r"SET RATE (\d+\.?\d*)", command)) and 0.25 <= float(rate[1]) <= 850:
            self.rate = float(rate[1])
        elif command.removeprefix("SET ") not in SERVED:
            return "ERROR: invalid command or value"
        return ""
