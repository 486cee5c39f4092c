"""The runs that wait. The queue is nothing but their stores, so it survives a restart."""

import asyncio
import sqlite3
from pathlib import Path
from typing import Any

from smartair.daemon.log import Log
from smartair.errors import DeviceFault, Refused
from smartair.files.store import Store, list_runs
from smartair.settings import Document

UNDER_WAY = ("running", "paused")
OFFERED = ("interrupted", "failed")


class Queue:
    """After a restart, a stop or a fault it is held: nothing starts until someone says so."""

    def __init__(self, data: Path, log: Log) -> None:
        self.data, self._log = data, log
        self.changed = asyncio.Event()
        self.holds = 0  # so that a slow command can tell that a stop or a pause has overtaken it
        self._taken: str | None = None
        runs = list_runs(data)
        self.waiting: list[str] = [run["id"] for run in runs if run["state"] == "queued"]
        self.held = bool(self.waiting)
        cut_short = [run["id"] for run in runs if run["state"] in UNDER_WAY]
        for run_id in cut_short:
            self._mark(run_id, "interrupted", "the daemon ended without warning")
        latest = [run for run in runs if run["state"] != "queued"][-1:]
        offers = [run["id"] for run in latest if run["state"] in OFFERED] + cut_short
        self.resumable: str | None = offers[-1] if offers else None
        if self.resumable:
            log(
                "run can be resumed",
                "warning",
                run=self.resumable,
                reason="`smartair resume` goes on with it",
            )

    def status(self) -> dict[str, Any]:
        return {"queue": list(self.waiting), "queue_held": self.held, "resumable": self.resumable}

    def _state(self, run_id: str) -> str:
        with Store(self.data / run_id) as store:
            return str(store.meta["state"])

    def _mark(self, run_id: str, state: str, reason: str | None = None) -> None:
        try:
            with Store(self.data / run_id, write=True) as store:
                store.update(state=state, reason=reason)
        except sqlite3.Error as error:
            raise DeviceFault(f"disk: cannot write the run {run_id}: {error}") from error

    def create(self, meta: dict[str, Any], rig: Document, job: Document) -> str:
        try:
            return Store.create(self.data, meta | {"state": "queued"}, {"rig": rig, "job": job})
        except (sqlite3.Error, OSError) as error:
            raise DeviceFault(f"disk: cannot write the run: {error}") from error

    def add(self, run_id: str, place: int | None = None) -> None:
        self.waiting.insert(len(self.waiting) if place is None else place, run_id)
        self.changed.set()

    def take(self) -> str | None:
        if self.held or not self.waiting:
            return None
        self.resumable, self._taken = None, self.waiting.pop(0)
        return self._taken

    def hold(self) -> None:
        self.held = bool(self.waiting)
        self.holds += 1

    def release(self) -> None:
        self.held = False
        self.changed.set()

    def ended(self, run_id: str, state: str) -> None:
        self._taken = None
        if state in OFFERED:
            self.resumable = run_id
            self.hold()

    async def resume(self, run_id: str | None) -> None:
        """The run that is named, or else the one on offer, goes first."""
        if run_id := run_id or self.resumable:
            holds = self.holds
            state = await asyncio.to_thread(self._state, run_id)
            if state in ("finished", "cancelled"):
                raise Refused(f"the run {run_id} is {state}, and cannot be resumed")
            if holds != self.holds or run_id == self._taken:
                raise Refused("another command came meanwhile; try again")
            self._remove(run_id)
            self.add(run_id, 0)
        elif not self.held:
            raise Refused("there is nothing to resume; to go on with a stopped run, name it")
        self.release()

    async def cancel(self, run_id: str) -> None:
        if run_id not in (*self.waiting, self.resumable):
            raise Refused(f"the run {run_id} has ended already")
        self._remove(run_id)
        self.held &= bool(self.waiting)
        await asyncio.to_thread(self._mark, run_id, "cancelled")
        self._log("run cancelled", run=run_id)

    def _remove(self, run_id: str) -> None:
        self.waiting = [other for other in self.waiting if other != run_id]
        if run_id == self.resumable:
            self.resumable = None
