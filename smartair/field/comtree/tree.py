"""COMTree: samples in; cells and a field out."""

import numpy as np

from smartair.blocks import VELOCITY, Array, Index, Samples
from smartair.errors import BadInput
from smartair.field.base import Field
from smartair.field.comtree import growth, linear
from smartair.field.comtree.averaging import Averager
from smartair.field.comtree.cells import Cells
from smartair.field.comtree.correlation import Correlation
from smartair.field.comtree.field import TreeField, margin
from smartair.field.comtree.nodes import Nodes, accumulate, locate
from smartair.field.region import Region

__all__ = ["COMTree", "Cells"]

REACH = 1 / 12  # of the region's longest side: the furthest that one block may travel
FIRST_STRETCH, STRETCH = 2**8, 2**16  # samples from which the correlation time is found


class COMTree:
    """`independent` tests raw samples, as the paper does. Otherwise the tree is fed block means."""

    def __init__(self, region: Region, independent: bool = False) -> None:
        self.region, self._independent = region, independent
        self._rules = growth.PAPER if independent else growth.BLOCK_MEANS
        self._reach = REACH * float(region.span.max())
        self._lower, self._upper = region.lower - margin(region), region.upper + margin(region)
        self._names: tuple[str, ...] = ()
        self._taken = 0

    @property
    def block_seconds(self) -> float:
        """The time over which samples are now averaged."""
        return self._averager.seconds if self._names else 0.0

    def add(self, samples: Samples) -> None:
        rows = self._usable(samples)
        while len(rows):
            review = max(FIRST_STRETCH, 1 << (self._taken % STRETCH).bit_length())
            if self._taken >= STRETCH:
                review = STRETCH
            filled = self._taken % STRETCH
            part, rows = rows[: review - filled], rows[review - filled :]
            self._stretch[filled : filled + len(part)] = part
            self._taken += len(part)
            self._grow(part)
            if filled + len(part) == review and not self._independent:
                self._review(self._stretch[:review])

    def _usable(self, samples: Samples) -> Array:
        if not samples.values or not samples.valid.any():
            return np.zeros(0)
        names = self._names or tuple(samples.values)
        if set(names) != samples.values.keys():
            raise BadInput(f"samples hold {', '.join(samples.values)}; earlier ones held {', '.join(names)}")
        rows = np.column_stack([samples.time, samples.position, *(samples.values[name] for name in names)])
        inside = ((samples.position >= self._lower) & (samples.position <= self._upper)).all(1)
        rows = rows[samples.valid & inside & np.isfinite(rows).all(1)].astype(float)
        if len(rows):
            if not self._names:
                self._begin(names, rows[0])
            rows[:, 1:4] = np.where(self.region.free, rows[:, 1:4], self.region.lower)
            rows[:, 4:] -= self._origin
        return rows

    def _begin(self, names: tuple[str, ...], first: Array) -> None:
        self._names, self._origin = names, first[4:].copy()
        self._components = _components(self.region, names)
        self._stretch = np.zeros((STRETCH, len(first)))
        self._restart(0.0)

    def _restart(self, seconds: float) -> None:
        self._nodes = Nodes(self.region, self._stretch.shape[1])
        self._averager = Averager(self._stretch.shape[1], seconds, self._reach)

    def _grow(self, rows: Array) -> None:
        growth.grow(self._nodes, self._averager.add(rows), self._components, self._rules)

    def _review(self, rows: Array) -> None:
        whole = len(rows) == self._taken
        if whole:
            self._correlation = Correlation(self._reach)
        seconds = self._correlation.block_seconds(rows)
        if whole and not np.isclose(seconds, self._averager.seconds):
            self._restart(seconds)
            self._grow(rows)
        self._averager.seconds = seconds

    def _state(self):
        nodes, moments = (a[: self._nodes.used].copy() for a in (self._nodes.records, self._nodes.moments))
        row = self._averager.unfinished
        at = locate(nodes, row[None, 1:4])[0]
        accumulate(moments[at], row, nodes["centre"][at], np.zeros(len(row)))
        nodes["count"][at] += row[0]
        return nodes, moments, linear.fit(moments, nodes["size"].copy(), self._components)

    def cells(self) -> Cells:
        if not self._names:
            return Cells(self.region.lower[None], self.region.upper[None], np.zeros(1, np.intp), np.ones(1))
        nodes, moments, (_, errors, _, _) = self._state()
        leaf = nodes["child"] == 0
        total = moments[leaf].sum(0)
        variance = (np.diag(total) / total[0, 0] - (total[0] / total[0, 0]) ** 2)[4:]
        velocity = np.isin(self._names, VELOCITY)
        variance[velocity] = variance[velocity].sum() / max(1, velocity.sum())
        freedom = np.maximum(nodes["rows"] - 4, 0)[:, None]
        errors = (freedom * errors + 2 * errors[nodes["parent"]]) / (freedom + 2)
        error = (errors[leaf][:, variance > 0] / variance[variance > 0]).sum(1) / max(1, (variance > 0).sum())
        nodes = nodes[leaf]
        volume = (nodes["size"][:, self.region.free] / self.region.span[self.region.free]).prod(1)
        uncertainty = (1 - nodes["p_value"]) * error * volume * nodes["count"].sum() / nodes["count"]
        half = nodes["size"] / 2
        return Cells(
            nodes["centre"] - half, nodes["centre"] + half, nodes["count"].astype(np.intp), uncertainty
        )

    def field(self) -> Field:
        if not self._names:
            return TreeField(self.region, (), *np.zeros((3, 0)))
        nodes, _, (models, errors, _, _) = self._state()
        models[:, :, 0] += self._origin
        return TreeField(self.region, self._names, nodes, models, np.sqrt(errors))


def _components(region: Region, names: tuple[str, ...]) -> Index:
    """The target that is the velocity along each free axis; all -1 unless continuity ties them."""
    needed = [name if free else None for name, free in zip(VELOCITY, region.free, strict=True)]
    tied = region.solenoidal and all(name in names for name in needed if name)
    return np.array([names.index(name) if tied and name else -1 for name in needed], np.intp)
