"""A quick field between two fits, for people who watch."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.interpolate import interpn

from smartair.blocks import Array
from smartair.field.base import Field
from smartair.field.region import grid_points
from smartair.field.smooth.field import SmoothField
from smartair.field.smooth.fitting import INTERIM, fit_averages
from smartair.field.smooth.posterior import Posterior
from smartair.survey.model import Snapshot, fit

STATIONS = {1: 200, 2: 45, 3: 13}  # along each axis of a line, a plane or a box


@dataclass(frozen=True)
class _RoughDoubt(Posterior):
    """Errors cost far more than values, so they are interpolated from a coarse grid."""

    def variance(self, x: Array, channels: list[int]) -> Array:
        free = self.kernel.span > 0
        axes = [np.linspace(0, side, STATIONS[int(free.sum())] if side else 1) for side in self.kernel.span]
        kept = [axis for axis in axes if len(axis) > 1]
        table = super().variance(grid_points(axes), channels).reshape(*map(len, kept), -1)
        return np.asarray(interpn(kept, table, x.clip(0, self.kernel.span)[:, free]))


def preview(snapshot: Snapshot, latest: Field) -> Field:
    """All the samples so far, under what the latest fit learned of the flow's scales."""
    if not (snapshot.record and isinstance(latest, SmoothField)):
        return fit(snapshot, latest)
    record, glance = snapshot.record, replace(INTERIM, iterations=0, pools=500)
    averages = record.averages(latest.hop)
    field = fit_averages(latest.region, record.names, averages, latest.hop, record.visits, latest, glance)
    return replace(field, space=latest.space, doubt=_RoughDoubt(**vars(field.doubt)))
