"""The lab's side of a shared folder."""

from smartair.rig.drivers import Bench
from smartair_drivers.emulators import base
from smartair_drivers.folders import Stamp, stamps
from smartair_drivers.links import path_of


class Emulator(base.Emulator):
    """Unplugging moves the folder aside, as when a share is lost. Frozen, the lab does nothing."""

    period = 0.05

    def __init__(self, name: str, bench: Bench) -> None:
        super().__init__(bench)
        self.folder = path_of(name, bench).resolve()
        self._aside = self.folder.with_name(f".{self.folder.name}.unplugged")
        self._seen = self._present()

    def plug(self) -> None:
        if self._aside.exists() and not self.folder.exists():
            self._aside.rename(self.folder)
        self.folder.mkdir(parents=True, exist_ok=True)

    def unplug(self) -> None:
        self.folder.rename(self._aside)

    def close(self) -> None:
        """The files stay."""

    def _present(self) -> dict[str, Stamp]:
        return stamps(self.folder) if self.folder.is_dir() else {}

    def _changed(self) -> list[str]:
        """The files that are new since the last call, oldest first."""
        if self.frozen or not (present := self._present()):
            return []
        before, self._seen = self._seen, present
        changed = [name for name, stamp in present.items() if before.get(name) != stamp]
        return sorted(changed, key=lambda name: present[name][1])
