"""How the default learner describes an experiment, and the kernel that compares two descriptions."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from smartair.campaign.gaussian import squared_gaps
from smartair.campaign.inputs import numbers
from smartair.campaign.terrain import Array
from smartair.errors import BadInput

O = dict(bands=6, theta="far", rel=1)


@dataclass(frozen=True)
class Term:
    """One part of the kernel: linear in some columns of the features, or a Matérn function of them."""

    columns: slice
    curved: bool
    share: float  # of the signal's variance, before any data


class Features:
    def __init__(
        self, pool: Array, terrain: Callable[[Array], Array] | None, benchmark: Array | None
    ) -> None:
        self._terrain = terrain
        self._centre, self._spread = pool.mean(axis=0), pool.std(axis=0)
        rows = self._rows(pool)
        self.benchmark = None
        if rows is not None:
            self._level = rows.mean(axis=0) if benchmark is None else benchmark + np.zeros(rows.shape[1])
            self._footprints = [
                _footprint(rows.shape[1], *shape) for shape in O.get("fp", ((0.7, 0.17), (0.2, 0.04)))
            ]
            self._bands = _bands(rows.shape[1])
        blocks = self._blocks(pool, rows)
        self._scales = np.concatenate(
            [np.full(b.shape[1], np.sqrt(np.mean(np.sum(b**2, axis=1))) or 1) for b, _, _ in blocks]
        )
        ends = np.cumsum([b.shape[1] for b, _, _ in blocks])
        self.terms = [Term(slice(e - b.shape[1], e), c, s) for e, (b, c, s) in zip(ends, blocks)]
        if rows is not None and benchmark is not None:
            theta = self._centre + 1e3 * self._spread
            if O["theta"] == "fit":
                u = rows - rows.mean(0)
                g = u.T @ u
                theta = self._centre + (self._level - rows.mean(0)) @ np.linalg.solve(
                    g + 1e-6 * np.trace(g) * np.eye(len(g)), u.T @ (pool - self._centre)
                )
            self.benchmark = (
                np.hstack([b for b, _, _ in self._blocks(theta[None], self._level[None])]) / self._scales
            )

    def __call__(self, thetas: Array) -> Array:
        return np.hstack([block for block, _, _ in self._blocks(thetas, self._rows(thetas))]) / self._scales

    def _rows(self, thetas: Array) -> Array | None:
        if self._terrain is None:
            return None
        rows = numbers("terrain", self._terrain(thetas.copy()))
        if rows.ndim != 2 or len(rows) != len(thetas) or not rows.size:
            raise BadInput(
                f"terrain: must turn inputs {thetas.shape} into ({len(thetas)}, rows), not {rows.shape}"
            )
        return rows

    def _blocks(self, thetas: Array, rows: Array | None) -> list[tuple[Array, bool, float]]:
        standard = (thetas - self._centre) / self._spread
        if rows is None:
            return [(standard, False, 0.5), (standard, True, 0.3)]
        rise = rows - self._level
        steps = np.diff(rise, axis=1, prepend=rise[:, :1])
        s = lambda k, d: O.get(k, d)
        fp = self._footprints
        blocks = [(rise @ f, False, s("lin", 0.5)) for f in fp]
        blocks += [
            (rise**2 @ fp[0], False, s("sq0", 0.03)),
            (rise**2 @ fp[1], False, s("sq1", 0.03)),
            (abs(rise) @ fp[0], False, s("ab", 0.01)),
            (abs(steps) @ fp[0], False, s("st", 0.01)),
            (steps**2 @ fp[0], False, s("st2", 0)),
            (rise @ self._bands, True, s("mb", 0.03)),
            (np.sqrt(rise**2 @ self._bands), True, s("ms", 0)),
            (np.hstack([rise @ self._bands, np.sqrt(rise**2 @ self._bands)]), True, s("mbs", 0)),
            (standard, True, s("mt", 0.01)),
        ]
        return [b for b in blocks if b[2]]


@dataclass(frozen=True)
class SumKernel:
    """For each output, its own weighted sum of a constant and the terms."""

    terms: list[Term]
    amplitudes: Array  # (outputs, 1 + terms)
    lengths: Array  # for each column of the features; 1 where the term is linear

    def __call__(self, left: Array, right: Array) -> Array:
        left, right = left / self.lengths, right / self.lengths
        parts = np.ones((1 + len(self.terms), len(left), len(right)))
        for part, term in zip(parts[1:], self.terms, strict=True):
            a, b = left[:, term.columns], right[:, term.columns]
            part[:] = matern(squared_gaps(a, b)) if term.curved else a @ b.T
        return np.tensordot(self.amplitudes, parts, 1)

    def variance(self, points: Array) -> Array:
        ones = np.ones(len(points))
        parts = [ones if term.curved else np.sum(points[:, term.columns] ** 2, axis=1) for term in self.terms]
        return self.amplitudes @ np.array([ones, *parts])


def matern(squared_gap: Array) -> Array:
    reach = np.sqrt(5 * squared_gap)
    return (1 + reach + 5 / 3 * squared_gap) * np.exp(-reach)


def matern_slope(squared_gap: Array) -> Array:
    reach = np.sqrt(5 * squared_gap)
    return -5 / 6 * (1 + reach) * np.exp(-reach)


def _footprint(rows: int, reach: float, detail: float) -> Array:
    """A basis for the weight that a probe gives to each row. Both lengths are shares of the fetch."""
    upstream = (np.arange(rows)[::-1] + 0.5) / rows
    fading = np.exp(-upstream / reach)
    if detail < 0:
        place = np.log(upstream + O.get("off", 0.05))
    else:
        place = upstream
    variances, shapes = np.linalg.eigh(
        np.outer(fading, fading) * np.exp(-0.5 * ((place - place[:, None]) / detail) ** 2)
    )
    kept = variances > 1e-4 * variances[-1]
    return shapes[:, kept] * np.sqrt(variances[kept])


def _bands(rows: int) -> Array:
    """Weights that average the rows over overlapping bands, which widen upstream."""
    place = np.sqrt((np.arange(rows)[::-1] + 0.5) / rows)
    count = O["bands"]
    weights = np.exp(
        -0.5 * ((place[:, None] - (np.arange(count) + 0.5) / count) * count / O.get("bw", 0.6)) ** 2
    )
    return weights / weights.sum(axis=0)
