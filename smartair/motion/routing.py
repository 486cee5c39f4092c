"""Ways round obstacles. The search only proposes: each leg's speed comes from its whole sweep."""

from dataclasses import replace
from itertools import product
from typing import TYPE_CHECKING

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.spatial import KDTree

from smartair.blocks import Array, Index, Mask
from smartair.motion.legs import Leg, durations

if TYPE_CHECKING:
    from smartair.motion.space import FreeSpace

FIRST_CELLS = 200
NEW_CELLS = 4000  # in one refinement, at most
SMALLEST_CELL = 0.0005  # m, from its centre to a corner
REFINEMENTS = 12  # before a route is refused
MASK_REFINEMENTS = 5  # before a point counts as cut off
DETOUR_REFINEMENTS = 1  # before a slow straight leg is accepted
CORNERS = 40  # considered for one route
STOP_COST = 0.3  # seconds that a further corner must save


class Roadmap:
    """Clear points, joined by clear moves: the centres of cells, which are halved near obstacles.

    Node 0 is the start, and node 1 the target, if there is one.
    """

    def __init__(self, space: "FreeSpace", start: Array, targets: list[Array]) -> None:
        self.space = space
        extent = space.upper - space.lower
        self._directions = np.array(list(product(*[(-1, 0, 1) if side else (0,) for side in extent])))
        self._halves = np.array(list(product(*[(-0.5, 0.5) if side else (0,) for side in extent])))
        self._neighbours = 2 + 3 * int(np.count_nonzero(extent))
        self.nodes = np.array([start, *targets])
        self._edges = np.empty((0, 2), np.intp)
        self._centres, self._sizes = np.empty((0, 3)), np.empty((0, 3))  # of cells that are partly clear

        rings = [self._around(point) for point in self.nodes]
        for node, ring in enumerate(rings):
            seen = np.flatnonzero(space.fastest(self.nodes[node], ring)) + sum(map(len, rings[:node]))
            spokes = np.column_stack([seen + len(self.nodes), np.full(len(seen), node)])
            self._edges = np.vstack([self._edges, spokes])
        self._add_nodes(np.vstack([*rings, self._add_cells(*self._grid())]))

    def _around(self, point: Array) -> Array:
        """Clear points at all distances, for leaving and reaching a tight place by a short, slow leg."""
        radii = 0.002 * 3.0 ** np.arange(7)
        ring = (point + radii[:, None, None] * self._directions).reshape(-1, 3)
        ring = np.unique(ring.clip(self.space.lower, self.space.upper), axis=0)
        return np.asarray(ring[self.space.contains(ring)])

    def _grid(self) -> tuple[Array, Array]:
        extent, counts = self.space.upper - self.space.lower, np.ones(3, int)
        while counts.prod() < FIRST_CELLS and extent.any():
            counts[np.argmax(extent / counts)] += 1
        centres = self.space.lower + (np.indices(tuple(counts)).reshape(3, -1).T + 0.5) * extent / counts
        return centres, np.broadcast_to(extent / counts / 2, centres.shape)

    def _add_cells(self, centres: Array, sizes: Array) -> Array:
        """Keep the cells that are worth halving, and give the centres that are clear."""
        radii, needed = np.linalg.norm(sizes, axis=1), self.space.standing_gap
        room = self.space.scene.gaps(centres, centres, needed + radii.max())[0] - needed
        mixed = (np.abs(room) < 0.999 * radii) & (radii > SMALLEST_CELL)
        self._centres = np.vstack([self._centres, centres[mixed]])
        self._sizes = np.vstack([self._sizes, sizes[mixed]])
        return np.asarray(centres[room >= 0])

    def _add_nodes(self, points: Array) -> None:
        old = self.nodes
        self.nodes = np.vstack([old, points])
        # Fine cells have only each other as nearest neighbours, so each also tries the coarser nodes.
        near = np.hstack([_nearest(self.nodes, points, self._neighbours), _nearest(old, points, 2)])
        new = np.repeat(np.arange(len(old), len(self.nodes)), near.shape[1])
        edges = np.column_stack([new, near.ravel()])
        low, high = np.sort(edges[edges[:, 0] != edges[:, 1]]).T
        edges = np.column_stack(np.divmod(np.unique(low * len(self.nodes) + high), len(self.nodes)))
        starts, ends = self.nodes[edges.T]
        clear = self.space.scene.keeps(starts, ends, self.space.standing_gap)
        self._edges = np.vstack([self._edges, edges[clear]])

    def _graph(self, weights: Array) -> coo_array:
        return coo_array((weights, self._edges.T), shape=(len(self.nodes),) * 2)

    def joined(self, node: int) -> Mask:
        labels = connected_components(self._graph(np.ones(len(self._edges))), directed=False)[1]
        return np.asarray(labels == labels[node])

    def refine(self, shore: Mask, far_shore: Mask | None = None) -> bool:
        """Halve some cells beside these nodes, and say whether there were any.

        The largest go first, and as many again from where the two shores may come closest, as at a gap.
        """
        radii = np.linalg.norm(self._sizes, axis=1)
        away = KDTree(self.nodes[shore]).query(self._centres)[0]
        beside = np.flatnonzero(away < 2.5 * radii)
        if not len(beside):
            return False
        ranks = [-radii[beside]]
        if far_shore is not None:
            across = KDTree(self.nodes[far_shore]).query(self._centres[beside])[0]
            ranks.append(away[beside] + across - 2 * radii[beside])
        chosen = np.unique(beside[np.argsort(ranks, kind="stable")[:, : NEW_CELLS // len(self._halves)]])
        centres = (self._centres[chosen, None] + self._halves * self._sizes[chosen, None]).reshape(-1, 3)
        sizes = np.repeat(self._sizes[chosen] / 2, len(self._halves), axis=0)
        self._centres, self._sizes = np.delete(self._centres, chosen, 0), np.delete(self._sizes, chosen, 0)
        self._add_nodes(self._add_cells(centres, sizes))
        return True

    def path(self, top_speed: float) -> Array:
        """The nodes from start to target that take least time, were there no stops."""
        starts, ends = self.nodes[self._edges.T]
        speeds = self.space.planned_speeds(starts, ends).clip(self.space.crawl).clip(max=top_speed)
        graph = self._graph(1e-9 + np.linalg.norm(ends - starts, axis=1) / speeds)
        before = dijkstra(graph, directed=False, indices=0, return_predecessors=True)[1]
        path = [1]
        while path[0]:
            path.insert(0, before[path[0]])
        return self.nodes[path]


def _nearest(nodes: Array, points: Array, count: int) -> Index:
    return np.asarray(KDTree(nodes).query(points, range(1, 1 + min(count, len(nodes))))[1])


def quickest(space: "FreeSpace", start: Array, leg: Leg, straight: list[Leg]) -> list[Leg]:
    """The straight leg, if there is one and no detour is much quicker; else a detour; else nothing."""

    def seconds(legs: list[Leg]) -> float:
        return sum(durations(legs, start, space.acceleration)) - leg.dwell

    def will_do(rival: list[Leg]) -> bool:
        return bool(straight) and seconds(straight) <= 1.5 * seconds(rival) + 1.0

    if will_do([leg]):
        return straight
    roadmap = Roadmap(space, start, [leg.target])
    for _ in range(DETOUR_REFINEMENTS if straight else REFINEMENTS):
        ours, theirs = roadmap.joined(0), roadmap.joined(1)
        if ours[1] or not roadmap.refine(*sorted([ours, theirs], key=np.count_nonzero)):
            break
    detour = _straightened(space, roadmap.path(leg.speed), leg) if roadmap.joined(0)[1] else []
    return detour if detour and not will_do(detour) else straight


def _straightened(space: "FreeSpace", path: Array, leg: Leg) -> list[Leg]:
    """The quickest legs between points of the path, given that each ends at rest."""
    cuts = max(1, CORNERS // (len(path) - 1))  # so that only the tight stretch of a long edge is slow
    pieces = np.linspace(path[:-1], path[1:], cuts, endpoint=False, axis=1)
    path = np.vstack([pieces.reshape(-1, 3), path[-1]])
    span = max(2, CORNERS**2 // len(path))
    best: dict[int, tuple[float, list[Leg]]] = {0: (0.0, [])}
    for i, start in enumerate(path[:-1]):
        if i not in best:
            continue
        for j, speed in enumerate(space.fastest(start, path[i + 1 : i + span]), i + 1):
            if speed:
                step = Leg(path[j], min(float(speed), leg.speed))
                seconds = best[i][0] + step.duration(start, space.acceleration) + STOP_COST
                if j not in best or seconds < best[j][0]:
                    best[j] = seconds, [*best[i][1], step]
    if len(path) - 1 not in best:
        return []
    *legs, last = best[len(path) - 1][1]
    return [*legs, replace(leg, speed=last.speed)]


def reached(space: "FreeSpace", start: Array, points: Array) -> Mask:
    """Whether a way is found to each of these clear points."""
    roadmap, found = Roadmap(space, start, []), np.zeros(len(points), bool)
    for _ in range(MASK_REFINEMENTS + 1):
        nodes = roadmap.nodes[ours := roadmap.joined(0)]
        rows = np.flatnonzero(~found)
        for near in _nearest(nodes, points[rows], 4).T:
            left = ~found[rows]
            found[rows[left]] = space.scene.keeps(nodes[near[left]], points[rows[left]], space.standing_gap)
        if found.all() or not roadmap.refine(ours):
            break
    return found
