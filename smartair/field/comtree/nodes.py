"""The tree's storage. Each leaf sums the moments of its rows, and chains those that are still in a ring.

A row is (count, x, y, z, targets...). Rows have serial numbers; `earlier` links each to its leaf's last.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from smartair.blocks import Array, Index
from smartair.compiled import kernel
from smartair.field.region import Region

MOST_LEAVES = 4096
RING = 2**19  # rows kept for tests and splits
FEWEST_TESTED = 20  # rows: five to each cell of the smallest contingency table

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
        ("count", float),  # samples
        ("p_value", float),
    ]
)


@kernel()
def _leaf(nodes: Records, x: float, y: float, z: float) -> int:
    at = 0
    while nodes[at]["child"]:
        axis = nodes[at]["axis"]
        at = nodes[at]["child"] + ((x, y, z)[axis] >= nodes[at]["centre"][axis])
    return at


@kernel()
def locate(nodes: Records, points: Array) -> Index:
    """The leaf of each point."""
    leaves = np.zeros(len(points), np.intp)
    for i in range(len(points)):
        leaves[i] = _leaf(nodes, points[i, 0], points[i, 1], points[i, 2])
    return leaves


@kernel()
def accumulate(sums: Array, row: Array, centre: Array, terms: Array) -> None:
    """Add a row to moments about `centre`. `terms` is room to work in."""
    for a in range(len(row)):
        terms[a] = 1.0 if a == 0 else row[a] - centre[a - 1] if a < 4 else row[a]
    for a in range(len(row)):
        for b in range(len(row)):
            sums[a, b] += row[0] * terms[a] * terms[b]


@kernel()
def _enter(nodes: Records, moments: Array, ring: Array, earlier: Index, serial: int, terms: Array) -> int:
    row = ring[serial % RING]
    at = _leaf(nodes, row[1], row[2], row[3])
    node = nodes[at]
    accumulate(moments[at], row, node["centre"], terms)
    earlier[serial % RING], node["last"] = node["last"], serial
    node["rows"] += 1
    node["count"] += row[0]
    return at


@kernel()
def _pour(
    nodes: Records, moments: Array, ring: Array, earlier: Index, serial: int, rows: Array
) -> tuple[int, int]:
    terms = np.zeros(rows.shape[1])
    for i in range(len(rows)):
        for column in range(rows.shape[1]):
            ring[(serial + i) % RING, column] = rows[i, column]
        at = _enter(nodes, moments, ring, earlier, serial + i, terms)
        if nodes[at]["rows"] >= nodes[at]["due"]:
            return i + 1, at
    return len(rows), -1


@kernel()
def _chain(nodes: Records, earlier: Index, at: int, oldest: int) -> Index:
    serials = np.zeros(min(nodes[at]["rows"], RING), np.intp)
    serial, place = nodes[at]["last"], len(serials)
    while serial >= oldest:
        place -= 1
        serials[place], serial = serial, earlier[serial % RING]
    return serials[place:]


@kernel()
def _split(
    nodes: Records, moments: Array, ring: Array, earlier: Index, at: int, axis: int, child: int, kept: Index
) -> None:
    node, terms = nodes[at], np.zeros(ring.shape[1])
    node["axis"], node["child"] = axis, child
    for side in range(2):
        half = nodes[child + side]
        half["parent"], half["last"], half["due"] = at, -1, FEWEST_TESTED
        for a in range(3):
            half["size"][a] = node["size"][a] / 2 if a == axis else node["size"][a]
            half["centre"][a] = node["centre"][a] + (side - 0.5) * (node["size"][a] - half["size"][a])
    for serial in kept:
        _enter(nodes, moments, ring, earlier, serial, terms)
    # Samples that have left the ring are shared as the others are.
    low, high = nodes[child], nodes[child + 1]
    low["count"] = np.rint(node["count"] * low["count"] / (low["count"] + high["count"]))
    high["count"] = node["count"] - low["count"]


class Nodes:
    def __init__(self, region: Region, columns: int) -> None:
        self.records = np.zeros(2 * MOST_LEAVES - 1, NODE)
        self.records[0] = (region.lower + region.span / 2, region.span, 0, 0, 0, -1, 0, FEWEST_TESTED, 0, 0)
        self.moments = np.zeros((len(self.records), columns, columns))
        self.ring, self._earlier = np.zeros((RING, columns)), np.zeros(RING, np.intp)
        self.used, self._serial = 1, 0

    @property
    def full(self) -> bool:
        return self.used == len(self.records)

    def pour(self, rows: Array) -> tuple[int, int]:
        """Take rows until a leaf is due for its tests. Returns how many, and that leaf or -1."""
        taken, due = _pour(self.records, self.moments, self.ring, self._earlier, self._serial, rows)
        self._serial += taken
        return taken, due

    def kept(self, leaf: int) -> Index:
        """The serial numbers of the leaf's rows in the ring, oldest first."""
        return _chain(self.records, self._earlier, leaf, max(0, self._serial - RING))

    def rows(self, serials: Index) -> Array:
        return self.ring.take(serials % RING, 0)

    def split(self, leaf: int, axis: int, kept: Index) -> tuple[int, int]:
        """Halve a leaf, and hand its kept rows to the two children."""
        _split(self.records, self.moments, self.ring, self._earlier, leaf, axis, self.used, kept)
        self.used += 2
        return self.used - 2, self.used - 1
