"""Serial scanners that send what the rig file describes."""

import binascii
from abc import ABC, abstractmethod

import numpy as np

from smartair.blocks import Array
from smartair.rig.drivers import Bench
from smartair_drivers import serial_scanners as driver
from smartair_drivers.emulators import base
from smartair_drivers.emulators.ports import Peer, Terminal
from smartair_drivers.links import path_of


class SerialScanner(base.Scanner, ABC):
    def __init__(self, settings: driver.SerialSettings, bench: Bench) -> None:
        super().__init__(bench, settings.rate_hz, settings.channels)
        self._settings = settings
        self.ports = [Terminal(path_of(settings.port, bench), self._hear)]
        if not settings.start_hex:
            self._start()

    @abstractmethod
    def encode(self, numbers: Array) -> bytes: ...

    def tick(self) -> None:
        settings = self._settings
        for _, pressures in self._due():
            for peer in [] if self.frozen else self.ports[0].peers:
                peer.send(self.encode((pressures - settings.offset_pa) / settings.scale_pa))

    def _hear(self, peer: Peer) -> None:
        start, stop = (bytes.fromhex(text) for text in (self._settings.start_hex, self._settings.stop_hex))
        if start and peer.heard.endswith(start):
            self._start()
        elif stop and peer.heard.endswith(stop):
            self.started = None
        peer.heard = peer.heard[-64:]


class FrameScanner(SerialScanner):
    def __init__(self, settings: driver.FrameScanner.Settings, bench: Bench) -> None:
        super().__init__(settings, bench)
        self._frame, self._dtype = settings, settings.dtype
        self._head = bytes.fromhex(settings.opening_hex) + bytes(settings.skip_bytes)

    def encode(self, numbers: Array) -> bytes:
        if self._dtype.kind != "f":
            numbers = numbers.round().clip(np.iinfo(self._dtype).min, np.iinfo(self._dtype).max)
        frame = (self._head + numbers.astype(self._dtype).tobytes()).ljust(self._frame.frame_bytes, b"\0")
        if self._frame.checksum == "none":
            return frame
        return frame[:-2] + binascii.crc_hqx(frame[:-2], 0xFFFF).to_bytes(2, self._frame.byte_order)


class LineScanner(SerialScanner):
    def __init__(self, settings: driver.LineScanner.Settings, bench: Bench) -> None:
        super().__init__(settings, bench)
        self._line = settings

    def encode(self, numbers: Array) -> bytes:
        line = self._line
        fields = ["0"] * line.fields_before + [f"{n:.7g}" for n in numbers] + ["0"] * line.fields_after
        return f"{line.prefix}{line.separator.join(fields)}\r\n".encode()
