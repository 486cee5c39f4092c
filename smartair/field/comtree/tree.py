"""COMTree: samples in; cells and a field out."""

import numpy as np

from smartair.blocks import Array, Samples
from smartair.errors import BadInput
from smartair.field.base import Field
from smartair.field.comtree.averaging import Averager
from smartair.field.comtree.cells import Cells, cells_of
from smartair.field.comtree.correlation import Correlation
from smartair.field.comtree.field import EmptyField
from smartair.field.comtree.finish import field_of
from smartair.field.comtree.growth import BlockGrowth, PaperGrowth
from smartair.field.comtree.intake import Intake
from smartair.field.comtree.nodes import Nodes
from smartair.field.comtree.targets import Targets
from smartair.field.region import Region

REACH = 1 / 12  # of the region's longest side: the furthest that one block may travel


class COMTree:
    """`independent` tests raw samples, as the paper does. Otherwise the tree is fed block means.

    The first valid sample fixes the targets. One thread at a time may use a tree.
    """

    def __init__(self, region: Region, independent: bool = False) -> None:
        self.region, self._independent = region, independent
        self._intake = Intake(region)
        self._learner: _Learner | None = None

    def add(self, samples: Samples) -> None:
        names = self._learner.targets.names if self._learner else tuple(samples.values)
        if not len(samples) or not names:
            return
        if set(names) != samples.values.keys():
            raise BadInput(f"samples hold {sorted(samples.values)}, but earlier ones held {sorted(names)}")
        if len(rows := self._intake.rows(samples, names)):
            if self._learner is None:
                targets = Targets(self.region, names, rows[0, 4:].copy())
                self._learner = _Learner(self.region, targets, self._independent)
            self._learner.add(rows)

    def cells(self) -> Cells:
        if self._learner is None:
            lower, upper = np.array([[self.region.lower], [self.region.upper]])
            return Cells(lower, upper, count=np.zeros(1, np.intp), uncertainty=np.ones(1))
        return cells_of(self._learner.growth.nodes, self._learner.averager.unfinished, self._intake)

    def field(self) -> Field:
        if self._learner is None:
            return EmptyField(self.region)
        return field_of(self._learner.growth.nodes, as_published=self._independent)


class _Learner:
    """Passes rows (time, x, y, z, targets...) through the averager to the tree."""

    def __init__(self, region: Region, targets: Targets, independent: bool) -> None:
        self._region, self.targets = region, targets
        self._columns, self._reach = 4 + len(targets.names), REACH * float(region.span.max())
        self._correlation = None if independent else Correlation(self._columns, self._reach)
        self._start(seconds=0.0)

    def _start(self, seconds: float) -> None:
        self.averager = Averager(self._columns, seconds, self._reach)
        self.growth = (BlockGrowth if self._correlation else PaperGrowth)(Nodes(self._region, self.targets))

    def add(self, rows: Array) -> None:
        rows[:, 4:] -= self.targets.origin
        while len(rows):
            room = self._correlation.room if self._correlation else len(rows)
            part, rows = rows[:room], rows[room:]
            self.growth.add(self.averager.add(part))
            if self._correlation and (seconds := self._correlation.add(part)) is not None:
                self._average_over(seconds, self._correlation.everything)

    def _average_over(self, seconds: float, everything: Array | None) -> None:
        if everything is None or 2 / 3 * seconds <= self.averager.seconds <= 1.5 * seconds:
            self.averager.seconds = seconds
        else:
            self._start(seconds)  # blocks of the wrong length are undone while they still can be
            self.growth.add(self.averager.add(everything))
