"""The tasks of one segment of a survey. Each is a thin loop round a synchronous piece.

pressures ───────────────┬→ correction ─ samples → updater ─ due → fitter ─ fields → updater
poses → pose ─ states ───┘                            └─ snapshots → planner ─ legs → flight
pressures, poses → recorder
"""

import asyncio
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

import numpy as np

from smartair.blocks import Flag, Poses, Pressures, Samples
from smartair.daemon import live
from smartair.daemon.acquisition import Gaps
from smartair.daemon.bus import Inbox
from smartair.daemon.run import Paused, Run
from smartair.errors import Refused
from smartair.field.base import Field
from smartair.files.store import Store
from smartair.files.surveys import Learned, Segment, SurveyPlan
from smartair.motion.legs import Leg, durations
from smartair.probe.pose import PoseFilter
from smartair.rig.geometry import frames_of
from smartair.survey.model import Snapshot, fit
from smartair.survey.planner import Planner, Progress, Situation

COMMIT = 0.4  # s between writes of raw data
PLAN_AHEAD = 0.6  # s before a leg ends; later than at its start, so that most of its samples count
OUT_OF_TIME = "The time limit is reached."
HOPELESS = 30.0  # s
FIRST_LOOK = 10.0  # s
MOST_MISFITS = 0.9  # the share of samples outside the cone that then pauses a new run
REPORT = 1.0  # s between two reports of progress during a long leg


class WindLost(Paused):
    def __init__(self, cause: str, doubtful: float) -> None:
        super().__init__(f"the wind was lost: {cause}")
        self.doubtful = doubtful  # seconds of samples before it was noticed, which must be left out


@dataclass(frozen=True)
class Fitted:
    field: Field | None


@dataclass
class Knowledge:
    """What outlasts a segment."""

    learned: Learned
    planner: Planner
    # Every use of the model goes through this one thread, so one that was cancelled cannot overlap the next.
    thread: ThreadPoolExecutor
    field: Field | None = None
    flown: int = 0
    seconds: float = 0.0

    async def snapshot(self) -> Snapshot:
        return await asyncio.wrap_future(self.thread.submit(self.learned.model.snapshot))


class Pipeline:
    def __init__(
        self,
        run: Run,
        plan: SurveyPlan,
        segment: Segment,
        known: Knowledge,
        report: Callable[[Snapshot, Progress], None],
    ) -> None:
        assert run.station.motion
        self._run, self._station, self._plan, self._segment = run, run.station, plan, segment
        self._bus, self._clock, self._motion = run.station.bus, run.station.clock, run.station.motion
        self._known, self._report = known, report
        self._ending: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        self.reached = segment.start  # the time up to which the model has its samples
        self.latencies: deque[float] = deque(
            maxlen=2400
        )  # of each block's oldest sample, on reaching the tree

    async def measure(self, entry: int) -> str:
        """Until the survey should end, with the reason."""
        with ExitStack() as stack:

            def inbox(name: str, *topics: str) -> Inbox:
                return stack.enter_context(self._bus.inbox(name, *topics))

            async with asyncio.TaskGroup() as group:
                work = [
                    self._record(inbox("recorder", "pressures", "poses"), entry),
                    self._filter(inbox("pose filter", "poses")),
                    self._correct(inbox("correction", "pressures", "states")),
                    self._update(inbox("updater", "samples", "fields", "requests")),
                    self._fit(inbox("fitter", "due")),
                    self._steer(inbox("planner", "snapshots"), inbox("planner", "departures")),
                    self._fly(inbox("mover", "legs")),
                    live.show(self._run, inbox("live page", "previews"), self._plan),
                ]
                tasks = [group.create_task(each) for each in work]
                ending = await self._ending
                for task in tasks:
                    task.cancel()
        return ending

    def _end(self, reason: str) -> None:
        if not self._ending.done():
            self._ending.set_result(reason)

    async def _record(self, inbox: Inbox, entry: int) -> None:
        blocks: list[Pressures | Poses] = []
        try:
            while True:
                due = self._clock.now() + COMMIT
                while self._clock.now() < due:
                    blocks.append(await inbox.get())
                full, blocks = blocks, []
                await self._run.stored(partial(Store.add_blocks, segment=entry, blocks=full))
                self._run.require_room()
        finally:
            rest = blocks + inbox.drain()
            self._run.post(lambda store: store.add_blocks(entry, rest))

    async def _filter(self, inbox: Inbox) -> None:
        pose = PoseFilter(frames_of(self._plan.rig.settings))
        while True:
            self._bus.publish("states", pose.add(await inbox.get()))

    async def _correct(self, inbox: Inbox) -> None:
        correction = self._plan.rig.correction(np.array(self._segment.tare), self._segment.pitot_pressure)
        windy, gaps = self._segment.start, Gaps(self._station.log)
        while True:
            block = await inbox.get()
            if isinstance(block, Pressures):
                gaps.watch(block.time)
            samples = (
                correction.add_pressures(block)
                if isinstance(block, Pressures)
                else correction.add_states(block)
            )
            if len(samples):
                self._bus.publish("samples", samples)
                calm = Flag.NO_WIND if self._segment.pitot_pressure else Flag.NO_SIGNAL
                windy = samples.time[samples.flag != calm].max(initial=windy)
                self._check_wind(samples.time[-1] - windy)

    def _check_wind(self, calm_for: float) -> None:
        """Without a Pitot the signs come late, so more samples are doubtful."""
        pitot, wind = self._segment.pitot_pressure, self._station.wind
        if pitot and calm_for > 1:
            raise WindLost("the Pitot's dynamic pressure is more than a quarter off", calm_for)
        if not pitot and wind and wind.steady_since is None:
            raise WindLost(f"the fans read {list(wind.measured)} rpm", 2)
        if not pitot and calm_for > 5:
            raise WindLost("the probe has had no signal for 5 s", 35)

    async def _update(self, inbox: Inbox) -> None:
        known, segment, fitting = self._known, self._segment, False
        while True:
            messages = [await inbox.get(), *inbox.drain()]
            with self._clock.held():
                if blocks := [message for message in messages if isinstance(message, Samples)]:
                    await self._learn(Samples.join(blocks))
                for message in messages:
                    if isinstance(message, Fitted):
                        known.field, fitting = message.field, False
                if self.reached >= segment.end:
                    return self._end(OUT_OF_TIME)
                if not fitting and known.learned.model.fit_due(known.field):
                    self._bus.publish("due", (await known.snapshot(), known.field))
                    fitting = True
                for topic in (message for message in messages if isinstance(message, str)):  # requests
                    self._bus.publish(topic, (await known.snapshot(), known.field))

    async def _learn(self, samples: Samples) -> None:
        known, segment = self._known, self._segment
        self.reached = float(np.clip(samples.time[-1] + 1e-7, self.reached, segment.end))
        known.seconds = segment.before + self.reached - segment.start
        if len(admitted := segment.admit(samples, self._plan.region)):
            await asyncio.shield(asyncio.wrap_future(known.thread.submit(known.learned.add, admitted)))
            self.latencies.append(self._clock.now() - samples.time[0])

    async def _fit(self, inbox: Inbox) -> None:
        while True:
            snapshot, field = await inbox.get()
            try:
                field = await self._station.in_worker(fit, snapshot, field)
            except Refused:  # too little to fit as yet
                await self._clock.sleep(REPORT)
            self._bus.publish("fields", Fitted(field))

    async def _steer(self, snapshots: Inbox, departures: Inbox) -> None:
        planner, flown, due = self._known.planner, self._known.flown, -np.inf
        pending: tuple[Leg, ...] = ()
        while True:
            self._bus.publish("requests", "snapshots")
            snapshot, field = await snapshots.get()
            situation = Situation(snapshot, field, self._motion.tip, pending, flown)
            progress = await self._station.in_thread(planner.progress, situation)
            self._report(snapshot, progress)
            self._check_tubes(snapshot)
            if snapshot.seconds > HOPELESS and not snapshot.valid_samples:
                return self._end(f"No sample was valid in {HOPELESS:g} s.")
            if progress.ending and self._plan.job.accuracy_percent:  # zero asks for the whole time limit
                return self._end(progress.ending)
            if self._clock.now() < due - 1e-3:
                await self._clock.sleep(min(REPORT, due - self._clock.now()))
                continue
            leg = await self._station.in_thread(planner.next_leg, situation)
            self._bus.publish("legs", leg)
            due = await departures.get() - PLAN_AHEAD
            flown, pending = flown + len(pending), (leg,)

    def _check_tubes(self, snapshot: Snapshot) -> None:
        """Swapped tubes fit almost no flow, and the few samples that pass give a wrong field."""
        misfits = self._known.learned.counts[Flag.OUTSIDE_CONE] / max(self._known.learned.counts.sum(), 1)
        if self._segment.number == 0 and snapshot.seconds > FIRST_LOOK and misfits > MOST_MISFITS:
            raise Paused(
                f"{misfits:.0%} of the samples fit no flow within the probe's cone. Check the order of "
                "probe.channels, the tubes and the calibration; if they are right, run `smartair resume`"
            )

    async def _fly(self, inbox: Inbox) -> None:
        await self._clock.sleep(self._segment.start - self._clock.now())
        while True:
            route = await self._motion.route(await inbox.get())
            seconds = sum(durations(route, self._motion.tip, self._plan.space.acceleration))
            self._bus.publish("departures", self._clock.now() + seconds)
            for leg in route:
                await self._motion.fly(leg)
            self._known.flown += 1
            path, now = [leg.target for leg in route], self._clock.now()
            flown = {"number": self._known.flown, "path": path, "segment": self._segment.number, "time": now}
            self._run.post(partial(Store.add, kind="leg", details=flown))
