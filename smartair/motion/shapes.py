"""Obstacles, and the parts of the probe. Lengths are in metres, along the tunnel's axes."""

import numpy as np
from numpy.typing import ArrayLike

from smartair.arguments import finite
from smartair.blocks import Array
from smartair.errors import BadInput

LARGEST = 1e9  # beyond it, rounding would spoil the distances
DRAWN_SIDES = 32
BOX_FACES = [(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)]


def _label(kind: str, name: str) -> str:
    return f"{kind} {name!r}" if name else kind


def _halved(quads: Array) -> Array:
    return np.concatenate([quads[:, [0, 1, 2]], quads[:, [0, 2, 3]]])


class Box:
    """A solid box with its edges along the axes. Equal bounds give a plate."""

    def __init__(self, lower: ArrayLike, upper: ArrayLike, name: str = "") -> None:
        label = _label("box", name)
        self.lower = finite(f"{label}: lower", lower, (3,), LARGEST)
        self.upper = finite(f"{label}: upper", upper, (3,), LARGEST)
        self.name = name
        if (self.lower > self.upper).any():
            raise BadInput(f"{label}: lower {self.lower.tolist()} exceeds upper {self.upper.tolist()}")

    @property
    def triangles(self) -> Array:
        corners = np.where(list(np.ndindex(2, 2, 2)), self.upper, self.lower)
        return _halved(corners[np.array(BOX_FACES)])


class Cylinder:
    """A solid cylinder with flat ends."""

    def __init__(self, start: ArrayLike, end: ArrayLike, radius: float, name: str = "") -> None:
        label = _label("cylinder", name)
        self.start = finite(f"{label}: start", start, (3,), LARGEST)
        self.end = finite(f"{label}: end", end, (3,), LARGEST)
        self.radius = float(finite(f"{label}: radius", radius, (), LARGEST))
        self.name = name
        if self.radius <= 0:
            raise BadInput(f"{label}: radius must be above 0")
        if np.linalg.norm(self.end - self.start) < 1e-9:
            raise BadInput(f"{label}: start and end must differ")

    @property
    def triangles(self) -> Array:
        """For drawing. The guard uses the round shape."""
        axis = self.end - self.start
        across = np.linalg.svd(axis[None])[2][1]
        angle = 2 * np.pi * np.arange(DRAWN_SIDES)[:, None] / DRAWN_SIDES
        around = np.cross(axis / np.linalg.norm(axis), across)
        here = self.radius * (np.cos(angle) * across + np.sin(angle) * around)
        after, centre = np.roll(here, -1, axis=0), np.zeros_like(here)
        side = np.stack([self.start + here, self.start + after, self.end + after, self.end + here], axis=1)
        base, top = np.stack([centre, after, here], axis=1), np.stack([centre, here, after], axis=1)
        return np.concatenate([_halved(side), self.start + base, self.end + top])


class Mesh:
    """A surface of (n, 3, 3) triangles, and all that its closed shells enclose."""

    def __init__(self, triangles: ArrayLike, name: str = "") -> None:
        label = _label("mesh", name)
        self.triangles = finite(f"{label}: triangles", triangles, (-1, 3, 3), LARGEST)
        self.name = name
        if not len(self.triangles):
            raise BadInput(f"{label}: there are no triangles")


class Capsule:
    """A part of the probe: all within `radius` of a line whose ends are offsets from the tip."""

    def __init__(self, start: ArrayLike, end: ArrayLike, radius: float, name: str = "") -> None:
        label = _label("capsule", name)
        self.start = finite(f"{label}: start", start, (3,), LARGEST)
        self.end = finite(f"{label}: end", end, (3,), LARGEST)
        self.radius = float(finite(f"{label}: radius", radius, (), LARGEST))
        self.name = name
        if self.radius < 0:
            raise BadInput(f"{label}: radius must not be negative")


Obstacle = Box | Cylinder | Mesh
