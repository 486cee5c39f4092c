"""All that the smooth field keeps of a run, in bounded memory: recent ticks, and older averages merged."""

from dataclasses import dataclass, replace

import numpy as np

from smartair.blocks import Array, Block, Flag, Samples
from smartair.field.smooth.averages import Averages, average, choose_hop, moments
from smartair.field.smooth.pools import partition, pooling
from smartair.field.smooth.ticks import Ticker, Ticks
from smartair.field.smooth.units import Units

STEPS = 45  # averages per size of the region, at top speed
TICKS_PER_HOP = 3
BATCH = 4096  # samples taken in at a time: small blocks would be slow, and huge ones would take memory
MERGED_AVERAGES, MERGED_VISITS = 8192, 4096


@dataclass(frozen=True)
class Visits(Block):
    """Where the probe has been, and the share of its samples there that were valid."""

    x: Array
    count: Array
    share: Array

    @classmethod
    def of(cls, ticks: Ticks) -> "Visits":
        return cls(ticks.time, ticks.x, ticks.count, ticks.columns[:, 0])

    def merged(self, most: int) -> "Visits":
        # The share is a fourth coordinate, so that merging keeps the edge of a hole.
        label = partition(np.c_[self.x, self.share], np.ones(len(self)), most)
        mean, count = pooling(label, self.count), np.bincount(label, self.count).astype(float)
        return Visits(mean @ self.time, mean @ self.x, count, mean @ self.share)


@dataclass(frozen=True)
class Record:
    """A store at one moment."""

    names: tuple[str, ...]
    shortest_hop: float
    ticks: Ticks
    older: tuple[Averages, ...]  # one table, once there is any
    visits: Visits

    def hop(self) -> float:
        return choose_hop(self.ticks, len(self.names), self.shortest_hop)

    def averages(self, hop: float) -> Averages:
        return Averages.join([*self.older, average(self.ticks, len(self.names), hop)])


class Store:
    """Times are counted from `began`."""

    def __init__(
        self, units: Units, shortest_hop: float, names: tuple[str, ...], phased: bool, began: float
    ) -> None:
        self._units, self._began = units, began
        self.names, self._shortest_hop = names, shortest_hop
        columns = moments(np.zeros((0, len(names))), np.zeros(0) if phased else None).shape[1]
        self._values = Ticker(shortest_hop / TICKS_PER_HOP, columns)
        self._validity = Ticker(shortest_hop, 1, 2 * MERGED_VISITS)
        self._older: tuple[Averages, ...] = ()
        self._older_visits: tuple[Visits, ...] = ()
        self._waiting: list[Samples] = []
        self._rows_waiting = 0

    def add(self, samples: Samples) -> None:
        for first in range(0, len(samples), BATCH):
            self._waiting.append(samples[first : first + BATCH] if len(samples) > BATCH else samples)
            self._rows_waiting += len(self._waiting[-1])
            if self._rows_waiting >= BATCH:
                self._take_in()

    def _take_in(self) -> None:
        samples, self._waiting, self._rows_waiting = Samples.join(self._waiting), [], 0
        time, x = samples.time - self._began, self._units.inward(samples.position)
        inside = self._units.covers(samples.position)
        valid = samples.valid & inside
        y = np.stack([samples.values[name][valid] for name in self.names], 1)
        columns = moments(y, None if samples.phase is None else samples.phase[valid])
        for ticks in self._values.add(time[valid], x[valid], columns):
            hop = choose_hop(ticks, len(self.names), self._shortest_hop)
            self._older = (_merged(Averages.join([*self._older, average(ticks, len(self.names), hop)])),)
        placed = (
            inside & (samples.flag != Flag.NO_POSE) & (samples.flag != Flag.NO_WIND)
        )  # no fault of the place
        for ticks in self._validity.add(time[placed], x[placed], valid[placed]):
            self._older_visits = (Visits.join([*self._older_visits, Visits.of(ticks)]).merged(MERGED_VISITS),)

    @property
    def ticks(self) -> int:
        """At least so many are held."""
        return len(self._values)

    def record(self) -> Record:
        if self._waiting:
            self._take_in()
        visits = Visits.join([*self._older_visits, Visits.of(self._validity.ticks())])
        return Record(self.names, self._shortest_hop, self._values.ticks(), self._older, visits)


def _merged(averages: Averages) -> Averages:
    if len(averages) <= MERGED_AVERAGES:
        return averages
    label = partition(averages.x, averages.seconds, MERGED_AVERAGES)
    mean = pooling(label, averages.seconds)

    def known_mean(column: Array) -> Array:
        known = mean @ np.isfinite(column)
        return np.asarray(mean @ np.nan_to_num(column) / np.where(known > 0, known, np.nan))

    merged = Averages(**{name: known_mean(column) for name, column in vars(averages).items()})
    seconds = np.bincount(label, averages.seconds).astype(float)
    return replace(merged, time=np.full(len(merged), np.nan), seconds=seconds)
