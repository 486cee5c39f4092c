"""Fans on ABB drives. The wind follows the mean of their speeds."""

from smartair.rig.drivers import Bench
from smartair_drivers import abb as driver
from smartair_drivers.emulators import modbus


class Drive:
    """After power-up, a trip or an emergency stop it is inhibited until it is told to stop."""

    def __init__(self, fans: "Fans") -> None:
        self._fans = fans
        self._orders = [0, 0, 0]  # the control word and two references
        self.inhibited, self.tripped, self.emergency = True, False, False

    @property
    def running(self) -> bool:
        return not self.inhibited and self._orders[0] == 0x047F

    @property
    def reference(self) -> int:
        return self._orders[1] if self.running else 0

    def read(self, address: int, count: int) -> list[int]:
        status = 0x0337 if self.running else 0x0270 if self.inhibited else 0x0231
        status = (status | self.tripped << 3) & ~(self.emergency << 5)
        registers = [*self._orders, status, self._fans.actual(), 0]
        return [registers[at] for at in range(address, address + count)]

    def write(self, address: int, values: list[int]) -> None:
        for at, value in enumerate(values, address):
            self._orders[at] = value
        if address == 0 and not values[0] & 1:
            self.inhibited = self.tripped or self.emergency
        self._fans.blow()


class Fans(modbus.Emulator):
    def __init__(self, settings: driver.Fans.Settings, bench: Bench) -> None:
        super().__init__(settings, bench)
        self._rpm_per_count = settings.scaling_rpm / 20_000
        self.drives = [Drive(self) for _ in settings.units]
        for unit, drive in zip(settings.units, self.drives, strict=True):
            self._serve(unit, drive)

    def actual(self) -> int:
        return round(self.tunnel.fan_speed(self.clock.now()) / self._rpm_per_count)

    def blow(self) -> None:
        mean = sum(drive.reference for drive in self.drives) / len(self.drives)
        self.tunnel.set_fans(self.clock.now(), mean * self._rpm_per_count)

    def alarm(self) -> None:
        """The last drive trips. The others go on."""
        self.drives[-1].tripped = self.drives[-1].inhibited = True
        self.blow()

    def emergency_stop(self) -> None:
        for drive in self.drives:
            drive.emergency = drive.inhibited = True
        self.blow()

    def reset(self) -> None:
        for drive in self.drives:
            drive.tripped = drive.emergency = False
        super().reset()
