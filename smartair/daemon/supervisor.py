"""Takes runs from the queue one at a time, and sees each to its end."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from smartair.daemon.activity import Activity, Outcome
from smartair.daemon.queue import Queue
from smartair.daemon.run import Run, Work
from smartair.daemon.station import Station
from smartair.daemon.works import WORKS, adopt
from smartair.errors import DeviceFault, Refused, SmartairError
from smartair.files.store import Store


class Supervisor:
    def __init__(self, station: Station, queue: Queue) -> None:
        self.station, self.queue = station, queue
        self.run: Run | None = None  # the present one, or else the latest
        self.present: str | None = None  # the id of the run under way
        self.work: Work | None = None  # while the run is under way
        self.chore: dict[str, Any] | None = None  # likewise: a jog, a tare and so on
        self._activity = Activity(station)
        self._next_chore: Callable[[], Awaitable[dict[str, Any]]] | None = None
        self._doing: str | None = None
        self._closing = False
        self._resumed = asyncio.Event()
        self._concluding: asyncio.Future[None] | None = None
        station.on_fault = self._fault

    @property
    def state(self) -> str:
        if self._doing == "run" and self._activity.order:
            return "pausing" if self._activity.order.state == "paused" else "stopping"
        if self._doing == "run":
            return self.run.state if self.run else "running"
        return self._doing or "idle"

    def status(self) -> dict[str, Any]:
        run = self.run and self.run.status()
        return {"state": self.state, "run": run, "chore": self.chore} | self.queue.status()

    async def serve(self) -> None:
        """Until `close`."""
        while not self._closing:
            if self._next_chore:
                await self._do_chore(self._next_chore)
            elif run_id := self.queue.take():
                self._doing, self.present = "run", run_id
                await self._execute(run_id)
                self.present = None
            else:
                await self.queue.changed.wait()
                self.queue.changed.clear()
            self._doing, self._activity.order = "busy" if self._next_chore else None, None

    def close(self) -> None:
        self._closing = True
        self.interrupt(Outcome("interrupted", "the daemon was shut down"))
        self.queue.changed.set()
        if self._concluding:
            self._concluding.cancel()

    def interrupt(self, order: Outcome) -> None:
        if self._doing in ("run", "busy"):
            self._activity.interrupt(order)

    def _fault(self, fault: DeviceFault) -> None:
        if self.state != "paused":
            self.interrupt(Outcome("failed", str(fault), code=fault.code))

    async def halt(self, order: Outcome) -> None:
        """The stop reaches the mover before the work has unwound."""
        self.interrupt(order)
        if (motion := self.station.motion) and not motion.link.fault:
            await motion.stop()

    async def pause(self, by: str) -> None:
        self.queue.hold()
        self._resumed.clear()
        if self.state not in ("paused", "pausing"):
            await self.halt(Outcome("paused", f"paused by {by}"))
        for _ in range(100):  # so that the answer usually comes with the standstill
            if self.state == "pausing":
                await asyncio.sleep(0.01)

    def resume(self, run_id: str | None) -> None:
        if not self.present or run_id not in (None, self.present):
            self.queue.resume(run_id)
        elif self.state in ("paused", "pausing"):
            self._resumed.set()
            self.queue.release()
        else:
            raise Refused(f"the run is {self.state}, and not paused")

    def begin_chore(self, name: str, work: Callable[[], Awaitable[dict[str, Any]]]) -> int:
        self.require_idle(name)
        number = self.chore["number"] + 1 if self.chore else 1
        self.chore = {"number": number, "name": name, "result": None, "error": None}
        self._doing, self._next_chore = "busy", work
        self.queue.changed.set()
        return number

    def require_idle(self, name: str) -> None:
        if self._doing:
            raise Refused(f"cannot {name} while the rig is {self.state}; wait, or `smartair stop`")

    async def _do_chore(self, work: Callable[[], Awaitable[dict[str, Any]]]) -> None:
        assert self.chore
        outcome = await self._activity.attempt(work, stride=0.1)
        self._next_chore = None
        await self._stop_fans()
        if outcome.state == "finished":
            self.chore["result"] = outcome.value
            self.station.log(f"{self.chore['name']} done", **outcome.value)
        else:
            self.chore["error"] = {"code": outcome.code, "message": outcome.reason}
            self.station.log(f"{self.chore['name']} not done", "warning", reason=outcome.reason)

    async def _stop_fans(self) -> None:
        if self.station.wind:
            await self.station.wind.stop()

    async def _execute(self, run_id: str) -> None:
        station, self.run = self.station, None
        try:
            store = await asyncio.to_thread(Store, self.queue.data / run_id, write=True)
        except SmartairError as error:
            self.queue.hold()
            station.log("run cannot start", "error", run=run_id, reason=str(error))
            return
        self.run = run = Run(store, station)
        try:
            outcome = await self._see_through(run)
            self._doing = "stopping" if outcome.state != "finished" else "run"
            if outcome.state == "failed":
                station.disarm()
                station.log("gap", "error", reason=outcome.reason, after_s=run.progress.get("seconds"))
            await self._stop_fans()
            if self.work and outcome.state != "finished" and not self._closing:
                await self._conclude(self.work)
        finally:
            self.work, run.step = None, None
        await run.close(outcome.state, outcome.value or outcome.reason)
        self.queue.ended(run_id, outcome.state)

    async def _see_through(self, run: Run) -> Outcome:
        async def proceed() -> str:
            if self.work is None:
                self.work = await self._prepare(run)
            with self.station.clock.hurry(self.work.stride):
                return await self.work.proceed()

        async def wait() -> None:
            with self.station.waiting():
                await self._resumed.wait()
            self._resumed.clear()

        while True:
            run.set_state("running")
            outcome = await self._activity.attempt(proceed)
            while outcome.state == "paused":
                run.set_state("paused", outcome.reason)
                outcome = await self._activity.attempt(wait)
                if outcome.state == "finished":
                    break
            else:
                return outcome

    async def _prepare(self, run: Run) -> Work:
        run.require_room()
        job = await run.stored(partial(adopt, rig=self.station.rig))
        work: Work = await self.station.in_thread(WORKS[run.summary["kind"]], run, job)
        return work

    async def _conclude(self, work: Work) -> None:
        self._concluding = task = asyncio.ensure_future(work.conclude())
        await asyncio.wait([task])
        self._concluding = None
        if not task.cancelled() and (error := task.exception()):
            self.station.log("no results", "error", reason=f"{error}; `smartair reprocess` can try again")
