"""A Universal Robots arm. The host streams a velocity, and a short program on the controller follows it."""

import asyncio
import math
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from smartair import settings as base
from smartair.blocks import Array, Poses
from smartair.errors import BadInput, DeviceFault, Refused
from smartair.rig.drivers import Bench
from smartair.rig.roles import BLOCK
from smartair_drivers.links import PATIENCE, Host, TcpLink, TcpPort
from smartair_drivers.rtde import RATE, Session, State

LAG = 0.05  # seconds from a pose to the effect of the order that answers it, with room to spare
NEAR, STILL = 2e-4, 2e-3  # m and m/s
STUCK = 3.0  # seconds without progress
RUNNING, PLAYING = 7, 2
UNSAFE = {
    3: "protective stop",
    4: "recovery mode",
    5: "safeguard stop",
    6: "emergency stop of the system",
    7: "emergency stop",
    8: "safety violation",
    9: "safety fault",
}

# The program brakes for the goal by itself, so a late host cannot make it overshoot.
PROGRAM = """\
def smartair():
  rtde_set_watchdog("input_int_register_24", {frequency:.3f}, "stop")
  while read_input_integer_register(25) == 1:
    write_output_integer_register(24, read_input_integer_register(24))
    vx = read_input_float_register(24)
    vy = read_input_float_register(25)
    vz = read_input_float_register(26)
    here = get_actual_tcp_pose()
    dx = read_input_float_register(27) - here[0]
    dy = read_input_float_register(28) - here[1]
    dz = read_input_float_register(29) - here[2]
    accel = read_input_float_register(30)
    pace = sqrt(vx * vx + vy * vy + vz * vz)
    ahead = vx * dx + vy * dy + vz * dz
    share = 0.0
    if ahead > 0:
      share = sqrt(1.6 * accel * ahead / pace) / pace
    end
    if share > 1:
      share = 1.0
    end
    speedl([share * vx, share * vy, share * vz, 0, 0, 0], accel, 0.008)
  end
  stopl({braking:.3f})
end
"""


@dataclass
class _Move:
    goal: Array  # of the tool centre point
    speed: float
    acceleration: float
    progressed: float  # when
    nearest: float = math.inf
    arrived: bool = False

    def velocity(self, state: State) -> Array:
        """Toward the goal, no faster than lets the arm stop there after `LAG`."""
        way = self.goal - state.pose[:3]
        distance = float(np.linalg.norm(way))
        if distance < self.nearest - NEAR:
            self.nearest, self.progressed = distance, state.time
        elif state.time - self.progressed > STUCK + NEAR / self.speed:
            raise DeviceFault("it does not follow: is the speed slider at zero?")
        if distance < NEAR:
            self.arrived |= bool(np.linalg.norm(state.velocity) < STILL)
        if distance < NEAR or self.arrived:
            return np.zeros(3)
        slack = self.acceleration * LAG
        speed = min(self.speed, math.sqrt(slack**2 + 2 * self.acceleration * distance) - slack)
        return way * (speed / distance)


class Robot:
    role = "mover"
    homed = True

    class Settings(base.Settings):
        host: Host
        rtde_port: TcpPort = 30004
        script_port: TcpPort = 30002

    def __init__(self, settings: Settings, bench: Bench) -> None:
        assert bench.rig.mover
        self._settings, self._limits, self._clock = settings, bench.rig.mover, bench.clock
        if not LAG <= self._limits.reaction_time_s <= 1:
            raise BadInput(
                f"{bench.document.source}: mover.reaction_time_s: "
                f"it is also the robot's watchdog, and must be between {LAG} and 1"
            )
        self.silence = 0.25 + self._limits.reaction_time_s
        self._start_afresh()
        self.claims = (self._session.link.address,)

    def _start_afresh(self) -> None:
        self._session = Session(TcpLink(self._settings.host, self._settings.rtde_port, self._clock))
        self._pump: asyncio.Task[None] | None = None
        self._unread: deque[State] = deque(maxlen=int(10 * RATE))
        self._news = asyncio.Event()
        self._fault: str | None = "it is not connected"
        self._state: State | None = None
        self._move: _Move | None = None
        self._delivered: _Move | None = None  # the last move whose arrival `read` has given
        self._counter, self._run, self._enabled = 0, False, False

    async def connect(self) -> str:
        self._start_afresh()
        version = await self._session.open()
        self._fault, self._pump = None, asyncio.create_task(self._answer_states())
        await self._soon(lambda: self._state is not None, "it sends no poses")
        return f"Universal Robots controller {version}"

    async def close(self) -> None:
        self._give_up("it is not connected")
        self._session.link.close()
        if self._pump:
            self._pump.cancel()
            await asyncio.wait([self._pump])

    async def read(self) -> Poses:
        await asyncio.sleep(BLOCK)
        await self._until(lambda: bool(self._unread))
        arrived, time, pose, _, tool, *_ = map(np.array, zip(*self._unread, strict=True))
        self._unread.clear()
        if self._move and self._move.arrived:
            self._delivered = self._move
            self._news.set()
        position, orientation = _flange(pose, tool)
        return Poses(time, arrived, position, orientation.as_quat())

    async def enable(self) -> None:
        if self._enabled:
            return
        # Inputs keep their last values, so a standstill must be in place before the program starts.
        self._run, before = True, self._counter
        script = TcpLink(self._settings.host, self._settings.script_port, self._clock)
        try:
            await self._soon(lambda: self._counter > before + 2, "it sends no poses")
            await script.open()
            limits, sent = self._limits, self._counter
            program = PROGRAM.format(
                frequency=1 / limits.reaction_time_s, braking=limits.max_acceleration_m_s2
            )
            script.send(program.encode())
            await self._soon(
                lambda: self._echoes(sent), "its program does not start: is it in Remote Control?"
            )
            self._enabled = True
        finally:
            self._run = self._enabled
            script.close()

    async def move(self, target: Array, speed: float, acceleration: float) -> None:
        await self._until(lambda: True)
        if not (self._enabled and self._state):
            raise Refused("the robot is not armed")
        pose, tool = self._state.pose, self._state.tool
        goal = target + pose[:3] - _flange(pose[None], tool[None])[0][0]
        self._move = move = _Move(goal, speed, acceleration, self._state.time)
        try:
            await self._until(lambda: self._delivered is move)
        finally:
            if self._move is move:
                with suppress(DeviceFault):
                    self._halt()

    async def stop(self) -> None:
        self._halt()

    async def home(self, speed: float, here: bool) -> None:
        """An arm always knows where it is."""

    async def _answer_states(self) -> None:
        """Each order answers a state, so the watchdog starves if either the poses or this loop stall."""
        try:
            while True:
                before, states = self._state, await self._session.states()
                for state in states:
                    self._check(state)
                self._unread.extend(states)
                self._state = state = states[-1]
                if (move := self._move) and before and state.time > before.time:
                    self._order(move.velocity(state), move.goal, move.acceleration)
                else:
                    self._stand()
                self._news.set()
        except DeviceFault as fault:
            self._give_up(str(fault))

    def _check(self, state: State) -> None:
        if state.safety_mode not in (1, 2):
            cause = UNSAFE.get(state.safety_mode, f"safety mode {state.safety_mode}")
            raise DeviceFault(f"{cause}: clear it at the robot")
        if state.robot_mode != RUNNING:
            raise DeviceFault(f"it is not powered with its brakes released (robot mode {state.robot_mode})")
        if self._enabled and state.runtime_state != PLAYING:
            raise DeviceFault("its program was stopped")

    def _echoes(self, since: int) -> bool:
        state = self._state
        return bool(state and state.runtime_state == PLAYING and since < state.echo <= self._counter)

    def _order(self, velocity: Array, goal: Array, acceleration: float) -> None:
        self._counter += 1
        self._session.order(self._counter % 2**31, self._run, velocity, goal, acceleration)

    def _stand(self) -> None:
        self._order(np.zeros(3), np.zeros(3), self._limits.max_acceleration_m_s2)

    def _halt(self) -> None:
        self._move = None
        if self._pump is None:  # an order must not break into the handshake
            raise DeviceFault("it is not connected")
        self._stand()

    def _give_up(self, cause: str) -> None:
        """End the program in good order if the robot still listens. Otherwise its watchdog does."""
        self._run = self._enabled = False
        with suppress(DeviceFault):
            self._halt()
        self._fault = cause
        self._news.set()

    async def _until(self, done: Callable[[], bool]) -> None:
        while not (self._fault or done()):
            self._news.clear()
            await self._news.wait()
        if self._fault:
            raise DeviceFault(self._fault)

    async def _soon(self, done: Callable[[], bool], otherwise: str) -> None:
        try:
            async with asyncio.timeout(PATIENCE):
                await self._until(done)
        except TimeoutError:
            raise DeviceFault(otherwise) from None


def _flange(pose: Array, tool: Array) -> tuple[Array, Rotation]:
    """Takes off whatever tool centre point is set on the pendant."""
    orientation = Rotation.from_rotvec(pose[:, 3:]) * Rotation.from_rotvec(tool[:, 3:]).inv()
    return pose[:, :3] - orientation.apply(tool[:, :3]), orientation
