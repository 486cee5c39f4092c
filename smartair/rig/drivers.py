"""Finding drivers, through the entry-point group `smartair.drivers`.

A driver is a class with the attributes `role` and `Settings` (its keys in the rig file), made as
`Driver(settings, bench)`. Making it touches no device.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from importlib import metadata
from typing import Any, TypeVar, cast

from smartair.errors import BadInput
from smartair.rig.clock import Clock
from smartair.rig.roles import Device
from smartair.rig.settings import Rig
from smartair.settings import Document, validate

T = TypeVar("T")


@dataclass
class Bench:
    """What the drivers of one rig have in common."""

    rig: Rig
    document: Document
    clock: Clock
    _shared: dict[Hashable, object] = field(default_factory=dict)

    def shared(self, key: Hashable, make: Callable[[], T]) -> T:
        """One object for all who ask by the same key, such as a bus with several drives on it."""
        if key not in self._shared:
            self._shared[key] = make()
        return cast(T, self._shared[key])


def make_devices(bench: Bench) -> dict[str, Device]:
    """The rig's devices by role, not yet connected."""
    rig, source = bench.rig, bench.document.source
    installed = metadata.entry_points(group="smartair.drivers")
    devices: dict[str, Device] = {}
    for role, table in rig.tables.items():
        if table.driver not in installed.names:
            known = ", ".join(sorted(installed.names))
            raise BadInput(f"{source}: {role}.driver: there is no {table.driver!r}; installed are {known}")
        driver: Any = installed[table.driver].load()
        if driver.role != role:
            raise BadInput(f"{source}: {role}.driver: {table.driver!r} belongs under [{driver.role}]")
        if rig.clock == "fast" and not getattr(driver, "simulated", False):
            raise BadInput(f"{source}: clock: only simulated devices can run fast, and the {role} is real")
        settings = validate(driver.Settings, table.model_extra, f"{source}: [{role}] ", bench.document)
        devices[role] = driver(settings, bench)
    return devices
