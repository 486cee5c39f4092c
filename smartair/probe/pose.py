"""Where the probe's tip is, how it points and how fast it moves, from the mover's poses."""

from dataclasses import dataclass

import numpy as np
from filterpy.kalman import KalmanFilter

from smartair.blocks import Array, Block, Mask, Poses
from smartair.compiled import kernel
from smartair.motion.frames import Frames
from smartair.probe.clock import ClockFit

BANDWIDTH = 2 * np.pi * 12  # rad/s; above what an arm or a hand does, whatever the rate of the poses
MAX_GAP = 0.25  # s without a pose that is bridged
SETTLING = 0.029  # s after the first pose, or a longer gap, before the rates are known
_START = np.diag(BANDWIDTH ** np.array([1, 3, 5])) * [10, 1000, 100]  # wide, so that the first poses decide
_POSITION = np.array([[1.0, 0.0, 0.0]])
_MOTION, _MOTION_POWERS = np.array([[1, 1, 1 / 2], [0, 1, 1], [0, 0, 1]]), [[0, 1, 2], [0, 0, 1], [0, 0, 0]]
_JERK, _JERK_POWERS = 1 / np.array([[20, 8, 6], [8, 3, 2], [6, 2, 1]]), [[5, 4, 3], [4, 3, 2], [3, 2, 1]]


@dataclass(frozen=True)
class States(Block):
    """The probe's tip in the tunnel's frame, on the rig's clock."""

    position: Array  # (n, 3)
    orientation: Array  # (n, 4), quaternions x, y, z, w: the probe's frame to the tunnel's
    velocity: Array  # (n, 3)
    angular_velocity: Array  # (n, 3), rad/s
    tracked: Mask  # false just after the start and after a gap, when the rates are unknown and given as 0

    def at(self, time: Array) -> "States":
        """Interpolate, to times no later than the last state. Where not `tracked`, the values are NaN."""
        after = np.searchsorted(self.time, time)
        tracked = np.zeros(len(time), bool)
        inside = (after > 0) & (after < len(self))
        tracked[inside] = self.tracked[after[inside]] & self.tracked[after[inside] - 1]
        used = self[max(after.min(initial=len(self)) - 1, 0) : after.max(initial=0) + 1]
        turning = (
            _product(np.column_stack([used.angular_velocity, np.zeros(len(used))]), used.orientation) / 2
        )
        pose, rate = np.full((2, len(time), 7), np.nan)
        pose[tracked], rate[tracked] = _hermite(
            used.time,
            np.hstack([used.position, used.orientation]),
            np.hstack([used.velocity, turning]),
            time[tracked],
        )
        return _states(time, pose, rate, tracked)


class PoseFilter:
    """A Kalman filter of constant acceleration on the tip's position and the probe's quaternion.

    Filtering the tip, not the flange, puts the rotation about the tool offset into its velocity. The seven
    coordinates share one covariance, so they are the columns of one filter.
    """

    def __init__(self, frames: Frames) -> None:
        self._frames = frames
        self._clock = ClockFit()
        self._kalman = KalmanFilter(dim_x=3, dim_z=1)
        self._kalman.x = np.zeros((3, 7))
        self._time = self._started = -np.inf

    def add(self, poses: Poses) -> States:
        """One state for each pose, but for those that are not finite or repeat a timestamp."""
        size = np.linalg.norm(poses.orientation, axis=1)
        poses = poses[np.isfinite(poses.position.sum(axis=1) + size) & (size > 0)]
        rows, time, step = self._clock.add(poses.time, poses.arrived)
        follows = np.maximum(step, np.diff(time, prepend=self._time)) <= MAX_GAP
        started = np.maximum.accumulate(np.where(follows, self._started, time))
        tracked = time - started > SETTLING
        estimates = np.empty((0, 3, 7))
        if len(rows):
            self._time, self._started = time[-1], started[-1]
            place, attitude = self._frames.tip(poses.position[rows], poses.orientation[rows])
            measured = np.hstack([place, attitude.as_quat()])
            estimates = self._filter(measured, np.minimum(step, MAX_GAP), follows)
        return _states(time, estimates[:, 0], estimates[:, 1] * tracked[:, None], tracked)

    def _filter(self, measured: Array, step: Array, follows: Mask) -> Array:
        # Only the ratio of the two noises matters. This one gives the same bandwidth at every rate.
        motion = _MOTION * step[:, None, None] ** _MOTION_POWERS
        jerk = _JERK * step[:, None, None] ** _JERK_POWERS * BANDWIDTH**6
        kalman, estimates = self._kalman, np.empty((len(step), 3, 7))
        for row, pose in enumerate(measured):
            if pose[3:] @ kalman.x[0, 3:] < 0:  # q and −q are the same attitude
                pose[3:] *= -1
            if follows[row]:
                kalman.predict(F=motion[row], Q=jerk[row])
                kalman.update(pose, R=np.array([[1 / step[row]]]), H=_POSITION)
            else:
                kalman.x, kalman.P = _POSITION.T * pose, _START
            estimates[row] = kalman.x
        return estimates


def _states(time: Array, pose: Array, rate: Array, tracked: Mask) -> States:
    size = np.linalg.norm(pose[:, 3:], axis=1, keepdims=True)
    orientation = pose[:, 3:] / size
    spin = 2 * _product(rate[:, 3:] / size, orientation * [-1, -1, -1, 1])
    return States(time, pose[:, :3], orientation, rate[:, :3], spin[:, :3], tracked)


def _product(a: Array, b: Array) -> Array:
    """Of quaternions, which need not have unit length."""
    (x, y, z, w), (i, j, k, r) = a.T, b.T
    vector = w * i + x * r + y * k - z * j, w * j + y * r + z * i - x * k, w * k + z * r + x * j - y * i
    return np.column_stack([*vector, w * r - x * i - y * j - z * k])


@kernel()
def _hermite(knots: Array, values: Array, rates: Array, time: Array) -> tuple[Array, Array]:
    """Cubics through the values and their rates, at rising times within the knots."""
    value, rate = np.empty((len(time), values.shape[1])), np.empty((len(time), values.shape[1]))
    i = 0
    for row in range(len(time)):
        while knots[i + 1] < time[row]:
            i += 1
        span = knots[i + 1] - knots[i]
        s = (time[row] - knots[i]) / span
        trust = min(1.0, (span * BANDWIDTH / 3) ** 2)  # over a short span the chord's slope is mostly noise
        for column in range(values.shape[1]):
            first, last = rates[i, column], rates[i + 1, column]
            chord = (values[i + 1, column] - values[i, column]) / span
            bend = (1 - s) * (first - chord) - s * (last - chord)
            value[row, column] = values[i, column] + span * s * (chord + (1 - s) * bend)
            bulge = 6 * s * (1 - s) * (chord - (first + last) / 2)
            rate[row, column] = first + s * (last - first) + trust * bulge
    return value, rate
