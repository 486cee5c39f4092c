"""The run under way: its state, its gate, and the thread that writes its record."""

import asyncio
import shutil
import sqlite3
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, Protocol, TypeVar

from smartair.daemon.log import Event
from smartair.daemon.station import Station
from smartair.errors import DeviceFault, Refused
from smartair.files.store import Store

RESERVE = 50_000_000  # bytes of disk kept free, so that a run can still be closed
T = TypeVar("T")


class Paused(Exception):
    """Raised by work that cannot go on until a person has looked. The message says why."""


class Work(Protocol):
    """One kind of job."""

    stride: float  # seconds between polls of devices on a fast clock

    async def proceed(self) -> str:
        """Go on from wherever the record ends, and say why the job is finished.

        It is cancelled at a pause, a stop or a fault, and called again to resume. The caller stops the
        mover and the fans.
        """

    async def conclude(self) -> None:
        """Write the results of what was measured, however the run ended. Moves nothing."""

    async def amend(self, changes: dict[str, Any], by: str) -> dict[str, Any]: ...


class Run:
    def __init__(self, store: Store, station: Station) -> None:
        self.folder, self.station = store.folder, station
        self.summary = store.summary | {"id": store.folder.name}
        self.id: str = self.summary["id"]
        self.step: str | None = None
        self.waiting_for: str | None = None
        self.progress: dict[str, Any] = store.meta.get("progress", {})
        self._store, self._loop = store, asyncio.get_running_loop()
        self._writer = ThreadPoolExecutor(1, "recorder")
        self._gate: asyncio.Future[None] | None = None
        station.log.run = self.id
        station.log.listeners.append(self.record)

    @property
    def state(self) -> str:
        return (
            "waiting"
            if self.waiting_for and self.summary["state"] == "running"
            else str(self.summary["state"])
        )

    @property
    def at_gate(self) -> bool:
        return self._gate is not None and not self._gate.done()

    def status(self) -> dict[str, Any]:
        return self.summary | {
            "state": self.state,
            "step": self.step,
            "waiting_for": self.waiting_for,
            "gate": self.waiting_for if self.at_gate else None,
            "folder": self.folder,
            "progress": self.progress,
        }

    def set_state(self, state: str, reason: str | None = None) -> None:
        self.summary |= {"state": state, "reason": reason}
        self._note_state(state, reason)

    def _note_state(self, state: str, reason: str | None) -> None:
        progress = dict(self.progress)
        self.station.log(f"run {state}", "error" if state == "failed" else "info", reason=reason)
        self.post(lambda store: store.update(state=state, reason=reason, progress=progress))

    def post(self, action: Callable[[Store], T]) -> "Future[T]":
        """Queue a write. It happens even if the caller is cancelled, and its failure fails the run."""
        return self._writer.submit(self._attempt, action)

    async def stored(self, action: Callable[[Store], T]) -> T:
        """As `post`, and wait for the outcome."""
        outcome = asyncio.wrap_future(self.post(action))
        outcome.add_done_callback(lambda done: done.exception())  # seen, should the caller be cancelled
        with self.station.clock.held():
            return await asyncio.shield(outcome)

    def _attempt(self, action: Callable[[Store], T]) -> T:
        try:
            return action(self._store)
        except (sqlite3.Error, OSError) as error:
            fault = DeviceFault(f"disk: cannot write the run: {error}")
            self._loop.call_soon_threadsafe(self.station.fault, fault)
            raise fault from error

    def require_room(self) -> None:
        if (free := shutil.disk_usage(self.folder).free) < RESERVE:
            raise DeviceFault(f"disk: it is full, with only {free / 1e6:.0f} MB left for {self.folder}")

    def record(self, event: Event) -> None:
        if event["run"] == self.id:
            self.post(lambda store: store.add("event", event))

    async def close(self, state: str, reason: str) -> None:
        """Clients see the final state only once the record is closed."""
        self._note_state(state, reason)
        self.station.log.listeners.remove(self.record)
        self.post(lambda store: store.close())
        await asyncio.to_thread(self._writer.shutdown)
        self.summary |= {"state": state, "reason": reason}
        self.station.log.run = None

    @contextmanager
    def _waiting(self, prompt: str) -> Iterator[None]:
        self.waiting_for = prompt
        self.station.log("waiting", "warning", reason=prompt)
        try:
            with self.station.waiting(), self.station.clock.hurry(None):
                yield
        finally:
            self.waiting_for = None

    async def gate(self, prompt: str) -> None:
        """Wait for `smartair confirm`. Driven fans stop if that takes long."""
        self._gate = self._loop.create_future()
        with self._waiting(f"{prompt}, then run `smartair confirm`"):
            await self._gate

    def confirm(self, by: str) -> None:
        assert self._gate
        self.station.log("confirmed", by=by, gate=self.waiting_for)
        self._gate.set_result(None)
        self.waiting_for = None

    async def ready(self) -> None:
        """Wait until every device is healthy, and the mover armed and homed."""
        while why := self.station.unready:
            if (motion := self.station.motion) and not (motion.link.fault or motion.link.device.homed):
                raise Refused("the mover has lost its position; `smartair arm`, `home` and `resume`")
            with self._waiting(why):
                while self.station.unready == why:  # noqa: ASYNC110 (it has many sources)
                    await asyncio.sleep(0.05)
