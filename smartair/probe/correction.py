"""Raw pressures and the tip's states in; samples of the flow in the tunnel's frame out."""

from collections import deque
from dataclasses import dataclass, field, replace
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from smartair.blocks import VELOCITY, Array, Block, Flag, Poses, Pressures, Samples
from smartair.errors import BadInput
from smartair.motion.frames import Frames
from smartair.probe import air
from smartair.probe.calibration import Calibration, Flow, saturated
from smartair.probe.clock import ClockFit
from smartair.probe.matching import match
from smartair.probe.phase import HINDSIGHT, Reference, Trigger, in_hindsight
from smartair.probe.pitot import Wind
from smartair.probe.pose import PoseFilter, States
from smartair.probe.reversal import Reversal

PATIENCE = 60.0  # s for which one stream waits for the other
B = TypeVar("B", bound=Block)


@dataclass(frozen=True)
class Setup:
    """What is on the scanner's channels, which count from 0, and the conditions of the run."""

    holes: tuple[int, ...]  # in the calibration's order
    tare: Array  # one per channel
    density: float
    ambient_pressure: float | None = None
    lag: float = 0.0  # s by which the pressures trail the flow
    full_scale: float | None = None
    pitot: tuple[int, int | None] | None = None  # total and static; None is the scanner's reference
    reference_pressure: float | None = None  # the Pitot's dynamic pressure to which samples are normalised
    scalars: dict[str, tuple[int, float, float]] = field(default_factory=dict)  # channel, scale, offset
    phase_channel: int | None = None
    phase_trigger: bool = False  # pulses, and not a reference sensor

    @property
    def pitot_channels(self) -> list[int]:
        return [channel for channel in self.pitot or () if channel is not None]


@dataclass(frozen=True)
class _Readings(Block):
    """Reduced pressures that wait for their pose."""

    velocity: Array  # relative to the probe, in its frame
    static: Array  # relative to the scanner's reference
    datum: Array  # the Pitot's static pressure
    gain: Array  # normalises pressures
    scalars: dict[str, Array]
    flag: NDArray[np.uint8]
    phase: Array | None
    period: Array | None


class _Waiting(Generic[B]):
    """Rows of a stream. Adding costs the same however many wait."""

    def __init__(self, empty: B) -> None:
        self._empty = empty
        self._blocks: deque[B] = deque()
        self.newest = -np.inf

    def add(self, block: B) -> None:
        if len(block):
            self._blocks.append(block)
            self.newest = block.time[-1]

    def take(self, until: float) -> B:
        """Remove the rows up to that time."""
        taken = []
        while self._blocks and self._blocks[0].time[0] <= until:
            block = self._blocks.popleft()
            count = int(np.searchsorted(block.time, until, side="right"))
            if count < len(block):
                self._blocks.appendleft(block[count:])
                block = block[:count]
            taken.append(block)
        return self._empty.join(taken) if taken else self._empty

    def around(self, start: float, end: float) -> B:
        """The rows from the last before `start` to the first from `end` on. Earlier ones are forgotten."""
        self.forget(start)
        parts = []
        for block in self._blocks:
            parts.append(block[: int(np.searchsorted(block.time, end)) + 1])
            if block.time[-1] >= end:
                break
        return self._empty.join(parts) if parts else self._empty

    def forget(self, before: float) -> None:
        """Drop the rows before that time, all but the last."""
        blocks = self._blocks
        while len(blocks) > 1 and blocks[1].time[0] < before:
            blocks.popleft()
        if blocks and blocks[0].time[0] < before:
            blocks[0] = blocks[0][int(np.searchsorted(blocks[0].time, before)) - 1 :]


class Correction:
    """Both methods return the samples that have just become complete, perhaps none.

    The samples depend neither on the size of the blocks nor on how the two streams interleave, while they
    stay within `PATIENCE` of each other. With no calibration and no holes, they hold the scalars only.
    """

    def __init__(self, calibration: Calibration | None, setup: Setup) -> None:
        _check(setup, calibration.holes if calibration else 0)
        self._calibration, self._setup = calibration, setup
        self._clock, self._reversal = ClockFit(), Reversal()
        self._wind = Wind(setup.reference_pressure) if setup.pitot and setup.reference_pressure else None
        self._phase = Trigger(setup.lag) if setup.phase_trigger else Reference()
        none = np.empty(0)
        no_readings = self._read(Pressures(none, none, np.empty((0, len(setup.tare)))))
        no_states = PoseFilter(Frames()).add(Poses(none, none, np.empty((0, 3)), np.empty((0, 4))))
        self._readings, self._states = _Waiting(no_readings), _Waiting(no_states)
        self._unsettled = no_readings
        self._no_samples = self._place(no_readings, no_states)

    def add_states(self, states: States) -> Samples:
        self._states.add(states)
        samples = self._complete(self._states.newest)
        if len(states):
            self._states.forget(states.time[0] - PATIENCE)
        return samples

    def add_pressures(self, pressures: Pressures) -> Samples:
        readings = self._settled(self._read(pressures))
        self._readings.add(readings)
        overdue = readings.time[0] - PATIENCE if len(readings) else -np.inf
        return self._complete(max(self._states.newest, overdue))

    def _settled(self, readings: _Readings) -> _Readings:
        """Those whose phase, if they have one, can now be told in hindsight."""
        if readings.phase is None or not len(readings):
            return readings
        held = _Readings.join([self._unsettled, readings])
        assert held.phase is not None and held.period is not None
        ready = held.time <= held.time[-1] - HINDSIGHT
        self._unsettled = held[~ready]
        phase = in_hindsight(held.time, held.phase, held.period, self._setup.phase_trigger)
        return replace(held, phase=phase)[ready]

    def _complete(self, until: float) -> Samples:
        readings = self._readings.take(until)
        if not len(readings):
            return self._no_samples
        states = self._states.around(readings.time[0], readings.time[-1])
        return self._place(readings, states.at(readings.time))

    def _read(self, pressures: Pressures) -> _Readings:
        setup = self._setup
        if pressures.values.shape[1] != len(setup.tare):
            raise BadInput(f"tare: has {len(setup.tare)} channels, the scanner {pressures.values.shape[1]}")
        rows, time, step = self._clock.add(pressures.time, pressures.arrived)
        raw = pressures.values[rows].astype(float, copy=False)
        tared = raw - setup.tare
        flow = self._reduce(tared[:, setup.holes])
        scalars = {name: raw[:, at] * scale + offset for name, (at, scale, offset) in setup.scalars.items()}
        flag, datum, gain = flow.flag, np.zeros(len(raw)), np.ones(len(raw))
        if setup.pitot and setup.pitot[1] is not None:
            datum = tared[:, setup.pitot[1]]
        if setup.holes:
            impact, stream = flow.total_pressure - flow.static_pressure, datum if setup.pitot else None
            flag[self._reversal.add(step, impact, flow.static_pressure, stream)] = Flag.OUTSIDE_CONE
        flag[saturated(raw[:, [*setup.holes, *setup.pitot_channels]], setup.full_scale)] = Flag.SATURATED
        if self._wind and setup.pitot:
            gain, lost = self._wind.add(step, tared[:, setup.pitot[0]] - datum)
            flag[lost] = Flag.NO_WIND
        flag[~np.isfinite([datum, *scalars.values()]).all(axis=0)] = Flag.NOT_MEASURED
        phase = period = None
        if setup.phase_channel is not None:
            signal = raw[:, setup.phase_channel]
            phase, period = self._phase.add(time, step, signal) if len(raw) else (time, time)
        return _Readings(
            time - setup.lag, flow.velocity, flow.static_pressure, datum, gain, scalars, flag, phase, period
        )

    def _reduce(self, holes: Array) -> Flow:
        if self._calibration is None:
            zero = np.zeros(len(holes))
            return Flow(np.zeros((len(holes), 3)), zero, zero, zero.astype(np.uint8))
        setup = self._setup
        return self._calibration.reduce(holes, setup.density, setup.ambient_pressure, setup.full_scale)

    def _place(self, readings: _Readings, tip: States) -> Samples:
        flag = np.where(tip.tracked, readings.flag, Flag.NO_POSE).astype(np.uint8)
        values = self._flow(readings, tip, flag) if self._calibration else {}
        return Samples(readings.time, tip.position, values | readings.scalars, flag, readings.phase)

    def _flow(self, readings: _Readings, tip: States, flag: NDArray[np.uint8]) -> dict[str, Array]:
        valid = flag == Flag.VALID
        velocity = np.full((len(flag), 3), np.nan)
        if valid.any():
            turned = Rotation.from_quat(tip.orientation[valid]).apply(readings.velocity[valid])
            velocity[valid] = turned + tip.velocity[valid]
        # The total pressure that the probe felt includes its own motion, so it is computed afresh.
        speed = np.linalg.norm(velocity, axis=1)
        impact = air.impact_pressure(
            speed, readings.static, self._setup.density, self._setup.ambient_pressure
        )
        static = np.where(valid, readings.static - readings.datum, np.nan)
        return {
            "p": static * readings.gain,
            **dict(zip(VELOCITY, velocity.T * np.sqrt(readings.gain), strict=True)),
            "p_total": (static + impact) * readings.gain,
        }


def _check(setup: Setup, holes: int) -> None:
    if len(setup.holes) != holes or len(set(setup.holes)) != holes:
        raise BadInput(f"holes: the calibration needs {holes} different channels, not {list(setup.holes)}")
    if taken := setup.scalars.keys() & {"p", "p_total", *VELOCITY}:
        raise BadInput(f"scalars: the name {min(taken)!r} belongs to the flow")
    used = {
        "holes": setup.holes,
        "pitot": setup.pitot_channels,
        "scalars": [channel for channel, _, _ in setup.scalars.values()],
        "phase_channel": [setup.phase_channel or 0],
    }
    for name, channels in used.items():
        if not all(0 <= channel < len(setup.tare) for channel in channels):
            raise BadInput(f"{name}: the scanner has only {len(setup.tare)} channels")


def warm_up() -> None:
    """Compile every kernel that a correction uses."""
    time = np.arange(4) / 100
    match(np.zeros((1, 3)), np.zeros((2, 2, 5)), np.zeros((1, 2)), np.zeros((3, 1)))
    PoseFilter(Frames()).add(Poses(time, time, np.zeros((4, 3)), np.eye(4)[[3] * 4])).at(time)
    Wind(1.0).add(time, time)
    Reversal().add(time, time, time, None)
    for phase in Trigger(0.0), Reference():
        phase.add(time, time, time)
