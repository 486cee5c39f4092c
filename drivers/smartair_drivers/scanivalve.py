"""Scanivalve MPS4216, MPS4232 and MPS4264: commands in text on one port, binary frames on another."""

from typing import Any

import numpy as np

from smartair import settings as base
from smartair.blocks import Pressures
from smartair.errors import DeviceFault
from smartair.rig.drivers import Bench
from smartair_drivers.framing import Frames
from smartair_drivers.links import Chunk, Host, TcpLink, TcpPort
from smartair_drivers.scanners import Rate, StreamingScanner

START_SCAN = b"\x01\0\0\0"
PASCAL_PER_PSI = 6894.759766  # as the scanner has it
RAW_TYPES, RAW_UNITS = (0x5B, 0x63, 0x69), 27


def _current(temperatures: int, pressures: int) -> np.dtype[Any]:
    head = [("type", "<i4"), ("frame", "<u4"), ("s", "<u4"), ("ns", "<u4")]
    return np.dtype([*head, ("temperatures", "<f4", temperatures), ("pressures", "<f4", pressures)])


_LEGACY = np.dtype(
    {
        "names": ["type", "valve", "units", "per_psi", "pressures", "s", "ns"],
        "formats": ["<i4", "<i4", "<i4", "<f4", "(64,)<f4", "<u4", "<u4"],
        "offsets": [0, 20, 24, 28, 76, 332, 336],
        "itemsize": 348,
    }
)
LAYOUTS = {0x0A: _LEGACY, 0x5D: _current(4, 16), 0x65: _current(4, 32), 0x6D: _current(8, 64)}


class Decoder:
    """The first word of a scan tells the layout and the byte order. Each frame carries its own time."""

    def __init__(self) -> None:
        self._head = b""
        self._frames: Frames | None = None

    def decode(self, chunks: list[Chunk]) -> list[Pressures]:
        found = [(arrived, frame) for arrived, data in chunks for frame in self._split(data)]
        if not found:
            return []
        arrived, frames = zip(*found, strict=True)
        rows = np.frombuffer(b"".join(frames), self._layout)
        with np.errstate(all="ignore"):
            values = rows["pressures"].astype(float)
            if rows["type"][0] == 0x0A:
                if rows["valve"].any():
                    raise DeviceFault("its valve is in the calibrate position")
                if (rows["units"] == RAW_UNITS).any():
                    raise DeviceFault("it sends raw counts, not pressures")
                values *= PASCAL_PER_PSI / rows["per_psi"][:, None].astype(float)
        return [Pressures(rows["s"] + 1e-9 * rows["ns"], np.array(arrived), values)]

    def _split(self, data: bytes) -> list[bytes]:
        if self._frames is None:
            data = self._head = self._head + data
            if len(data) < 4:
                return []
            self._layout = _layout_of(data[:4])
            self._frames = Frames(self._layout.itemsize, data[:4], self._is_sound, aligned=True)
        return self._frames.feed(data)

    def _is_sound(self, frame: bytes) -> bool:
        return bool(np.frombuffer(frame, self._layout)["ns"][0] < 10**9)


def _layout_of(word: bytes) -> np.dtype[Any]:
    little, big = int.from_bytes(word, "little"), int.from_bytes(word, "big")
    if little in LAYOUTS:
        return LAYOUTS[little]
    if big in LAYOUTS:
        return LAYOUTS[big].newbyteorder(">")
    if min(little, big) in RAW_TYPES:
        raise DeviceFault("it sends raw counts, not pressures")
    raise DeviceFault(f"it sends garbage: no frame opens with {word.hex(' ')}")


class Scanner(StreamingScanner):
    expected = "MPS frames"
    _link: TcpLink

    class Settings(base.Settings):
        host: Host
        command_port: TcpPort = 23
        data_port: TcpPort = 503
        rate_hz: Rate = 500

    def __init__(self, settings: Settings, bench: Bench) -> None:
        super().__init__(settings.rate_hz, bench)
        self._settings = settings
        self._start_afresh()
        self.claims = (self._commands.address,)

    def _start_afresh(self) -> None:
        settings, clock = self._settings, self._bench.clock
        self._commands = TcpLink(settings.host, settings.command_port, clock)
        self._link = TcpLink(settings.host, settings.data_port, clock)
        self._decoder = Decoder()

    async def connect(self) -> str:
        self._start_afresh()
        await self._commands.open()
        await self._commands.ask("STOP", b">")
        # Waiting for the name, and not for a prompt, also passes over whatever greeted us.
        version = (await self._commands.ask("VER", rb"(MPS Scanivalve[^>]*)>"))[1]
        for setting in (f"RATE {self._settings.rate_hz:g}", "FPS 0", "UNITS PA", "FORMAT B B", "TRIG 0"):
            reply = (await self._commands.ask(f"SET {setting}", rb"([^>]*)>"))[1]
            if b"ERROR" in reply:
                raise DeviceFault(f"it refuses SET {setting}: {_text(reply)}")
        await self._link.open()
        self._link.send(START_SCAN)
        return f"{_text(version)}, {await self._count_channels()} channels"

    async def close(self) -> None:
        self._commands.close(b"STOP\r\n")
        self._link.close()

    def _decode(self, chunks: list[Chunk]) -> list[Pressures]:
        return self._decoder.decode(chunks)


def _text(reply: bytes) -> str:
    return " ".join(reply.decode("ascii", "replace").split())
