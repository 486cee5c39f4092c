"""Scattered calibration points as smooth surfaces over the plane of flow angles.

A direction's angles are (cone × cos roll, cone × sin roll), in radians, with roll measured from y towards z.
"""

from math import comb

import numpy as np
from scipy import linalg, sparse
from scipy.interpolate import BSpline, NdBSpline
from scipy.spatial import Delaunay

from smartair.blocks import Array, Index

SECTORS = 360
_SLIVER = np.cos(np.radians(130))


def to_angles(direction: Array) -> Array:
    cone = np.arctan2(np.hypot(direction[:, 1], direction[:, 2]), direction[:, 0])
    roll = np.arctan2(direction[:, 2], direction[:, 1])
    return np.column_stack([cone * np.cos(roll), cone * np.sin(roll)])


def to_direction(angles: Array) -> Array:
    cone = np.hypot(angles[:, 0], angles[:, 1])
    return np.column_stack([np.cos(cone), angles * np.sinc(cone / np.pi)[:, None]])


def sector(angles: Array) -> Index:
    """Which of the equal sectors of roll each point is in."""
    turns = np.arctan2(angles[:, 1], angles[:, 0]) / (2 * np.pi)
    return np.asarray(np.rint(turns * SECTORS) % SECTORS, dtype=np.intp)


def reach(angles: Array) -> Array:
    """The largest cone angle that the points cover, in each sector of roll.

    Their convex hull would not do: a grid in yaw and pitch has hollow sides, which only slivers span.
    """
    mesh = Delaunay(angles)
    sides = angles[mesh.simplices] - angles[np.roll(mesh.simplices, 1, axis=1)]
    sides /= np.linalg.norm(sides, axis=2, keepdims=True)
    sound = (-np.sum(sides * np.roll(sides, 1, axis=1), axis=2)).min(axis=1) > _SLIVER
    cones = np.hypot(*angles.T)
    radii = np.linspace(0, cones.max(), 256)
    rolls = np.arange(SECTORS) * 2 * np.pi / SECTORS
    triangle = mesh.find_simplex(
        np.stack([np.outer(np.cos(rolls), radii), np.outer(np.sin(rolls), radii)], 2)
    )
    furthest: Array = (((triangle >= 0) & sound[triangle]) * radii).max(axis=1) + radii[1] / 2
    np.maximum.at(furthest, sector(angles), cones)
    return furthest


def smooth(angles: Array, groups: list[Array], axis: Array) -> list[Array]:
    """Fit penalised cubic splines, and tabulate them on the grid `axis` × `axis`.

    Each group of columns (n, k) gets the smoothing that its own scatter asks for.
    """
    spans = int(np.clip(np.sqrt(len(angles)), 8, 24))
    size = spans + 3
    knots = axis[0] + (axis[-1] - axis[0]) * np.arange(-3, spans + 4) / spans
    rows = NdBSpline.design_matrix(angles, (knots, knots), 3)
    design = sparse.csr_array((rows.data, rows.indices, rows.indptr), shape=(len(angles), size**2))
    gram = (design.T @ design).toarray()
    share, modes = linalg.eigh(gram, gram + _roughness(size))
    share = share.clip(0, 1)  # of each mode that the data determine, against the penalty
    basis = BSpline(knots, np.eye(size), 3)(axis)
    tables = []
    for values in groups:
        weights = modes @ _shrink(modes.T @ (design.T @ values), share, values)
        tables.append(
            np.einsum("ia,jb,abk->ijk", basis, basis, weights.reshape(size, size, -1), optimize=True)
        )
    return tables


def _roughness(size: int) -> Array:
    """The sum of all squared third differences, which leaves quadratics free."""
    steps = [np.diff(np.eye(size), order, axis=0) for order in range(4)]
    squares = [step.T @ step for step in steps]
    return np.asarray(sum(comb(3, order) * np.kron(squares[order], squares[3 - order]) for order in range(4)))


def _shrink(projected: Array, share: Array, values: Array) -> Array:
    """The modes' weights under the penalty of greatest restricted likelihood."""
    free = 6  # the terms of a quadratic
    penalty = np.logspace(-5, 5, 41)
    stiffness = share + penalty[:, None] * (1 - share)
    total = np.sum(values**2)
    misfit = np.maximum(total - (np.sum(projected**2, axis=1) / stiffness).sum(axis=1), 1e-12 * total + 1e-30)
    cost = (len(values) - free) * np.log(misfit) + np.log(stiffness).sum(axis=1)
    cost -= (len(share) - free) * np.log(penalty)
    return np.asarray(projected / stiffness[np.argmin(cost), :, None])
