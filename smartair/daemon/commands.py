"""What each command does. `answer` turns any bytes into one reply."""

import asyncio
import hashlib
import time
import uuid
from collections import OrderedDict
from collections.abc import Callable
from importlib import metadata
from typing import Any

import pydantic_core

from smartair import protocol
from smartair.daemon import chores
from smartair.daemon.activity import Outcome
from smartair.daemon.supervisor import Supervisor
from smartair.daemon.works import examine
from smartair.encoding import to_json
from smartair.endpoints import require_within_limit
from smartair.errors import BadInput, Refused, SmartairError, Stale
from smartair.files.store import list_runs, run_folder
from smartair.settings import Document, validate

Result = dict[str, Any]
REMEMBERED = 1000  # answers to commands with an id
MOST_QUEUED = 1000
HALTS = ("stop", "pause", "disarm")
CHORES: dict[str, Callable[..., chores.Chore]] = {
    "jog": chores.jog,
    "park": chores.park,
    "home": chores.home,
    "tare": chores.tare,
    "lag": chores.lag,
}


class Commands:
    def __init__(self, supervisor: Supervisor) -> None:
        self._supervisor, self._station, self._queue = supervisor, supervisor.station, supervisor.queue
        self._log = supervisor.station.log
        self._boot, self._born = uuid.uuid4().hex, time.monotonic()
        self._version = metadata.version("smartair")
        self._answers: OrderedDict[bytes, asyncio.Future[Result]] = OrderedDict()
        self._submitting = asyncio.Lock()

    async def answer(self, payload: bytes) -> bytes:
        echo: Result = {}
        try:
            message = _decode(payload)
            echo = {"id": message["id"]} if isinstance(message.get("id"), str | int | float) else {}
            reply = {"ok": True, "result": await self._once(_command(message))}
        except SmartairError as error:
            reply = {"ok": False, "error": {"code": error.code, "message": str(error)}}
        except Exception as error:
            self._log("internal error", "error", exc_info=error)
            reply = {
                "ok": False,
                "error": {"code": SmartairError.code, "message": f"internal error: {error!r}"},
            }
        return to_json(reply | echo)

    async def _once(self, command: protocol.Command) -> Result:
        # What halts the rig always acts: two clients may well choose the same id.
        if command.id is None or not command.acts or command.command in HALTS:
            return await self._carry_out(command)
        key = hashlib.sha256(repr(command.model_dump(exclude={"deadline"})).encode()).digest()
        if key not in self._answers:
            self._answers[key] = asyncio.ensure_future(self._carry_out(command))
            if len(self._answers) > REMEMBERED:
                self._answers.popitem(last=False)
        try:
            return await self._answers[key]
        except SmartairError:  # nothing was done, so it may be tried again
            self._answers.pop(key, None)
            raise

    def _require_fresh(self, command: protocol.Command) -> None:
        if command.boot not in (None, self._boot):
            raise Stale("the command was meant for an earlier start of the daemon")
        if command.deadline is not None and time.monotonic() - self._born > command.deadline:
            raise Stale("the command came after its deadline, and was not carried out")

    async def _carry_out(self, command: protocol.Command) -> Result:
        self._require_fresh(command)
        if command.command in CHORES:
            self._supervisor.require_idle(command.command)
            work = CHORES[command.command](self._station, command)
            self._log(command.command, by=command.by)
            return {"chore": self._supervisor.begin_chore(command.command, work)}
        result: Result | None = await getattr(self, f"_{command.command}")(command)
        return self._brief_status() if result is None else result

    def _brief_status(self) -> Result:
        status = self.status()
        return {key: status[key] for key in ("state", "armed", "unready", "queue", "queue_held", "simulated")}

    def status(self) -> Result:
        return (
            self._supervisor.status()
            | self._station.status()
            | {"boot": self._boot, "sequence": self._log.sequence}
        )

    async def _hello(self, command: protocol.Hello) -> Result:
        return {
            "version": self._version,
            "boot": self._boot,
            "uptime_s": time.monotonic() - self._born,
            "data": self._supervisor.queue.data,
        }

    async def _status(self, command: protocol.Status) -> Result:
        return self.status()

    async def _watch(self, command: protocol.Watch) -> Result:
        if command.live:
            self._station.watched = time.monotonic()
        events = self._log.since(command.after)
        missed = max(0, self._log.sequence - command.after - len(events))
        return {"status": self.status(), "events": events, "missed": missed}

    async def _runs(self, command: protocol.Runs) -> Result:
        return {"data": self._queue.data, "runs": await asyncio.to_thread(list_runs, self._queue.data)}

    async def _submit(self, command: protocol.Submit) -> Result:
        job, rig = Document(command.source, command.job, dict(command.files)), self._station.rig
        halts = self._queue.holds
        async with self._submitting:
            if len(self._queue.waiting) >= MOST_QUEUED:
                raise Refused(f"the queue is full, with {MOST_QUEUED} jobs")
            meta = await asyncio.to_thread(examine, job, rig, self._queue.data)
            self._require_fresh(command)
            about = meta | {"version": self._version, "submitted_by": command.by}
            run_id = await asyncio.to_thread(self._queue.create, about, rig.document, job)
            self._queue.add(run_id)
        if halts != self._queue.holds:  # a stop or a pause came meanwhile, and holds this job too
            self._queue.hold()
        self._log("run queued", run=run_id, by=command.by)
        return {"run": run_id, "estimated_s": meta["estimated_s"]} | self._brief_status()

    async def _pause(self, command: protocol.Pause) -> None:
        await self._supervisor.pause(command.by)

    async def _resume(self, command: protocol.Resume) -> None:
        await self._supervisor.resume(command.run and run_folder(self._queue.data, command.run).name)
        self._log("resume", by=command.by)
        await asyncio.sleep(0.02)  # for the answer to show the new state

    async def _stop(self, command: protocol.Stop | protocol.Disarm) -> None:
        self._queue.hold()
        await self._supervisor.halt(Outcome("stopped", f"stopped by {command.by}"))
        self._log(command.command, by=command.by)

    async def _cancel(self, command: protocol.Cancel) -> None:
        present = self._supervisor.present
        run_id = (
            run_folder(self._queue.data, command.run).name
            if command.run
            else present or self._queue.resumable
        )
        if run_id is None:
            raise Refused("no run is under way; name the one to cancel")
        if run_id == present:
            await self._supervisor.halt(Outcome("cancelled", f"cancelled by {command.by}"))
        else:
            await self._queue.cancel(run_id)

    async def _confirm(self, command: protocol.Confirm) -> None:
        if not (run := self._supervisor.run) or not run.at_gate:
            why = f": {run.waiting_for}" if run and run.waiting_for else ""
            raise Refused(f"no gate is waiting{why}")
        run.confirm(command.by)

    async def _amend(self, command: protocol.Amend) -> Result:
        if not self._supervisor.work:
            raise Refused("no campaign is under way")
        return await self._supervisor.work.amend(command.changes, command.by)

    async def _arm(self, command: protocol.Arm) -> None:
        motion, halts = chores.motion_of(self._station), self._queue.holds
        if not motion.armed:
            await motion.enable()
            self._require_fresh(command)
            if halts != self._queue.holds or motion.link.fault:
                raise Refused("a stop or a fault came while arming; the rig stays disarmed")
            motion.armed = True
            self._log("armed", by=command.by)

    async def _disarm(self, command: protocol.Disarm) -> None:
        self._station.disarm()
        await self._stop(command)


def _decode(payload: bytes) -> Result:
    require_within_limit(payload)
    try:
        message = pydantic_core.from_json(payload)
    except ValueError as error:
        raise BadInput(f"the message is not JSON: {error}") from None
    if not isinstance(message, dict):
        raise BadInput('the message must be one JSON object, such as {"command": "status"}')
    return message


def _command(message: Result) -> protocol.Command:
    name = message.get("command")
    if not isinstance(name, str) or name not in protocol.COMMANDS:
        found = "missing" if name is None else f"{name!r:.40} is unknown"
        raise BadInput(f"command: {found}; the commands are {', '.join(protocol.COMMANDS)}")
    return validate(protocol.COMMANDS[name], message)
