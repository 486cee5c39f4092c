"""Velocity records that the lab's own software writes into a folder."""

import asyncio
import hashlib
import json
import uuid
from fnmatch import fnmatchcase
from functools import partial

from smartair import settings as base
from smartair.errors import BadInput
from smartair.files.records import is_complete, is_th
from smartair.rig.drivers import Bench
from smartair.rig.roles import Request, Wanted
from smartair_drivers.folders import FolderDevice, Stamp, require_plain_name, stamps
from smartair_drivers.links import PathName

REQUEST = "request.json"
MOST_BYTES = 256_000_000


class Records(FolderDevice):
    role = "records"

    class Settings(base.Settings):
        folder: PathName
        settle_s: base.Positive = 1  # for which a file must not change before it is taken

    def __init__(self, settings: Settings, bench: Bench) -> None:
        super().__init__(settings.folder, bench)
        self._settle, self._clock = settings.settle_s, bench.clock
        self._stale: dict[str, Stamp] | None = None
        self._earlier: dict[bytes, str] = {}  # the names of what past requests got, by content
        self._latest: dict[bytes, str] = {}

    async def request(self, request: Request) -> None:
        for wanted in request.files:
            require_plain_name(wanted.pattern)
        self._stale = await self._use(lambda: stamps(self.folder))
        self._earlier |= self._latest
        files = [
            {
                "pattern": wanted.pattern,
                "probe": wanted.probe + 1,
                "height_mm": round(1000 * wanted.height, 3),
            }
            for wanted in request.files
        ]
        order = {
            "id": uuid.uuid4().hex,
            "experiment": request.name,
            "seconds": request.seconds,
            "files": files,
        }
        await self._write(REQUEST, json.dumps(order, indent=2) + "\n")

    async def collect(self, request: Request) -> list[tuple[str, bytes]]:
        deadline = self._clock.now() + request.patience
        before: dict[str, Stamp] = {}
        while True:
            present = await self._use(lambda: stamps(self.folder))
            if self._stale is None:
                self._stale = present
            names, waiting = await self._use(partial(self._take_stock, request, present, before))
            if not waiting:
                return await self._use(partial(self._take, names))
            if self._clock.now() > deadline:
                more = f", and {len(waiting) - 1} more are wanting" if len(waiting) > 1 else ""
                raise BadInput(f"after {request.patience:g} s in {self.folder}, {waiting[0]}{more}")
            before = present
            await asyncio.sleep(self._settle)

    def _take_stock(
        self, request: Request, present: dict[str, Stamp], before: dict[str, Stamp]
    ) -> tuple[list[str], list[str]]:
        """The names of the new files, and what is still wrong."""
        assert self._stale is not None
        names, waiting = [], []
        for wanted in request.files:
            matches = sorted(name for name in present if _matches(name, wanted))
            fresh = [name for name in matches if present[name] != self._stale.get(name)]
            if not fresh:
                stale = f"{matches[-1]} is stale: it was there before the request" if matches else None
                waiting.append(stale or f"{wanted.pattern} is missing")
                continue
            name = fresh[0]
            if present[name][0] > MOST_BYTES:
                raise BadInput(f"{name} is larger than the limit of {MOST_BYTES // 10**6} MB")
            if any(present[one] != before.get(one) for one in fresh) or not self._is_whole(name, present):
                waiting.append(f"{name} is unfinished")
            elif len(fresh) > 1:
                raise BadInput(f"{name} and {fresh[1]} are duplicates: both match {wanted.pattern}")
            names.append(name)
        return names, waiting

    def _is_whole(self, name: str, present: dict[str, Stamp]) -> bool:
        return is_complete(self.folder / name) if is_th(name) else present[name][0] > 0

    def _take(self, names: list[str]) -> list[tuple[str, bytes]]:
        files = [(name, (self.folder / name).read_bytes()) for name in names]
        taken: dict[bytes, str] = {}
        for name, content in files:
            digest = hashlib.sha256(content).digest()
            if twin := taken.get(digest):
                cause = "two patterns match it" if twin == name else f"it is a copy of {twin}"
                raise BadInput(f"{name} is a duplicate: {cause}")
            if twin := self._earlier.get(digest):
                raise BadInput(f"{name} is stale: it is a copy of {twin}, from an earlier request")
            taken[digest] = name
        self._latest = taken
        return files


def _matches(name: str, wanted: Wanted) -> bool:
    return name != REQUEST and fnmatchcase(name.lower(), wanted.pattern.lower().replace("[", "[[]"))
