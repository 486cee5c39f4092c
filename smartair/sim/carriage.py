"""Motion with limited acceleration, exact at any instant of the recent past or the planned future."""

import numpy as np

from smartair.blocks import Array

MEMORY = 30.0  # seconds of the past that can still be asked for


class Carriage:
    """Any number of coordinates, in pieces of constant acceleration."""

    def __init__(self, position: Array) -> None:
        self._starts = [0.0]
        self._pieces = [np.array([position, 0 * position, 0 * position], float)]

    def at(self, time: Array) -> tuple[Array, Array]:
        """Positions and velocities, each (n, coordinates)."""
        piece = (np.searchsorted(self._starts, time, "right") - 1).clip(0)
        position, velocity, acceleration = np.array(self._pieces)[piece].transpose(1, 0, 2)
        since = (time - np.array(self._starts)[piece]).clip(0)[:, None]
        return position + since * (velocity + since * acceleration / 2), velocity + since * acceleration

    def state(self, time: float) -> tuple[Array, Array]:
        position, velocity = self.at(np.array([time]))
        return position[0], velocity[0]

    def drive(self, time: float, velocity: Array | float, acceleration: float) -> float:
        """From `time` on, change to a velocity and keep it. Returns when it is reached."""
        position, present = self.state(time)
        change = velocity - present
        seconds = float(np.linalg.norm(change)) / acceleration
        kept = [i for i, start in enumerate(self._starts) if start < time]
        kept = [i for i in kept if i == kept[-1] or self._starts[i + 1] > time - MEMORY]
        self._starts = [*(self._starts[i] for i in kept), time, time + seconds]
        self._pieces = [
            *(self._pieces[i] for i in kept),
            np.array([position, present, change / (seconds or 1)]),
            np.array([position + seconds * (present + change / 2), velocity + 0 * present, 0 * present]),
        ]
        return time + seconds

    def move(self, time: float, target: Array, speed: float, acceleration: float) -> float:
        """Come to rest, then go straight to the target. Returns the time of arrival."""
        time = self.drive(time, 0, acceleration)
        way = target - self.state(time)[0]
        length = float(np.linalg.norm(way))
        if length < 1e-12:
            return time
        peak = min(speed, np.sqrt(length * acceleration))
        self.drive(time, peak * way / length, acceleration)
        braking = time + length / peak
        position = self.state(braking)[0]
        # Not `drive`, which forgets the past as seen from the time that it is given.
        keep = int(np.searchsorted(self._starts, braking, "right"))
        self._starts[keep:] = [braking, braking + peak / acceleration]
        self._pieces[keep:] = [
            np.array([position, peak * way / length, -acceleration * way / length]),
            np.array([target, 0 * way, 0 * way]),
        ]
        return self._starts[-1]
