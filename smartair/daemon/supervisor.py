"""Takes runs from the queue, and chores, one at a time, and sees each to its end."""

import asyncio
from contextlib import suppress
from functools import partial
from typing import Any

from smartair.daemon.activity import Activity, Outcome
from smartair.daemon.chores import Chore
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
        self.chore: dict[str, Any] | None = None  # likewise: a jog, a tare and so on
        self.present: str | None = None  # the id of the run under way
        self.work: Work | None = None  # and its work
        self._chore_work: Chore | None = None
        # Each run or chore has its own from the moment it is accepted, so no order is lost or inherited.
        self._activity: Activity | None = None
        self._closing = False
        self._concluding: asyncio.Future[None] | None = None
        station.on_fault = self._fault

    @property
    def state(self) -> str:
        if not self._activity:
            return "idle"
        if not self.present:
            return "busy"
        if order := self._activity.order:
            return "pausing" if order.state == "paused" else "stopping"
        return self.run.state if self.run else "running"

    def status(self) -> dict[str, Any]:
        run = self.run and self.run.status()
        return {"state": self.state, "run": run, "chore": self.chore} | self.queue.status()

    async def serve(self) -> None:
        """Until `close`."""
        motion = self.station.motion
        while not self._closing:
            if self._activity and self._chore_work:
                await self._do_chore(self._activity, self._chore_work)
            # A run would hold the rig, and so keep `home` from it.
            elif (not motion or motion.link.device.homed) and (run_id := self.queue.take()):
                self._activity, self.present, self.run = Activity(self.station), run_id, None
                await self._execute(self._activity, run_id)
            else:
                self.queue.changed.clear()
                with suppress(TimeoutError):  # drivers do not announce `homed`
                    await asyncio.wait_for(self.queue.changed.wait(), 1)
                continue
            self._activity = self._chore_work = self.present = None

    def close(self) -> None:
        self._closing = True
        self._interrupt(Outcome("interrupted", "the daemon was shut down"))
        self.queue.changed.set()
        if self._concluding:
            self._concluding.cancel()

    def _interrupt(self, order: Outcome) -> None:
        if self._activity:
            self._activity.interrupt(order)

    def _fault(self, fault: DeviceFault) -> None:
        if self.state != "paused":
            self._interrupt(Outcome("failed", str(fault), code=fault.code))

    async def halt(self, order: Outcome) -> None:
        """The stop reaches the mover before the work has unwound."""
        self._interrupt(order)
        if (motion := self.station.motion) and not motion.link.fault:
            await motion.stop()

    async def pause(self, by: str) -> None:
        self.queue.hold()
        await self.halt(Outcome("paused", f"paused by {by}"))
        for _ in range(100):  # so that the answer usually comes with the standstill
            if self.state == "pausing":
                await asyncio.sleep(0.01)

    async def resume(self, run_id: str | None) -> None:
        if not (self._activity and self.present) or run_id not in (None, self.present):
            await self.queue.resume(run_id)
        elif self.state in ("paused", "pausing"):
            self._activity.resume()
            self.queue.release()
        else:
            raise Refused(f"the run is {self.state}, and not paused")

    def require_idle(self, name: str) -> None:
        if self._activity:
            raise Refused(f"cannot {name} while the rig is {self.state}; wait, or `smartair stop`")

    def begin_chore(self, name: str, work: Chore) -> int:
        number = self.chore["number"] + 1 if self.chore else 1
        self.chore = {"number": number, "name": name, "result": None, "error": None}
        self._activity, self._chore_work = Activity(self.station), work
        self.queue.changed.set()
        return number

    async def _do_chore(self, activity: Activity, work: Chore) -> None:
        assert self.chore
        with self.station.clock.hurry(0.1):
            outcome = await activity.attempt(work)
        await self.station.stop_fans()
        if outcome.state == "finished":
            self.chore["result"] = outcome.value
            self.station.log(f"{self.chore['name']} done", **outcome.value)
        else:
            self.chore["error"] = {"code": outcome.code, "message": outcome.reason}
            self.station.log(f"{self.chore['name']} not done", "warning", reason=outcome.reason)

    async def _execute(self, activity: Activity, run_id: str) -> None:
        station = self.station
        try:
            store = await asyncio.to_thread(Store, self.queue.data / run_id, write=True)
        except SmartairError as error:
            self.queue.ended(run_id, "failed")
            station.log("run cannot start", "error", run=run_id, reason=str(error))
            return
        self.run = run = Run(store, station)
        activity.order = outcome = await self._see_through(activity, run)
        if outcome.state == "failed":
            station.disarm()
            station.log("gap", "error", reason=outcome.reason, after_s=run.progress.get("seconds"))
        await station.stop_fans()
        if self.work and outcome.state != "finished" and not self._closing:
            await self._conclude(self.work)
        self.work, run.step = None, None
        await run.close(outcome.state, outcome.value or outcome.reason)
        self.queue.ended(run_id, outcome.state)

    async def _see_through(self, activity: Activity, run: Run) -> Outcome:
        async def proceed() -> str:
            if self.work is None:
                run.require_room()
                job = await run.stored(partial(adopt, rig=self.station.rig))
                self.work = await self.station.in_thread(WORKS[run.summary["kind"]], run, job)
            with self.station.clock.hurry(self.work.stride):
                return await self.work.proceed()

        while True:
            run.set_state("running")
            if (outcome := await activity.attempt(proceed)).state != "paused":
                return outcome
            run.set_state("paused", outcome.reason)
            with self.station.waiting():
                if order := await activity.paused():
                    return order

    async def _conclude(self, work: Work) -> None:
        self._concluding = task = asyncio.ensure_future(work.conclude())
        await asyncio.wait([task])
        self._concluding = None
        if not task.cancelled() and (error := task.exception()):
            advice = "`smartair reprocess` rebuilds a survey's field, and `export` a campaign's table"
            self.station.log("no results", "error", reason=f"{error}; {advice}")
