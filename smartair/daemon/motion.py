"""The owner of the mover, of arming and of the guard. Nothing moves except through here."""

import asyncio
from collections import deque
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from smartair.blocks import Array, Poses
from smartair.daemon.bus import Bus
from smartair.daemon.link import Link
from smartair.errors import DeviceFault, Refused, SmartairError
from smartair.files.rigs import LoadedRig
from smartair.motion.legs import Leg
from smartair.motion.shapes import Box
from smartair.motion.space import FreeSpace
from smartair.rig.clock import Clock
from smartair.rig.geometry import frames_of, turn
from smartair.rig.roles import Mover
from smartair.settings import Point

ARRIVED = 0.002  # m from the target
STILL, STILL_FOR = 0.0003, 0.1  # m, s
ATTITUDE_TOLERANCE = np.radians(1)
SLOW = 0.05  # m/s, for jogs and homing


@dataclass(frozen=True)
class _Flight:
    start: Array
    target: Array
    orientation: Array
    deadline: float


class Motion:
    def __init__(self, link: Link[Mover], rig: LoadedRig, clock: Clock, bus: Bus, armed: bool) -> None:
        assert rig.settings.mover
        self.link, self.armed, self.settings = link, armed, rig.settings.mover
        self.tip, self.attitude = np.full(3, np.nan), Rotation.identity()
        self.halted = False  # from a stop until the next piece of work begins
        self._rig, self._clock, self._bus, self._frames = rig, clock, bus, frames_of(rig.settings)
        self._orientation = np.array([0.0, 0, 0, 1])
        self._elements: tuple[Box, ...] | None = None
        self._space: tuple[Rotation, FreeSpace] | None = None
        self._flight: _Flight | None = None
        self._recent: deque[tuple[float, Array]] = deque(maxlen=64)

    async def watch(self) -> None:
        await self.link.stream(self.link.device.read, self.link.device.silence, self._observe)

    def _observe(self, poses: Poses) -> None:
        if not np.isfinite([*poses.position[-1], *poses.orientation[-1]]).all():
            raise DeviceFault("its pose is not a number")
        self._orientation = poses.orientation[-1]
        self.tip, self.attitude = self._frames.tip(poses.position[-1], self._orientation)
        self._recent.append((self._clock.now(), self.tip))
        self._bus.publish("poses", poses)
        if flight := self._flight:
            way = flight.target - flight.start
            along = np.clip((self.tip - flight.start) @ way / (way @ way + 1e-18), 0, 1)
            astray = float(np.linalg.norm(self.tip - flight.start - along * way))
            if astray > self.settings.margin_m / 2:
                raise DeviceFault(f"following error: the tip is {1000 * astray:.1f} mm off its leg")
            if abs(self._orientation @ flight.orientation) < np.cos(ATTITUDE_TOLERANCE / 2):
                raise DeviceFault("following error: the probe turned during a leg")
            if self._clock.now() > flight.deadline:
                raise DeviceFault("following error: the leg has taken three times as long as it should")

    @property
    def space(self) -> FreeSpace:
        """For the attitude that the probe has now."""
        if (
            self._space is None
            or (self._space[0].inv() * self.attitude).magnitude() > ATTITUDE_TOLERANCE / 10
        ):
            self._space = self.attitude, self._rig.space(self.attitude, self._elements)
        return self._space[1]

    def set_elements(self, elements: tuple[Box, ...] | None) -> None:
        """The raised roughness elements. None means that their heights are unknown."""
        self._elements, self._space = elements, None

    @property
    def unready(self) -> str | None:
        """Why it may not move, as an instruction."""
        if self.link.fault:
            return self.link.fault
        if not self.armed:
            return "the rig is disarmed; check that the way is clear, then run `smartair arm`"
        if not self.link.device.homed:
            return "the mover's position is unknown; run `smartair home`"
        return None

    def require_attitude(self, degrees: Point) -> None:
        if (turn(degrees).inv() * self.attitude).magnitude() > ATTITUDE_TOLERANCE:
            present = (np.degrees(self.attitude.as_euler("xyz")).round(1) + 0).tolist()
            raise Refused(f"attitude_deg: the job states {list(degrees)}, but the probe stands at {present}")

    async def enable(self) -> None:
        with self.link.using() as mover:
            await mover.enable()

    async def route(self, leg: Leg) -> list[Leg]:
        if why := self.unready:
            raise Refused(why)
        with self._clock.held():
            return await asyncio.to_thread(self.space.route, self.tip, leg)

    async def go(self, leg: Leg) -> None:
        """To the leg's target, round whatever is in the way."""
        for part in await self.route(leg):
            await self.fly(part)

    def guard(self, leg: Leg) -> None:
        """The one check. It refuses with the reason, and never clamps."""
        if why := self.unready:
            raise Refused(why)
        self.space.check(self.tip, leg)

    async def fly(self, leg: Leg) -> None:
        """Whoever cancels this must then call `settle`."""
        self.guard(leg)
        if self.halted:
            raise Refused("the mover was told to stop")
        acceleration = self.settings.max_acceleration_m_s2
        allowed = 3 * leg.duration(self.tip, acceleration) + 3 + self._clock.period(0)
        self._flight = _Flight(self.tip, leg.target, self._orientation, self._clock.now() + allowed)
        try:
            with self.link.using() as mover:
                await mover.move(self._frames.flange(leg.target, self._orientation), leg.speed, acceleration)
                if not self.halted and (miss := np.linalg.norm(self.tip - leg.target)) > ARRIVED:
                    raise DeviceFault(f"following error: the leg ended {1000 * miss:.1f} mm from its target")
            if leg.dwell:
                await self._clock.sleep(leg.dwell)
        finally:
            self._flight = None

    async def park(self) -> None:
        if self.settings.park_m:
            await self.go(Leg(np.array(self.settings.park_m), self.settings.max_speed_m_s))

    def guard_homing(self, here: bool) -> None:
        """A homing mover may be anywhere, so its whole travel must be clear."""
        if self.link.fault or not self.armed:
            raise Refused(self.unready)
        space = self.space
        ends = [
            (np.zeros(3), 0.0),
            *((end, part.radius) for part in space.body for end in (part.start, part.end)),
        ]
        gap = space.gap_needed(SLOW)
        home = self._frames.tip(np.zeros(3), self._orientation)[0]  # which may lie outside the limits
        lower = np.minimum(space.lower, home) + np.min([end - radius for end, radius in ends], 0) - gap
        upper = np.maximum(space.upper, home) + np.max([end + radius for end, radius in ends], 0) + gap
        in_reach = [
            each.name or "a keep-out"
            for each in space.obstacles
            if (each.triangles.min((0, 1)) < upper + gap).all()
            and (each.triangles.max((0, 1)) > lower - gap).all()
        ]
        if space.walls and ((lower < space.walls.lower).any() or (upper > space.walls.upper).any()):
            in_reach.append("the walls")
        if in_reach and not here:
            raise Refused(
                f"homing could hit {in_reach[0]}; bring the mover to its origin by hand, "
                "and run `smartair home --here`"
            )

    async def home(self, here: bool) -> None:
        self.guard_homing(here)
        with self.link.using() as mover:
            await mover.home(min(SLOW, self.settings.max_speed_m_s), here)
        await self.settle()

    async def stop(self) -> None:
        """Goes straight to the mover, even to one that has failed: it may still be listening."""
        with suppress(SmartairError), self.link.blamed() as mover:
            await mover.stop()

    async def settle(self) -> bool:
        """Stop, and tell whether the poses show that the tip has come to rest."""
        await self.stop()
        began = self._clock.now()
        patience = 1 + 3 * self.settings.max_speed_m_s / self.settings.max_acceleration_m_s2
        while not self.link.fault:
            times = [time for time, _ in self._recent]
            if times[-1] <= began:  # patience runs from the first pose after the stop
                began = self._clock.now()
            since = int(np.searchsorted(times, times[-1] - STILL_FOR, "right")) - 1
            places = [place for _, place in self._recent][max(since, 0) :]
            if times[-1] >= began + STILL_FOR and np.ptp(places, axis=0).max() < STILL:
                return True
            if self._clock.now() > began + patience + 3 * self._clock.period(0):
                self.link.fail("it is still moving after a stop: use the emergency stop")
            await self._clock.sleep(0.02)
        return False
