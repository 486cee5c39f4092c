"""A Universal Robots controller: RTDE, and the motion of the driver's program.

It cannot run URScript. Of a program it reads only the watchdog and the final braking.
"""

import re
import struct
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from smartair.blocks import Array
from smartair.rig.drivers import Bench
from smartair_drivers import universal_robots as driver
from smartair_drivers.emulators import base
from smartair_drivers.emulators.ports import Peer, TcpPort

STEP = 0.008  # seconds
UPTIME = 100.0  # at the start; clients take a controller under 40 s to be booting
SAFETY_BRAKING = 10.0  # m/s²
NORMAL, PROTECTIVE_STOP, EMERGENCY_STOP = 1, 3, 7
FORMATS = {"DOUBLE": "d", "VECTOR6D": "6d", "INT32": "i", "UINT32": "I"}
TYPES = {
    r"timestamp|(in|out)put_double_register_\d\d?": "DOUBLE",
    r"actual_TCP_(pose|speed)|tcp_offset": "VECTOR6D",
    r"(robot|safety)_mode|(in|out)put_int_register_\d\d?": "INT32",
    r"runtime_state": "UINT32",
}


def _type_of(name: str) -> str:
    return next((kind for names, kind in TYPES.items() if re.fullmatch(names, name)), "NOT_FOUND")


class Recipe:
    def __init__(self, names: bytes) -> None:
        self.names = [name for name in names.decode("ascii", "replace").split(",") if name]
        types = [_type_of(name) for name in self.names]
        self.types = ",".join(types).encode()
        self.layout = struct.Struct(">B" + "".join(FORMATS.get(kind, "") for kind in types))


@dataclass
class Client:
    outputs: Recipe | None = None
    inputs: list[Recipe] = field(default_factory=list)
    started: bool = False


class Robot(base.Emulator):
    period = STEP

    def __init__(self, settings: driver.Robot.Settings, bench: Bench) -> None:
        super().__init__(bench)
        self._rtde = TcpPort(settings.host, settings.rtde_port, self._hear_rtde)
        self.ports = [TcpPort(settings.host, settings.script_port, self._hear_script), self._rtde]
        self._clients: dict[Peer, Client] = defaultdict(Client)
        self._registers: dict[str, Any] = defaultdict(int)
        self._born = self._fed = self.clock.now()
        self._watchdog, self._watched, self._braking = np.inf, "", SAFETY_BRAKING
        self._shown: dict[str, Any] = {}
        self.playing, self.safety_mode = False, NORMAL
        self.tool = np.zeros(6)  # the tool centre point, as set on the pendant
        # The recent past, a row per step: time, position, velocity.
        start = self.tunnel.carriage.state(self._born)[0]
        self._past = np.array([[self._born - STEP * age, *start, 0, 0, 0] for age in range(512)][::-1])
        self.tunnel.path = self._path

    @property
    def tool(self) -> Array:
        return self._tool

    @tool.setter
    def tool(self, pose: Array) -> None:
        flange = Rotation.from_quat(self.tunnel.orientation)
        self._tool, self._reach = pose, flange.apply(pose[:3])
        self._attitude = (flange * Rotation.from_rotvec(pose[3:])).as_rotvec()

    def protective_stop(self) -> None:
        self._advance()
        self._trip(PROTECTIVE_STOP)

    def emergency_stop(self) -> None:
        self._advance()
        self._trip(EMERGENCY_STOP)

    def reset(self) -> None:
        self._advance()
        self.safety_mode = NORMAL
        super().reset()

    def tick(self) -> None:
        self._advance()
        time, position, velocity = np.split(self._past[-1], [1, 4])
        if not self.frozen:
            noise = self.tunnel.random.normal(0, self.tunnel.settings.pose_noise_mm / 1000, 3)
            self._shown = {
                "timestamp": UPTIME + time[0] - self._born,
                "actual_TCP_pose": [*(position + self._reach + noise), *self._attitude],
                "actual_TCP_speed": [*velocity, 0, 0, 0],
                "tcp_offset": list(self._tool),
                "robot_mode": 7,
                "safety_mode": self.safety_mode,
                "runtime_state": 2 if self.playing else 1,
            }
        for peer, client in list(self._clients.items()):
            if peer not in self._rtde.peers:
                del self._clients[peer]
            elif client.started and client.outputs:
                values = [self._shown.get(name, self._registers[name]) for name in client.outputs.names]
                flat = [one for value in values for one in (value if isinstance(value, list) else [value])]
                _send(peer, b"U", client.outputs.layout.pack(1, *flat))

    def _trip(self, safety_mode: int) -> None:
        self.playing, self.safety_mode, self._braking = False, safety_mode, SAFETY_BRAKING

    def _advance(self) -> None:
        """Catch up in whole steps, as a controller would have gone on however late this process is."""
        while (time := self._past[-1, 0] + STEP) <= self.clock.now():
            if self.playing and time - self._fed > self._watchdog:
                self._trip(PROTECTIVE_STOP)
            position, velocity = self._past[-1, 1:4], self._past[-1, 4:]
            wanted, acceleration = self._run_program(position + self._reach)
            change = wanted - velocity
            change *= min(1, acceleration * STEP / max(float(np.linalg.norm(change)), 1e-12))
            row = [time, *(position + STEP * (velocity + change / 2)), *(velocity + change)]
            self._past[:-1] = self._past[1:]
            self._past[-1] = row

    def _run_program(self, here: Array) -> tuple[Array, float]:
        """One turn of the driver's loop: the velocity and the acceleration that it gives to speedl."""
        registers = self._registers
        self.playing &= registers["input_int_register_25"] == 1
        if not self.playing:
            return np.zeros(3), self._braking
        registers["output_int_register_24"] = registers["input_int_register_24"]
        doubles = np.array([registers[f"input_double_register_{n}"] for n in range(24, 31)], float)
        velocity, goal, acceleration = doubles[:3], doubles[3:6], doubles[6]
        pace, ahead = np.linalg.norm(velocity), velocity @ (goal - here)
        share = np.sqrt(1.6 * acceleration * ahead / pace) / pace if ahead > 0 else 0
        return min(share, 1) * velocity, acceleration

    def _path(self, time: Array) -> tuple[Array, Array]:
        self._advance()
        row = self._past[(np.searchsorted(self._past[:, 0], time, "right") - 1).clip(0)]
        return row[:, 1:4] + (time - row[:, 0]).clip(0)[:, None] * row[:, 4:], row[:, 4:]

    def _hear_script(self, peer: Peer) -> None:
        if not peer.heard.endswith(b"\nend\n"):
            return
        program, peer.heard = peer.heard.decode("ascii", "replace"), b""
        self._advance()
        watchdog = re.search(r'rtde_set_watchdog\("(\w+)", (\d+\.?\d*), "stop"\)', program)
        self._watched, self._watchdog = (watchdog[1], 1 / float(watchdog[2])) if watchdog else ("", np.inf)
        braking = re.search(r"stopl\((\d+\.?\d*)\)", program)
        self._braking = float(braking[1]) if braking else SAFETY_BRAKING
        self.playing, self._fed = self.safety_mode == NORMAL, self.clock.now()

    def _hear_rtde(self, peer: Peer) -> None:
        while len(peer.heard) >= (size := max(3, int.from_bytes(peer.heard[:2]))):
            kind, payload, peer.heard = peer.heard[2:3], peer.heard[3:size], peer.heard[size:]
            if kind == b"U":
                self._take_inputs(self._clients[peer], payload)
            else:
                _send(peer, kind, self._answer(self._clients[peer], kind, payload))

    def _answer(self, client: Client, kind: bytes, payload: bytes) -> bytes:
        if kind == b"V":
            return bytes([payload == b"\0\x02"])
        if kind == b"v":
            return struct.pack(">4I", 5, 11, 0, 0)
        if kind == b"O":
            client.outputs = Recipe(payload[8:])
            return b"\x01" + client.outputs.types
        if kind == b"I":
            client.inputs.append(Recipe(payload))
            return bytes([len(client.inputs) % 256]) + client.inputs[-1].types
        client.started = kind == b"S" and client.outputs is not None and b"NOT_" not in client.outputs.types
        return bytes([client.started or kind == b"P"])

    def _take_inputs(self, client: Client, payload: bytes) -> None:
        self._advance()
        for number, recipe in enumerate(client.inputs, 1):
            if len(payload) == recipe.layout.size and payload[0] == number:
                self._registers.update(zip(recipe.names, recipe.layout.unpack(payload)[1:], strict=False))
                if self._watched in recipe.names:
                    self._fed = self.clock.now()


def _send(peer: Peer, kind: bytes, payload: bytes) -> None:
    peer.send(struct.pack(">H", 3 + len(payload)) + kind + payload)
