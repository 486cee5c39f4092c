"""The daemon from a script: one method per command. It imports little, so that `stop` is quick."""

import base64
import getpass
import json
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import zmq
from zmq.utils.monitor import recv_monitor_message

from smartair import endpoints
from smartair.errors import BadInput, NotFound, Unreachable, from_wire

Result = dict[str, Any]
ENDED = ("finished", "stopped", "failed", "cancelled", "interrupted")
_REJECTED = (
    zmq.EVENT_HANDSHAKE_FAILED_AUTH
    | zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL
    | zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL
    | zmq.EVENT_DISCONNECTED
)


class Client:
    """Raises the classes of `smartair.errors`. A command that timed out is never carried out later."""

    def __init__(
        self, endpoint: str | None = None, timeout: float = 3.0, keys: str | Path | None = None
    ) -> None:
        self.endpoint, self.timeout = endpoint or endpoints.find_endpoint(), timeout
        self._path = endpoints.socket_path(self.endpoint)
        self._keys = keys or os.environ.get("SMARTAIR_KEYS")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Each call has a connection of its own, so nothing is left to close."""

    def call(self, command: str, timeout: float | None = None, **arguments: Any) -> Result:
        """Send any command of docs/protocol.md. Arguments that are None are left out."""
        timeout = timeout or self.timeout
        message = {"command": command} | {key: value for key, value in arguments.items() if value is not None}
        with self._connected(zmq.REQ, self.endpoint) as socket:
            if command != "status":
                hello = self._exchange(socket, {"command": "hello"}, self.timeout)
                # The rest of the time is for the answer's way back.
                fresh = {"boot": hello["boot"], "deadline": hello["uptime_s"] + 0.8 * timeout}
                message = {"by": getpass.getuser()} | fresh | message
            return self._exchange(socket, message, timeout)

    def status(self) -> Result:
        return self.call("status")

    def runs(self) -> Result:
        return self.call("runs")

    def submit(self, job: str | Path) -> Result:
        """Send a job file with the files that it names. Gives the run's id at once."""
        from smartair.rig.kinds import parse_job
        from smartair.settings import Document

        parse_job(document := Document.read(Path(job)))
        files = {name: base64.b64encode(data).decode() for name, data in document.files.items()}
        return self.call(
            "submit", max(30, self.timeout), job=document.text, source=document.source, files=files
        )

    def pause(self) -> Result:
        return self.call("pause")

    def resume(self, run: str | None = None) -> Result:
        return self.call("resume", run=run)

    def stop(self) -> Result:
        return self.call("stop")

    def cancel(self, run: str | None = None) -> Result:
        return self.call("cancel", run=run)

    def confirm(self, by: str | None = None) -> Result:
        return self.call("confirm", by=by)

    def amend(self, **changes: Any) -> Result:
        return self.call("amend", max(30, self.timeout), changes=changes)

    def arm(self) -> Result:
        return self.call("arm", max(15, self.timeout))

    def disarm(self) -> Result:
        return self.call("disarm")

    def home(self, here: bool = False) -> Result:
        return self._chore("home", here=here)

    def jog(
        self,
        to_m: Sequence[float] | None = None,
        step_m: Sequence[float] | None = None,
        speed_m_s: float | None = None,
    ) -> Result:
        return self._chore("jog", to_m=to_m, step_m=step_m, speed_m_s=speed_m_s)

    def park(self) -> Result:
        return self._chore("park")

    def tare(self) -> Result:
        return self._chore("tare")

    def lag(
        self, from_m: Sequence[float], to_m: Sequence[float], fan_speed_rpm: float | None = None
    ) -> Result:
        return self._chore("lag", from_m=from_m, to_m=to_m, fan_speed_rpm=fan_speed_rpm)

    def watch(self) -> Iterator[Result]:
        """A status, then every event in order, with a status twice a second.

        What the subscription lost is fetched; what is gone for good is told as a "missed" event.
        """
        with self._connected(zmq.SUB, endpoints.events_endpoint(self.endpoint)) as socket:
            socket.subscribe(b"")
            status = self.status()
            boot, seen = status["boot"], status["sequence"]
            yield {"event": "status", **status}
            while socket.poll(int(1000 * max(self.timeout, 2))):
                event = json.loads(socket.recv())
                is_status = event["event"] == "status"
                if is_status and event["boot"] != boot:
                    raise Unreachable(f"the daemon at {self.endpoint} has restarted")
                if event["sequence"] > seen + (not is_status):
                    caught_up = self.call("watch", after=seen)
                    if caught_up["missed"]:
                        yield {"event": "missed", "count": caught_up["missed"]}
                    yield from caught_up["events"]
                    seen = caught_up["status"]["sequence"]
                if event["sequence"] == seen + (not is_status):
                    seen = event["sequence"]
                    yield event
        raise Unreachable(f"the daemon at {self.endpoint} has fallen silent")

    def wait(self, run: str | int) -> Result:
        """Block until the run with this id or number has ended, and give its summary."""
        if str(run).isdecimal():
            ids = (each["id"] for each in self.runs()["runs"])
            run = next((each for each in ids if each.startswith(f"{int(run):04}-")), run)
        while True:
            status = self.status()
            if run not in status["queue"]:
                found = status["run"]
                if not found or found["id"] != run:
                    found = next((each for each in self.runs()["runs"] if each["id"] == run), None)
                if not found:
                    raise NotFound(f"there is no run {run!r}")
                if found["state"] in ENDED:
                    return dict(found)
            time.sleep(0.05)

    def _chore(self, command: str, **arguments: Any) -> Result:
        number = self.call(command, max(15, self.timeout), **arguments)["chore"]
        while (chore := self.status()["chore"]) and chore["number"] == number:
            if chore["error"]:
                raise from_wire(**chore["error"])
            if chore["result"] is not None:
                return dict(chore["result"])
            time.sleep(0.02)
        raise Unreachable(f"the outcome of {command} is unknown: the daemon has gone on to other work")

    @contextmanager
    def _connected(self, kind: int, endpoint: str) -> Iterator["zmq.Socket[bytes]"]:
        context: zmq.Context[zmq.Socket[bytes]] = zmq.Context.instance()
        with context.socket(kind) as socket:
            socket.linger = 0
            if self._keys and not self._path:
                public, secret = endpoints.load_keys(Path(self._keys) / "client.key_secret")
                socket.curve_serverkey = endpoints.load_keys(Path(self._keys) / "server.key")[0]
                socket.curve_publickey, socket.curve_secretkey = public, secret
            with socket.get_monitor_socket() as monitor:
                try:
                    socket.connect(endpoint)
                    self._await_handshake(monitor)
                except zmq.ZMQError as error:
                    raise BadInput(f"endpoint: {endpoint}: {error}") from None
                finally:
                    socket.disable_monitor()
            yield socket

    def _await_handshake(self, monitor: "zmq.Socket[bytes]") -> None:
        while monitor.poll(int(1000 * self.timeout)):
            event = recv_monitor_message(monitor)["event"]
            if event == zmq.EVENT_HANDSHAKE_SUCCEEDED:
                return
            if event & _REJECTED and not self._path:
                cause = "this client's keys are wrong" if self._keys else "it needs keys; set SMARTAIR_KEYS"
                raise Unreachable(f"the daemon at {self.endpoint} refused the connection: {cause}")
            if event == zmq.EVENT_CONNECT_RETRIED:
                folder = self._path.parent if self._path else None
                if folder and os.access(folder, os.F_OK) and not os.access(folder, os.X_OK):
                    raise Unreachable(f"this user may not use {self.endpoint}; join the daemon's group")
                raise Unreachable(
                    f"no daemon is running at {self.endpoint}; start its service, or `smartair serve`"
                )
        raise Unreachable(f"nothing answered at {self.endpoint} within {self.timeout:g} s")

    def _exchange(self, socket: "zmq.Socket[bytes]", message: Result, timeout: float) -> Result:
        data = json.dumps(message, default=lambda array: array.tolist()).encode()
        endpoints.require_within_limit(data)
        socket.send(data)
        if not socket.poll(int(1000 * timeout)):
            raise Unreachable(f"the daemon at {self.endpoint} did not answer within {timeout:g} s")
        reply = json.loads(socket.recv())
        if not reply["ok"]:
            raise from_wire(**reply["error"])
        return dict(reply["result"])
