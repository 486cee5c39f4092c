"""Byte streams to devices, over TCP or a serial port, with the time at which each piece arrived."""

import asyncio
import os
import re
import termios
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

import serial
from pydantic import Field

from smartair.errors import DeviceFault
from smartair.rig.clock import Clock
from smartair.rig.drivers import Bench
from smartair.settings import Settings

PATIENCE = 3.0  # seconds, for a connection or the answer to a command
MOST_CHUNKS = 20_000  # that wait to be read; older ones are lost

Host = Annotated[str, Field(pattern=r"^[\w:-]{1,63}(\.[\w-]{1,63})*$")]
TcpPort = Annotated[int, Field(strict=True, ge=1, le=65535)]
PathName = Annotated[str, Field(pattern=r"^[^\x00]+$")]
Chunk = tuple[float, bytes]


class Line(Settings):
    """A serial line with eight data bits."""

    baud: Annotated[int, Field(strict=True, ge=300, le=12_000_000)]
    parity: Literal["N", "E", "O"] = "N"
    stop_bits: Literal[1, 2] = 1


def path_of(name: str, bench: Bench) -> Path:
    return ((bench.document.folder or Path()) / name).absolute()


def cause_of(error: Exception) -> str:
    number = getattr(error, "errno", None) or 0
    return os.strerror(number) if number > 0 else str(error) or "no answer"


class Link(asyncio.Protocol):
    """Takes bytes in as they come, whether or not anyone is reading."""

    def __init__(self, address: str, clock: Clock) -> None:
        self.address, self._clock = address, clock
        self._chunks: deque[Chunk] = deque(maxlen=MOST_CHUNKS)
        self._news = asyncio.Event()
        self._open = False

    def data_received(self, data: bytes) -> None:
        self._chunks.append((self._clock.now(), data))
        self._news.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self._open = False
        self._news.set()

    async def chunks(self) -> list[Chunk]:
        """All that arrived since the last call: one chunk or more."""
        while not self._chunks:
            self._require_open()
            self._news.clear()
            await self._news.wait()
        chunks = list(self._chunks)
        self._chunks.clear()
        return chunks

    def _require_open(self) -> None:
        if not self._open:
            raise DeviceFault(f"the connection to {self.address} was lost")


class TcpLink(Link):
    """Serves one connection."""

    _transport: asyncio.Transport | None = None

    def __init__(self, host: str, port: int, clock: Clock) -> None:
        super().__init__(f"{host}:{port}", clock)
        self._host, self._port = host, port

    async def open(self) -> None:
        try:
            async with asyncio.timeout(PATIENCE):
                loop = asyncio.get_running_loop()
                self._open = True
                self._transport, _ = await loop.create_connection(lambda: self, self._host, self._port)
        except OSError as error:
            self._open = False
            raise DeviceFault(f"cannot reach {self.address}: {cause_of(error)}") from error

    def send(self, data: bytes) -> None:
        self._require_open()
        assert self._transport
        self._transport.write(data)

    async def ask(self, command: str, reply: bytes) -> re.Match[bytes]:
        """Send a line of text, and wait for an answer in which the pattern `reply` is found."""
        self.send(f"{command}\r\n".encode())
        heard = b""
        with suppress(TimeoutError):
            async with asyncio.timeout(PATIENCE):
                while not (found := re.search(reply, heard)):
                    heard = (heard + b"".join(data for _, data in await self.chunks()))[-1000:]
                return found
        raise DeviceFault(f"{self.address} answers {command} with {heard[-60:] or 'nothing'!r}")

    def close(self, farewell: bytes = b"") -> None:
        if self._transport:
            if self._open:
                self._transport.write(farewell)
            self._transport.close()
        self.connection_lost(None)


class SerialLink(Link):
    """Serves one opening of a port, which nobody else can open meanwhile."""

    def __init__(self, path: Path, line: Line, clock: Clock) -> None:
        super().__init__(str(path), clock)
        self._port = serial.Serial(
            None, line.baud, 8, line.parity, line.stop_bits, timeout=0, write_timeout=0, exclusive=True
        )
        self._port.port = self.address

    def open(self, greeting: bytes) -> None:
        try:
            self._port.open()
            os.write(self._port.fileno(), greeting)
        except (OSError, ValueError, termios.error) as error:
            self._port.close()
            raise DeviceFault(f"cannot open {self.address}: {cause_of(error)}") from error
        asyncio.get_running_loop().add_reader(self._port.fileno(), self._receive)
        self._open = True

    def _receive(self) -> None:
        try:
            if data := self._port.read(65536):
                self.data_received(data)
        except OSError:
            self.close()

    def close(self, farewell: bytes = b"") -> None:
        if self._open:
            asyncio.get_running_loop().remove_reader(self._port.fileno())
            with suppress(OSError):
                os.write(self._port.fileno(), farewell)
            self._port.close()
        self.connection_lost(None)
