"""The fans, when the rig drives them."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from smartair.daemon.link import Link
from smartair.daemon.log import Log
from smartair.errors import BadInput, DeviceFault, SmartairError
from smartair.rig.clock import Clock
from smartair.rig.roles import Fans
from smartair.rig.settings import FansTable, Rig

POLL = 0.5  # s
TOLERANCE = 0.02  # of the setpoint
STEADY_FOR, PATIENCE = 2.0, 300.0  # s


def check_fan_speed(rig: Rig, rpm: float | None) -> None:
    if rig.fans and rpm is None:
        raise BadInput("fan_speed_rpm: missing, and this rig drives its fans")
    if rig.fans and rpm and rpm > rig.fans.max_speed_rpm:
        raise BadInput(f"fan_speed_rpm: {rpm:g} is above the rig's limit of {rig.fans.max_speed_rpm:g}")


class Wind:
    def __init__(self, link: Link[Fans], settings: FansTable, clock: Clock, log: Log) -> None:
        self.link, self.setpoint = link, 0.0
        self.measured: tuple[float, ...] = ()
        self.steady_since: float | None = None  # since when every fan has held the setpoint
        self._settings, self._clock, self._log = settings, clock, log
        self._waiting_since: float | None = None

    async def watch(self) -> None:
        # Fans that outlived a crash or a broken link are stopped as soon as they can be reached.
        self.setpoint, self.steady_since = 0.0, None
        await self.link.device.set_speed(0)
        while True:
            self.measured = await self.link.device.read()
            self.link.healthy()
            allowed = TOLERANCE * (self.setpoint or self._settings.max_speed_rpm / 10)
            if any(abs(rpm - self.setpoint) > allowed for rpm in self.measured):
                self.steady_since = None
            elif self.steady_since is None:
                self.steady_since = self._clock.now()
            waited = 0 if self._waiting_since is None else self._clock.now() - self._waiting_since
            if self.setpoint and waited > self._settings.max_wait_s:
                self._log("long wait", "warning", reason=f"nobody came for {waited:.0f} s, so the fans stop")
                await self.stop()
            await self._clock.sleep(self._clock.period(POLL))

    async def reach(self, rpm: float) -> None:
        """Set the speed, and wait until every fan holds it."""
        if rpm != self.setpoint:
            self.setpoint, self.steady_since = rpm, None
            self._log("fans set", rpm=rpm)
        # Sent also if it is the same, since the last order may have been cancelled.
        with self.link.using() as fans:
            await fans.set_speed(rpm)
        deadline = self._clock.now() + PATIENCE
        while self.steady_since is None or self._clock.now() < self.steady_since + STEADY_FOR:
            if self.link.fault:
                raise DeviceFault(self.link.fault)
            if self._clock.now() > deadline:
                raise self.link.fail(
                    f"not steady at {rpm:g} rpm after {PATIENCE:g} s; they read {self.measured}"
                )
            await self._clock.sleep(self._clock.period(POLL / 2))

    async def stop(self) -> None:
        if self.setpoint:
            self.setpoint, self.steady_since = 0.0, None
            self._log("fans set", rpm=0)
            # If the link is down, `watch` stops them when it is back.
            with suppress(SmartairError), self.link.using() as fans:
                await fans.set_speed(0)

    @contextmanager
    def waiting(self) -> Iterator[None]:
        """At a gate or in a pause. After a long wait, the fans stop."""
        self._waiting_since = self._clock.now()
        try:
            yield
        finally:
            self._waiting_since = None
