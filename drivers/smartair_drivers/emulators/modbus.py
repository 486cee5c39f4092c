"""The units on one Modbus line. Written apart from pymodbus, so that the two check each other."""

import asyncio
import struct
from typing import Protocol

from smartair.errors import BadInput
from smartair.rig.drivers import Bench
from smartair_drivers.emulators import base
from smartair_drivers.emulators.ports import Peer, TcpPort, Terminal
from smartair_drivers.links import path_of
from smartair_drivers.modbus import BusSettings


class Registers(Protocol):
    """An address that the unit lacks raises `LookupError`."""

    def read(self, address: int, count: int) -> list[int]: ...

    def write(self, address: int, values: list[int]) -> None: ...


def crc(data: bytes) -> bytes:
    value = 0xFFFF
    for byte in data:
        value ^= byte
        for _ in range(8):
            value = value >> 1 ^ (0xA001 if value & 1 else 0)
    return value.to_bytes(2, "little")


class Server:
    def __init__(self, settings: BusSettings, bench: Bench) -> None:
        self.port = (
            TcpPort(settings.host, settings.tcp_port, self._hear_tcp)
            if settings.host
            else Terminal(path_of(settings.port or "", bench), self._hear_rtu)
        )
        self.units: dict[int, tuple[base.Emulator, Registers]] = {}
        self.delay = 0.0  # of the next reply

    def _hear_tcp(self, peer: Peer) -> None:
        while len(peer.heard) >= (size := max(8, 6 + int.from_bytes(peer.heard[4:6]))):
            request, peer.heard = peer.heard[:size], peer.heard[size:]
            if reply := self._answer(request[6:]):
                self._send(peer, request[:4] + len(reply).to_bytes(2) + reply)

    def _hear_rtu(self, peer: Peer) -> None:
        while len(peer.heard) >= 8:
            size = 9 + peer.heard[6] if peer.heard[1] == 16 else 8
            if len(peer.heard) < size:
                return
            request, checksum, peer.heard = (
                peer.heard[: size - 2],
                peer.heard[size - 2 : size],
                peer.heard[size:],
            )
            if checksum != crc(request):
                peer.heard = b""
            elif reply := self._answer(request):
                self._send(peer, reply + crc(reply))

    def _send(self, peer: Peer, reply: bytes) -> None:
        if self.delay:
            asyncio.get_running_loop().call_later(self.delay, peer.send, reply)
        else:
            peer.send(reply)
        self.delay = 0

    def _answer(self, request: bytes) -> bytes | None:
        unit, function = request[:2]
        if unit not in self.units or self.units[unit][0].frozen:
            return None
        registers = self.units[unit][1]
        try:
            address, word = struct.unpack(">HH", request[2:6])
            if function == 3:
                values = [value % 2**16 for value in registers.read(address, word)]
                return struct.pack(f">3B{word}H", unit, 3, 2 * word, *values)
            if function not in (6, 16):
                return bytes([unit, function | 0x80, 1])
            registers.write(
                address, [word] if function == 6 else list(struct.unpack(f">{word}H", request[7:]))
            )
        except (LookupError, struct.error) as error:
            return bytes([unit, function | 0x80, 2 if isinstance(error, LookupError) else 3])
        return request[:6]


class Emulator(base.Emulator):
    """Faults of the line strike all devices on it."""

    period = 1.0

    def __init__(self, settings: BusSettings, bench: Bench) -> None:
        super().__init__(bench)
        self._server = bench.shared((Server, settings.address(bench)), lambda: Server(settings, bench))
        self.ports = [self._server.port]

    def delay_reply(self, seconds: float) -> None:
        """Send the next reply late."""
        self._server.delay = seconds

    def _serve(self, unit: int, registers: Registers) -> None:
        if unit in self._server.units:
            raise BadInput(f"unit {unit} is used twice on one line")
        self._server.units[unit] = self, registers
