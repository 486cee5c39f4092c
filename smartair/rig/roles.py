"""What the daemon asks of a device. A driver fills one role.

Any method may raise `DeviceFault` with the cause. The daemon adds the device's name, stops motion,
closes the device and connects it again. Any method may be cancelled, and none may block the loop.
"""

from dataclasses import dataclass
from typing import Protocol

from smartair.blocks import Array, Poses, Pressures

BLOCK = 0.025  # s between two deliveries of a stream


class Device(Protocol):
    @property
    def claims(self) -> tuple[str, ...]:
        """Its addresses, such as a port or a folder, which no second daemon may use."""

    async def connect(self) -> str:
        """Reach the device and say who it is. Nothing may move. Called again after `close`."""

    async def close(self) -> None:
        """Never raises, and may be called at any time."""


class Scanner(Device, Protocol):
    @property
    def silence(self) -> float:
        """The longest healthy wait for a newer timestamp, in seconds."""

    async def read(self) -> Pressures:
        """Wait about `BLOCK`, and give all that arrived since the last call: one sample or more."""


class Mover(Device, Protocol):
    """Positions are the flange's, in the mover's frame. Moves keep the orientation."""

    @property
    def silence(self) -> float:
        """The longest healthy wait for a newer timestamp, in seconds."""

    @property
    def homed(self) -> bool:
        """Whether positions mean anything."""

    async def read(self) -> Poses:
        """As `Scanner.read`, and always being called. Raises on an alarm or a safety stop."""

    async def enable(self) -> None:
        """An operator arms the rig: get ready to move."""

    async def move(self, target: Array, speed: float, acceleration: float) -> None:
        """Go straight, from rest to rest. Returns once `read` has given a pose at the target."""

    async def stop(self) -> None:
        """Send a stop at once, overriding any move. The daemon confirms the standstill from the poses."""

    async def home(self, speed: float, here: bool) -> None:
        """Seek the home switches or, with `here`, call the present place the mover's origin."""


class Fans(Device, Protocol):
    async def set_speed(self, rpm: float) -> None:
        """Returns once the drives have the order. Zero stops them."""

    async def read(self) -> tuple[float, ...]:
        """Each fan's measured rpm. Called twice a second. Raises when a drive has tripped."""


class Terraformer(Device, Protocol):
    """Heights in metres and rotations in radians, each (rows, columns), the upstream row first."""

    @property
    def by_operator(self) -> bool:
        """Whether `set` only prepares what an operator must then load."""

    async def set(self, name: str, heights: Array, rotations: Array) -> None:
        """Returns once the elements are at rest."""

    async def read(self) -> tuple[Array, Array] | None:
        """Where the elements are, if the device can tell."""


@dataclass(frozen=True)
class Wanted:
    pattern: str  # a file's name, with * and ? as in a shell, in any letter case
    probe: int  # from 0
    height: float


@dataclass(frozen=True)
class Request:
    """Velocity records: for one height with a driven traverse, or for a whole profile without."""

    name: str  # of the experiment
    files: tuple[Wanted, ...]
    seconds: float  # of each record
    patience: float  # how long `collect` waits for all of them


class Records(Device, Protocol):
    async def request(self, request: Request) -> None:
        """Ask for records. Whatever exists already is stale."""

    async def collect(self, request: Request) -> list[tuple[str, bytes]]:
        """Each wanted file's name and content. A stale, duplicate or missing one raises `BadInput`."""
