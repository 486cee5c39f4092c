"""Where emulators listen: loopback sockets and pseudo-terminals, and nothing else."""

import asyncio
import ipaddress
import os
import socket
import tty
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np

from smartair.errors import BadInput, Refused


class Peer:
    """One client. As with a real device, what it is too slow to take is lost."""

    def __init__(self, port: "Port", descriptor: int) -> None:
        self._port, self._descriptor = port, descriptor
        self.heard = b""  # and not yet understood
        os.set_blocking(descriptor, False)
        asyncio.get_running_loop().add_reader(descriptor, self._receive)
        port.peers.append(self)

    def send(self, message: bytes) -> None:
        if self in self._port.peers:
            with suppress(OSError):
                os.write(self._descriptor, self._port.damage(message))

    def close(self) -> None:
        self._port.peers.remove(self)
        asyncio.get_running_loop().remove_reader(self._descriptor)
        os.close(self._descriptor)

    def _receive(self) -> None:
        try:
            data = os.read(self._descriptor, 65536)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        if data:
            self.heard += data
            self._port.hear(self)
        else:
            self.close()


class Port(ABC):
    def __init__(self, hear: Callable[[Peer], None]) -> None:
        self.hear = hear
        self.peers: list[Peer] = []
        self.garbled = self.cut = False
        self._noise = np.random.default_rng(0)

    @abstractmethod
    def plug(self) -> None: ...

    @abstractmethod
    def unplug(self) -> None: ...

    def drop(self) -> None:
        for peer in self.peers[:]:
            peer.close()

    def damage(self, message: bytes) -> bytes:
        if self.cut:
            self.cut = False
            return message[: len(message) // 2]
        return self._noise.bytes(len(message)) if self.garbled else message


class TcpPort(Port):
    def __init__(self, host: str, port: int, hear: Callable[[Peer], None]) -> None:
        super().__init__(hear)
        host = "127.0.0.1" if host == "localhost" else host
        if not _is_loopback(host):
            raise BadInput(f"host: emulators serve on loopback only, such as 127.0.0.1, and not on {host}")
        self._address = host, port
        self._listener: socket.socket | None = None

    def plug(self) -> None:
        if self._listener:
            return
        try:
            self._listener = socket.create_server(self._address)
        except OSError as error:
            host, port = self._address
            raise Refused(f"cannot serve at {host}:{port}: {os.strerror(error.errno or 0)}") from error
        self._listener.setblocking(False)
        asyncio.get_running_loop().add_reader(self._listener, self._accept, self._listener)

    def unplug(self) -> None:
        self.drop()
        if self._listener:
            asyncio.get_running_loop().remove_reader(self._listener)
            self._listener.close()
            self._listener = None

    def _accept(self, listener: socket.socket) -> None:
        with suppress(OSError):
            connection, _ = listener.accept()
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            Peer(self, connection.detach())


class Terminal(Port):
    """A pseudo-terminal, with a symbolic link to it where the serial port would be."""

    def __init__(self, path: Path, hear: Callable[[Peer], None]) -> None:
        super().__init__(hear)
        if path.parent.resolve().is_relative_to("/dev"):
            raise BadInput(f"port: {path} is the place of a real device; name a path outside /dev")
        self._path = path
        self._far_end: int | None = None  # kept open, so that the terminal outlives its clients

    def plug(self) -> None:
        if self._far_end is not None:
            return
        path = self._path
        if path.is_symlink() and not path.exists() and path.readlink().parent == Path("/dev/pts"):
            path.unlink()  # left by an emulator that was killed
        if os.path.lexists(path):
            raise Refused(f"port: {path} exists, and an emulator replaces nothing")
        path.parent.mkdir(parents=True, exist_ok=True)
        near_end, self._far_end = os.openpty()
        tty.setraw(self._far_end)
        Peer(self, near_end)
        path.symlink_to(os.ttyname(self._far_end))

    def unplug(self) -> None:
        if self._far_end is not None:
            if self._path.is_symlink() and str(self._path.readlink()) == os.ttyname(self._far_end):
                self._path.unlink()
            super().drop()
            os.close(self._far_end)
            self._far_end = None

    def drop(self) -> None:
        self.unplug()
        self.plug()


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.IPv4Address(host).is_loopback
    except ValueError:
        return False
