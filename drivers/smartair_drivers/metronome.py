"""Times for samples that carry neither a counter nor a timestamp."""

from collections import deque

import numpy as np

from smartair.blocks import Array, Pressures
from smartair.errors import DeviceFault

JITTER = 0.004  # seconds by which a healthy block may be late
WITNESSES = 4  # late blocks in a row, which prove that samples were lost and not merely delayed
RATE_WINDOW, RATE_TOLERANCE = 5.0, 0.2


class Metronome:
    """Counts samples at the stated rate, and skips as many beats as the arrival times show were lost.

    The newest block is held back until the next one shows that nothing was lost in it. Blocks around
    a loss are dropped, since nothing tells which of their rows came before it.
    """

    def __init__(self, rate: float) -> None:
        self._rate, self._count = rate, 0
        self._delays: deque[float] = deque(maxlen=8)  # of recent punctual blocks: arrival minus counted time
        self._doubts: list[float] = []  # the delays of the blocks since
        self._held: list[Pressures] = []
        self._damaged = False
        self._window: tuple[float, int] | None = None  # its start, and the samples since

    def add(self, arrived: Array, values: Array, damaged: bool) -> list[Pressures]:
        """The blocks whose times are now known. `damaged` says that bytes were skipped in or before this."""
        self._check_rate(arrived)
        time = (self._count + np.arange(len(arrived))) / self._rate
        self._count += len(arrived)
        if damaged:
            self._doubts, self._damaged = [], bool(self._delays)
            return []
        delay = float(np.min(arrived - time))
        block = Pressures(time, arrived, values)
        # Against the latest block, as a rate that is a little off makes the delays creep. The newest
        # sample of a burst may have waited for up to a beat.
        late = delay - self._delays[-1] if self._delays else 0.0
        if not self._damaged and late < JITTER + 1 / self._rate:
            self._delays.append(delay)
            known, self._held, self._doubts = self._held, [block], []
            return known
        self._doubts.append(delay)
        self._held.append(block)
        if len(self._doubts) == WITNESSES:
            self._count += max(0, round((min(self._doubts) - min(self._delays)) * self._rate))
            self._held, self._doubts, self._damaged = [], [], False
        return []

    def _check_rate(self, arrived: Array) -> None:
        start, count = self._window or (arrived[-1], -len(arrived))
        count, seconds = count + len(arrived), arrived[-1] - start
        self._window = (start, count) if seconds < RATE_WINDOW else None
        if seconds >= RATE_WINDOW and abs(count / seconds / self._rate - 1) > RATE_TOLERANCE:
            raise DeviceFault(f"samples come at {count / seconds:.0f} Hz, but rate_hz is {self._rate:g}")
