"""A campaign's run: read the record, choose the next step, carry it out, and again."""

from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from smartair.daemon import campaign_amendments
from smartair.daemon.campaign_steps import Finished, experiments_left, next_step, own, spent, validations
from smartair.daemon.campaign_traverse import Traverse
from smartair.daemon.experiment import Experimenter
from smartair.daemon.run import Paused, Run
from smartair.daemon.wind import check_fan_speed
from smartair.errors import BadInput, Refused
from smartair.files.campaign_reuse import reused
from smartair.files.campaign_terrain import require_millimetres
from smartair.files.campaigns import TABLE_FILE, CampaignRun, Experiment, Pause, Purpose
from smartair.files.rigs import LoadedRig
from smartair.files.store import Store
from smartair.files.tables import save_csv
from smartair.rig.campaign_job import Changes
from smartair.settings import Document, validate

TALLEST_PROFILE = 5  # m
SENSITIVITY_FILE = "sensitivity.csv"
TERRAIN_CHANGE, BETWEEN_HEIGHTS = 60.0, 3.0  # s, roughly


class CampaignWork:
    stride = 5.0

    def __init__(self, run: Run, job: Document) -> None:
        self._run, self._station, self._document = run, run.station, job
        self._blank = CampaignRun(job, run.station.rig.settings)
        self._traverse = Traverse(self._blank, run.station.rig) if run.station.motion else None
        self._amendments = 0  # that have come since this was made
        self._finishing = False

    @staticmethod
    def estimate(document: Document, rig: LoadedRig, data: Path) -> float:
        """Check the job against the rig and what it reuses, and give the seconds that its budget takes."""
        campaign = CampaignRun(document, rig.settings)
        _check_units(campaign)
        check_fan_speed(rig.settings, campaign.job.fan_speed_rpm)
        if rig.settings.mover:
            Traverse(campaign, rig)
        if campaign.job.study.goal == "sensitivity" and not campaign.inputs:
            raise BadInput("study.goal: sensitivity needs a terrain with an input, given as [low, high]")
        experiments, _ = reused(campaign, document, data)
        return experiments_left(CampaignRun(document, rig.settings, experiments)) * _seconds_each(campaign)

    async def amend(self, changes: dict[str, Any], by: str) -> dict[str, Any]:
        """It applies from the next experiment that is chosen."""
        checked = validate(Changes, changes)
        if self._finishing:
            raise Refused("the campaign has run its last experiment; a new job can reuse this run")
        self._amendments += 1
        settings = await self._run.stored(partial(campaign_amendments.amend, changes=checked, by=by))
        self._station.log("amended", by=by, **checked.model_dump(exclude_defaults=True))
        await self._read()
        return settings

    async def proceed(self) -> str:
        run, station, self._finishing = self._run, self._station, False
        run.step = "reading the record"
        for note in await run.stored(self._take_in_reused):
            station.log("reused", "warning", reason=note)
        campaign = await self._read()
        await run.ready()
        if station.motion:
            station.motion.require_attitude(campaign.job.attitude_deg)
        experimenter = Experimenter(run, campaign, self._traverse)
        while not isinstance(step := await self._choose(), Finished):
            if isinstance(step, Pause):
                await run.stored(partial(Store.add, kind="pause", details=step))
                raise Paused(step.reason)
            station.log("experiment", number=step.number, purpose=step.purpose, **step.parameters)
            await experimenter.carry_out(step)
            self._announce((await self._read()).experiments[-1])
        run.step = "parking"
        await experimenter.clear_the_way()
        if station.motion:
            await station.motion.park()
        if station.wind:
            await station.wind.stop()
        else:
            station.log("the fans may be stopped", "warning")
        await self.conclude()
        run.progress |= {"share_done": 1.0, "seconds_left": 0.0}
        return step.reason

    def _take_in_reused(self, store: Store) -> list[str]:
        """Once, so that the run then stands on its own. Gives what was assumed of the tables."""
        if store.entries("experiment"):
            return []
        experiments, notes = reused(self._blank, self._document, store.folder.parent)
        with store.together():
            for experiment in experiments:
                store.add("experiment", experiment.entry())
        return notes

    async def _choose(self) -> Experiment | Pause | Finished:
        self._run.step = "choosing the next experiment"
        while True:
            amendments = self._amendments
            step = await self._station.in_worker(next_step, await self._read())
            if amendments == self._amendments:
                break
        self._finishing = isinstance(step, Finished)
        if not isinstance(step, Pause) and step.misclassified_share is not None:
            self._run.progress |= {"misclassified_share": step.misclassified_share}
        return step

    async def _read(self) -> CampaignRun:
        campaign = await self._run.stored(CampaignRun.of)
        self._run.progress = self._run.progress | _progress(campaign)
        return campaign

    def _announce(self, experiment: Experiment) -> None:
        log, number = self._station.log, experiment.number
        if experiment.fault:
            log("experiment failed", "warning", number=number, reason=experiment.fault)
        else:
            log("experiment done", number=number, distance=experiment.distance, verdict=experiment.verdict)

    async def conclude(self) -> None:
        self._run.step = "writing the results"
        campaign, station, folder = await self._read(), self._station, self._run.folder
        await station.in_thread(save_csv, campaign.table(), folder / TABLE_FILE, overwrite=True)
        if campaign.job.study.goal == "sensitivity" and (
            indices := await station.in_worker(_indices, campaign)
        ):
            await station.in_thread(save_csv, indices, folder / SENSITIVITY_FILE, overwrite=True)


def _check_units(campaign: CampaignRun) -> None:
    job = campaign.job
    require_millimetres("benchmark.height_mm", job.benchmark.height_mm)
    if (levels := job.profile.levels_mm)[-1] < TALLEST_PROFILE:  # a taller one may well begin below 1 mm
        require_millimetres(
            "profile.heights_mm" if job.profile.heights_mm else "profile.lowest_mm", levels[0]
        )
    for key, value in job.terrain:
        if isinstance(value, tuple | float):
            require_millimetres(f"terrain.{key}", np.abs(value).max())
    if job.terrain.family == "table":
        require_millimetres("terrain.heights_mm", 1000 * campaign.terrains.terrain([]).heights.max())


def _progress(campaign: CampaignRun) -> dict[str, Any]:
    job, done, left = campaign.job, len(own(campaign, *Purpose)), experiments_left(campaign)
    summary = f"{spent(campaign)} of {campaign.budget} experiments"
    if campaign.threshold is None:
        summary = f"{len(campaign.benchmark)} of {job.benchmark.repeats} benchmark repeats"
    elif validated := len(validations(campaign)):
        summary = f"{validated} of {job.study.validations} validation experiments"
        left = job.study.validations - validated
    return {
        "summary": summary,
        "share_done": done / max(done + left, 1),
        "seconds_left": left * _seconds_each(campaign),
        "experiments": len(campaign.experiments),
        "benchmark_repeats": len(campaign.benchmark),
        "spent": spent(campaign),
        "budget": campaign.budget,
        "equivalent": sum(each.verdict == "equivalent" for each in campaign.learned),
        "failed": sum(bool(each.fault) for each in campaign.experiments),
        "threshold": campaign.threshold,
    }


def _seconds_each(campaign: CampaignRun) -> float:
    profile = campaign.job.profile
    planned = TERRAIN_CHANGE + profile.settle_s + len(campaign.heights) * (profile.record_s + BETWEEN_HEIGHTS)
    # The median, since one experiment may have waited at its gate all night.
    return median([planned, *(each.seconds or planned for each in own(campaign, *Purpose))])


def _indices(campaign: CampaignRun) -> dict[str, list[Any]] | None:
    """Sobol' indices as columns: a line for each input's main and total index, and for each pair."""
    study = campaign.study()
    if not study or study.experiments < study.initial:
        return None
    found, keys = study.sensitivity(), [each.key for each in campaign.inputs]
    lines = [
        *(("main", key, found.main[i], *found.main_interval[i]) for i, key in enumerate(keys)),
        *(("total", key, found.total[i], *found.total_interval[i]) for i, key in enumerate(keys)),
        *(
            ("interaction", f"{keys[i]} {key}", found.interaction[i, j], *found.interaction_interval[i, j])
            for j, key in enumerate(keys)
            for i in range(j)
        ),
    ]
    columns = dict(
        zip(("index", "inputs", "value", "low", "high"), map(list, zip(*lines, strict=True)), strict=True)
    )
    return columns | {"simulated": [int(campaign.simulated)] * len(lines)}
