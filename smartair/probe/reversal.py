"""Reversed flow that passes for a slow forward one.

Holes in the lee of a reversed flow all read its base pressure, and what little they differ can look like a
weak impact pressure on top of a strong suction. So does a true slow flow at a low static pressure. But a flow
reverses only by way of other angles or of rest, so the false samples come among rejected ones.
"""

import numpy as np

from smartair.blocks import Array, Mask
from smartair.compiled import kernel

LEE = 1 / 6  # the most impact pressure that a reversed flow shows, as a share of its suction
RECENT = 0.1  # s over which rejected samples are counted
SHARE = 0.5  # of them, from which a weak sample is not believed
MEMORY = 60.0  # s over which the stream's static pressure is learned


class Reversal:
    def __init__(self) -> None:
        self._state = np.array([1.0, 1.0, 0.0, 0.0])

    def add(self, step: Array, impact: Array, static: Array, stream: Array | None) -> Mask:
        """Which samples to reject. Those that the calibration has rejected are NaN.

        `stream` is the Pitot's static pressure. Without one it is that of the fastest samples so far, and
        the scanner's reference until there are any.
        """
        given = np.full(len(step), np.nan) if stream is None else np.ascontiguousarray(stream)
        return _in_the_lee(np.minimum(step, RECENT / 2), impact, static, given, self._state)


@kernel()
def _in_the_lee(step: Array, impact: Array, static: Array, given: Array, state: Array) -> Mask:
    unread, rejected, weights, learned = state[0], state[1], state[2], state[3]
    lee = np.zeros(len(step), np.bool_)
    for row in range(len(step)):
        read = np.isfinite(impact[row])
        if read and unread < SHARE:
            weight = step[row] * impact[row] ** 2
            weights = weights * np.exp(-step[row] / MEMORY) + weight
            learned += weight / weights * (static[row] - learned)
        suction = (learned if np.isnan(given[row]) else given[row]) - static[row]
        lee[row] = rejected > SHARE and impact[row] < LEE * suction
        pace = -np.expm1(-step[row] / RECENT)
        unread += pace * ((not read) - unread)
        rejected += pace * ((not read or lee[row]) - rejected)
    state[0], state[1], state[2], state[3] = unread, rejected, weights, learned
    return lee
