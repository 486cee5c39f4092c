"""A probe, and recordings of it in flows that are known."""

from functools import cache

import numpy as np
from scipy.spatial.transform import Rotation

from smartair.blocks import Poses, Pressures, Samples
from smartair.files.calibrations import Calibration
from smartair.motion.frames import Frames
from smartair.probe.correction import Correction, Setup
from smartair.probe.pose import PoseFilter
from smartair.sim.probe import ModelProbe

PROBE = ModelProbe()
LEVEL = np.array([0.0, 0.0, 0.0, 1.0])


@cache
def calibration(holes=7, cone_deg=60):
    return Calibration.parse(ModelProbe(holes).calibration_table(cone_deg))


def directions(least_deg, most_deg, count=500):
    rng = np.random.default_rng(1)
    cone, roll = np.radians(rng.uniform(least_deg, most_deg, count)), rng.uniform(0, 2 * np.pi, count)
    return np.column_stack([np.cos(cone), np.sin(cone) * np.cos(roll), np.sin(cone) * np.sin(roll)])


def rms(error):
    return float(np.sqrt(np.mean(np.square(error))))


def sway(time):
    """Position and velocity of a probe that goes to and fro along y, at up to 0.25 m/s."""
    return np.outer(0.125 * (1 - np.cos(2 * time)), [0, 1, 0]), np.outer(0.25 * np.sin(2 * time), [0, 1, 0])


def bursts(time, every=0.025, seed=0):
    """When rows arrive: a burst at a time, each a little late."""
    burst = np.ceil(time / every - 1e-9).astype(int)
    return burst * every + np.random.default_rng(seed).exponential(0.0005, burst.max() + 1)[burst]


def swaying_poses(seconds, rate=500):
    time = np.arange(0, seconds, 1 / rate)
    return Poses(time + 4000, time, sway(time)[0], np.tile(LEVEL, (len(time), 1)))


def swaying_pressures(time, flow=lambda position: [10.0, 0, 0], static=0.0, density=1.2):
    position, velocity = sway(time)
    return PROBE.pressures(flow(position) - velocity, np.zeros(len(time)) + static, density)


def setup(channels=7, **settings):
    return Setup(**{"holes": tuple(range(7)), "tare": np.zeros(channels), "density": 1.2, **settings})


def correct(poses, pressures, settings, frames=None):
    correction = Correction(calibration(), settings)
    states = PoseFilter(frames or Frames()).add(poses)
    return Samples.join([correction.add_pressures(pressures), correction.add_states(states)])


def on_time(time, values):
    return Pressures(time + 77, time, values)


def velocity(samples):
    return np.column_stack([samples.values[name] for name in "uvw"])


def waved(path, frames, flow, rate=1000):
    """A recorded hand's poses, the pressures of a probe that it waves through a uniform flow, and the tip.

    The true motion is a spline through the poses, whose noise the probe therefore feels too.
    """
    from scipy.interpolate import CubicSpline
    from scipy.spatial.transform import RotationSpline

    rows = np.loadtxt(path)
    since = rows[:, 0] - rows[0, 0]
    time = np.arange(0.001, since[-1], 1 / rate)
    position, turning = (
        CubicSpline(since, rows[:, 1:4]),
        RotationSpline(since, Rotation.from_quat(rows[:, 4:])),
    )
    (before, _), (tip, attitude), (after, _) = (
        frames.tip(position(at), turning(at).as_quat()) for at in (time - 1e-4, time, time + 1e-4)
    )
    relative = attitude.inv().apply(flow - (after - before) / 2e-4)
    values = PROBE.pressures(relative, np.zeros(len(time)), 1.2)
    return Poses(rows[:, 0], since, rows[:, 1:4], rows[:, 4:]), on_time(time, values), tip


def facing_the_flow(path):
    """Frames that put the recorded hand's probe, 0.3 m long, along x on average."""
    mean = Rotation.from_quat(np.loadtxt(path)[:, 4:]).mean()
    return Frames(rotation=mean.inv(), tool_offset=np.array([-0.3, 0.0, 0.05]))
