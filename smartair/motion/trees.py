"""Obstacles cut into convex pieces, and sorted into trees of bounding boxes for quick searches."""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from smartair.blocks import Array, Index, Mask
from smartair.motion.distances import BOX, CYLINDER, TRIANGLE, lower_gaps, mark_enclosed
from smartair.motion.shapes import Box, Capsule, Cylinder, Mesh

LEAF = 4  # pieces, at most
WELD = 1e-7  # metres: the grid on which the corners of triangles are matched


class Tree:
    """Node 1 is the root, node n has the children 2n and 2n + 1, and the leaves come last."""

    def __init__(self, kinds: Index, pieces: Array, owner: Index, lower: Array, upper: Array) -> None:
        order = _median_order((lower + upper) / 2)
        lowers, uppers = [lower[order.T % len(pieces)].min(0)], [upper[order.T % len(pieces)].max(0)]
        while len(lowers[0]) > 1:
            lowers.insert(0, np.minimum(lowers[0][::2], lowers[0][1::2]))
            uppers.insert(0, np.maximum(uppers[0][::2], uppers[0][1::2]))
        boxes = [np.concatenate([levels[0], *levels]) for levels in (lowers, uppers)]
        leaves = np.where(order < len(pieces), order, -1)
        self._arrays = boxes[0], boxes[1], leaves, kinds, pieces.reshape(-1, 3), owner

    def gaps(
        self, part: Capsule, starts: Array, ends: Array, reach: Array, floor: float, among: Mask
    ) -> tuple[Array, Index]:
        """Each move's gap, where that is below its `reach`, and the owner of the nearest piece."""
        gaps, owners = reach.copy(), np.zeros(len(ends), np.intp)
        capsule = tuple(part.start), tuple(part.end - part.start), part.radius
        lower_gaps(self._arrays, capsule, (starts, ends - starts), among, floor, gaps, owners)
        return gaps, owners


class MeshTree(Tree):
    def __init__(self, triangles: Array) -> None:
        kinds, owner = np.full(len(triangles), TRIANGLE), np.zeros(len(triangles), np.intp)
        a, b, c = triangles.transpose(1, 0, 2)
        super().__init__(kinds, triangles, owner, np.minimum(a, b).clip(max=c), np.maximum(a, b).clip(min=c))
        self._shells = _shell_keys(triangles)

    def gaps(
        self, part: Capsule, starts: Array, ends: Array, reach: Array, floor: float, among: Mask
    ) -> tuple[Array, Index]:
        # A move that touches no triangle is wholly inside or wholly outside, so one point decides.
        enclosed = np.zeros(len(ends), bool)
        if among[0]:
            mark_enclosed(self._arrays, self._shells, starts + part.start, enclosed)
        reach = np.where(enclosed, np.minimum(reach, -part.radius), reach)
        return super().gaps(part, starts, ends, reach, floor, among)


_mesh_trees: WeakKeyDictionary[Mesh, MeshTree] = WeakKeyDictionary()


def mesh_tree(mesh: Mesh) -> Tree:
    """Built once for each mesh, however many free spaces hold it."""
    if mesh not in _mesh_trees:
        _mesh_trees[mesh] = MeshTree(mesh.triangles)
    return _mesh_trees[mesh]


def solids_tree(solids: Sequence[Box | Cylinder]) -> Tree:
    kinds = np.array([BOX if isinstance(solid, Box) else CYLINDER for solid in solids])
    pieces = np.array(
        [
            (s.lower, s.upper, np.zeros(3)) if isinstance(s, Box) else (s.start, s.end, (s.radius, 0, 0))
            for s in solids
        ]
    )
    ends, radius = pieces[:, :2], pieces[:, 2, :1]
    return Tree(kinds, pieces, np.arange(len(solids)), ends.min(1) - radius, ends.max(1) + radius)


def _median_order(centres: Array) -> Index:
    """The pieces of each leaf, from halving at the median. Numbers past the last piece are padding."""
    depth = ((len(centres) - 1) // LEAF).bit_length()
    size = -(-len(centres) // 2**depth) * 2**depth
    order = np.arange(size)[None]
    columns = np.ascontiguousarray(centres[order[0] % len(centres)].T, np.float32)
    for _ in range(depth):
        half = order.shape[1] // 2
        widest = np.ptp(columns[:, order.T[:: 1 + half // 16]], axis=1).argmax(0)
        split = columns[widest[:, None], order].argpartition(half, axis=1)
        order = np.take_along_axis(order, split, axis=1).reshape(-1, half)
    return order


def _shell_keys(triangles: Array) -> Index:
    """A random key for the closed shell that each triangle belongs to; 0 where its shell is open."""
    corners = np.zeros(3 * len(triangles), np.intp)
    for column in np.round(triangles.reshape(-1, 3).T / WELD):
        corners = _numbered(corners * len(corners) + _numbered(column))
    first, second = corners, np.roll(corners.reshape(-1, 3), 1, axis=1).ravel()
    real = first != second
    face = np.flatnonzero(real) // 3
    edge = _numbered((np.minimum(first, second) * len(corners) + np.maximum(first, second))[real])

    # An edge that an odd number of faces share joins none of them, so a fin does not open its hull.
    joins = np.bincount(edge)[edge] % 2 == 0
    size = len(triangles) + len(edge)
    links = coo_array((joins[joins], (face[joins], len(triangles) + edge[joins])), shape=(size, size))
    count, shell = connected_components(links, directed=False)

    keys = np.random.default_rng(0).integers(1, 2**63, count)
    loose = shell[face[~joins]].astype(np.intp)
    rim = _numbered(loose * len(edge) + edge[~joins])
    keys[loose[np.bincount(rim)[rim] % 2 == 1]] = 0
    return np.asarray(keys[shell[: len(triangles)]])


def _numbered(values: Array | Index) -> Index:
    return np.unique(values, return_inverse=True)[1]
