"""The gaps between the parts of the probe and all that it must keep away from."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from smartair.blocks import Array, Index, Mask
from smartair.motion.shapes import Box, Capsule, Mesh, Obstacle

POINT = Capsule((0, 0, 0), (0, 0, 0), 0, "tip")


class Group(Protocol):
    """Obstacles that are searched together."""

    def gaps(
        self, part: Capsule, starts: Array, ends: Array, reach: Array, floor: float, among: Mask
    ) -> tuple[Array, Index]: ...


class Walls:
    """The six faces of a box, seen from inside. A gap is negative beyond a face."""

    def __init__(self, box: Box) -> None:
        self._box = box
        self.names = [
            f"the wall at {axis} = {place:g} m"
            for corner in (box.lower, box.upper)
            for axis, place in zip("xyz", corner, strict=True)
        ]

    def gaps(
        self, part: Capsule, starts: Array, ends: Array, reach: Array, floor: float, among: Mask
    ) -> tuple[Array, Index]:
        below = np.minimum(starts, ends) + np.minimum(part.start, part.end) - self._box.lower
        above = self._box.upper - np.maximum(starts, ends) - np.maximum(part.start, part.end)
        gaps = np.where(among, np.hstack([below, above]) - part.radius, np.inf)
        return gaps.min(1), gaps.argmin(1)


class Scene:
    """A pair is one part and one obstacle or wall, numbered part by part."""

    def __init__(self, obstacles: Sequence[Obstacle], body: Sequence[Capsule], walls: Box | None) -> None:
        self._parts = body or [POINT]
        self._groups: list[tuple[Group, slice]] = []
        self._names: list[str] = []
        if walls is not None:
            faces = Walls(walls)
            self._add(faces, faces.names)
        self._walls = len(self._names)
        if obstacles:
            self._add_obstacles(obstacles)
        self.pairs = len(self._parts) * len(self._names)

    def _add_obstacles(self, obstacles: Sequence[Obstacle]) -> None:
        from smartair.motion.trees import mesh_tree, solids_tree  # an empty tunnel needs no numba

        names = {each: each.name or f"obstacle {n}" for n, each in enumerate(obstacles, 1)}
        if solids := [each for each in obstacles if not isinstance(each, Mesh)]:
            self._add(solids_tree(solids), [names[solid] for solid in solids])
        for each in obstacles:
            if isinstance(each, Mesh):
                self._add(mesh_tree(each), [names[each]])

    def _add(self, group: Group, names: list[str]) -> None:
        self._groups.append((group, slice(len(self._names), len(self._names) + len(names))))
        self._names += names

    def names(self, pair: int) -> tuple[str, str]:
        part, obstacle = divmod(pair, len(self._names))
        return self._parts[part].name or f"part {part + 1}", self._names[obstacle]

    def buried(self, pair: int, gap: float) -> bool:
        """Whether a part's very axis meets the obstacle, so that no direction is known to lead out."""
        part, obstacle = divmod(pair, len(self._names))
        return obstacle >= self._walls and gap + self._parts[part].radius < 1e-5

    def gaps(
        self, starts: Array, ends: Array, reach: float, floor: float = -np.inf, among: Mask | None = None
    ) -> tuple[Array, Index]:
        """The least gap along each of the tip's straight moves, and the pair that has it.

        A gap beyond `reach` is given as `reach`, and of a gap below `floor` nothing more is known.
        """
        least, pairs = np.full(len(ends), float(reach)), np.zeros(len(ends), np.intp)
        if not self.pairs:
            return least, pairs
        starts, ends = np.broadcast_to(starts, ends.shape).copy(), np.ascontiguousarray(ends)
        counted = (np.ones(self.pairs, bool) if among is None else among).reshape(len(self._parts), -1)
        for group, members in self._groups:
            for n, part in enumerate(self._parts):
                gaps, member = group.gaps(part, starts, ends, least, floor, counted[n, members])
                pairs = np.where(gaps < least, n * len(self._names) + members.start + member, pairs)
                least = np.minimum(least, gaps)
        return least, pairs

    def keeps(self, starts: Array, ends: Array, gap: float, among: Mask | None = None) -> Mask:
        """Whether each move keeps this gap all the way."""
        return self.gaps(starts, ends, gap, gap, among)[0] >= gap
