"""From a survey's model to the files of its field. xarray is large, so only what writes loads it."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from smartair.blocks import VELOCITY
from smartair.errors import BadInput, Refused
from smartair.field.base import Field, Reference
from smartair.field.region import grid_points
from smartair.files.store import Store
from smartair.files.surveys import Learned, SurveyPlan, origin_of, segments_of, usual_spacing
from smartair.survey.model import Snapshot
from smartair.survey.preview import preview

if TYPE_CHECKING:
    import xarray

LIVE_POINTS = 16_000
PHASES = 12


@dataclass(frozen=True)
class FieldWriter:
    """Small, so that the daemon can send it to its worker."""

    spacing: float
    reference: Reference
    units: dict[str, str]  # of the scalars
    phased: bool
    about: dict[str, Any]

    @classmethod
    def of(cls, store: Store, plan: SurveyPlan) -> Self:
        rig, first = plan.rig.settings, next(iter(segments_of(store).values()))
        units = {name: scalar.unit for name, scalar in rig.scalars.items()}
        return cls(
            plan.spacing, plan.reference(first.pitot_pressure), units, bool(rig.phase), origin_of(store)
        )

    def final(self, field: Field, path: Path, about: dict[str, Any]) -> None:
        grid = field.to_xarray(self.spacing, self.reference, self.units).assign_attrs(self.about | about)
        _save(grid, path)
        if self.phased and (phases := self._phase_averages(field, grid)):
            _save(phases, path.with_name(f"phases-of-{path.stem}.nc"))

    def _phase_averages(self, field: Field, mean: "xarray.Dataset") -> "xarray.Dataset | None":
        angles, points = np.arange(PHASES) * 2 * np.pi / PHASES, grid_points(field.region.axes(self.spacing))
        try:
            frames = [field.at(points, phase=angle) for angle in angles]
        except (Refused, BadInput):  # no phase was found, or the method has no phase averages
            return None
        columns = {}
        for name in ("p", "p_total", *VELOCITY, *self.units):
            columns[name] = [frame.values[name] for frame in frames]
            columns[f"{name}_error"] = [frame.errors[name] for frame in frames]
        shape, axes = (PHASES, *mean["measured"].shape), ("phase", "x", "y", "z")
        variables = {
            name: (axes, np.reshape(rows, shape), mean[name].attrs) for name, rows in columns.items()
        }
        return mean.drop_vars(mean.data_vars).assign(
            variables | {"phase": ("phase", angles, {"units": "rad"})}
        )

    def live(self, snapshot: Snapshot, latest: Field, path: Path) -> float:
        """A coarse field for the live page. Gives the seconds that it took."""
        began, spacing = time.monotonic(), usual_spacing(latest.region, LIVE_POINTS)
        grid = preview(snapshot, latest).to_xarray(spacing, self.reference, self.units)
        _save(grid.assign_attrs(self.about), path)
        return time.monotonic() - began


def _save(grid: "xarray.Dataset", path: Path) -> None:
    from smartair.files.fields import save_field

    save_field(grid, path, overwrite=True)


def tally(learned: Learned, seconds: float) -> dict[str, Any]:
    """As attributes of a field."""
    rejected = {f"rejected_{cause}": count for cause, count in learned.rejected.items()}
    return {"tunnel_seconds": seconds, "samples": int(learned.counts.sum()), **rejected}
