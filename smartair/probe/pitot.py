"""The tunnel's dynamic pressure at each sample's time, from a noisy reference Pitot."""

import numpy as np

from smartair.blocks import Array, Mask
from smartair.compiled import kernel

SMOOTHING = 0.5  # s; passes the tunnel's drift, and not its turbulence
ALARM = 0.05  # s; the quicker mean that notices a lost wind
TOLERANCE = 0.25


class Wind:
    def __init__(self, reference_pressure: float) -> None:
        self._reference = reference_pressure
        self._state = np.zeros(4)

    def add(self, step: Array, dynamic_pressure: Array) -> tuple[Array, Mask]:
        """The factor that brings pressures to the reference, and where the wind is too far off for that."""
        smoothed = _smooth(step, dynamic_pressure / self._reference, self._state)
        lost = ~np.all(np.abs(smoothed - 1) <= TOLERANCE, axis=1)
        return 1 / np.where(lost, np.nan, smoothed[:, 0]), lost


@kernel()
def _smooth(step: Array, ratio: Array, state: Array) -> Array:
    """Two columns: Brown's double exponential mean, which does not trail a ramp, and a quick single one."""
    once, twice, quick, count = state[0], state[1], state[2], state[3]
    smoothed = np.full((len(step), 2), np.nan)
    for row in range(len(step)):
        if not np.isfinite(ratio[row]):
            continue
        # A plain mean at first, and again after a lost wind, which must not be remembered.
        count = count + 1 if abs(quick - 1) <= TOLERANCE else 1.0
        weight = -np.expm1(-step[row] / SMOOTHING)
        quick += -np.expm1(-step[row] / ALARM) * (ratio[row] - quick)
        once += max(weight, 1 / count) * (ratio[row] - once)
        twice = once if weight < 1 / count else twice + weight * (once - twice)
        smoothed[row, 0], smoothed[row, 1] = 2 * once - twice, quick
    state[0], state[1], state[2], state[3] = once, twice, quick, count
    return smoothed
