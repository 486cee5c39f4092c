"""One experiment: set the terrain, gate, fans, let the flow settle, then traverse and record."""

from smartair.blocks import Array
from smartair.campaign.terrain import Terrain
from smartair.daemon.campaign_traverse import Traverse, element_boxes
from smartair.daemon.experiment_quality import Measurement, Spoiled, require_terrain
from smartair.daemon.run import Run
from smartair.errors import BadInput, DeviceFault, Refused
from smartair.files.campaigns import CampaignRun, Experiment
from smartair.files.store import utc_now
from smartair.motion.legs import Leg
from smartair.rig.roles import Request, Wanted

DRIVEN_PATIENCE, OPERATOR_PATIENCE = 120.0, 3600.0  # s beyond the records' own length


class Experimenter:
    """Made anew whenever a campaign starts or resumes, since anything may have happened in between."""

    def __init__(self, run: Run, campaign: CampaignRun, traverse: Traverse | None) -> None:
        station = run.station
        assert station.terrain and station.records
        self._run, self._station, self._traverse = run, station, traverse
        self._terraformer, self._records = station.terrain, station.records
        self._job, self._terrains = campaign.job, campaign.terrains
        self._fans_confirmed = False  # of fans that an operator runs

    async def carry_out(self, experiment: Experiment) -> None:
        """It goes on record when it ends, spoiled or not. If it is interrupted, nothing of it does."""
        run, clock = self._run, self._station.clock
        run.require_room()
        experiment.name = f"r{run.id.partition('-')[0]}-e{experiment.number:04d}"
        experiment.started, began = utc_now(), clock.now()
        measurement = Measurement(self._job, experiment)
        try:
            await self._set_terrain(experiment.name, self._terrains.terrain(experiment.theta))
            await self._measure(measurement)
        except Spoiled as cause:
            experiment.fault = str(cause)
        experiment.seconds = clock.now() - began
        await run.stored(measurement.commit)

    async def clear_the_way(self) -> None:
        """Take the probe out of the elements' reach. From here on, the guard assumes them fully raised."""
        if not (motion := self._station.motion):
            return
        assert self._traverse
        if not await self._station.in_thread(self._traverse.is_out_of_the_way, motion.tip):
            await self._read_terrain()
            await motion.go(Leg(self._traverse.refuge, motion.settings.max_speed_m_s))
            if not await self._station.in_thread(self._traverse.is_out_of_the_way, motion.tip):
                raise Refused("the probe is in the way of the roughness elements, so they do not move")
        motion.set_elements(None)

    async def _set_terrain(self, name: str, terrain: Terrain) -> None:
        self._run.step = "setting the terrain"
        await self.clear_the_way()
        link, complaint = self._terraformer, None
        with link.using() as terraformer:
            try:
                await terraformer.set(name, terrain.heights, terrain.rotations)
            except DeviceFault as cause:  # which may mean no more than that an element fell short
                complaint = str(cause)
        if not terraformer.by_operator:
            await self._verify(terrain)
        if complaint:
            raise link.fail(complaint)

    async def _verify(self, terrain: Terrain) -> None:
        if actual := await self._read_terrain():
            require_terrain(terrain, actual, self._job.quality.terrain_tolerance_mm)

    async def _read_terrain(self) -> tuple[Array, Array] | None:
        """The guard trusts only heights that were read back."""
        with self._terraformer.using() as terraformer:
            actual = await terraformer.read()
        if actual and (motion := self._station.motion) and (grid := self._station.rig.settings.terrain):
            motion.set_elements(element_boxes(grid, actual[0]))
        return actual

    async def _measure(self, measurement: Measurement) -> None:
        experiment, motion, wind = measurement.experiment, self._station.motion, self._station.wind
        levels = list(range(len(self._job.profile.levels_mm)))
        batches = [[level] for level in levels] if motion else [levels]
        requests = [self._request(experiment.name, batch) for batch in batches]
        # An operator who does it all may well record first and confirm afterwards.
        asked_early = not (motion or wind)
        if asked_early:
            await self._ask(requests[0])
        await self._gate(experiment.name)
        if self._terraformer.device.by_operator:
            await self._verify(self._terrains.terrain(experiment.theta))
        if wind:
            self._run.step = "starting the wind"
            await wind.reach(self._job.fan_speed_rpm)
        steady = wind and wind.steady_since
        if not asked_early:
            self._run.step = "letting the flow settle"
            await self._station.clock.sleep(self._job.profile.settle_s)
        for level, request in enumerate(requests):
            self._run.step = "waiting for the records"
            if motion and self._traverse:
                self._run.step = f"recording at {self._job.profile.levels_mm[level]:g} mm"
                await motion.go(Leg(self._traverse.places[level], motion.settings.max_speed_m_s))
            if not asked_early:
                await self._ask(request)
            await self._station.in_thread(measurement.add, request.files, await self._collect(request))
            if wind and wind.steady_since != steady:
                raise Spoiled(f"the fans did not hold {self._job.fan_speed_rpm:g} rpm")

    async def _gate(self, name: str) -> None:
        job, wind, tasks = self._job, self._station.wind, []
        if self._terraformer.device.by_operator:
            tasks.append(f"load the terrain {name}")
        if not wind and (tasks or not self._fans_confirmed or not self._station.motion):
            tasks.append(f"have the fans steady at {job.fan_speed_rpm:g} rpm")
        if not self._station.motion:
            tasks.append(f"be ready to record the profile as {job.profile.pattern(name, 0, 0)} and so on")
        if tasks or job.confirm_each_experiment or (wind and job.confirm_fans and not wind.setpoint):
            # Driven fans stop during a long wait, so every gate is also their permission to start.
            tasks.append("check that the tunnel is clear")
            fans = f" runs the fans at {job.fan_speed_rpm:g} rpm" if wind else " is next"
            self._run.step = "at the gate"
            await self._run.gate(f"Experiment {name}{fans}: {'; '.join(tasks)}")
        self._fans_confirmed = True

    def _request(self, name: str, levels: list[int]) -> Request:
        profile = self._job.profile
        files = tuple(
            Wanted(profile.pattern(name, level, probe), probe, profile.levels_mm[level] / 1000)
            for level in levels
            for probe in range(profile.probes)
        )
        patience = profile.patience_s or (DRIVEN_PATIENCE if self._station.motion else OPERATOR_PATIENCE)
        return Request(name, files, profile.record_s, len(levels) * profile.record_s + patience)

    async def _ask(self, request: Request) -> None:
        with self._records.using() as records:
            await records.request(request)

    async def _collect(self, request: Request) -> list[tuple[str, bytes]]:
        try:
            with self._records.using() as records:
                return await records.collect(request)
        except BadInput as error:
            raise Spoiled(str(error)) from None
