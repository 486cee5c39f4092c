"""A survey's model takes samples in; a pure function fits a field to its snapshot."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from smartair.blocks import Array, Samples
from smartair.errors import BadInput, Refused
from smartair.field.base import Field, Found
from smartair.field.comtree.cells import Cells
from smartair.field.comtree.tree import COMTree
from smartair.field.region import Region
from smartair.field.smooth.fitting import FEWEST_AVERAGES, FINAL, INTERIM, fit_averages
from smartair.field.smooth.store import STEPS, Record, Store
from smartair.field.smooth.units import Units
from smartair.motion.space import FreeSpace
from smartair.survey.accuracy import AssessedField, assess

if TYPE_CHECKING:
    from smartair.survey.planner import Brief

FIRST_SWEEP, FIRST_SAMPLES = 120, 64  # hops and valid samples before the first fit
TREE_SECONDS = 2.0  # between two fields of a COMTree method
LONGEST_STEP = 1.0  # seconds between two samples; a longer gap is a pause, and is not tunnel time


def shortest_hop(brief: "Brief") -> float:
    """Seconds in which the probe, at its fastest, covers the finest detail that is resolved."""
    size = Units.of(brief.region).size
    return size / STEPS / min(brief.max_speed, float(np.sqrt(size * brief.space.acceleration)))


@dataclass(frozen=True)
class Snapshot:
    brief: "Brief"
    cells: Cells
    seconds: float  # of sampling, pauses aside
    samples: int
    valid_samples: int
    barren_seconds: float  # since the last valid sample
    record: Record | None  # for the smooth field
    tree: Field | None  # for the other methods


@dataclass(frozen=True)
class TreeFit(Field):
    """COMTree's field within the free space, and when to take a newer one."""

    region: Region
    space: FreeSpace
    tree: Field
    next_fit: float

    def evaluate(self, points: Array, phase: float | None) -> Found:
        found, free = self.tree.evaluate(points, phase), Units.of(self.region).covers(points, self.space)
        values, errors = (
            {name: np.where(free, column, np.nan) for name, column in table.items()}
            for table in (found.values, found.errors)
        )
        return Found(values, errors, found.measured & free)


class Model:
    def __init__(self, brief: "Brief") -> None:
        self._brief, self._hop = brief, shortest_hop(brief)
        self._tree = COMTree(brief.region, independent=brief.method == "paper")
        self._store: Store | None = None
        self._columns: set[str] = set()
        self._began = self._latest = -np.inf
        self._paused, self._barren, self._samples, self._valid_samples = 0.0, 0.0, 0, 0

    def add(self, samples: Samples) -> None:
        if not len(samples):
            return
        steps = np.diff(samples.time, prepend=self._latest if self._samples else samples.time[0])
        self._admit(samples, bool((steps >= 0).all()))
        self._latest = float(samples.time[-1])
        self._paused += float(np.maximum(steps - LONGEST_STEP, 0).sum())
        self._samples += len(samples)
        self._valid_samples += int(samples.valid.sum())
        valid_times = samples.time[samples.valid]
        since = valid_times[-1] if len(valid_times) else -np.inf
        barren = float(np.minimum(steps[samples.time > since], LONGEST_STEP).sum())
        self._barren = barren + (0 if len(valid_times) else self._barren)
        self._tree.add(samples)
        if self._store:
            self._store.add(samples)

    def _admit(self, samples: Samples, rising: bool) -> None:
        if not rising:
            raise BadInput("time must rise, within a block and from each block to the next")
        columns = {*samples.values, *(() if samples.phase is None else ["phase"])}
        if not self._samples:
            self._columns, self._began = columns, float(samples.time[0])
            if self._brief.method == "smooth":
                units = Units.of(self._brief.region)
                self._store = Store(
                    units, self._hop, tuple(samples.values), samples.phase is not None, self._began
                )
        if columns != self._columns:
            now, before = (", ".join(sorted(names)) for names in (columns, self._columns))
            raise BadInput(f"these samples hold {now}, but earlier ones held {before}")

    @property
    def _seconds(self) -> float:
        return self._latest - self._began - self._paused if self._samples else 0.0

    def cells(self) -> Cells:
        return self._tree.cells()

    def snapshot(self) -> Snapshot:
        record = self._store.record() if self._store else None
        tree = None if self._brief.method == "smooth" else self._tree.field()
        return Snapshot(
            self._brief,
            self.cells(),
            self._seconds,
            self._samples,
            self._valid_samples,
            self._barren,
            record,
            tree,
        )

    def fit_due(self, field: Field | None) -> bool:
        """Whether to fit again, given the latest fit. When it says so, `fit` has enough to work on."""
        if self._store is None:
            return self._valid_samples > 0 and (
                not isinstance(field, TreeFit) or self._seconds >= field.next_fit
            )
        if isinstance(field, AssessedField):
            return self._seconds >= field.outlook.next_fit
        enough = self._valid_samples >= FIRST_SAMPLES and self._store.ticks >= FIRST_SAMPLES
        return enough and self._seconds >= FIRST_SWEEP * self._hop


def fit(snapshot: Snapshot, previous: Field | None, final: bool = False) -> Field:
    """`previous` has its predictions checked, and is where the learning starts.

    A `final` fit is finer, and learns afresh, so that it depends on the samples alone.
    """
    if not snapshot.valid_samples:
        raise Refused(f"there is no field yet: of {snapshot.samples} samples, none was valid")
    brief, record = snapshot.brief, snapshot.record
    if record is None:
        assert snapshot.tree is not None
        return TreeFit(brief.region, brief.space, snapshot.tree, snapshot.seconds + TREE_SECONDS)
    hop = record.hop()
    averages = record.averages(hop)
    if len(averages) < FEWEST_AVERAGES:
        raise Refused(
            f"there is no field yet: it needs {FEWEST_AVERAGES * hop:.2g} s of valid samples in the region"
        )
    earlier = previous if isinstance(previous, AssessedField) else None
    start, effort = (None, FINAL) if final else (earlier, INTERIM)
    field = fit_averages(brief.region, record.names, averages, hop, record.visits, start, effort)
    return assess(replace(field, space=brief.space), earlier, averages, snapshot)


def warm_up() -> None:
    """Compile every kernel of the model, the fit and the planner, by running a small survey."""
    from smartair.survey.survey import Survey

    survey, time = Survey((0, 0, 0), (1, 1, 0), max_speed=1.0), np.arange(1200) / 400
    position = np.c_[np.sin(time) ** 2, time / 3, 0 * time]
    noise = np.random.default_rng(0).normal(0, 0.01, len(time))
    survey.tell(time, position, position[:, 0] ** 2 + noise, None)
    survey.cells()
    survey.ask(position[-1])
    tree = Survey((0, 0, 0), (1, 1, 0), max_speed=1.0, method="comtree")
    tree.tell(time, position, position[:, 0] ** 2 + noise, None)
    tree.field().at(position[:2])
