"""The probe's numerics: held-out errors, rejection, pose filtering, clocks, lag and cost."""

import numpy as np
from scipy.signal import lfilter

from benchmarks.flows import SHARED
from benchmarks.tables import print_rows
from benchmarks.timing import cpu_seconds
from smartair.blocks import Poses, Pressures
from smartair.files.calibrations import Calibration, read_contents
from smartair.motion.frames import Frames
from smartair.probe.clock import ClockFit
from smartair.probe.correction import Correction, warm_up
from smartair.probe.lag import measure_lag
from smartair.probe.pose import PoseFilter
from smartair.sim.probe import ModelProbe
from tests.probe import helpers
from tests.probe.helpers import rms

DATA = SHARED / "data"


def held_out():
    yield "simulated seven-hole, one point in eight", *helpers.calibration().describe()["held_out"].values()
    if not DATA.is_dir():
        return
    for path in sorted(DATA.glob("calibrations/*.pcf")):
        yield f"{path.name}, vendor's check rows", *Calibration.load(path).describe()["held_out"].values()
    points = read_contents((DATA / "calibrations/seven-hole.csv").read_bytes(), "").points
    row, column = np.divmod(np.arange(41 * 41), 41)
    within = points.direction[:, 0] > np.cos(np.radians(45))
    for name, fitted in ("half", (row + column) % 2 == 0), ("a 6° grid", (row % 2 == 0) & (column % 2 == 0)):
        errors = Calibration(points[fitted]).errors(points[~fitted & within])
        yield f"seven-hole.csv within 45°, {name} fitted", *errors.values()


def acceptance():
    """Each set of flows follows a quarter of a second in the stream, as a survey would meet it."""
    rng, time = np.random.default_rng(0), np.arange(100, 20_350) / 1000
    poses = Poses(*[np.arange(0, 21, 0.1)] * 2, np.zeros((210, 3)), np.tile(helpers.LEVEL, (210, 1)))
    for holes, cone in (7, 60), (5, 40), (4, 35):
        calibration, shares = helpers.calibration(holes, cone), []
        for least, most in (0, cone - 3), (cone + 3, 90), (90, 180):
            flow = 10 * np.vstack([helpers.directions(0, 5, 250), helpers.directions(least, most, 20_000)])
            pressures = ModelProbe(holes).pressures(flow, np.full(len(flow), -500), 1.2)
            pressures += rng.normal(0, 0.3, pressures.shape)
            shares.append(100 * calibration.reduce(pressures[250:]).valid.mean())
        correction = Correction(calibration, helpers.setup(holes, holes=tuple(range(holes))))
        correction.add_states(PoseFilter(Frames()).add(poses))
        surveyed = correction.add_pressures(helpers.on_time(time, pressures))
        yield f"{holes} holes, {cone}°", *shares, 100 * surveyed.valid[250:].mean()


def legs(time):
    """Position and velocity along y of legs at 0.25 m/s that reverse at 2 m/s²."""
    fine = np.arange(0, time[-1] + 0.01, 1e-4)
    speed = np.clip(2 * (np.abs((fine - 0.5) % 2 - 1) - 0.5), -0.25, 0.25)
    return (np.outer(np.interp(time, fine, part), [0, 1, 0]) for part in (np.cumsum(speed) * 1e-4, speed))


def tracking():
    rng = np.random.default_rng(0)
    movers = (
        ("robot, 500 Hz, 0.02 mm noise", 500, 2e-5, 0),
        ("capture, 100 Hz, 0.2 mm noise", 100, 2e-4, 0),
        ("traverse, 20 Hz, 2 ms jitter", 20, 1e-6, 0.002),
    )
    for name, rate, noise, jitter in movers:
        time = np.arange(0, 20, 1 / rate)
        position, _ = legs(time + rng.normal(0, jitter, len(time)))
        position += rng.normal(0, noise, position.shape)
        poses = Poses(time, time, position, np.tile(helpers.LEVEL, (len(time), 1)))
        wanted = np.arange(0.5, 19, 0.001)
        tip, (place, velocity) = PoseFilter(Frames()).add(poses).at(wanted), legs(wanted)
        yield name, *(1e3 * 3**0.5 * rms(e) for e in (tip.position - place, tip.velocity - velocity))
    if DATA.is_dir():
        path, flow = DATA / "poses/hand-held.txt", np.array([10.0, 0, 0])
        frames = helpers.facing_the_flow(path)
        poses, pressures, tip = helpers.waved(path, frames, flow)
        samples = helpers.correct(poses, pressures, helpers.setup(), frames)
        errors = samples.position - tip[: len(samples)], helpers.velocity(samples) - flow
        yield (
            "hand-held.txt, the flow read at 10 m/s",
            *(1e3 * 3**0.5 * rms(e[samples.valid]) for e in errors),
        )


def clocks():
    for drift in 0, 1e-4, 1e-2:
        time = np.arange(0, 120, 0.001 * (1 + drift))
        _, fitted, _ = ClockFit().add(np.arange(len(time)) / 1000, helpers.bursts(time, 0.016))
        error = 1e3 * (fitted - time)[time > 2]
        yield 100.0 * drift, rms(error), np.abs(error).max()


def lags():
    time, poses = np.arange(0, 2 * np.pi, 0.001), helpers.swaying_poses(6.4)
    for turbulence in 0.01, 0.1:
        found = []
        for seed in range(100):
            gusts = lfilter(
                [0.2], [1, -0.98], np.random.default_rng(seed).normal(size=(len(time), 3)), axis=0
            )

            def flow(position, gusts=turbulence * gusts):
                wake = np.exp(-(((position[:, 1:2] - 0.12) / 0.03) ** 2))
                return 10 * (np.array([1, 0, 0]) * (1 - 0.4 * wake) + (0.1 + wake) * gusts)

            pressures = helpers.on_time(time + 0.02, helpers.swaying_pressures(time, flow))
            found.append(measure_lag(helpers.correct(poses, pressures, helpers.setup())))
        lag, error = 1e3 * np.array(found).T
        yield (
            100 * turbulence,
            lag.mean(),
            rms(lag - 20),
            rms(error),
            100 * np.mean(np.abs(lag - 20) < 2 * error),
        )


def correct_in_blocks(correction, poses, pressures, rate):
    pose_filter = PoseFilter(Frames())
    for block in range(40 * len(pressures) // rate):
        correction.add_states(pose_filter.add(poses[block * 25 // 2 : (block + 1) * 25 // 2]))
        correction.add_pressures(pressures[block * rate // 40 : (block + 1) * rate // 40])


def costs():
    seconds = 20
    for rate in 1000, 10_000:
        time, poses = np.arange(0, seconds, 1 / rate), helpers.swaying_poses(seconds)
        extra = np.column_stack([60 + 0 * time, 0 * time, np.sin(70 * time), 0 * time])
        values = np.hstack([helpers.swaying_pressures(time), extra])
        values += np.random.default_rng(0).normal(0, 0.3, values.shape)
        pressures = Pressures(time, helpers.bursts(time), values)
        everything = {
            "pitot": (7, 8),
            "reference_pressure": 60.0,
            "phase_channel": 9,
            "scalars": {"T": (10, 1, 0)},
        }
        for name, settings in ("holes only", {}), ("Pitot, scalar and phase", everything):
            correction = Correction(helpers.calibration(), helpers.setup(11, **settings))
            spent = cpu_seconds(correct_in_blocks, correction, poses, pressures, rate)
            yield f"{rate} Hz, {name}", 100 * spent / seconds


def reduction():
    pressures = helpers.PROBE.pressures(10 * helpers.directions(0, 55, 10**6), np.zeros(10**6), 1.2)
    for block, repeats in (25, 2000), (10**6, 1):
        spent = sum(cpu_seconds(helpers.calibration().reduce, pressures[:block]) for _ in range(repeats))
        yield block, 1e6 * spent / (block * repeats)


def main():
    warm_up()
    if not DATA.is_dir():
        print("The public data in ../shared is absent, so only simulated probes are measured.\n")
    print_rows("Left out of the fit | Points | Rejected | Angle, ° | Speed, % | Static, % of q", held_out())
    print_rows("Accepted, % | Inside | Outside, to 90° | Reversed | Reversed, in a survey", acceptance())
    print_rows("Poses | Position, mm | Velocity, mm/s", tracking())
    print_rows("Clock's drift, % | Time error, ms | Worst, ms", clocks())
    print_rows("Turbulence, % | Mean lag, ms | Error, ms | Stated error, ms | Within two errors, %", lags())
    print_rows("Pressures, with poses at 500 Hz | % of a core", costs())
    print_rows("Rows in a call of `reduce` | µs per row", reduction())


if __name__ == "__main__":
    main()
