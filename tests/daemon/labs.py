"""Daemons for tests: in a thread of this process, or as a process of their own. Tests use the real client."""

import asyncio
import json
import signal
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import Future
from contextlib import AsyncExitStack, ExitStack, suppress

import tomli_w
import zmq

from smartair.cli.options import EXAMPLES
from smartair.client import ENDED, Client
from smartair.daemon.service import running
from smartair.errors import Unreachable
from smartair.files.store import Store
from smartair.settings import Document
from smartair_drivers.emulators.lab import emulate

PATIENCE = 120  # s; only a hang waits this long
PLANE = {"lower_m": [0.15, -0.2, 0], "upper_m": [0.15, 0.2, 0.4]}


def merged(table, changes):
    """A nested update, in which None removes a key."""
    out = dict(table)
    for key, value in changes.items():
        if value is None:
            out.pop(key, None)
        else:
            out[key] = merged(out[key], value) if isinstance(value, dict) and key in out else value
    return out


def rig_text(**changes):
    """The simulated rig, fast unless the changes say otherwise."""
    table = Document.read(EXAMPLES / "simulated-rig.toml").table()
    table["probe"]["calibration"] = str(EXAMPLES / table["probe"]["calibration"])
    return tomli_w.dumps(merged(table, {"clock": "fast"} | changes))


def survey_text(**changes):
    """A quick survey of one plane."""
    job = {
        "kind": "survey",
        "fan_speed_rpm": 600,
        "time_limit_s": 5,
        "method": "comtree",
        "planner": "raster",
    }
    return tomli_w.dumps(merged(job | {"field_spacing_m": 0.02, "region": PLANE}, changes))


def until(condition, what="the condition"):
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return found


class Lab(ExitStack):
    """One endpoint and one data folder, on which daemons come and go."""

    def __init__(self, folder, worker=None):
        super().__init__()
        self.folder, self.data, self._worker = folder, folder / "runs", worker
        # pytest's folders can be too long for a socket's name.
        self.endpoint = f"ipc://{self.enter_context(tempfile.TemporaryDirectory())}/control"
        self.client = Client(self.endpoint, timeout=20)
        self._shut_down = lambda: None
        self.callback(self.shut_down)

    def rig(self, **changes):
        (path := self.folder / "rig.toml").write_text(rig_text(**changes))
        return path

    def start(self, document=None, emulated=False, keys=None, **changes):
        """In a thread. Sets `supervisor`, `station` and, with `emulated`, `emulators`."""
        document, ready = document or Document.read(self.rig(**changes)), Future()

        async def serve():
            async with AsyncExitStack() as stack:
                if emulated:
                    self.emulators = await stack.enter_async_context(emulate(document))
                daemon = running(document, self.endpoint, self.data, self._worker, keys)
                self.supervisor = await stack.enter_async_context(daemon)
                self.station, self._loop, over = (
                    self.supervisor.station,
                    asyncio.get_running_loop(),
                    asyncio.Event(),
                )
                ready.set_result(over)
                await over.wait()

        def main():
            try:
                asyncio.run(serve())
            except Exception as error:
                if ready.done():
                    raise
                ready.set_exception(error)

        (thread := threading.Thread(target=main, daemon=True)).start()
        over = ready.result(PATIENCE)
        self._shut_down = lambda: (self.inside(over.set), thread.join(PATIENCE))
        return self.client

    def inside(self, function, *arguments):
        """Call a function, or await a coroutine function, on the daemon's loop."""

        async def call():
            outcome = function(*arguments)
            return await outcome if asyncio.iscoroutine(outcome) else outcome

        return asyncio.run_coroutine_threadsafe(call(), self._loop).result(PATIENCE)

    def spawn(self, rig=None, env=None, **changes):
        """As `smartair serve`. Its log goes to `log`."""
        self.log = self.folder / "daemon.log"
        arguments = [str(rig or self.rig(**changes)), "--endpoint", self.endpoint, "--data", str(self.data)]
        with self.log.open("a") as log:
            process = subprocess.Popen(
                [sys.executable, "-m", "smartair", "serve", *arguments], stderr=log, env=env
            )
        self._shut_down = lambda: (process.send_signal(signal.SIGTERM), process.wait(PATIENCE))

        def answers():
            assert process.poll() is None, self.log.read_text()
            with suppress(Unreachable):
                return self.client.status()

        until(answers, "the daemon")
        return process

    def shut_down(self):
        shut_down, self._shut_down = self._shut_down, lambda: None
        shut_down()

    def job(self, text=None, **changes):
        (path := self.folder / "job.toml").write_text(text or survey_text(**changes))
        return path

    def submit(self, text=None, **changes):
        return self.client.submit(self.job(text, **changes))["run"]

    def run_when(self, condition):
        """The run's status, once it meets the condition. It must not end first."""

        def met():
            run = self.client.status()["run"]
            if run and not condition(run):
                assert run["state"] not in ENDED or self.client.status()["state"] != "idle", run
            return run if run and condition(run) else None

        return until(met, "the run")

    def measuring(self, seconds=0.5):
        return self.run_when(
            lambda run: run["step"] == "measuring" and run["progress"].get("seconds", 0) >= seconds
        )

    def ended(self, run_id):
        def idle():
            status = self.client.status()
            run = status["run"]
            done = run and run["id"] == run_id and run["state"] in ENDED and run_id not in status["queue"]
            return run if done else None

        return until(idle, f"the end of {run_id}")

    def events(self, run_id):
        with Store(self.data / run_id) as store:
            return list(store.entries("event").values())

    def ask(self, *frames):
        """From a bare REQ socket."""
        with zmq.Context.instance().socket(zmq.REQ) as socket:
            socket.linger, socket.rcvtimeo = 0, 1000 * PATIENCE
            socket.connect(self.endpoint)
            socket.send_multipart(
                [each if isinstance(each, bytes) else json.dumps(each).encode() for each in frames]
            )
            return json.loads(socket.recv())
