"""From an experiment's records to its profile, and whether it can be trusted."""

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from smartair.blocks import Array
from smartair.campaign.point import Point, point_statistics
from smartair.campaign.profile import build_profile
from smartair.campaign.terrain import Terrain
from smartair.errors import BadInput
from smartair.files.campaigns import Experiment
from smartair.files.records import parse_record
from smartair.files.store import Store
from smartair.rig.campaign_job import CampaignJob
from smartair.rig.roles import Wanted

SHORTEST = 0.9  # of the record length that the job states
ROTATION_TOLERANCE_DEG = 2.0


class Spoiled(Exception):
    """The experiment cannot be trusted, though no device has failed. The message says why."""


def require_terrain(wanted: Terrain, actual: tuple[Array, Array], tolerance_mm: float) -> None:
    turned = (np.degrees(actual[1] - wanted.rotations) + 180) % 360 - 180
    misses = (
        (1000 * (actual[0] - wanted.heights), tolerance_mm, "mm"),
        (turned, ROTATION_TOLERANCE_DEG, "degrees"),
    )
    for errors, tolerance, unit in misses:
        if len(wrong := np.argwhere(~(np.abs(errors) <= tolerance))):
            row, column = wrong[0]
            raise Spoiled(
                f"the terrain reads back wrong: {len(wrong)} of its elements, of which the one in "
                f"row {row + 1}, column {column + 1} is {errors[row, column]:+.1f} {unit} from its target"
            )


@dataclass
class Measurement:
    """The records of one experiment, as they come in."""

    job: CampaignJob
    experiment: Experiment
    files: dict[str, bytes] = field(default_factory=dict)
    points: list[tuple[str, Wanted, Point]] = field(default_factory=list)

    def add(self, wanted: tuple[Wanted, ...], files: list[tuple[str, bytes]]) -> None:
        """Every file is kept, even if one of them spoils the experiment."""
        twice = [name for name, _ in files if name in self.files]
        self.files |= dict(files)
        if twice:
            raise Spoiled(f"{twice[0]} is a duplicate: the patterns of two heights match it")
        first = len(self.points)
        for each, (name, content) in zip(wanted, files, strict=True):
            try:
                record = parse_record(content, name, rate=self.job.profile.rate_hz)
            except BadInput as error:
                raise Spoiled(str(error)) from None
            self.points.append((name, each, point_statistics(record)))
        for name, _, point in self.points[first:]:
            if flaw := self._flaw(point):
                raise Spoiled(f"{name}: {flaw}")

    def _flaw(self, point: Point) -> str | None:
        length, allowed = self.job.profile.record_s, self.job.quality.max_dropout_percent
        if (dropouts := 100 * (point.dropout_share or 0)) > allowed:
            return f"{dropouts:.3g} % of its samples are dropouts, and {allowed:g} % are allowed"
        if point.duration is not None and point.duration < SHORTEST * length:
            return f"it lasts {point.duration:.3g} s, and the job asks for {length:g} s"
        if not point.turbulence_intensity:
            return (
                f"it gives no intensity: {point.reasons.get('turbulence_intensity', 'u does not fluctuate')}"
            )
        return None

    def commit(self, store: Store) -> None:
        """The experiment with its profile, its points and its raw records: all of them, or none."""
        experiment, points = self.experiment, [point for _, _, point in self.points]
        if points:
            heights = [wanted.height for _, wanted, _ in self.points]
            profile = build_profile(heights, points, displacement=self.job.profile.displacement_mm / 1000)
            experiment.profile, experiment.roughness_reynolds = asdict(profile), profile.roughness_reynolds
            experiment.dropout_share = max(point.dropout_share or 0 for point in points)
            intensity = [value for value in profile.turbulence_intensity if value is not None]
            experiment.intensity = intensity if len(intensity) == len(self.job.profile.levels_mm) else None
        described: list[dict[str, Any]] = [
            {"file": name, "probe": wanted.probe + 1, "height": wanted.height} | asdict(point)
            for name, wanted, point in self.points
        ]
        with store.together():
            store.add("experiment", experiment.entry())
            store.add("points", {"experiment": experiment.number, "points": described})
            store.add_files(experiment.name, self.files)
