"""A device's clock, fitted to the rig's.

Nothing arrives before it was measured, so `arrived − time` is the offset between the clocks plus a delay that
is never negative. The fit follows the lower edge of those differences.
"""

from collections import deque
from itertools import pairwise

import numpy as np

from smartair.blocks import Array, Index

BUCKET = 0.25  # s of arrivals, which give one point of the lower edge; a burst is never split
DRIFT_BUCKETS, OFFSET_BUCKETS = 120, 8
MAX_DRIFT = 0.05
JUMP = 0.1  # s; when a whole bucket is this late, the device's clock has lost time
_TICK = 1e-6  # s; the least step between two times


class ClockFit:
    """Each row's time depends on that row and earlier ones only, so not on the size of the blocks."""

    def __init__(self) -> None:
        self._edge: deque[tuple[float, float]] = deque(maxlen=DRIFT_BUCKETS)  # (device time, offset)
        self._lowest = (0.0, np.inf)  # the open bucket's point
        self._origin, self._offset, self._drift = 0.0, np.inf, 0.0
        self._device_time, self._bucket = np.inf, np.nan
        self._rows, self._floor = 0, -np.inf

    def add(self, time: Array, arrived: Array) -> tuple[Index, Array, Array]:
        """Which rows are new, their times on the rig's clock, and their steps on the device's.

        A row that repeats the last timestamp is not new. The step is infinite where the clock (re)starts.
        """
        rows = np.flatnonzero(np.isfinite(time + arrived))
        step = np.diff(time[rows], prepend=self._device_time)
        rows, step = rows[step != 0], step[step != 0]
        if not len(rows):
            return rows, step, step
        time, arrived = time[rows], arrived[rows]
        step[step < 0] = np.inf
        bucket = np.floor(arrived / BUCKET)
        opens = (np.diff(bucket, prepend=self._bucket) != 0) | np.isinf(step)
        fitted = np.empty(len(rows))
        for start, end in pairwise([0, *(np.flatnonzero(opens[1:]) + 1), len(rows)]):
            if np.isinf(step[start]):
                self._restart(time[start])
            elif opens[start]:
                self._refit()
            fitted[start:end] = self._follow(time[start:end], arrived[start:end])
        self._device_time, self._bucket = time[-1], bucket[-1]
        return rows, self._rising(fitted), step

    def _restart(self, time: float) -> None:
        self._edge.clear()
        self._origin, self._offset, self._lowest = time, np.inf, (time, np.inf)

    def _follow(self, time: Array, arrived: Array) -> Array:
        drifted = time + self._drift * (time - self._origin)
        offset = arrived - drifted
        lowest = np.argmin(offset)
        if offset[lowest] < self._lowest[1]:
            self._lowest = (time[lowest], offset[lowest])
        offset = np.minimum(np.minimum.accumulate(offset), self._offset)
        self._offset = offset[-1]
        return drifted + offset

    def _refit(self) -> None:
        time, offset = self._lowest
        if offset > self._offset + JUMP:
            self._edge.clear()
        self._edge.append((time, offset + self._drift * (time - self._origin)))
        times, offsets = np.array(self._edge).T
        if apart := len(times) // 4:  # a median of slopes, which a step in the offset does not tilt
            slopes = (offsets[apart:] - offsets[:-apart]) / (times[apart:] - times[:-apart])
            self._drift = float(np.clip(np.median(slopes), -MAX_DRIFT, MAX_DRIFT))
        recent = min(OFFSET_BUCKETS, len(times) // 2 + 1)
        self._origin, self._lowest = time, (time, np.inf)
        self._offset = np.min((offsets - self._drift * (times - time))[-recent:])

    def _rising(self, time: Array) -> Array:
        ramp = _TICK * np.arange(self._rows, self._rows + len(time))
        floor = np.maximum(np.maximum.accumulate(time - ramp), self._floor)
        self._rows, self._floor = self._rows + len(time), floor[-1]
        return np.asarray(floor + ramp)
