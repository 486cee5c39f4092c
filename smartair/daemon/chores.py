"""Short work that prepares the rig. Each function checks its command at once, and gives the work."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

import numpy as np

from smartair import protocol
from smartair.blocks import VELOCITY, Array, Poses, Pressures, Samples
from smartair.daemon.acquisition import COASTING, Acquisition
from smartair.daemon.motion import SLOW, STILL, Motion
from smartair.daemon.station import Station
from smartair.daemon.wind import check_fan_speed
from smartair.errors import Refused
from smartair.files.surveys import corrected
from smartair.motion.legs import Leg
from smartair.probe.lag import measure_lag

Chore = Callable[[], Awaitable[dict[str, Any]]]
LAG_SWEEPS = 3  # out and back
STRETCHES = 16  # of the sweep's line, whose scatter tells what turbulence can feign


def motion_of(station: Station) -> Motion:
    if not station.motion:
        raise Refused("this rig has no mover")
    return station.motion


def _scanner_of(station: Station) -> Acquisition:
    if not station.acquisition:
        raise Refused("this rig has no scanner")
    return station.acquisition


def _moving(motion: Motion, move: Callable[[], Awaitable[None]]) -> Chore:
    async def work() -> dict[str, Any]:
        await move()
        return {"position_m": motion.tip.round(5)}

    return work


def jog(station: Station, command: protocol.Jog) -> Chore:
    motion = motion_of(station)
    target = np.array(command.to_m) if command.to_m else motion.tip + np.array(command.step_m)
    if command.step_m:  # the noise of a pose must not put an axis that stays where it is past its limit
        inside = target.clip(motion.space.lower, motion.space.upper)
        target = np.where(np.equal(command.step_m, 0) & (np.abs(inside - target) < STILL), inside, target)
    leg = Leg(target, command.speed_m_s or min(SLOW, motion.settings.max_speed_m_s))
    motion.guard(leg)
    return _moving(motion, lambda: motion.fly(leg))


def park(station: Station, command: protocol.Park) -> Chore:
    motion = motion_of(station)
    if not motion.settings.park_m:
        raise Refused("mover.park_m: the rig file names no place to park")
    return _moving(motion, motion.park)


def home(station: Station, command: protocol.Home) -> Chore:
    motion = motion_of(station)
    motion.guard_homing(command.here)
    return _moving(motion, lambda: motion.home(command.here))


def tare(station: Station, command: protocol.Tare) -> Chore:
    scanner = _scanner_of(station)

    async def work() -> dict[str, Any]:
        if station.wind:
            await station.wind.reach(0)
        return {"zeros_pa": (await scanner.take_tare(COASTING if station.wind else 0)).zeros.round(4)}

    return work


def lag(station: Station, command: protocol.Lag) -> Chore:
    """Sweeps out and back overlay only when the lag is right."""
    motion, scanner, rig = motion_of(station), _scanner_of(station), station.rig
    check_fan_speed(rig.settings, command.fan_speed_rpm)
    if not (zeros := scanner.tare):
        raise Refused("there is no recent tare; run `smartair tare` in still air")
    if why := motion.unready:
        raise Refused(why)
    start, end = np.array(command.from_m), np.array(command.to_m)
    speed = float(motion.space.fastest(start, end[None])[0]) or SLOW
    motion.space.check(start, Leg(end, speed))

    async def sweep() -> None:
        for target in [end, start] * LAG_SWEEPS:
            await motion.fly(Leg(target, speed))

    async def work() -> dict[str, Any]:
        await motion.go(Leg(start, speed))
        if station.wind and command.fan_speed_rpm:
            await station.wind.reach(command.fan_speed_rpm)
        correction = rig.correction(zeros.zeros, await scanner.steady_pressure(zeros))
        blocks: list[Pressures | Poses] = []
        with station.bus.inbox("lag sweep", "pressures", "poses") as inbox:
            async with asyncio.TaskGroup() as tasks:
                sweeping = tasks.create_task(sweep())
                while not sweeping.done():
                    blocks.append(await inbox.get())
        samples = await station.in_thread(lambda: Samples.join(list(corrected(blocks, rig, correction))))
        remaining, error = await station.in_thread(measure_lag, samples)
        _require_unmirrored(samples, remaining, start, end)
        return {"lag_s": round(rig.settings.probe.lag_s + remaining, 4), "lag_error_s": round(error, 4)}

    return work


def _require_unmirrored(samples: Samples, lag: float, start: Array, end: Array) -> None:
    """Swapped opposite holes, or a reversed axis, mirror the flow, and no sample shows it.

    But the tip's own velocity, which the correction takes out, is then left in twice over.
    """
    used, way = samples[samples.valid], end - start
    along = np.interp(used.time - lag, used.time, (used.position - start) @ way / (way @ way))
    pace, stretch = np.gradient(along, used.time), np.floor(along * STRETCHES)
    both_ways = [rows for n in range(STRETCHES) if np.unique(pace[rows := stretch == n] > 0).size == 2]
    for axis in np.flatnonzero(np.abs(way) > 0.1 * np.linalg.norm(way)):
        own, measured = pace * way[axis], used.values[VELOCITY[axis]]
        left_in = [np.polyfit(own[rows], measured[rows], 1)[0] for rows in both_ways]
        if np.mean(left_in) > max(1, 4 * np.std(left_in) / np.sqrt(len(left_in))):
            raise Refused(
                f"the flow is mirrored in {'xyz'[axis]}: are the tubes of opposite holes swapped, "
                "or is probe.mounting_deg or the direction of the mover's axis wrong?"
            )
