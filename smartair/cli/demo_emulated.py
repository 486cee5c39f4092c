"""The demo on real drivers: a rig's emulators in real time, and an operator for them."""

import asyncio
import shutil
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager
from pathlib import Path
from threading import Thread
from typing import Any

import numpy as np

from smartair.cli import demo_survey
from smartair.client import Client
from smartair.errors import BadInput, Refused
from smartair.files.campaigns import TABLE_FILE
from smartair.rig.clock import Clock
from smartair.rig.conditions import density_of
from smartair.rig.jobs import SurveyJob
from smartair.rig.kinds import KINDS, parse_job
from smartair.settings import Document
from smartair_drivers.emulators.lab import Lab, emulate

STILL_AIR = ("taring", "closing tare")  # the steps whose gates ask for the fans to be off


class EmulatedStage:
    def __init__(self, rig: Path, job: Path, lab: Lab, loop: asyncio.AbstractEventLoop) -> None:
        self.rig, self.job, self._lab, self._loop = rig, job, lab, loop

    def make_ready(self, client: Client) -> None:
        if not self._lab.rig.mover:
            return
        client.arm()
        try:
            if client.status()["position_m"] is None:
                client.home()
        except Refused:  # homing could hit something, but the operator can see if it stands at its origin
            if not np.allclose(self._lab.tunnel.path(np.array([Clock().now()]))[0], 0):
                raise
            client.home(here=True)

    def attend(self, step: str) -> None:
        if not self._lab.rig.fans:
            self._loop.call_soon_threadsafe(self._lab.wind, step not in STILL_AIR)

    def results(self, run: dict[str, Any], out: Path) -> dict[str, Any]:
        job, rig, tunnel = parse_job(Document.read(self.job)), self._lab.rig, self._lab.tunnel
        if not isinstance(job, SurveyJob):
            return {"table": str(shutil.copyfile(Path(run["folder"]) / TABLE_FILE, out / TABLE_FILE))}
        assert rig.air
        wind = job.fan_speed_rpm / tunnel.settings.fan_speed_rpm if rig.fans and job.fan_speed_rpm else 1
        return demo_survey.results(run, tunnel.flow, out, wind, density_of(rig.air))


@contextmanager
def stage(kind: str, rig: Path, job: Path | None) -> Iterator[EmulatedStage]:
    """Refuses a rig unless its emulators have taken the address of every device."""
    with asyncio.Runner() as runner:
        stack, loop = AsyncExitStack(), runner.get_loop()
        lab = runner.run(stack.enter_async_context(emulate(Document.read(rig))))
        thread = Thread(target=loop.run_until_complete, args=[lab.ended.wait()])
        thread.start()
        try:
            yield EmulatedStage(rig, _job(kind, rig, job), lab, loop)
        finally:
            loop.call_soon_threadsafe(lab.ended.set)
            thread.join()
            runner.run(stack.aclose())


def _job(kind: str, rig: Path, named: Path | None) -> Path:
    job = named or rig.parent / "jobs" / rig.name
    if not (named or job.exists()):
        raise BadInput(f"--job: name one, as there is no {job}")
    if not isinstance(parse_job(document := Document.read(job)), KINDS[kind]):
        raise BadInput(f"{job} is no {kind}; run `smartair demo {document.table()['kind']}` with it")
    return job
