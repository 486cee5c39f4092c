"""The tree's storage. Each leaf sums the moments of its rows, and chains those that are still in a ring.

A row is (count, x, y, z, targets...). Rows have serial numbers; `earlier` links each to its leaf's last.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from smartair.blocks import Array, Index
from smartair.compiled import kernel
from smartair.field.comtree import linear
from smartair.field.comtree.targets import Targets
from smartair.field.region import Region

MOST_LEAVES = 4096
RING = 2**19  # rows kept for tests and splits
FEWEST_TESTED = 20  # rows: five to each cell of the smallest contingency table
AHEAD = 256  # rows put in the ring at a time, and so not counted on at its old end
NEVER = 2**62
OCTANTS_OF_HALVES = np.array(
    [[o for o in range(8) if o >> a & 1 == side] for a in range(3) for side in (0, 1)]
)

Records = NDArray[Any]
NODE = np.dtype(
    [
        ("centre", float, 3),
        ("size", float, 3),
        ("axis", np.intp),
        ("child", np.intp),  # the lower of the two; 0 in a leaf
        ("parent", np.intp),
        ("last", np.intp),  # serial number of the latest row
        ("rows", np.intp),
        ("due", np.intp),  # rows at the next test
        ("fitted", np.intp),  # rows when its errors were last found
        ("count", float),  # samples
        ("p_value", float),
    ]
)


class Storage(NamedTuple):
    records: Records
    moments: Array  # (nodes, columns, columns), about each node's centre
    extremes: Array  # (nodes, 2, targets): the least and the greatest of its rows
    ring: Array
    earlier: Index


@kernel()
def _leaf(nodes: Records, at: int, x: float, y: float, z: float) -> int:
    while nodes[at]["child"]:
        axis = nodes[at]["axis"]
        at = nodes[at]["child"] + ((x, y, z)[axis] >= nodes[at]["centre"][axis])
    return at


@kernel()
def locate(nodes: Records, points: Array) -> Index:
    """The leaf of each point."""
    leaves = np.zeros(len(points), np.intp)
    for i in range(len(points)):
        leaves[i] = _leaf(nodes, 0, points[i, 0], points[i, 1], points[i, 2])
    return leaves


@kernel(fastmath=True)
def _accumulate(moments: Array, at: int, weight: float, terms: Array) -> None:
    for a in range(len(terms)):
        factor = weight * terms[a]
        for b in range(len(terms)):
            moments[at, a, b] += factor * terms[b]


@kernel()
def _enter(storage: Storage, serials: Index, root: int) -> tuple[int, int]:
    """Give rows of the ring to their leaves below `root`. Returns how many, and a leaf that is due or -1."""
    nodes, moments, extremes, ring, earlier = storage
    terms = np.ones(ring.shape[1])
    for i in range(len(serials)):
        row = serials[i] % RING
        at = _leaf(nodes, root, ring[row, 1], ring[row, 2], ring[row, 3])
        node = nodes[at]
        for a in range(3):
            terms[1 + a] = ring[row, 1 + a] - node["centre"][a]
        for k in range(len(terms) - 4):
            terms[4 + k] = value = ring[row, 4 + k]
            extremes[at, 0, k] = min(extremes[at, 0, k], value) if node["rows"] else value
            extremes[at, 1, k] = max(extremes[at, 1, k], value) if node["rows"] else value
        _accumulate(moments, at, ring[row, 0], terms)
        earlier[row], node["last"] = node["last"], serials[i]
        node["rows"] += 1
        node["count"] += ring[row, 0]
        if node["rows"] >= node["due"]:
            return i + 1, at
    return len(serials), -1


@kernel()
def _chain(nodes: Records, earlier: Index, at: int, oldest: int) -> Index:
    serials = np.zeros(min(nodes[at]["rows"], RING), np.intp)
    serial, place = nodes[at]["last"], len(serials)
    while serial >= oldest:
        place -= 1
        serials[place], serial = serial, earlier[serial % RING]
    return serials[place:]


@kernel()
def _split(storage: Storage, at: int, axis: int, child: int, kept: Index) -> None:
    nodes = storage.records
    node = nodes[at]
    node["axis"], node["child"] = axis, child
    for side in range(2):
        half = nodes[child + side]
        half["parent"], half["last"], half["due"] = at, -1, NEVER  # its first test sets it
        for a in range(3):
            half["size"][a] = node["size"][a] / 2 if a == axis else node["size"][a]
            half["centre"][a] = node["centre"][a] + (side - 0.5) * (node["size"][a] - half["size"][a])
    _enter(storage, kept, at)
    # Samples that have left the ring are shared as the others are.
    low, high = nodes[child], nodes[child + 1]
    low["count"] = np.rint(node["count"] * low["count"] / (low["count"] + high["count"]))
    high["count"] = node["count"] - low["count"]


@kernel()
def _octants(columns: Array) -> Array:
    width = len(columns) + 1
    moments, terms = np.zeros((8, width, width)), np.ones(width)
    for i in range(columns.shape[1]):
        for column in range(1, width):
            terms[column] = columns[column - 1, i]
        _accumulate(moments, (terms[1] >= 0) + 2 * (terms[2] >= 0) + 4 * (terms[3] >= 0), 1.0, terms)
    return moments


def halves(columns: Array) -> Array:
    """The moments of both halves along each axis, (6, ...), of (x, y, z, residuals...) by rows."""
    return np.asarray(_octants(columns)[OCTANTS_OF_HALVES].sum(1))


class Nodes:
    def __init__(self, region: Region, targets: Targets) -> None:
        self.region, self.targets = region, targets
        self._ring, self._earlier = np.zeros((RING, 4 + len(targets.names))), np.zeros(RING, np.intp)
        self._clear(due=FEWEST_TESTED)

    def _clear(self, due: int) -> None:
        region, columns = self.region, self._ring.shape[1]
        self.records = np.zeros(2 * MOST_LEAVES - 1, NODE)
        root = self.records[0]
        root["centre"], root["size"] = region.lower + region.span / 2, region.span
        root["last"], root["due"] = -1, due
        self.moments = np.zeros((len(self.records), columns, columns))
        self.extremes = np.zeros((len(self.records), 2, columns - 4))
        self.noise = np.zeros((len(self.records), columns - 4))  # the variance of one row
        self._errors = np.zeros_like(self.noise)
        self._storage = Storage(self.records, self.moments, self.extremes, self._ring, self._earlier)
        self.used, self.serial = 1, 0

    def fell(self, due: int) -> Array:
        """Go back to one empty leaf, to be tested at `due` rows. Returns the rows that the tree held."""
        rows = self._ring[: self.serial].copy()
        self._clear(due)
        return rows

    @property
    def full(self) -> bool:
        return self.used == len(self.records)

    @property
    def leaves(self) -> Index:
        return np.flatnonzero(self.records["child"][: self.used] == 0)

    def pour(self, rows: Array) -> tuple[int, int]:
        """Take rows until a leaf is due for its tests. Returns how many, and that leaf or -1."""
        serials = np.arange(self.serial, self.serial + min(len(rows), AHEAD))
        self._ring[serials % RING] = rows[:AHEAD]
        taken, due = _enter(self._storage, serials, 0)
        self.serial += taken
        return taken, due

    def kept(self, leaf: int) -> Index:
        """The serial numbers of the leaf's rows in the ring, oldest first."""
        return _chain(self.records, self._earlier, leaf, max(0, self.serial + AHEAD - RING))

    def rows(self, serials: Index) -> Array:
        return self._ring.take(serials % RING, 0)

    def split(self, leaf: int, axis: int, kept: Index) -> tuple[int, int]:
        """Halve a leaf, and hand its kept rows to the two children."""
        _split(self._storage, leaf, axis, self.used, kept)
        self.noise[self.used : self.used + 2] = self.noise[leaf]
        self.used += 2
        return self.used - 2, self.used - 1

    def squared_errors(self) -> Array:
        """(leaves, targets). Few rows fit any plane, so the parent's errors count as two rows more."""
        records, leaves = self.records[: self.used], self.leaves
        stale = np.flatnonzero(records["fitted"] != records["rows"])
        fits = linear.fit(self.moments[stale], records["size"][stale], self.targets.components)
        self._errors[stale] = fits[1]
        records["fitted"] = records["rows"]
        rows, parent = records["rows"][leaves, None], self._errors[records["parent"][leaves]]
        freedom = np.maximum(rows - 1 - self.region.free.sum(), 0)
        return np.asarray((rows * self._errors[leaves] + 2 * parent) / (freedom + 2))

    def variances(self) -> Array:
        """Of each target, over the whole tree."""
        sums, leaves = self.moments[: self.used], self.leaves
        first, second = sums[:, 0][leaves].sum(0), np.diagonal(sums, 0, 1, 2)[leaves].sum(0)
        return np.asarray(second / first[0] - (first / first[0]) ** 2)[4:].clip(0)
