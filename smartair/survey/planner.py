"""What a planner is given, and what it answers."""

from dataclasses import dataclass
from typing import Literal, Protocol

from smartair.blocks import Array
from smartair.field.base import Field
from smartair.field.region import Region
from smartair.motion.legs import Leg
from smartair.motion.space import FreeSpace
from smartair.survey.model import Snapshot

Method = Literal["smooth", "comtree", "paper"]
PlannerName = Literal["information", "paper", "raster", "grid"]


@dataclass(frozen=True)
class Brief:
    """All that a survey's model and planner are told beforehand."""

    region: Region
    space: FreeSpace
    max_speed: float
    method: Method = "smooth"  # "comtree" tests block means; "paper" is COMTree on raw samples
    planner: PlannerName = "information"
    seed: int = 0
    accuracy: float = 0.02  # of the reference speed: where the default planner is content
    reference_speed: float | None = None  # without it, accuracy is unknown
    uncertainty: float = 0.1  # the largest U at which the paper's planner is content
    spacing: float | None = None  # of raster lines and grid points; None: a tenth of each side
    dwell: float = 2.0  # at each grid point


@dataclass(frozen=True)
class Situation:
    snapshot: Snapshot  # of the model, now
    field: Field | None  # the latest fit, which may be older
    position: Array  # where the tip is
    pending: tuple[Leg, ...] = ()  # planned and not yet flown; the next leg starts where they end
    flown: int = 0  # planned legs completed since the survey began

    @property
    def start(self) -> Array:
        return self.pending[-1].target if self.pending else self.position


@dataclass(frozen=True)
class Progress:
    accuracy: float | None = None
    worst_place: tuple[float, float, float] | None = None
    seconds_left: float | None = None
    largest_uncertainty: float | None = None  # COMTree's U
    ending: str | None = None  # why the survey should end now, as a sentence for its user


class Planner(Protocol):
    """Made from a `Brief`. The situation holds all that matters, so a new planner can take over a survey."""

    def next_leg(self, situation: Situation) -> Leg:
        """Always a leg, to a place that the free space can route to."""

    def progress(self, situation: Situation) -> Progress: ...
