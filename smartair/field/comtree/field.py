"""The piecewise linear field of a tree."""

from dataclasses import dataclass

import numpy as np

from smartair.blocks import Array, Index
from smartair.errors import BadInput
from smartair.field.base import Field, Found
from smartair.field.comtree.intake import limits
from smartair.field.comtree.nodes import Records, locate
from smartair.field.region import Region

MEASURED = 16  # the squared Mahalanobis distance within which a leaf's samples lie


def predict(models: Array, offsets: Array) -> Array:
    """Models (..., targets, 4) at offsets (..., 3) from their cells' centres."""
    return np.asarray(models[..., 0] + np.einsum("...ka,...a->...k", models[..., 1:], offsets))


@dataclass(frozen=True)
class Pieces:
    """One row for each leaf."""

    models: Array  # (n, targets, 4)
    bounds: Array  # (2, n, targets): the least and the greatest value
    centroid: Array  # (n, 3), of the samples
    spread: Array  # (n, 3, 3): the inverse of their covariance
    variance: Array  # (n, targets), of the value at the centroid
    growth: Array  # (n, targets): what it gains per unit of squared Mahalanobis distance


@dataclass(frozen=True)
class TreeField(Field):
    region: Region
    names: tuple[str, ...]
    nodes: Records
    pieces: Pieces
    stencil: Array  # (k, 3) shifts, as shares of a point's cell, over which its value is averaged

    def evaluate(self, points: Array, phase: float | None) -> Found:
        _refuse(phase)
        (lower, upper), pieces = limits(self.region), self.pieces
        inside = ((points >= lower) & (points <= upper)).all(1)
        points = np.ascontiguousarray(points.clip(self.region.lower, self.region.upper))
        node, leaf = self._locate(points)
        sizes = self.nodes["size"][node]
        values = np.mean([self._values(points + shift * sizes) for shift in self.stencil], axis=0)
        away = points - pieces.centroid[leaf]
        distance = np.einsum("na,nab,nb->n", away, pieces.spread[leaf], away)
        errors = np.sqrt(pieces.variance[leaf] + pieces.growth[leaf] * distance[:, None])
        values[~inside] = errors[~inside] = np.nan
        return Found(
            dict(zip(self.names, values.T, strict=True)),
            dict(zip(self.names, errors.T, strict=True)),
            inside & (distance <= MEASURED),
        )

    def _locate(self, points: Array) -> tuple[Index, Index]:
        """Each point's leaf, as an index of the nodes and of the pieces."""
        node = locate(self.nodes, points)
        return node, np.cumsum(self.nodes["child"] == 0)[node] - 1

    def _values(self, points: Array) -> Array:
        node, leaf = self._locate(points)
        values = predict(self.pieces.models[leaf], points - self.nodes["centre"][node])
        return np.asarray(values.clip(*self.pieces.bounds[:, leaf]))


@dataclass(frozen=True)
class EmptyField(Field):
    region: Region

    def evaluate(self, points: Array, phase: float | None) -> Found:
        _refuse(phase)
        return Found({}, {}, np.zeros(len(points), bool))


def _refuse(phase: float | None) -> None:
    if phase is not None:
        raise BadInput('phase: COMTree keeps only the mean flow; phase averages need the method "smooth"')
