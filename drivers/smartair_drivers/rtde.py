"""Universal Robots' Real-Time Data Exchange, version 2."""

import asyncio
import struct
from typing import NamedTuple

import numpy as np

from smartair.blocks import Array
from smartair.errors import DeviceFault
from smartair_drivers.links import PATIENCE, TcpLink

RATE = 125.0  # Hz, which both CB3 and e-Series controllers reach
LONGEST_MESSAGE = 1024
_HEADER = struct.Struct(">Hc")

OUTPUTS = {
    "timestamp": "DOUBLE",
    "actual_TCP_pose": "VECTOR6D",
    "actual_TCP_speed": "VECTOR6D",
    "tcp_offset": "VECTOR6D",
    "robot_mode": "INT32",
    "safety_mode": "INT32",
    "runtime_state": "UINT32",
    "output_int_register_24": "INT32",
}
INPUTS = {
    "input_int_register_24": "INT32",  # a counter, which feeds the watchdog
    "input_int_register_25": "INT32",  # 1 while the program is to run
    **{f"input_double_register_{n}": "DOUBLE" for n in range(24, 31)},  # velocity, goal, acceleration
}
_STATE, _ORDER = struct.Struct(">B19diiIi"), struct.Struct(">Bii7d")


class State(NamedTuple):
    arrived: float
    time: float
    pose: Array  # of the tool centre point: position and rotation vector
    velocity: Array
    tool: Array  # the tool centre point in the flange's frame
    robot_mode: int
    safety_mode: int
    runtime_state: int
    echo: int


def message(kind: bytes, payload: bytes = b"") -> bytes:
    return _HEADER.pack(_HEADER.size + len(payload), kind) + payload


def split(data: bytes) -> tuple[list[tuple[bytes, bytes]], bytes]:
    """The whole messages, each as its kind and payload, and the rest. Damage anywhere spoils them all."""
    messages, start = [], 0
    while start + _HEADER.size <= len(data):
        size, kind = _HEADER.unpack_from(data, start)
        if kind not in b"VvOISPUM" or not _HEADER.size <= size <= LONGEST_MESSAGE:
            raise DeviceFault(f"it sends garbage, not RTDE: {data[start : start + 12]!r}")
        if start + size > len(data):
            break
        messages.append((kind, data[start + _HEADER.size : start + size]))
        start += size
    return messages, data[start:]


def state_of(payload: bytes, arrived: float) -> State:
    if len(payload) != _STATE.size:
        raise DeviceFault(f"it sends garbage: a state of {len(payload)} bytes, not {_STATE.size}")
    fields = _STATE.unpack(payload)
    if not all(abs(value) < 1e4 for value in fields[2:20]) or not 0 <= fields[1] < 1e12:
        raise DeviceFault("it sends garbage: a pose that no robot can have")
    pose, velocity, tool = np.reshape(fields[2:20], (3, 6))
    return State(arrived, fields[1], pose, velocity[:3], tool, *fields[20:])


class Session:
    """One connection, which gives states and takes orders."""

    def __init__(self, link: TcpLink) -> None:
        self.link = link
        self._rest, self._recipe = b"", 0

    async def open(self) -> str:
        """Returns the controller's version."""
        await self.link.open()
        if await self._ask(b"V", struct.pack(">H", 2)) != b"\x01":
            raise DeviceFault("it does not speak version 2 of RTDE")
        version = await self._ask(b"v")
        await self._set_up(b"O", struct.pack(">d", RATE), OUTPUTS)
        self._recipe = await self._set_up(b"I", b"", INPUTS)
        if await self._ask(b"S") != b"\x01":
            raise DeviceFault("it refuses to start RTDE")
        return ".".join(str(int.from_bytes(version[at : at + 4])) for at in range(0, 16, 4))

    async def states(self) -> list[State]:
        """One or more."""
        while True:
            found = [
                state_of(body, arrived) for arrived, kind, body in await self._messages() if kind == b"U"
            ]
            if found:
                return found

    def order(self, counter: int, run: bool, velocity: Array, goal: Array, acceleration: float) -> None:
        self.link.send(message(b"U", _ORDER.pack(self._recipe, counter, run, *velocity, *goal, acceleration)))

    async def _messages(self) -> list[tuple[float, bytes, bytes]]:
        found = []
        for arrived, data in await self.link.chunks():
            messages, self._rest = split(self._rest + data)
            found += [(arrived, *one) for one in messages]
        return found

    async def _ask(self, kind: bytes, payload: bytes = b"") -> bytes:
        self.link.send(message(kind, payload))
        try:
            async with asyncio.timeout(PATIENCE):
                while True:
                    for _, answer, body in await self._messages():
                        if answer == kind:
                            return body
        except TimeoutError:
            raise DeviceFault(f"{self.link.address} does not answer RTDE") from None

    async def _set_up(self, kind: bytes, head: bytes, fields: dict[str, str]) -> int:
        reply = await self._ask(kind, head + ",".join(fields).encode())
        types = reply[1:].decode("ascii", "replace").split(",")
        for (name, wanted), given in zip(fields.items(), types + [""] * len(fields), strict=False):
            if given != wanted:
                causes = {"IN_USE": "is held by another client", "NOT_FOUND": "is unknown to this controller"}
                raise DeviceFault(f"{name} {causes.get(given, f'has the type {given!r}')}")
        return reply[0]
