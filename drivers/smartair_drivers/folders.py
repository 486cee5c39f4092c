"""A folder shared with the lab's own software. It may be on a network, so only threads touch it."""

import asyncio
import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from smartair.errors import BadInput, DeviceFault
from smartair.rig.drivers import Bench
from smartair_drivers.links import cause_of, path_of

T = TypeVar("T")
Stamp = tuple[int, int]  # a file's size, and when it last changed


def require_plain_name(name: str) -> None:
    if not name or name.startswith(".") or set(name) & set("/\\\0"):
        raise BadInput(f"{name!r} must be the plain name of a file in the folder")


def stamps(folder: Path) -> dict[str, Stamp]:
    """Of the files in the folder itself, hidden ones apart."""
    found = {}
    with os.scandir(folder) as entries:
        for entry in entries:
            with suppress(FileNotFoundError):
                if not entry.name.startswith(".") and entry.is_file(follow_symlinks=False):
                    status = entry.stat()
                    found[entry.name] = status.st_size, status.st_mtime_ns
    return found


class FolderDevice:
    """The folder must exist: making it would hide a share that is not mounted."""

    def __init__(self, name: str, bench: Bench) -> None:
        self.folder = Path(os.path.normpath(path_of(name, bench)))
        self.claims = (str(self.folder),)

    async def connect(self) -> str:
        await self._use(lambda: tempfile.TemporaryFile(dir=self.folder, prefix=".").close())
        return f"folder {self.folder}"

    async def close(self) -> None:
        pass

    async def _use(self, work: Callable[[], T]) -> T:
        try:
            return await asyncio.to_thread(work)
        except OSError as error:
            raise DeviceFault(f"cannot use the folder {self.folder}: {cause_of(error)}") from error

    async def _write(self, name: str, text: str) -> None:
        """A reader sees the whole file or none of it."""

        def write() -> None:
            draft = self.folder / f".{name}.part"
            with draft.open("wb") as file:
                file.write(text.encode())
                file.flush()
                os.fsync(file.fileno())
            draft.replace(self.folder / name)

        require_plain_name(name)
        await self._use(write)
