"""The piecewise linear field of a tree."""

from dataclasses import dataclass

import numpy as np

from smartair.blocks import Array
from smartair.errors import BadInput
from smartair.field.base import Field, Found
from smartair.field.comtree.nodes import Records, locate
from smartair.field.region import Region


def margin(region: Region) -> float:
    """How far outside the region a point still counts: poses are noisy, and movers overshoot."""
    return max(0.002, 0.01 * float(region.span.max()))


@dataclass(frozen=True)
class TreeField(Field):
    region: Region
    names: tuple[str, ...]
    nodes: Records
    models: Array
    errors: Array

    def evaluate(self, points: Array, phase: float | None) -> Found:
        if phase is not None:
            raise BadInput('phase: COMTree keeps only the mean flow; phase averages need method "smooth"')
        if not self.names:
            return Found({}, {}, np.zeros(len(points), bool))
        at = locate(self.nodes, np.ascontiguousarray(points))
        offset = points - self.nodes["centre"][at]
        values = self.models[at, :, 0] + np.einsum("nka,na->nk", self.models[at, :, 1:], offset)
        return Found(
            dict(zip(self.names, values.T, strict=True)),
            dict(zip(self.names, self.errors[at].T, strict=True)),
            np.ones(len(points), bool),
        )
