"""Where the probe's tip is, how it points and how fast it moves, from the mover's poses."""

from dataclasses import dataclass

import numpy as np

from smartair.blocks import Array, Block, Mask, Poses
from smartair.compiled import kernel
from smartair.motion.frames import Frames
from smartair.probe.clock import ClockFit

BANDWIDTH = 2 * np.pi * 12  # rad/s; above what an arm or a hand does, whatever the rate of the poses
MAX_GAP = 0.25  # s without a pose that is bridged
SETTLING = 0.029  # s after the first pose, or a longer gap, before the rates are known
STEADY = 0.01  # of the step: poses that come this evenly share one gain
_START = np.diag(BANDWIDTH ** np.array([1, 3, 5])) * [10, 1000, 100]  # wide, so that the first poses decide
_POSITION = np.array([[1.0, 0.0, 0.0]])
_MOTION = np.array([[1, 1, 1 / 2], [0, 1, 1], [0, 0, 1]])
_MOTION_POWERS = np.array([[0, 1, 2], [0, 0, 1], [0, 0, 0]])
_JERK = 1 / np.array([[20, 8, 6], [8, 3, 2], [6, 2, 1]])
_JERK_POWERS = np.array([[5, 4, 3], [4, 3, 2], [3, 2, 1]])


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
    coordinates share one covariance, and so one gain.
    """

    def __init__(self, frames: Frames) -> None:
        from filterpy.kalman import KalmanFilter  # slow to import, and reports need only `States`

        self._frames = frames
        self._clock = ClockFit()
        self._kalman = KalmanFilter(dim_x=3, dim_z=1)
        self._estimate = np.zeros((3, 7))
        self._settled_step = np.nan  # the step between poses at which the gain no longer changes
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
            step = np.minimum(step, MAX_GAP)
            gain = np.array([*map(self._gain, step.tolist(), follows.tolist())], float)
            estimates = _track(self._estimate, measured, step, follows, gain)
        return _states(time, estimates[:, 0], estimates[:, 1] * tracked[:, None], tracked)

    def _gain(self, step: float, follows: bool) -> Array:
        kalman = self._kalman
        if not follows:
            kalman.P, kalman.K, self._settled_step = _START, np.zeros((3, 1)), np.nan
        elif not abs(step - self._settled_step) < STEADY * step:
            # Only the ratio of the two noises matters. This one gives the same bandwidth at every rate.
            before = kalman.K.copy()
            kalman.predict(F=_MOTION * step**_MOTION_POWERS, Q=_JERK * step**_JERK_POWERS * BANDWIDTH**6)
            kalman.update(np.zeros(1), R=np.array([[1 / step]]), H=_POSITION)
            self._settled_step = step if (abs(kalman.K - before) < 1e-8 * abs(before)).all() else np.nan
        return np.array(kalman.K)


@kernel()
def _track(x: Array, measured: Array, step: Array, follows: Mask, gain: Array) -> Array:
    """Predict and correct the state `x` (3, 7): the coordinates, their rates and their accelerations."""
    estimates = np.empty((len(step), 3, 7))
    for row, h in enumerate(step):
        alike = 0.0
        for c in range(3, 7):
            alike += measured[row, c] * x[0, c]
        for c in range(7):
            seen = -measured[row, c] if c >= 3 and alike < 0 else measured[row, c]  # q and −q are the same
            ahead = x[0, c] + h * x[1, c] + h * h / 2 * x[2, c], x[1, c] + h * x[2, c], x[2, c]
            for k in range(3):
                x[k, c] = ahead[k] + gain[row, k, 0] * (seen - ahead[0]) if follows[row] else seen * (k == 0)
                estimates[row, k, c] = x[k, c]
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
