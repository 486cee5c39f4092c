"""The scanner: its stream, its tare, and what it says about the wind."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from smartair.blocks import Array, Pressures
from smartair.daemon.bus import Bus
from smartair.daemon.link import Link
from smartair.daemon.log import Log
from smartair.errors import BadInput, Refused
from smartair.files.rigs import LoadedRig
from smartair.rig.clock import Clock
from smartair.rig.roles import Scanner

WINDOW = 2.0  # s of each mean
STEADY = 0.02  # the range of three successive means of the dynamic pressure, over their level
STEADY_PATIENCE = 120.0  # s
LEAST_WIND = 1.0  # Pa
STILL = 0.05  # Pa between two means of a tare, beyond their noise
DRAUGHT = 0.04  # of scanner.max_offset_pa, the least dynamic pressure that refuses a tare
COASTING = 90.0  # s for which air may move after the fans have stopped
LEFT_ON = 10.0  # s after which a wind that has not fallen is not waited for


@dataclass(frozen=True)
class Tare:
    zeros: Array  # Pa, one for each of the scanner's channels
    time: float


class Gaps:
    """Notes frames that the scanner lost, from the steps of its clock."""

    def __init__(self, log: Log) -> None:
        self._log, self._latest, self._step, self._noted = log, np.nan, np.inf, -np.inf
        self._lost = 0

    def watch(self, time: Array) -> None:
        steps, self._latest = np.diff(time, prepend=self._latest), time[-1]
        if len(steps := steps[steps > 0]):
            self._lost += int(np.round(steps[steps > 1.75 * self._step] / self._step - 1).sum())
            self._step = float(np.median(steps)) if len(steps) > 2 else min(self._step, steps.min())
        if self._lost and time[-1] > self._noted + WINDOW:
            self._log("gap", "warning", reason=f"the scanner lost frames: {self._lost}")
            self._lost, self._noted = 0, time[-1]


class Acquisition:
    def __init__(self, link: Link[Scanner], loaded: LoadedRig, clock: Clock, bus: Bus, log: Log) -> None:
        rig = loaded.settings
        assert rig.scanner and loaded.calibration
        self.link, self._settings = link, rig.scanner
        self._rig, self._clock, self._bus, self._log = rig, clock, bus, log
        self._tare: Tare | None = None
        self._used = np.subtract(rig.pressure_channels, 1)
        self._last_zeros = np.zeros(len(self._used))  # of the used channels, however old
        # How the holes and the Pitot answer a wind, its static pressure and its two angles.
        wind, *angles = np.hstack([loaded.calibration.near_axis, [[1, 0], [0, 0], [0, 0]]])
        self._patterns = np.column_stack([wind, np.ones_like(wind), *angles])[: len(self._used)]

    async def watch(self) -> None:
        self._tare = None  # the scanner may have been switched off and on
        await self.link.stream(self.link.device.read, self.link.device.silence, self._deliver)

    def _deliver(self, pressures: Pressures) -> None:
        if (have := pressures.values.shape[1]) < (needed := max(self._rig.channels)):
            raise BadInput(f"it has {have} channels, but the rig file uses channel {needed}")
        self._bus.publish("pressures", pressures)

    @property
    def tare(self) -> Tare | None:
        """The latest, unless it is too old."""
        fresh = self._tare and self._clock.now() - self._tare.time <= self._settings.tare_max_age_s
        return self._tare if fresh else None

    async def _listen(self) -> Array:
        with self.link.using(), self._bus.inbox("listener", "pressures") as inbox:
            blocks = [await inbox.get()]
            while blocks[-1].arrived[-1] < blocks[0].arrived[-1] + WINDOW:
                blocks.append(await inbox.get())
        values = Pressures.join(blocks).values.astype(float)
        if not (whole := np.isfinite(values[:, self._used]).all(1)).any():
            raise self.link.fail("a channel that the rig uses gives no numbers")
        return np.asarray(values[whole])

    async def take_tare(self, patience: float = 0) -> Tare:
        """Air coasts on after the fans have stopped, so this waits until the readings hold still."""
        began, first, earlier = self._clock.now(), None, None
        while True:
            values = await self._listen()
            zeros = np.nan_to_num(values.mean(0))
            worst = self._used[np.argmax(np.abs(zeros[self._used]))]
            noise = float(values[:, self._used].std(0).max() / np.sqrt(len(values)))
            first = first or abs(zeros[worst])
            if abs(zeros[worst]) > self._settings.max_offset_pa:
                if abs(zeros[worst]) > 0.95 * first and self._clock.now() > began + LEFT_ON:
                    patience = 0
                why = (
                    f"channel {worst + 1} reads {zeros[worst]:.1f} Pa, "
                    f"and scanner.max_offset_pa is {self._settings.max_offset_pa:g}"
                )
            elif draught := self._draught(zeros):
                why = (
                    f"the channels read as in a wind of {draught:.1f} Pa; "
                    f"if it cannot be stopped, raise scanner.max_offset_pa above {draught / DRAUGHT:.0f}"
                )
            elif earlier is None:
                earlier = zeros
                continue
            elif (change := self.drift(earlier, zeros)) > STILL + 5 * noise:
                why = f"the readings changed by {change:.2f} Pa in {WINDOW:g} s"
            else:
                break
            if self._clock.now() > began + patience:
                raise Refused(f"no tare while air moves: {why}")
            earlier = zeros
        self._tare, self._last_zeros = Tare(zeros, self._clock.now()), zeros[self._used]
        self._log("tare taken", largest_offset_pa=round(float(zeros[worst]), 3))
        return self._tare

    def _draught(self, zeros: Array) -> float:
        """The dynamic pressure of a wind that is as small as an offset, or 0.

        A wind moves the channels in a known pattern. Drift passes for it once in a thousand tares.
        """
        change = zeros[self._used] - self._last_zeros
        for patterns in self._patterns[:, :2], self._patterns:  # along the probe, or at an angle
            if (spare := len(change) - patterns.shape[1]) > 0:
                inverse = np.linalg.pinv(patterns)
                scatter = np.linalg.norm(change - patterns @ inverse @ change) / np.sqrt(spare)
                wind, error = float(inverse[0] @ change), scatter * np.linalg.norm(inverse[0])
                if wind > max(DRAUGHT * self._settings.max_offset_pa, stdtrit(spare, 0.9995) * error):
                    return wind
        return 0.0

    def drift(self, earlier: Array, later: Array) -> float:
        """The largest change of a zero, in Pa."""
        return float(np.abs(later - earlier)[self._used].max())

    async def steady_pressure(self, tare: Tare) -> float | None:
        """Wait for a steady wind. Gives the Pitot's dynamic pressure, if the rig has one."""
        means: list[float] = []
        for _ in range(int(STEADY_PATIENCE / WINDOW)):
            values = await self._listen() - tare.zeros
            signal = self._dynamic_pressure(values)
            means = [*means[-2:], float(signal.mean())]
            if len(means) == 3 and max(means) < -self._settings.max_offset_pa:
                raise Refused(f"the Pitot reads {means[-1]:.1f} Pa: are its tubes swapped?")
            # Turbulence scatters the means too; a trend does not show in these differences.
            parts = [part.mean() for part in np.array_split(signal, min(10, len(signal)))]
            scatter = np.std(np.diff(parts)) / np.sqrt(2 * len(parts)) if len(parts) > 2 else 0.0
            if (
                len(means) == 3
                and min(means) > LEAST_WIND
                and np.ptp(means) < STEADY * means[-1] + 3 * scatter
            ):
                return float(np.mean(means)) if self._rig.pitot else None
        state = "no wind" if means[-1] <= LEAST_WIND else "no steady wind"
        raise Refused(f"{state} after {STEADY_PATIENCE:g} s")

    def _dynamic_pressure(self, tared: Array) -> Array:
        """Without a Pitot, the spread of the probe's holes, which is proportional to it."""
        if pitot := self._rig.pitot:
            static = tared[:, pitot.static_channel - 1] if pitot.static_channel else 0
            return np.asarray(tared[:, pitot.total_channel - 1] - static)
        return np.asarray(np.ptp(tared[:, self._used], axis=1))
