"""A survey's run: tare, gate, fans, steady wind, measure, park, closing tare."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from smartair.daemon.acquisition import COASTING, Tare
from smartair.daemon.live import note_cells
from smartair.daemon.memory import give_back
from smartair.daemon.pipeline import OUT_OF_TIME, Knowledge, Pipeline, WindLost
from smartair.daemon.run import Paused, Run
from smartair.daemon.wind import check_fan_speed
from smartair.errors import BadInput, Refused
from smartair.files.rigs import LoadedRig
from smartair.files.store import FIELD_FILE, LIVE_FILE, Store, utc_now
from smartair.files.survey_fields import FieldWriter, tally
from smartair.files.surveys import (
    NEAR,
    Learned,
    Segment,
    SurveyPlan,
    legs_flown,
    relearn,
    segments_of,
)
from smartair.motion.legs import Leg
from smartair.rig.jobs import SurveyJob
from smartair.settings import Document
from smartair.survey.model import Model, Snapshot, fit
from smartair.survey.planner import Progress, Situation
from smartair.survey.survey import make_planner
from smartair.words import spaced

LEAD_IN = 0.15  # s recorded before a segment starts, for the pose filter to settle
PREPARATION = 40.0  # s of tares and fans, roughly
NOTED_EVERY = 1.0  # s of tunnel time between the record's entries of progress, at least


class SurveyWork:
    stride = 0.1

    def __init__(self, run: Run, job: Document) -> None:
        station = run.station
        assert station.motion and station.acquisition
        self._run, self._station = run, station
        self._motion, self._scanner = station.motion, station.acquisition
        self._job = job.parse(SurveyJob)
        self._plan = SurveyPlan(self._job, station.rig)
        self._segments: list[Segment] = []
        self._known: Knowledge | None = None
        self._pipeline: Pipeline | None = None
        self._ending: str | None = None
        self._written, self._noted = False, -np.inf

    @staticmethod
    def estimate(document: Document, rig: LoadedRig, data: Path) -> float:
        """Check the job against the rig, and give the seconds that it takes at most."""
        job = document.parse(SurveyJob)
        check_fan_speed(rig.settings, job.fan_speed_rpm)
        plan = SurveyPlan(job, rig)
        calibration = str(rig.settings.probe.calibration)
        if not rig.simulated and rig.document.files[calibration].startswith(b"# serial: simulated"):
            raise BadInput(f"the rig's probe.calibration: {calibration} is an example; name your own probe's")
        brief = plan.brief(None)
        left = (
            make_planner(brief)
            .progress(Situation(Model(brief).snapshot(), None, plan.region.lower))
            .seconds_left
        )
        return PREPARATION + min(job.time_limit_s, left or np.inf)

    async def amend(self, changes: dict[str, Any], by: str) -> dict[str, Any]:
        raise Refused("only a campaign can be amended")

    async def proceed(self) -> str:
        await self._recall()
        await self._run.ready()
        if not self._ending:
            self._motion.require_attitude(self._job.attitude_deg)
            tare = await self._opening_tare()
            await self._enter_region()
            await self._fans_gate()
            while not self._scanner.tare:  # it grew old at the gate
                tare = await self._opening_tare()
                if not self._station.wind:
                    await self._fans_gate()
            self._ending = await self._measure(tare, await self._start_wind(tare))
        self._run.step = "parking"
        await self._motion.park()
        await self._station.stop_fans()
        await self.conclude()
        await self._closing_tare()
        if not self._written:
            raise Refused(f"{self._ending} There is no field: {self._why_no_field()}")
        return self._ending

    async def _recall(self) -> None:
        """Rebuild what earlier segments taught, from their raw data."""
        if self._known is None:
            self._run.step = "reading the record"
            self._segments = list((await self._run.stored(segments_of)).values())
            if self._segments:
                learned, seconds, flown = await self._station.in_thread(
                    _relearn, self._run.folder, self._plan
                )
                self._know(learned, self._segments[0].pitot_pressure, seconds, flown)
                self._ending = await self._run.stored(lambda store: store.meta.get("ending"))
                if seconds >= self._job.time_limit_s:
                    self._ending = OUT_OF_TIME

    def _know(self, learned: Learned, pitot_pressure: float | None, seconds: float, flown: int) -> Knowledge:
        planner = make_planner(self._plan.brief(pitot_pressure))
        self._known = Knowledge(learned, planner, ThreadPoolExecutor(1, "updater"), None, flown, seconds)
        return self._known

    async def _opening_tare(self) -> Tare:
        """A first tare may take a light wind for an offset, so with manual fans the operator vouches."""
        self._run.step = "taring"
        wind = self._station.wind
        if self._scanner.tare and (not wind or wind.setpoint):
            return self._scanner.tare
        if wind:
            await wind.reach(0)
        else:
            await self._gate("There is no recent tare. Stop the fans, and let the air come to rest")
        while True:
            try:
                return await self._scanner.take_tare(COASTING if wind else 0)
            except Refused as moving:
                await self._gate(f"There is {moving}. Let the air come to rest")

    async def _gate(self, prompt: str) -> None:
        await self._run.gate(prompt)
        await self._run.ready()

    async def _enter_region(self) -> None:
        region, tip = self._plan.region, self._motion.tip
        if np.abs(tip.clip(region.lower, region.upper) - tip).max() > NEAR:
            self._run.step = "entering the region"
            places = self._plan.free_places
            nearest = places[np.argmin(np.linalg.norm(places - tip, axis=1))]
            await self._motion.go(Leg(nearest, self._job.max_speed_m_s or self._plan.space.max_speed))

    async def _fans_gate(self) -> None:
        job, wind = self._job, self._station.wind
        self._run.step = "starting the wind"
        if not wind:
            await self._gate(
                "Bring the fans up" + (f" to {job.fan_speed_rpm:g} rpm" if job.fan_speed_rpm else "")
            )
        elif not wind.setpoint and (
            not self._station.harmless if job.confirm_fans is None else job.confirm_fans
        ):
            await self._gate(
                f"The fans will start at {job.fan_speed_rpm:g} rpm. Check that the tunnel is clear"
            )

    async def _start_wind(self, tare: Tare) -> float | None:
        self._run.step = "starting the wind"
        if self._station.wind and self._job.fan_speed_rpm:
            await self._station.wind.reach(self._job.fan_speed_rpm)
        try:
            pitot_pressure = await self._scanner.steady_pressure(tare)
        except Refused as calm:
            raise Paused(str(calm)) from None
        # Every segment is normalised to the first one's wind.
        return self._segments[0].pitot_pressure if self._segments else pitot_pressure

    async def _measure(self, tare: Tare, pitot_pressure: float | None) -> str:
        run, clock = self._run, self._station.clock
        known = self._known or self._know(Learned(self._plan.brief(pitot_pressure)), pitot_pressure, 0.0, 0)
        run.step, self._written = "measuring", False
        with clock.held():
            start = clock.now() + LEAD_IN
            end = start + self._job.time_limit_s - known.seconds
            segment = Segment(
                start, end, known.seconds, len(self._segments), tare.zeros.tolist(), pitot_pressure, utc_now()
            )
            self._segments.append(segment)
            entry = await run.stored(lambda store: store.add("segment", segment))
        self._pipeline = pipeline = Pipeline(run, self._plan, segment, known, self._report)
        reference = self._plan.reference(pitot_pressure)
        run.post(lambda store: store.update(reference=reference))
        self._station.log(
            "measuring", from_s=round(known.seconds, 2), reference_speed_m_s=round(reference.speed, 3)
        )
        try:
            ending = await pipeline.measure(entry)
        except* WindLost as lost:
            doubtful = max(each.doubtful for each in lost.exceptions if isinstance(each, WindLost))
            pipeline.reached, self._known = max(start, pipeline.reached - doubtful), None
            raise
        finally:
            segment.end = pipeline.reached
            run.post(lambda store: store.replace(entry, segment))
            run.progress |= {"seconds": segment.before + segment.end - start}
        run.post(partial(Store.update, ending=ending))
        await self._motion.settle()
        return ending

    def _report(self, snapshot: Snapshot, progress: Progress) -> None:
        assert self._known and self._pipeline
        known, latencies = self._known, self._pipeline.latencies
        limit = self._job.time_limit_s
        self._run.progress = report = {
            "seconds": known.seconds,
            "time_limit_s": limit,
            "seconds_left": progress.seconds_left if self._job.accuracy_percent else limit - known.seconds,
            "accuracy": progress.accuracy,
            "wanted_accuracy": self._job.accuracy_percent / 100,
            "worst_place_m": progress.worst_place,
            "largest_uncertainty": progress.largest_uncertainty,
            "samples": snapshot.samples,
            "rejected": known.learned.rejected,
            "cells": len(snapshot.cells),
            "legs": known.flown,
            "latency_s": np.percentile(latencies, 99) if latencies else None,
        }
        if known.seconds >= self._noted + max(NOTED_EVERY, known.seconds / 100):
            self._noted = known.seconds
            self._run.post(lambda store: store.add("progress", report))

    def _why_no_field(self) -> str:
        assert self._known
        learned = self._known.learned
        causes = "".join(f", {count} {spaced(cause)}" for cause, count in learned.rejected.items())
        return f"of {learned.counts.sum()} samples, {learned.counts[0]} were valid{causes}."

    async def conclude(self) -> None:
        await self._recall()
        if self._written or not (known := self._known):
            return
        self._run.step = "writing the field"
        with self._station.clock.held():
            snapshot = await known.snapshot()
        writer = await self._run.stored(partial(FieldWriter.of, plan=self._plan))
        self._run.progress |= {
            "seconds": known.seconds,
            "samples": snapshot.samples,
            "rejected": known.learned.rejected,
            "seconds_left": 0.0,
        }
        path = self._run.folder / FIELD_FILE
        give_back()  # what the planner used, as the final fit needs the most
        try:
            known.field = await self._station.in_worker(fit, snapshot, known.field, final=True)
        except Refused as scant:
            self._station.log("no field", "warning", reason=str(scant))
            return
        await self._station.in_worker(writer.final, known.field, path, tally(known.learned, known.seconds))
        self._written = True
        (self._run.folder / LIVE_FILE).unlink(missing_ok=True)
        note_cells(self._run, snapshot)
        final = known.planner.progress(Situation(snapshot, known.field, self._motion.tip, (), known.flown))
        self._run.progress |= {
            "accuracy": final.accuracy,
            "worst_place_m": final.worst_place,
        }
        self._run.post(partial(Store.add, kind="progress", details=dict(self._run.progress)))
        self._station.log("field written", path=path)

    async def _closing_tare(self) -> None:
        self._run.step = "closing tare"
        if self._station.wind:
            await self._station.wind.reach(0)
        else:
            await self._run.gate(
                "The survey is done. Stop the fans for the closing tare, or leave them on to skip it"
            )
        try:
            tare = await self._scanner.take_tare(COASTING)
        except Refused as moving:
            self._station.log("no closing tare", "warning", reason=str(moving))
            return
        drift = self._scanner.drift(np.array(self._segments[-1].tare), tare.zeros)
        reference = self._plan.reference(self._segments[0].pitot_pressure)
        share = drift / (reference.density * reference.speed**2 / 2)
        self._run.progress |= {"zero_drift_pa": drift}
        await self._run.stored(lambda store: store.update(closing_tare=tare.zeros))
        self._station.log(
            "zero drift",
            "warning" if share > 0.005 else "info",
            pa=round(drift, 3),
            percent_of_q=round(100 * share, 3),
        )


def _relearn(folder: Path, plan: SurveyPlan) -> tuple[Learned, float, int]:
    with Store(folder) as store:
        return *relearn(store, plan), legs_flown(store)
